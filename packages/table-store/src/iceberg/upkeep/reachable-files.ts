import { MillraceError } from '@millrace/core';
import type { Snapshot } from '../format/metadata.js';
import { GARBAGE_COLLECTION } from '../table/properties.js';
import type { TableState } from '../table/table-state.js';

/** Iceberg marks a table that shares its files with another by this property. */
export function checkMayDeleteFiles(state: TableState): void {
  if (state.property(GARBAGE_COLLECTION)) return;
  throw new MillraceError(
    'NOT_SUPPORTED',
    `${state.site.label} has '${GARBAGE_COLLECTION.key}' = 'false', so its files may serve another table and are not deleted`,
  );
}

/** The actual paths of the files that these snapshots need, but for the manifests in `known` and their files. */
export async function reachableFiles(
  state: TableState,
  snapshots: readonly Snapshot[],
  known: ReadonlySet<string> = new Set(),
): Promise<Set<string>> {
  const { metadata, paths } = state;
  const files = new Set<string>();
  for (const snapshot of snapshots) {
    const unseen = (await state.manifests(snapshot)).filter(({ manifest_path: recorded }) => {
      const path = paths.actual(recorded);
      return !files.has(path) && !known.has(path) && files.add(path);
    });
    for (const { file } of await state.liveEntries(unseen)) files.add(paths.actual(file.file_path));
    if (snapshot['manifest-list']) files.add(paths.actual(snapshot['manifest-list']));
  }
  const ids = new Set(snapshots.map((snapshot) => snapshot['snapshot-id']));
  for (const statistics of [...(metadata.statistics ?? []), ...(metadata['partition-statistics'] ?? [])]) {
    if (ids.has(statistics['snapshot-id'])) files.add(paths.actual(statistics['statistics-path']));
  }
  return files;
}
