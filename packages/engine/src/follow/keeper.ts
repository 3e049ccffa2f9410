import { randomBytes, randomUUID } from 'node:crypto';
import { AGAIN, hasCode, MillraceError, withBackoff, type Checkpoint } from '@millrace/core';
import type { Place } from '../catalog/lookup.js';
import { checkpointOf, DROPPED, recordOf, type JobRecord } from './record.js';

/** The schema that a job writes to. Its connector has `jobs`. */
export interface JobPlace extends Place {
  readonly schema: string;
}

const ADVICE = "To run two jobs into one schema, SET a 'pipeline.name' for each.";

export type Revision = (record: JobRecord) => Partial<JobRecord>;

export function isConflict(error: unknown): error is MillraceError {
  return hasCode(error, 'POSITION_CONFLICT');
}

/** One run's hold on its job's record. Its batches and its copies store their changes in turn. */
export class Keeper {
  commits = 0;
  private readonly run = randomUUID();
  private last?: { readonly sequence: number; readonly record: JobRecord };
  private turn: Promise<unknown> = Promise.resolve();
  private owns = false;

  constructor(
    readonly job: string,
    readonly source: string,
    private readonly sourceTable?: string,
  ) {}

  get record(): JobRecord {
    return this.last!.record;
  }

  get isOwner(): boolean {
    return this.owns;
  }

  /** Reads the record, and fails if the job is no longer this run's. */
  load({ connector, schema, context }: JobPlace, sourceSchema: string): Promise<void> {
    const { job, run, source } = this;
    return this.inTurn(async () => {
      const stored = await connector.jobs!.read(schema, job, context);
      const isDropped = stored ? stored.source.startsWith(DROPPED) : this.owns;
      if (isDropped)
        throw new Superseded(`The job ${job} was dropped${stored ? '. Drop it again, to finish that' : ''}`);
      const record = stored && recordOf(stored);
      if (this.owns && record?.run !== run)
        throw new Superseded(`Another run has taken the job ${job} over. ${ADVICE}`);
      if (record && (stored.source !== source || record.sourceSchema !== sourceSchema))
        throw new Superseded(`The job ${job} follows ${record.sourceSchema} of ${stored.source}. ${ADVICE}`);
      const subscription = `millrace_${randomBytes(10).toString('hex')}`;
      const first = { run, subscription, sourceSchema, storedAt: 0, copying: [], tables: new Map() };
      this.last = { sequence: stored?.sequence ?? 0, record: record ?? first };
    });
  }

  /** No earlier run can commit after this. */
  async takeOver(place: JobPlace): Promise<void> {
    const { run, sourceTable } = this;
    await this.store(place, () => ({ run, sourceTable, isStopped: undefined, copying: [] }));
    this.owns = true;
  }

  store({ connector, schema, context }: JobPlace, revise: Revision): Promise<void> {
    return this.commit(revise, (checkpoint) => connector.jobs!.store(schema, checkpoint, context));
  }

  /** `commit` must store the checkpoint. */
  commit<Result>(revise: Revision, commit: (checkpoint: Checkpoint) => Promise<Result>): Promise<Result> {
    return this.inTurn(async () => {
      const sequence = this.last!.sequence + 1;
      const record = { ...this.record, storedAt: Date.now(), ...revise(this.record) };
      const result = await commit(checkpointOf(record, { job: this.job, source: this.source, sequence }));
      this.last = { sequence, record };
      this.commits++;
      return result;
    });
  }

  private inTurn<Result>(work: () => Promise<Result>): Promise<Result> {
    const result = this.turn.then(work);
    this.turn = result.catch(() => undefined);
    return result;
  }
}

/** The job is no longer this run's, so reading its record again would not help. */
export class Superseded extends MillraceError {
  constructor(message: string) {
    super('POSITION_CONFLICT', message);
  }
}

/** Changes a job's record from outside. Its run notices at its next commit. False if there is no such job. */
export function reviseRecord(place: JobPlace, job: string, revise: Revision): Promise<boolean> {
  return reviseCheckpoint(place, job, 200, (stored) => {
    const record = recordOf(stored);
    return checkpointOf({ ...record, ...revise(record) }, stored);
  });
}

/** Compares and swaps until no rival comes between. False if there is no such job, or `revise` gives nothing. */
export function reviseCheckpoint(
  { connector, schema, context }: JobPlace,
  job: string,
  longestPause: number,
  revise: (stored: Checkpoint) => Checkpoint | undefined,
): Promise<boolean> {
  return withBackoff<boolean>({ signal: context.signal, longest: longestPause }, async () => {
    const stored = await connector.jobs!.read(schema, job, context);
    const next = stored && revise({ ...stored, sequence: stored.sequence + 1 });
    if (!next) return false;
    return connector.jobs!.store(schema, next, context).then(
      () => true,
      (error: unknown) => {
        if (isConflict(error)) return AGAIN;
        throw error;
      },
    );
  });
}

/** Has the job copy these tables again. */
export function forgetting(names: readonly string[]): Revision {
  return ({ tables, copying }) => ({
    tables: new Map([...tables].filter(([name]) => !names.includes(name))),
    copying: copying.filter((name) => !names.includes(name)),
  });
}
