import { mapConcurrently } from '@millrace/core';
import { corrupt, readRequired } from '../../io/file-system.js';
import type { TableSite } from '../../table/table-format.js';
import { decodeIndexManifest, type IndexFile } from '../codec/index-manifest.js';
import {
  decodeManifest,
  decodeManifestList,
  filesOf,
  rowsOf,
  type DataFile,
  type ManifestEntry,
  type ManifestRecord,
} from '../codec/manifest.js';
import type { Snapshot } from './snapshots.js';

export type ListName = 'base' | 'delta' | 'changelog';

/** Reads a table's `manifest` directory. Its files never change, so the warehouse keeps them decoded. */
export class Manifests {
  readonly directory: string;

  constructor(private readonly site: TableSite) {
    this.directory = `${site.location}/manifest`;
  }

  async list(snapshot: Snapshot, which: ListName): Promise<readonly ManifestRecord[]> {
    const name = snapshot[`${which}ManifestList`];
    return name ? this.read(name, snapshot[`${which}ManifestListSize`] ?? undefined, decodeManifestList) : [];
  }

  /** The manifests whose entries, in order, give the snapshot's files. */
  async ofSnapshot(snapshot: Snapshot | undefined): Promise<readonly ManifestRecord[]> {
    if (!snapshot) return [];
    return (await Promise.all([this.list(snapshot, 'base'), this.list(snapshot, 'delta')])).flat();
  }

  async entries(manifests: readonly ManifestRecord[]): Promise<ManifestEntry[]> {
    const read = (manifest: ManifestRecord): Promise<readonly ManifestEntry[]> =>
      this.read(manifest._FILE_NAME, Number(manifest._FILE_SIZE), decodeManifest);
    return (await mapConcurrently(manifests, 8, read)).flat();
  }

  /** What the snapshot's own commit added and deleted, or logged. */
  async changes(snapshot: Snapshot, which: 'delta' | 'changelog' = 'delta'): Promise<ManifestEntry[]> {
    return this.entries(await this.list(snapshot, which));
  }

  async liveFiles(snapshot: Snapshot | undefined): Promise<readonly DataFile[]> {
    if (!snapshot) return [];
    const files = applyEntries(await this.entries(await this.ofSnapshot(snapshot)));
    // Older writers record no size for a list, and Avro cannot tell a cut between two blocks.
    const unsized = !snapshot.baseManifestListSize || !snapshot.deltaManifestListSize;
    if (unsized && rowsOf(files) < (snapshot.totalRecordCount ?? 0)) {
      throw corrupt(
        this.pathOf(snapshot.baseManifestList),
        `or ${snapshot.deltaManifestList} is truncated: rows are missing`,
      );
    }
    return files;
  }

  async indexes(snapshot: Snapshot | undefined): Promise<readonly IndexFile[]> {
    return snapshot?.indexManifest ? this.read(snapshot.indexManifest, undefined, decodeIndexManifest) : [];
  }

  pathOf(name: string): string {
    return `${this.directory}/${name}`;
  }

  private read<T>(
    name: string,
    size: number | undefined,
    decode: (bytes: Uint8Array, path: string) => Promise<T[]>,
  ): Promise<readonly T[]> {
    const path = this.pathOf(name);
    return this.site.cache.get(path, async () =>
      decode(await readRequired(this.site.fileSystem, { path, size }), path),
    );
  }
}

/** The files that these entries add and do not delete again. */
export function applyEntries(entries: readonly ManifestEntry[]): DataFile[] {
  return filesOf(collapseEntries(entries), 'add');
}

/** Entries with the same effect: a file that is added and then deleted is left out. */
export function collapseEntries(entries: readonly ManifestEntry[]): ManifestEntry[] {
  const byFile = new Map<string, ManifestEntry>();
  for (const entry of entries) {
    if (entry.kind === 'delete' && byFile.get(entry.file.id)?.kind === 'add') byFile.delete(entry.file.id);
    else byFile.set(entry.file.id, entry);
  }
  return [...byFile.values()];
}
