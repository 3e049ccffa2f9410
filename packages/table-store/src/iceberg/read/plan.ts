import { types } from '@millrace/core';
import { groupBy, sumOf } from '../../data/collections.js';
import { compareData } from '../../data/datum.js';
import { mightMatch, type Condition } from '../../data/pruning.js';
import { constantStatistics } from '../../data/statistics.js';
import {
  DATA,
  DATA_MANIFEST,
  DELETED_PATH_ID,
  EQUALITY_DELETES,
  liveFileCount,
  type ManifestEntry,
  type ManifestFile,
} from '../format/manifest.js';
import type { Snapshot } from '../format/metadata.js';
import { liveFields, partitionKey } from '../format/partitioning.js';
import { dataTypeOf, type Schema } from '../format/schema.js';
import type { TableState } from '../table/table-state.js';
import { columnStatistics, summaryStatistics } from './file-statistics.js';
import { projectCondition } from './projection.js';

/** A table at one snapshot, with the schema that it is read by. */
export interface View {
  readonly state: TableState;
  readonly schema: Schema;
  readonly snapshot: Snapshot | undefined;
}

export interface FileTask {
  readonly data: ManifestEntry;
  /** The delete files that may remove some of its rows. */
  readonly deletes: readonly ManifestEntry[];
}

export interface Plan {
  readonly tasks: readonly FileTask[];
  /** The delete files of the partitions that the condition leaves, also those that apply to no task. */
  readonly deleteFiles: readonly ManifestEntry[];
  readonly manifestsRead: number;
  readonly manifestsPruned: number;
  readonly filesPruned: number;
}

export function currentView(state: TableState): View {
  return { state, schema: state.schema, snapshot: state.snapshot };
}

/** Prunes manifests and partitions, each by its own spec, and then files by their columns' statistics. */
export async function planFiles({ state, schema, snapshot }: View, condition: Condition): Promise<Plan> {
  const projections = new Map<number, Condition>();
  const projected = (specId: number): Condition => {
    if (!projections.has(specId))
      projections.set(specId, projectCondition(condition, schema, state.spec(specId)));
    return projections.get(specId)!;
  };
  const manifestMayMatch = ({ partition_spec_id: specId, partitions }: ManifestFile): boolean =>
    mightMatch(projected(specId), (index) => {
      const summary = partitions?.[Number(index)];
      return summary && summaryStatistics(summary, state.spec(specId).fields[Number(index)]!.type);
    });
  const partitionMayMatch = ({ specId, file }: ManifestEntry): boolean =>
    mightMatch(projected(specId), (index) => constantStatistics(file.partition[Number(index)] ?? null));
  const columns = new Map(schema.fields.map(({ name, id, type }) => [name, { id, type: dataTypeOf(type) }]));
  const fileMayMatch = ({ file }: ManifestEntry): boolean =>
    mightMatch(condition, (name) => columnStatistics(file, columns.get(name)!.id, columns.get(name)!.type));

  const manifests = (await state.manifests(snapshot)).filter((manifest) => liveFileCount(manifest) > 0);
  const read = manifests.filter(manifestMayMatch);
  const entries = (await state.liveEntries(read)).filter(partitionMayMatch);
  const deleteFiles = entries.filter(({ file }) => file.content !== DATA);
  const deletesOf = indexDeletes(deleteFiles, state);
  const tasks = entries
    .filter((entry) => entry.file.content === DATA && fileMayMatch(entry))
    .sort((left, right) => left.sequence - right.sequence)
    .map((data) => ({ data, deletes: deletesOf(data) }));
  const dataManifests = manifests.filter(({ content }) => content === DATA_MANIFEST);
  return {
    tasks,
    deleteFiles,
    manifestsRead: read.length,
    manifestsPruned: manifests.length - read.length,
    filesPruned: sumOf(dataManifests, liveFileCount) - tasks.length,
  };
}

export function partitionOf({ specId, file }: ManifestEntry): string {
  return partitionKey(specId, file.partition);
}

/** An equality delete that was written under an unpartitioned spec applies to every partition of every spec. */
export function isGlobalDelete({ specId, file }: ManifestEntry, state: TableState): boolean {
  return file.content === EQUALITY_DELETES && liveFields(state.spec(specId).stored).length === 0;
}

function indexDeletes(
  deleteFiles: readonly ManifestEntry[],
  state: TableState,
): (data: ManifestEntry) => ManifestEntry[] {
  if (deleteFiles.length === 0) return () => [];
  const deletes = deleteFiles.map((entry) => ({
    entry,
    paths: columnStatistics(entry.file, DELETED_PATH_ID, types.string),
  }));
  const byPartition = groupBy(deletes, ({ entry }) =>
    isGlobalDelete(entry, state) ? undefined : partitionOf(entry),
  );
  return (data) => {
    const path = data.file.file_path;
    const candidates = [...(byPartition.get(undefined) ?? []), ...(byPartition.get(partitionOf(data)) ?? [])];
    const applying = candidates.filter(({ entry: { file, sequence }, paths: { min = path, max = path } }) => {
      if (file.content === EQUALITY_DELETES) return sequence > data.sequence;
      const mayName =
        (file.referenced_data_file ?? path) === path &&
        compareData(min, path) <= 0 &&
        compareData(path, max) <= 0;
      return mayName && sequence >= data.sequence;
    });
    return applying.map(({ entry }) => entry);
  };
}
