import { mapConcurrently } from '@millrace/core';
import type { RunningWrite } from '../../commit/running-write.js';
import { groupBy } from '../../data/collections.js';
import type { Compaction } from '../../table/table-format.js';
import type { DataFile } from '../codec/manifest.js';
import type { Snapshot } from '../metadata/snapshots.js';
import { readDeletions, remaskedNames } from '../read/deletions.js';
import type { TableView } from '../table-view.js';
import { commit } from '../write/commit.js';
import { areLive } from '../write/conflicts.js';
import { joinChanges, type FileChanges } from '../write/file-changes.js';
import { compactAppendBucket } from './append-compaction.js';
import { compactKeyedBucket, type BucketRequest } from './keyed-compaction.js';

export interface CompactionRequest {
  readonly full: boolean;
  /** Default: all of them. */
  readonly buckets?: ReadonlySet<string>;
}

interface CompactionResult extends FileChanges {
  /** The buckets whose work was dropped, because a rival changed them first. */
  readonly overtaken: ReadonlySet<string>;
}

interface BucketWork extends FileChanges {
  readonly bucketId: string;
  readonly seen: readonly DataFile[];
}

/** Compacts until no rival gets in the way. Other writers wait only if they have done so once. */
export async function compactFully(
  view: TableView,
  write: RunningWrite,
  request: CompactionRequest,
): Promise<Compaction> {
  const totals = { filesRemoved: 0, filesAdded: 0 };
  for (let { buckets } = request; ; await write.takeTurn()) {
    const result = await compact(view, write, await view.metadata.snapshots.latest(), {
      ...request,
      buckets,
    });
    totals.filesRemoved += result.removed.length;
    totals.filesAdded += result.added.length;
    buckets = result.overtaken;
    if (buckets.size === 0) return totals;
  }
}

/** Writes what compacts each bucket of `files`, whose deletion vectors `snapshot` has. It commits nothing. */
export async function compactBuckets(
  view: TableView,
  write: RunningWrite,
  snapshot: Snapshot | undefined,
  files: readonly DataFile[],
  request: BucketRequest,
): Promise<BucketWork[]> {
  const compactBucket = view.layout.keyed ? compactKeyedBucket : compactAppendBucket;
  const planned = await mapConcurrently(
    [...groupBy(files, (file) => file.bucketId)],
    2,
    async ([bucketId, seen]) => {
      const bucket = { files: seen, deletions: await readDeletions(view, snapshot, seen) };
      return { ...(await compactBucket(view, write, bucket, request)), bucketId, seen };
    },
  );
  return planned.filter(({ removed }) => removed.length > 0);
}

/** Compacts buckets as `snapshot` has them, and commits those that no rival has changed meanwhile. */
export async function compact(
  view: TableView,
  write: RunningWrite,
  snapshot: Snapshot | undefined,
  request: CompactionRequest,
): Promise<CompactionResult> {
  const { manifests } = view.metadata;
  const files = (await manifests.liveFiles(snapshot)).filter(
    (file) => request.buckets?.has(file.bucketId) ?? true,
  );
  let work = await compactBuckets(view, write, snapshot, files, request);
  const overtaken = new Set<string>();

  if (work.length > 0) {
    await commit(view, write, async (latest) => {
      const live = groupBy(await manifests.liveFiles(latest), (file) => file.bucketId);
      const remasked = await remaskedNames(view, snapshot, latest);
      for (const bucket of work) {
        const isRemasked = bucket.seen.some(({ name }) => remasked.has(name));
        if (!isRemasked && stillFits(bucket, live.get(bucket.bucketId) ?? [], view)) continue;
        overtaken.add(bucket.bucketId);
        await write.discard(
          [...bucket.added, ...(bucket.changelog ?? [])].map((file) => view.layout.pathOf(file)),
        );
      }
      work = work.filter(({ bucketId }) => !overtaken.has(bucketId));
      return work.length > 0 ? { kind: 'COMPACT', ...joinChanges(work) } : undefined;
    });
  }
  return { ...joinChanges(work), overtaken };
}

/** A keyed bucket's levels were chosen for the files that were seen, so it may only have gained newer ones. */
function stillFits({ seen, removed }: BucketWork, live: readonly DataFile[], { layout }: TableView): boolean {
  if (!layout.keyed) return areLive(removed, live);
  return (
    areLive(seen, live) &&
    areLive(
      live.filter(({ level }) => level > 0),
      seen,
    )
  );
}
