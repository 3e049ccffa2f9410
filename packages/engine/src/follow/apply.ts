// Gives a batch to the target: in one transaction with the job's record, or else table by table.
import {
  mapConcurrently,
  MillraceError,
  sumOfCounts,
  type CatalogTransaction,
  type SchemaStructure,
} from '@millrace/core';
import type { WriteResult } from '../api.js';
import { CHECKPOINT_INTERVAL, MAX_DELETES } from '../catalog/settings.js';
import { runAttempts, type Attempt } from '../runtime/attempts.js';
import type { Execution } from '../runtime/execution.js';
import { NOTHING_DONE } from '../runtime/results.js';
import { applyTogether } from '../sync/apply-together.js';
import { findTableChanges, hasChanges, type TableChanges } from '../sync/changes.js';
import { lookUpAgain, type End } from '../sync/ends.js';
import type { Mapping } from '../sync/mapping.js';
import { about, valueOf, withTables } from '../sync/nested.js';
import { resultOf } from '../sync/sync-rows.js';
import { TableWrites } from '../sync/table-writes.js';
import { Troubles } from '../sync/troubles.js';
import { exceededLimit } from '../write/guards.js';
import { advancedTable } from './advanced.js';
import { eventsQuery, type Events } from './batch.js';
import { blamed, Unfollowable, type Followed } from './followed.js';
import { guardCascades, guardStrayCascades } from './cascade-guard.js';
import { endsFor } from './job-ends.js';
import type { Job } from './job.js';
import type { Revision } from './keeper.js';
import { isLogged, loggedChanges } from './logged-changes.js';
import { writeAtOnce } from './one-write.js';
import { overriding } from './table-positions.js';

/** One table's share of a batch. */
export interface Share {
  readonly followed: Followed;
  readonly events: Events | undefined;
  /** Its mapping's source is a snapshot that the events go on from, and the copy is compared with the two. */
  readonly mends?: boolean;
}

export interface Application {
  readonly job: Job;
  /** The batch's. */
  readonly execution: Execution;
  /** The target's. */
  readonly structure: SchemaStructure | undefined;
  readonly shares: readonly Share[];
  /** All that the job follows, also those with no share. */
  readonly tables: ReadonlyMap<string, Followed>;
}

export async function applyAllAtOnce(application: Application, revise: Revision): Promise<void> {
  const { job, execution, shares } = application;
  const blames = new Blames();
  const results = await inAttempts(execution, async (attempt) => {
    const tryTo = (suspends: boolean): Promise<Map<string, WriteResult>> =>
      blames.overcome(() =>
        withTables(attempt, {}, (round) => transact(round, application, { blames, suspends, revise })),
      );
    // Suspending a constraint can lock a table and rebuild an index, which is too dear to do for batch after batch.
    return tryTo(false).catch((error: unknown) => {
      if (!(error instanceof MillraceError) || error.code !== 'CONSTRAINT_VIOLATION') throw error;
      return tryTo(true);
    });
  }).catch((error: unknown) => {
    throw blamed(error, blames.last ? [blames.last] : shares.map(({ followed }) => followed.name));
  });
  for (const [name, result] of results) job.done(name, result, false);
}

/** Gives the tables that could not take their share. The others have. */
export async function applyTableByTable(application: Application, position: string): Promise<Unfollowable[]> {
  const { job, execution, shares } = application;
  const target = job.positions!.storing(endsFor(execution, job.ends).target, position);
  const failures = await mapConcurrently(shares, 2, async (share) => {
    const { name } = share.followed;
    try {
      const result = await inAttempts(execution, async (attempt) => {
        const changes = await changesOf(attempt, application, target, share);
        if (!hasChanges(changes)) return NOTHING_DONE;
        const own = about(attempt, name);
        if (isLogged(changes)) return writeAtOnce(own, target, changes, job.log.replay !== undefined);
        if (changes.pair.key.length === 0 && changes.pair.where !== undefined)
          throw new Unfollowable([name], 'it was truncated');
        return resultOf(attempt, changes, await new TableWrites(own, target, changes).all());
      });
      job.done(name, result, false);
      return [];
    } catch (error) {
      const failure = blamed(error, [name]);
      if (failure instanceof Unfollowable) return failure;
      throw failure;
    }
  });
  return failures.flat();
}

/** Its writes are bounded statements. */
function inAttempts<Result>(
  execution: Execution,
  work: (attempt: Attempt) => Promise<Result>,
): Promise<Result> {
  return runAttempts(execution, (attempt) =>
    withTables(attempt, {}, work, { [CHECKPOINT_INTERVAL.key]: undefined }),
  );
}

class Blames extends Troubles {
  /** The table whose write failed last. */
  last?: string;

  override watch<Result>(mapping: Mapping, write: () => Promise<Result>): Promise<Result> {
    return super.watch(mapping, write).catch((error: unknown) => {
      this.last = mapping.name;
      throw error;
    });
  }
}

interface Try {
  readonly blames: Blames;
  /** Constraints that have refused may be suspended. */
  readonly suspends: boolean;
  readonly revise: Revision;
}

async function transact(
  attempt: Attempt,
  application: Application,
  { blames, suspends, revise }: Try,
): Promise<Map<string, WriteResult>> {
  const { job, execution, structure, shares } = application;
  const { target } = endsFor(execution, job.ends);
  const { schema, connector, context } = target;
  const reserves = shares.map(({ followed }) => ({ schema, table: followed.name }));
  const transaction = await connector.begin!({ subject: { schema }, reserves }, context);
  try {
    const inside = { ...target, connector: transaction.catalog, isInTransaction: true };
    const all = await mapConcurrently(shares, 2, (share) =>
      blames.watch(share.followed.mapping, () => changesOf(attempt, application, inside, share)),
    );
    await guardCascades(job, structure, all, blames);
    const isGentle = !suspends && all.some(({ name }) => blames.hasRefused(name));
    const written = await applyTogether(
      {
        attempt,
        transaction: isGentle
          ? overriding<CatalogTransaction>(transaction, { suspend: undefined })
          : transaction,
        target: inside,
        structure,
        troubles: blames,
        findAgain: async (table) => {
          const share = shares.find(({ followed }) => followed.name === table.name);
          return share && !isLogged(table) ? changesOf(attempt, application, inside, share) : undefined;
        },
      },
      all,
    );
    guardStrayCascades(application.tables, structure, schema, all);
    const results = new Map(
      all.map((table) => [table.name, countsOf(attempt, table, written.get(table.name))]),
    );
    await job.keeper.commit(revise, (checkpoint) =>
      transaction.commit({ counts: sumOfCounts([...results.values()]), checkpoint }),
    );
    return results;
  } catch (error) {
    await transaction.rollback().catch(() => undefined);
    throw error;
  }
}

function countsOf(attempt: Attempt, table: TableChanges, written: WriteResult | undefined): WriteResult {
  if (!isLogged(table)) return resultOf(attempt, table, written);
  const { removed } = table.unread;
  const expected = table.pair.key.length === 0 ? table.difference.extra : 0;
  if (removed < expected)
    throw new Unfollowable([table.name], 'the copy lacks a row that the source has deleted');
  return { ...(written ?? NOTHING_DONE), deleted: removed };
}

async function changesOf(
  attempt: Attempt,
  { job, structure }: Application,
  end: End,
  { followed, events, mends }: Share,
): Promise<TableChanges> {
  const { name, mapping } = followed;
  const own = about(attempt, name);
  const target = await lookUpAgain(end, name);
  if (mends || events!.truncatedAt !== undefined) {
    const source = { ...mapping.source, table: await advancedTable(own, followed, events) };
    // The log has said that the source is empty, so that is no accident.
    const options = { ...job.options, allowsEmpty: true };
    return findTableChanges(own, { ...mapping, source, existing: target }, target, options, structure);
  }
  const changes = await loggedChanges(own, followed, eventsQuery(events!), {
    target,
    options: job.options,
    structure,
  });
  const limit = attempt.settings.get(MAX_DELETES);
  const removals = changes.marked?.count ?? changes.difference.extra;
  if (limit && removals > 0) {
    const total = Number(await valueOf(own, { target$: target }, 'SELECT count(*) FROM target$'));
    // Some of those rows may never have reached the copy. A comparison counts exactly, and refuses.
    if (exceededLimit(limit, Math.min(removals, total), total) !== undefined)
      throw new Unfollowable([name], `a batch may delete more rows than '${MAX_DELETES.key}' allows`);
  }
  return changes;
}
