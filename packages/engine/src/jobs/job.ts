import {
  hasCode,
  MillraceError,
  sleep,
  throwIfCancelled,
  type Checkpoint,
  type StreamProgress,
  type StreamReader,
} from '@millrace/core';
import type { WriteResult } from '../api.js';
import { requireTable } from '../catalog/lookup.js';
import { BATCH_ROWS, CHECKPOINT_INTERVAL, STOP_WHEN_IDLE } from '../catalog/settings.js';
import type { StreamPlan } from '../plan/plans.js';
import { isEndless, ROW_KIND } from '../plan/streams.js';
import { locateTarget } from '../plan/target.js';
import { announceRetry, runAttempts } from '../runtime/attempts.js';
import type { Execution } from '../runtime/execution.js';
import { MalformedRecords } from '../runtime/malformed.js';
import { Restarts } from '../runtime/restarts.js';
import { NOTHING_DONE, totalOf } from '../runtime/results.js';
import type { Applied } from '../write/apply.js';
import { applyBatch } from './apply-batch.js';
import { batchOf, type Batch } from './batch.js';
import { claimPosition, jobName } from './position.js';
import { SourceSchema } from './source-schema.js';
import { releaseUnnamed } from './subscriptions.js';

/** A killed run's last commit may still land after this one has read the position. */
const MOST_EARLY_CONFLICTS = 3;

/** If the source has widened a column, a record does not fit it, or the reader refuses to go on. */
const MISFITS = ['INVALID_VALUE', 'CORRUPT_DATA', 'NOT_SUPPORTED', 'TABLE_CHANGED'] as const;

export async function runJob(execution: Execution, plan: StreamPlan, fingerprint: string): Promise<Applied> {
  const name = jobName(execution, fingerprint);
  execution.call.job = { job: name, target: plan.write.target.bound.label };
  const job = new Job(execution, new SourceSchema(execution, plan, fingerprint), name);
  let failure: unknown;
  try {
    return { result: await job.run() };
  } catch (error) {
    throw (failure = error);
  } finally {
    await releaseUnnamed(execution, plan, job.last, failure).catch(() => undefined);
  }
}

/** A batch that has been read, with the execution that holds its rows. */
interface Fetched {
  readonly execution: Execution;
  /** The queries that give its rows. */
  readonly parts: readonly string[];
  readonly rowCount: number;
  readonly end: StreamProgress;
  readonly times: readonly number[];
  readonly origins?: Pick<Batch, 'places' | 'malformed'>;
}

class Job {
  /** The newest that it has read or stored. */
  last?: Checkpoint;
  private commits = 0;
  private total: WriteResult = NOTHING_DONE;
  private records = 0;
  private started = false;
  private readonly restarts: Restarts;
  /** How many more position conflicts may still be the work of an earlier commit whose outcome was unknown. */
  private conflictsAllowed = MOST_EARLY_CONFLICTS;
  private caughtUpAt = Date.now();
  /** Those of the batch that is being read. */
  private malformed?: MalformedRecords;

  constructor(
    private readonly execution: Execution,
    private readonly schema: SourceSchema,
    private readonly name: string,
  ) {
    this.restarts = new Restarts(execution);
  }

  private get plan(): StreamPlan {
    return this.schema.plan;
  }

  /** After any fault it starts again from the position that the target holds, which is the only authority. */
  async run(): Promise<WriteResult> {
    const { execution } = this;
    for (;;) {
      try {
        if ((await this.follow()) === 'ended') return this.total;
        await this.schema.advance();
      } catch (error) {
        throwIfCancelled(execution.signal);
        this.restarts.noteFailure();
        if (!(error instanceof MillraceError) || !this.mayRestartAfter(error)) throw error;
        announceRetry(execution, error);
        await this.restarts.pause();
      }
    }
  }

  private mayRestartAfter(error: MillraceError): boolean {
    if (error.code === 'POSITION_CONFLICT') return this.started && this.conflictsAllowed-- > 0;
    if (!this.restarts.isTransient(error)) return false;
    this.conflictsAllowed = MOST_EARLY_CONFLICTS;
    return this.restarts.isWithinLimit(this.started);
  }

  /** Once the source's schema has changed, nothing that was read under the old one is committed. */
  private async follow(): Promise<'ended' | 'changed'> {
    const { execution, schema } = this;
    const { statement } = this.plan;
    const target = await requireTable(execution, await locateTarget(execution, statement), statement.target);
    await schema.check(this.name, target);
    let checkpoint = await claimPosition(execution, this.name, target, this.plan.stream);
    if (this.last && !checkpoint && !execution.options.dryRun) {
      this.conflictsAllowed = 0;
      throw new MillraceError(
        'POSITION_CONFLICT',
        `The job ${this.name} was dropped, or its position was reset`,
      );
    }
    this.last = checkpoint;
    await schema.resume(checkpoint);
    const { stream } = this.plan;
    // In any other stream, a later record may take the missing one back.
    this.malformed =
      stream.table.stream!.changes === 'append' ? new MalformedRecords(execution.settings) : undefined;
    const request = {
      job: this.name,
      columns: this.plan.columns.map(({ name }) => name),
      position: checkpoint?.position,
      ...(this.malformed?.reject && { reject: this.malformed.reject }),
    };
    const reader = await stream.table.stream!.open(request, stream.context);
    let next: Promise<Fetched | undefined> | undefined;
    try {
      this.announce(
        `The job ${this.name} ${checkpoint ? 'resumes' : 'starts'} at ${reader.shownStart ?? reader.start} of ${stream.label}`,
      );
      this.started = true;
      for (let due = Date.now(); ;) {
        const batch = await (next ??= this.fetch(reader));
        if (!batch) {
          if (!schema.isKeptIn(checkpoint)) await this.commitNothing(reader, checkpoint);
          return 'changed';
        }
        const { position, caughtUp, finished, retainedBytes } = batch.end;
        if (finished === undefined && isEndless(execution)) execution.call.runsForever();
        const ends =
          finished === true ||
          execution.options.dryRun === true ||
          (caughtUp && finished === undefined && execution.settings.get(STOP_WHEN_IDLE));
        // While behind, the next batch is read as this one is written.
        next = caughtUp || ends ? undefined : this.fetch(reader);
        next?.catch(() => undefined);
        const moved = batch.rowCount > 0 || position !== checkpoint?.position;
        try {
          if (moved) checkpoint = await this.commit(batch, checkpoint);
        } finally {
          await batch.execution.cleanups.run();
        }
        await next;
        if (moved && !execution.options.dryRun) await reader.committed?.(position);
        this.restarts.failures = 0;
        if (caughtUp) this.caughtUpAt = Date.now();
        execution.progress({
          phase: 'stream',
          table: stream.label,
          rows: this.records,
          lag: Date.now() - this.caughtUpAt,
          commits: this.commits,
          retainedBytes,
        });
        if (ends) return 'ended';
        if (caughtUp)
          await sleep(
            (due = Math.max(due + execution.settings.get(CHECKPOINT_INTERVAL)!, Date.now())) - Date.now(),
            execution.signal,
          );
      }
    } finally {
      await next?.then((batch) => batch?.execution.cleanups.run()).catch(() => undefined);
      await reader.close().catch(() => undefined);
    }
  }

  private announce(message: string): void {
    const { execution } = this;
    const { stream } = this.plan;
    execution.progress({ phase: 'stream', table: stream.label, rows: this.records, message });
    execution.session.engine.options.logger?.info(message);
  }

  /** Undefined if the source's schema has changed. */
  private async fetch(reader: StreamReader): Promise<Fetched | undefined> {
    const { schema } = this;
    const execution = await this.execution.openBatch();
    const { deadLetters } = execution;
    let kept: Fetched | undefined;
    try {
      const batch = await this.read(execution, reader).catch(async (error: unknown) => {
        const misfits = hasCode(error, ...MISFITS);
        if (misfits && (await schema.hasChanged(execution, [], true))) return undefined;
        throw error;
      });
      const hasRecords = batch && (batch.rowCount > 0 || deadLetters.hasWaiting);
      if (!batch || (hasRecords && (await schema.hasChanged(execution, batch.end.unlisted ?? [], false))))
        return undefined;
      await deadLetters.store(execution);
      return (kept = batch);
    } finally {
      if (!kept) await Promise.all([deadLetters.discard(), execution.cleanups.run()]);
    }
  }

  private async read(execution: Execution, reader: StreamReader): Promise<Fetched> {
    const { stream, columns } = this.plan;
    const context = stream.connector && execution.contextFor(stream.connector, stream.context.catalog);
    const batch = await reader.next(execution.settings.get(BATCH_ROWS), context);
    const { sql, rowCount } = await execution.runtime.load([...columns, ROW_KIND], batch.rows, {
      owner: stream.label,
    });
    const origins = { places: batch.places?.bind(batch), malformed: this.malformed?.take() };
    return { execution, parts: [sql], rowCount, end: batch.end(), times: batch.times?.() ?? [], origins };
  }

  /** Stores where the job starts, and how its columns are paired, before the target is altered. */
  private async commitNothing(reader: StreamReader, previous: Checkpoint | undefined): Promise<void> {
    const execution = await this.execution.openBatch();
    const end = { position: previous?.position ?? reader.start, caughtUp: false };
    await this.commit({ execution, parts: [], rowCount: 0, end, times: [] }, previous).finally(() =>
      execution.cleanups.run(),
    );
  }

  private async commit(
    { execution, parts, rowCount, end, times, origins }: Fetched,
    previous: Checkpoint | undefined,
  ): Promise<Checkpoint> {
    const { plan } = this;
    const next = {
      job: this.name,
      sequence: (previous?.sequence ?? 0) + 1,
      source: plan.stream.table.stream!.identity,
      position: end.position,
      committedAt: Date.now(),
    };
    const resumes = previous !== undefined && (!execution.options.dryRun || previous.state !== undefined);
    const { columns } = this.schema;
    const batch = { ...batchOf(plan.columns, parts), ...origins };
    const isEmpty = rowCount === 0 && !batch.malformed?.length;
    const records = { batch, isEmpty, times, resumes, state: previous?.state, columns };
    const { result, checkpoint } = await runAttempts(execution, (attempt) =>
      applyBatch(attempt, plan, records, { checkpoint: next }),
    );
    this.total = totalOf([this.total, result]);
    this.records += rowCount;
    this.conflictsAllowed = 0;
    this.commits++;
    return (this.last = checkpoint!);
  }
}
