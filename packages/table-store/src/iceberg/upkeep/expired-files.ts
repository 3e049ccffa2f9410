import { randomUUID } from 'node:crypto';
import { mapConcurrently } from '@millrace/core';
import { corrupt, listSuffixes } from '../../io/file-system.js';
import { jsonFile } from '../../io/json.js';
import { readVersioned } from '../../table/receipt-files.js';
import { READS_AT_ONCE, type TableState } from '../table/table-state.js';

/** How long a query has to finish after a job has expired its snapshot. */
export const GRACE_PERIOD = 3_600_000;

/** Lists of files that no snapshot needs any more, and that a running query may still read. */
export class ExpiredFiles {
  private readonly directory: string;

  constructor(private readonly state: TableState) {
    this.directory = `${state.site.location}/_millrace/expired`;
  }

  async add(paths: readonly string[]): Promise<void> {
    if (paths.length === 0) return;
    const { fileSystem, location } = this.state.site;
    // Those in the table's directory are named from there, since it may be moved.
    const files = paths.map((path) =>
      path.startsWith(`${location}/`) ? `.${path.slice(location.length)}` : path,
    );
    const path = `${this.directory}/files-${Date.now()}-${randomUUID()}`;
    await fileSystem.replace(path, jsonFile({ version: 1, files }));
  }

  /** Deletes the files that were added before this time. */
  async purge(before: number): Promise<void> {
    const { site } = this.state;
    const names = await listSuffixes(site.fileSystem, this.directory, 'files-');
    for (const name of names.filter((each) => parseInt(each) < before)) {
      const path = `${this.directory}/files-${name}`;
      const list = await readVersioned<{ files: string[] }>(site.fileSystem, path);
      if (!list) continue;
      if (!Array.isArray(list.files)) throw corrupt(path, 'is damaged: it lists no files');
      const files = list.files
        .map((file) => String(file).replace(/^\.(?=\/)/, () => site.location))
        .filter((file) => this.state.ownsFile(file));
      await mapConcurrently(files, READS_AT_ONCE, (file) => site.fileSystem.delete(file));
      await site.fileSystem.delete(path);
    }
  }
}
