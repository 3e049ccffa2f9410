import { mapConcurrently } from '@millrace/core';
import { runningWrites } from '../../commit/write-leases.js';
import type { ExpiryRequest } from '../../table/table-format.js';
import { filesOf } from '../codec/manifest.js';
import { CommitNotes } from '../metadata/commit-notes.js';
import type { Snapshot } from '../metadata/snapshots.js';
import { OPTIONS } from '../schema/options.js';
import type { TableView } from '../table-view.js';
import { checkMayDeleteFiles, foreignUserOfFiles, References } from './references.js';

export async function expireSnapshots(view: TableView, request: ExpiryRequest): Promise<number> {
  await checkMayDeleteFiles(view);
  return expire(view, await dueSnapshots(view, request, Infinity));
}

/** `ownWrite` has committed, so it holds nothing back any more. */
export async function expireWhenDue(view: TableView, ownWrite: string): Promise<void> {
  const due = await dueSnapshots(view, {}, view.layout.options.get(OPTIONS.expireLimit));
  if (due.length > 1 && !(await foreignUserOfFiles(view))) await expire(view, due, ownWrite);
}

/** The snapshots that are old enough to go, followed by the first that stays. */
async function dueSnapshots(
  { metadata, layout }: TableView,
  request: ExpiryRequest,
  limit: number,
): Promise<Snapshot[]> {
  const { options } = layout;
  const retainMax = request.retainMax ?? options.get(OPTIONS.retainMax);
  // Whoever names a time or a maximum means it, also on a table with fewer snapshots than the default minimum.
  const named = request.olderThan !== undefined && !(OPTIONS.retainMin.key in options.texts);
  const retainMin = request.retainMin ?? Math.min(retainMax, named ? 1 : options.get(OPTIONS.retainMin));
  const olderThan = request.olderThan ?? Date.now() - options.get(OPTIONS.timeRetained);
  const [earliest, latest] = await Promise.all([metadata.snapshots.earliest(), metadata.snapshots.latest()]);
  if (!earliest || !latest) return [];
  const due = [earliest];
  for (let id = earliest.id + 1; latest.id - id + 1 >= retainMin && due.length <= limit; id++) {
    const next = await metadata.snapshots.find(id);
    // A snapshot is as old as the commit that replaced it, since until then new reads began on it.
    if (!next || (latest.id - id + 1 < retainMax && next.timeMillis > olderThan)) break;
    due.push(next);
  }
  return due;
}

/**
 * Snapshot files go first, so a crash leaves only orphans. Tags are read after that, and a new tag checks
 * that its snapshot is still there, so one of the two always sees the other.
 */
async function expire(view: TableView, due: readonly Snapshot[], ownWrite?: string): Promise<number> {
  const { metadata } = view;
  const held = await oldestHeld(view, ownWrite);
  const expired = due.slice(0, -1).filter(({ id }) => id < held);
  if (expired.length === 0) return 0;
  const firstKept = due[expired.length]!;
  const [garbage, kept] = [new References(metadata), new References(metadata)];
  try {
    for (const [index, snapshot] of expired.entries()) {
      const next = due[index + 1]!;
      await garbage.addManifests(snapshot);
      const deleted = filesOf(await metadata.manifests.changes(next), 'delete');
      const replaced = await metadata.schemas.replacedBetween(snapshot.schemaId, next.schemaId);
      await garbage.addFiles(replaced ? await metadata.manifests.liveFiles(snapshot) : deleted);
    }
    await kept.addSnapshot(firstKept);
  } catch (error) {
    // A rival has expired them first.
    if (!(await metadata.snapshots.exists(expired[0]!.id))) return 0;
    throw error;
  }

  await metadata.snapshots.expire(expired[0]!.id, firstKept.id, () => metadata.guard.confirm());
  const tagged = await kept.addTags();
  // The tags that were read are this table's.
  await metadata.guard.confirm();
  // A path that leads out of the table is only the word of its metadata, so that file is left alone.
  await mapConcurrently(
    [...garbage.paths].filter((path) => !kept.paths.has(path) && view.layout.contains(path)),
    8,
    (path) => {
      metadata.site.cache.delete(path);
      return metadata.site.fileSystem.delete(path);
    },
  );
  await metadata.notes.expire(firstKept.id, tagged);
  return expired.length;
}

async function oldestHeld({ metadata, layout }: TableView, ownWrite: string | undefined): Promise<number> {
  await metadata.notes.recover();
  const idleSince = Date.now() - layout.options.get(OPTIONS.consumerExpiry);
  const held = (await runningWrites(metadata.site))
    .filter(({ id }) => id !== ownWrite)
    .map(({ holds }) => holds);
  for (const consumer of await metadata.consumers.all()) {
    if (consumer.modified < idleSince && !CommitNotes.isPin(consumer.id))
      await metadata.consumers.delete(consumer.id);
    else held.push(consumer.nextSnapshot);
  }
  return Math.min(...held);
}
