import { corrupt, listSuffixes } from '../../io/file-system.js';
import { jsonFile } from '../../io/json.js';
import { isPathSafe } from '../../table/names.js';
import { readVersioned } from '../../table/receipt-files.js';
import type { TableSite } from '../../table/table-format.js';

export interface Consumer {
  readonly id: string;
  /** Our expiry keeps the snapshots of this time and later. Iceberg has no such thing, so other engines' does not. */
  readonly holds: number;
}

/** The readers of a table's changes that have a `consumer-id`. */
export class Consumers {
  private readonly directory: string;

  constructor(private readonly site: TableSite) {
    this.directory = `${site.location}/_millrace/consumers`;
  }

  async all(): Promise<Consumer[]> {
    const ids = await listSuffixes(this.site.fileSystem, this.directory, 'consumer-');
    const consumers = await Promise.all(ids.sort().map((id) => this.find(id)));
    return consumers.filter((consumer) => consumer !== undefined);
  }

  hold({ id, holds }: Consumer): Promise<void> {
    return this.site.fileSystem.replace(this.pathOf(id), jsonFile({ version: 1, holds }), { durable: true });
  }

  /** Says whether there was one. */
  async drop(id: string): Promise<boolean> {
    const { fileSystem } = this.site;
    if (!isPathSafe(id) || !(await fileSystem.stat(this.pathOf(id)))) return false;
    await fileSystem.delete(this.pathOf(id));
    return true;
  }

  private async find(id: string): Promise<Consumer | undefined> {
    const path = this.pathOf(id);
    const stored = await readVersioned<{ holds: number }>(this.site.fileSystem, path);
    if (!stored) return undefined;
    if (!Number.isSafeInteger(stored.holds)) throw corrupt(path, 'is damaged: it names no time');
    return { id, holds: stored.holds };
  }

  private pathOf(id: string): string {
    return `${this.directory}/consumer-${id}`;
  }
}
