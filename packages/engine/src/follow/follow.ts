// The way of a SYNC that follows: claim the record → survey → roster → stretch, and after any fault all of it again.
import { MillraceError, sleep, throwIfCancelled } from '@millrace/core';
import type { RowsResult, WriteResult } from '../api.js';
import { CHECKPOINT_INTERVAL } from '../catalog/settings.js';
import { propertiesOf } from '../plan/constants.js';
import { isEndless, refusal } from '../plan/streams.js';
import { announceRetry, runAttempts } from '../runtime/attempts.js';
import type { Execution } from '../runtime/execution.js';
import { Restarts } from '../runtime/restarts.js';
import { NOTHING_DONE, totalOf } from '../runtime/results.js';
import type { SyncStatement } from '../sql/statements.js';
import { locateEnds } from '../sync/ends.js';
import { readOptions } from '../sync/options.js';
import { resultOfSync, runSync } from '../sync/sync.js';
import type { Batch } from './batch.js';
import { closeCopies, type Copy } from './copy.js';
import { Unfollowable } from './followed.js';
import { endsFor, jobNameOf, logOf } from './job-ends.js';
import type { Job } from './job.js';
import { isConflict, Keeper, Superseded } from './keeper.js';
import { firstAttempt } from './once.js';
import { drawUpReplay } from './replay.js';
import { drawUpRoster } from './roster.js';
import { Setbacks } from './setbacks.js';
import { Stretch, type Outcome } from './stretch.js';
import { refuseRivals, survey } from './survey.js';
import { TablePositions } from './table-positions.js';
import { Upkeep } from './upkeep.js';

const MOST_LOSSES = 3;
const PLACES_PER_STRETCH = 2n ** 40n;
const LONGEST_REST = 1000;
const SIGN_OFF_TIMEOUT = 2000;

export async function runFollow(execution: Execution, statement: SyncStatement): Promise<RowsResult> {
  if (execution.call.isInTransaction) throw refusal('run inside a transaction');
  const options = {
    ...readOptions(propertiesOf(execution, statement.properties), 'SYNC'),
    awaitsTables: true,
  };
  if ([...options.tables.values()].some(({ cursor }) => cursor !== undefined))
    throw new MillraceError(
      'INVALID_CONFIG',
      "A SYNC that follows the log needs no 'cursor'. Leave that option out.",
    );
  execution.runtime.warmUp();
  const [ends, log, identity] = await runAttempts(execution, async (attempt) => {
    const ends = await locateEnds(attempt, statement);
    attempt.access.checkWrite(`to change ${ends.target.label}`);
    const log = logOf(ends);
    return [ends, log, await log.identify(ends.source.context)] as const;
  });
  const keeper = new Keeper(jobNameOf(execution, ends, identity), identity, ends.source.only?.name.table);
  execution.call.job = { job: keeper.job, target: ends.target.label };
  if (isEndless(execution)) execution.call.runsForever();
  const positions = ends.target.connector.begin ? undefined : new TablePositions(keeper.job, identity);
  const follower = new Follower({ execution, ends, options, log, keeper, positions });
  if (!execution.options.dryRun) return follower.run();
  await follower.rehearse();
  return (await runSync(execution, statement, undefined))!;
}

function isMissing({ code }: MillraceError): boolean {
  return code === 'TABLE_NOT_FOUND' || code === 'COLUMN_NOT_FOUND';
}

class Follower {
  private readonly job: Job;
  private readonly copies = new Set<Copy>();
  private readonly totals = new Map<string, { result: WriteResult; created: boolean }>();
  private readonly setbacks: Setbacks;
  /** Tables whose log has only their inserts, and that this run has not compared. */
  private appendOnly?: readonly string[];
  private stretches = 0n;
  private records = 0;
  private readonly restarts: Restarts;
  /** What the last attempt did not find. */
  private missing?: string;

  constructor(given: Omit<Job, 'done' | 'announce'>) {
    const { execution, ends, keeper } = given;
    this.job = {
      ...given,
      done: (name, result, created) => {
        const earlier = this.totals.get(name);
        this.totals.set(name, {
          result: totalOf([earlier?.result ?? NOTHING_DONE, result]),
          created: created || earlier?.created === true,
        });
      },
      announce: (message) => {
        execution.progress({
          phase: 'stream',
          table: ends.source.label,
          job: keeper.job,
          rows: this.records,
          message,
        });
        execution.session.engine.options.logger?.info(message);
      },
    };
    this.setbacks = new Setbacks(this.job, this.copies);
    this.restarts = new Restarts(execution);
  }

  /** Refuses and warns as a start would, and changes nothing. */
  async rehearse(): Promise<void> {
    const { execution, ends, keeper } = this.job;
    await keeper.load(ends.target, ends.source.schema);
    await refuseRivals(this.job, ends, (await survey(this.job, firstAttempt(execution), ends)).tables);
  }

  async run(): Promise<RowsResult> {
    const { execution } = this.job;
    try {
      for (;;) {
        const began = Date.now();
        const outcome = await this.stretch().catch((error: unknown) => this.recover(error));
        if (outcome === 'idle' && !this.appendOnly?.length) break;
        if (outcome === 'idle') {
          // The source may tell of their updates only later, when this run has ended.
          this.setbacks.note([new Unfollowable(this.appendOnly!, 'the log has only inserts')]);
          this.appendOnly = [];
          continue;
        }
        if (outcome) this.setbacks.note(outcome);
        const rest = Math.min(LONGEST_REST, execution.settings.get(CHECKPOINT_INTERVAL)!);
        await sleep(Math.max(0, began + rest - Date.now()), execution.signal);
      }
    } finally {
      await closeCopies(this.copies);
      await this.signOff();
    }
    const names = [...this.job.keeper.record.tables.keys()].sort();
    return resultOfSync(
      names.map((name) => ({ name, result: NOTHING_DONE, created: false, ...this.totals.get(name) })),
    );
  }

  private async stretch(): Promise<Outcome> {
    const { job, copies } = this;
    const { keeper } = job;
    const attempt = firstAttempt(await job.execution.openBatch());
    try {
      const ends = endsFor(attempt, job.ends);
      const { source, target } = ends;
      const known = keeper.isOwner ? keeper.record.position : undefined;
      await keeper.load(target, source.schema);
      // A commit whose reply was lost has passed events that the copies did not get.
      if (keeper.record.position !== known) await closeCopies(this.copies);
      const listing = source.only ? [] : await source.connector.listTables(source.schema, source.context);
      const schemaExists = (await target.connector.listSchemas(target.context)).includes(target.schema);
      const present = { source, target: { ...target, schemaExists } };
      const found = await survey(job, attempt, present);
      if (!keeper.isOwner) {
        await refuseRivals(job, ends, found.tables);
        await keeper.takeOver(target);
        job.announce(
          `The job ${keeper.job} ${keeper.record.position ? `resumes at ${keeper.record.position} of` : 'starts on'} ${source.label}`,
        );
      }
      await this.setbacks.store(attempt, present, found.selection);
      const roster = await (job.log.replay ? drawUpReplay : drawUpRoster)(
        job,
        attempt,
        present,
        found,
        copies,
      );
      const unseen = roster.inStep.flatMap(({ followed }) =>
        followed.logging.changes === 'append' && !job.log.replay ? followed.name : [],
      );
      this.appendOnly = unseen.filter((name) => this.appendOnly?.includes(name) ?? true);
      const upkeep = new Upkeep(job, listing, found.selection.replay?.others);
      const offset = this.stretches++ * PLACES_PER_STRETCH;
      const onBatch = (batch: Batch): void => this.report(batch, upkeep);
      return await new Stretch({
        job,
        ends,
        roster,
        tables: new Map(found.tables.map((followed) => [followed.name, followed])),
        copies,
        upkeep,
        structure: found.selection.targetStructure,
        offset,
        onBatch,
      }).run();
    } finally {
      await attempt.cleanups.run();
    }
  }

  private report({ rowCount, asOf }: Batch, { retainedBytes }: Upkeep): void {
    const { execution, ends, keeper } = this.job;
    this.restarts.failures = 0;
    this.missing = undefined;
    this.setbacks.noteBatch();
    this.records += rowCount;
    const lag = asOf === undefined ? undefined : Math.max(0, Date.now() - asOf);
    execution.progress({
      phase: 'stream',
      table: ends.source.label,
      job: keeper.job,
      rows: this.records,
      lag,
      commits: keeper.commits,
      isCopying: this.copies.size > 0,
      retainedBytes,
    });
  }

  /** After any fault it starts again from the record, which is the only authority. */
  private async recover(error: unknown): Promise<Outcome | undefined> {
    const { execution } = this.job;
    throwIfCancelled(execution.signal);
    if (error instanceof Unfollowable) return [error];
    this.restarts.noteFailure();
    if (!(error instanceof MillraceError) || !this.mayRestartAfter(error)) throw error;
    if (error.code === 'POSITION_LOST') this.setbacks.noteLoss(error);
    // A source that has crashed may have lost transactions that a finished copy has.
    await closeCopies(this.copies, (copy) => !copy.isReading && (copy.hasFailed || !isConflict(error)));
    if (!isConflict(error) && !isMissing(error)) announceRetry(execution, error);
    await this.restarts.pause();
    return undefined;
  }

  private mayRestartAfter(error: MillraceError): boolean {
    const { restarts } = this;
    const { code } = error;
    if (error instanceof Superseded) return false;
    if (code === 'POSITION_LOST') return !this.job.log.replay && restarts.failures <= MOST_LOSSES;
    // The application may drop a table or a column just after the job has listed it. A real lack is found again.
    const hasJustGone = isMissing(error) && error.message !== this.missing;
    if (hasJustGone) this.missing = error.message;
    const isOutdated = hasJustGone || code === 'POSITION_CONFLICT' || code === 'TABLE_CHANGED';
    if (!isOutdated && !restarts.isTransient(error)) return false;
    return restarts.isWithinLimit(this.job.keeper.isOwner || isOutdated);
  }

  /** Records that the job has stopped, so that COMPARE does not wait for it. Nothing depends on that, since a kill skips it. */
  private async signOff(): Promise<void> {
    const { execution, ends, keeper } = this.job;
    if (!keeper.isOwner) return;
    const { target } = endsFor(execution, ends, AbortSignal.timeout(SIGN_OFF_TIMEOUT));
    await keeper.store(target, () => ({ isStopped: true })).catch(() => undefined);
  }
}
