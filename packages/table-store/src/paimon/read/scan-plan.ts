import { groupBy, sumOf } from '../../data/collections.js';
import type { DataFile } from '../codec/manifest.js';
import { regionsOf, type Region } from '../merge-tree/runs.js';
import { applyEntries } from '../metadata/manifests.js';
import type { Snapshot } from '../metadata/snapshots.js';
import { OPTIONS } from '../schema/options.js';
import type { TableView } from '../table-view.js';
import type { FileSelector } from './file-selector.js';

export interface ScanPlan {
  /** An append table's files are in the order of their rows, each in a region of its own. */
  readonly regions: readonly Region[];
  readonly statistics: Readonly<Record<string, number>>;
}

export async function planScan(
  view: TableView,
  snapshot: Snapshot | undefined,
  selector: FileSelector,
): Promise<ScanPlan> {
  const { manifests } = view.metadata;
  const all = await manifests.ofSnapshot(snapshot);
  const read = all.filter((manifest) => selector.keepsManifest(manifest));
  const live =
    read.length === all.length
      ? await manifests.liveFiles(snapshot)
      : applyEntries(await manifests.entries(read));
  const regions: Region[] = [];
  for (const region of divide(
    view,
    live.filter((file) => selector.keepsKeys(file)),
  )) {
    if (await mightHoldValues(view, region, selector)) regions.push(region);
  }
  const files = sumOf(regions, (region) => region.length);
  const merged = regions.filter((region) => region.length > 1).length;
  return {
    regions,
    statistics: {
      'manifests read': read.length,
      'manifests pruned': all.length - read.length,
      'files read': files,
      'files pruned':
        sumOf(all, (manifest) => Number(manifest._NUM_ADDED_FILES - manifest._NUM_DELETED_FILES)) - files,
      ...(view.layout.keyed && {
        'regions read directly': regions.length - merged,
        'regions merged': merged,
      }),
    },
  };
}

function divide({ layout }: TableView, files: readonly DataFile[]): Region[] {
  if (!layout.keyed)
    return files
      .toSorted((left, right) => Number(left.minSequence - right.minSequence))
      .map((file) => [file]);
  // As in Java, rows do not count until a compaction has given them a bucket, or has masked those they replace.
  const placed = files.filter(({ bucket }) => bucket >= 0);
  if (layout.options.get(OPTIONS.deletionVectors) && !layout.options.get(OPTIONS.mergeOnRead)) {
    return placed.filter(({ level }) => level > 0).map((file) => [file]);
  }
  return [...groupBy(placed, (file) => file.bucketId).values()].flatMap((bucket) =>
    regionsOf(bucket, layout),
  );
}

/** A region is kept or dropped whole: without its newer file, an older file's rows would come back. */
async function mightHoldValues(
  { layout, metadata }: TableView,
  region: Region,
  selector: FileSelector,
): Promise<boolean> {
  const combines = ['partial-update', 'aggregation'].includes(layout.options.get(OPTIONS.mergeEngine));
  if (region.length > 1 && combines) return true;
  for (const file of region)
    if (selector.keepsValues(file, await metadata.schemas.layout(file.schemaId))) return true;
  return false;
}
