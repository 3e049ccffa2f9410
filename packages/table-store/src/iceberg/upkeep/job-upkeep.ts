import {
  hasCode,
  ignoring,
  mapConcurrently,
  messageOf,
  type StatementContext,
  type WritePlan,
} from '@millrace/core';
import { withAfterCommit } from '../../commit/table-transaction.js';
import { groupBy } from '../../data/collections.js';
import { EXPIRY_AGE, EXPIRY_ENABLED, EXPIRY_MIN_COUNT, OPTIMIZING_ENABLED } from '../../table/properties.js';
import { partitionOf } from '../read/plan.js';
import { JobPositions } from '../table/job-positions.js';
import { lineageOf } from '../table/lineage.js';
import { versionOf } from '../table/metadata-store.js';
import {
  DELETE_OLD_METADATA,
  GARBAGE_COLLECTION,
  MAX_SNAPSHOT_AGE,
  MIN_SNAPSHOTS,
  TARGET_FILE_SIZE,
} from '../table/properties.js';
import type { TableHandle } from '../table/table-handle.js';
import { READS_AT_ONCE, type TableState } from '../table/table-state.js';
import { isOwnSnapshot } from '../write/snapshot-summary.js';
import { compact, isSmall, type FileChoice } from './compact.js';
import { commitExpiry, retained, type Retention } from './expire.js';
import { ExpiredFiles, GRACE_PERIOD } from './expired-files.js';
import { mergeDeletes } from './merge-deletes.js';
import { lowestTier } from './tiers.js';

const COMMITS_BETWEEN_UPKEEP = 20;
/** Each commit reads and writes the list of all snapshots, so only a bound on their number keeps its cost level. */
const KEPT_SNAPSHOTS = 100;
/** A table that was never looked after is worked off bit by bit. */
const MOST_METADATA_DELETES = 1000;

/** Every so many commits of a continuous job, it compacts and expires. The commit stands whatever happens then. */
export function withJobUpkeep(plan: WritePlan, table: TableHandle, context: StatementContext): WritePlan {
  return withAfterCommit(plan, async (outcome, { checkpoint }) => {
    if (!checkpoint || checkpoint.sequence % COMMITS_BETWEEN_UPKEEP !== 0) return outcome;
    for (const step of [compactRecent, expireOld]) {
      await step(table, context).catch((error: unknown) => {
        if (hasCode(error, 'WRITE_CONFLICT', 'CANCELLED')) return;
        context.warn(
          `The write to ${table.site.label} was committed, and its upkeep is left to a later one: ${messageOf(error)}`,
        );
      });
    }
    return outcome;
  });
}

async function compactRecent(table: TableHandle, context: StatementContext): Promise<void> {
  if (!(await table.head()).property(OPTIMIZING_ENABLED)) return;
  // A job can append to a table whose files we cannot copy, such as one with a VARIANT column.
  await compact(table, recentTiers, context).catch(ignoring('NOT_SUPPORTED'));
  await mergeDeletes(table, await table.head(), context);
}

/** Partitions that nobody has written to lately are no business of the job's. */
const recentTiers: FileChoice = (tasks, state) => {
  const lineage = lineageOf(state.snapshot, state.metadata).slice(0, KEPT_SNAPSHOTS);
  const recent = new Set(lineage.map((snapshot) => snapshot['snapshot-id']));
  const small = tasks.filter((task) => isSmall(task, state));
  return [...groupBy(small, ({ data }) => partitionOf(data)).values()]
    .filter((partition) => partition.some(({ data }) => recent.has(data.snapshotId)))
    .flatMap((partition) => lowestTier(partition, ({ data }) => data.file, state.property(TARGET_FILE_SIZE)));
};

async function expireOld(table: TableHandle, context: StatementContext): Promise<void> {
  const state = await table.head();
  if (!state.property(EXPIRY_ENABLED) || !state.property(GARBAGE_COLLECTION)) return;
  const { unneeded } = await commitExpiry(table, keptByJobs, context);
  // A query reads manifests as it starts, and the other files as it goes.
  const isManifest = (path: string): boolean => path.startsWith(`${state.site.location}/metadata/`);
  const expired = new ExpiredFiles(state);
  await expired.add(unneeded.filter((path) => !isManifest(path)));
  await mapConcurrently(unneeded.filter(isManifest), READS_AT_ONCE, (path) =>
    state.site.fileSystem.delete(path),
  );
  await expired.purge(Date.now() - GRACE_PERIOD);
  if (state.property({ ...DELETE_OLD_METADATA, default: true })) await deleteOldMetadata(table, state);
}

/** Only what Millrace committed while the table had a job expires, and a retention that the table states holds. */
const keptByJobs: Retention = (state, heldSince) => {
  const { snapshots, refs } = state.metadata;
  const retainMin = Math.max(
    KEPT_SNAPSHOTS,
    state.property(EXPIRY_MIN_COUNT) ?? state.property(MIN_SNAPSHOTS),
  );
  const age = state.property(EXPIRY_AGE) ?? state.property({ ...MAX_SNAPSHOT_AGE, default: 0 });
  const { kept } = retained(
    state,
    { retainMin, olderThan: age > 0 ? Date.now() - age : Infinity },
    heldSince,
  );
  const positions = new JobPositions(state);
  const others = snapshots.filter((each) => !isOwnSnapshot(each) || !positions.recordedIn(each)?.length);
  // Those that a rollback has just undone are on no branch, and a stream needs them to take their rows back.
  const newest = snapshots
    .toSorted((left, right) => right['timestamp-ms'] - left['timestamp-ms'])
    .slice(0, retainMin);
  for (const each of [...others, ...newest, ...Object.values(refs)]) kept.add(each['snapshot-id']);
  return { refs, kept };
};

/** Those that have left the metadata log. A commit relies on their being deleted oldest first. */
async function deleteOldMetadata(
  { guard }: TableHandle,
  { site, metadata, stored }: TableState,
): Promise<void> {
  const directory = `${site.location}/metadata`;
  const logged = [stored!.path, ...metadata['metadata-log'].map((entry) => entry['metadata-file'])];
  const oldest = logged.reduce((least, path) => Math.min(least, versionOf(path)), Infinity);
  const names = (await site.fileSystem.list(directory))
    .map(({ name }) => name)
    .filter(
      (name) => /\.metadata\.json(\.gz)?$/.test(name) && versionOf(name) >= 0 && versionOf(name) < oldest,
    )
    .sort((left, right) => versionOf(left) - versionOf(right));
  // A new table in this directory would have files of the same names.
  await guard.confirm();
  for (const name of names.slice(0, MOST_METADATA_DELETES))
    await site.fileSystem.delete(`${directory}/${name}`);
}
