import { hasCode, messageOf } from '@millrace/core';
import type { RunningWrite } from '../../commit/running-write.js';
import type { DataFile } from '../codec/manifest.js';
import type { Snapshot } from '../metadata/snapshots.js';
import { isOwnPending } from '../read/scan-plan.js';
import { OPTIONS } from '../schema/options.js';
import type { TableView } from '../table-view.js';
import { compact, compactFully } from './compaction.js';
import { expireWhenDue } from './expiry.js';
import { expirePartitions, expiresPartitions } from './partition-expiry.js';

/** Compacts the buckets that were written to, and expires snapshots and partitions. The write stands whatever happens here. */
export async function upkeepAfterWrite(
  view: TableView,
  write: RunningWrite,
  snapshot: Snapshot,
  added: readonly DataFile[],
): Promise<void> {
  const { layout, context } = view;
  await write.endTurn();
  try {
    if (layout.options.get(OPTIONS.writeOnly)) return;
    const buckets = new Set(added.map((file) => file.bucketId));
    if (layout.looksUp || layout.logsInCompaction) {
      // Java's readers wait for this compaction, so it is not left to chance, and one that a crash cut off is made up.
      for (const file of await view.metadata.manifests.liveFiles(snapshot))
        if (isOwnPending(file)) buckets.add(file.bucketId);
      await compactFully(view, write, { full: false, buckets });
      await write.endTurn();
    } else await compact(view, write, snapshot, { full: false, buckets });
    await expireWhenDue(view, write.id);
    if (expiresPartitions(view))
      await expirePartitions(view, write, new Set(added.map((file) => file.partitionId)));
  } catch (error) {
    if (hasCode(error, 'WRITE_CONFLICT', 'CANCELLED')) return;
    context.warn(
      `The write to ${layout.label} was committed, and its upkeep is left to the next one: ${messageOf(error)}`,
    );
  }
}
