import { randomBytes } from 'node:crypto';
import { displayName, hasCode, MillraceError, type TableName } from '@millrace/core';
import { listSuffixes, readRequired, type FileSystem } from '../io/file-system.js';
import { normalised, schemeOf } from '../io/paths.js';
import { digest } from '../table/receipt-files.js';
import type { TableFormat } from '../table/table-format.js';
import { FORMATS } from './formats.js';
import type { TableEntry } from './metastore.js';
import { deleteTable } from './table-removal.js';

const ICEBERG = FORMATS.find(({ name }) => name === 'iceberg')!;
const UNIQUE_SUFFIX = /-([\da-f]{20})([\da-f]{12})$/;

/** Trino too ends a table's directory in 32 hexadecimal digits. To tell ours apart, the last 12 are a hash of the rest. */
const checkDigits = (random: string): string => digest(`millrace ${random}`).slice(0, 12);

/** Where the tables of a metastore keep their files. */
export class TableLocations {
  constructor(
    private readonly fileSystem: FileSystem,
    /** The catalog's warehouse. */
    readonly root: string,
  ) {}

  /** A renamed table keeps its directory, so a new table must not get one by its name alone. */
  create(name: TableName, format: TableFormat, directory: string): TableEntry {
    const random = randomBytes(10).toString('hex');
    return { name, format, location: `${directory}/${name.table}-${random}${checkDigits(random)}` };
  }

  /** The same, for a metastore that holds no other format. */
  createIceberg(name: TableName, format: TableFormat): TableEntry {
    if (format !== ICEBERG)
      throw new MillraceError(
        'NOT_SUPPORTED',
        `This metastore holds only Iceberg tables, not ${format.name} tables`,
      );
    return this.create(name, format, `${this.root}/${name.schema}`);
  }

  /** For a table whose location is recorded in any engine's spelling. */
  at(name: TableName, recorded: string, format: 'iceberg' | 'paimon' = 'iceberg'): TableEntry {
    this.checkReachable(recorded);
    return {
      name,
      format: FORMATS.find((each) => each.name === format)!,
      location: normalised(recorded).replace(/^s3:/, `${schemeOf(this.root)}:`),
    };
  }

  /** For an Iceberg table that has a file system of its own, which need not be of the warehouse's kind. */
  elsewhere(name: TableName, recorded: string): TableEntry {
    const isOfSameKind = schemeOf(normalised(recorded)) === schemeOf(normalised(this.root));
    return isOfSameKind ? this.at(name, recorded) : { name, format: ICEBERG, location: normalised(recorded) };
  }

  /** The same locations, reached through a table's own file system if it has one. */
  on(fileSystem = this.fileSystem): TableLocations {
    return new TableLocations(fileSystem, this.root);
  }

  /** An Iceberg table whose metadata is damaged gets the usual place, so that it can still be dropped. */
  async ofMetadata(name: TableName, path: string): Promise<TableEntry> {
    this.checkReachable(path);
    const { decodeMetadata } = await import('../iceberg/format/metadata-json.js');
    const location = await readRequired(this.fileSystem, { path: normalised(path) })
      .then((bytes) => decodeMetadata(bytes, path).location)
      .catch((error: unknown) => {
        if (!hasCode(error, 'CORRUPT_DATA', 'NOT_SUPPORTED')) throw error;
        return path.replace(/(\/metadata)?\/[^/]*$/, '');
      });
    return this.at(name, location);
  }

  /** Rejects unless the Iceberg metadata file, which the entry's name now leads to, is of the entry's table. */
  async checkSameTable({ name, location }: TableEntry, path: string | undefined): Promise<void> {
    if (path?.includes(`${location}/metadata/`)) return;
    if (path !== undefined && (await this.ofMetadata(name, path)).location === location) return;
    throw nameTaken(name);
  }

  /** Whether the table's directory has a name like those that `create` gives. */
  owns({ location }: TableEntry): boolean {
    return location.startsWith(`${this.root}/`) && !location.includes('/../') && UNIQUE_SUFFIX.test(location);
  }

  /** Another tool's table keeps its files, since its directory may hold other tables too. */
  async removeFiles(entry: TableEntry): Promise<void> {
    if (entry.keepsFiles === true || !this.owns(entry)) return;
    const [, random, digits] = UNIQUE_SUFFIX.exec(entry.location)!;
    if (entry.format !== ICEBERG || digits === checkDigits(random!) || (await this.wroteFirstMetadata(entry)))
      await deleteTable(this.fileSystem, entry);
  }

  async removeIfEmpty(directory: string): Promise<void> {
    if ((await this.fileSystem.list(directory)).length === 0) await this.fileSystem.pruneTree?.(directory);
  }

  /** Release 0.1.0 gave no check digits. No other writer repeats `partition-spec` in format version 2. */
  private async wroteFirstMetadata({ location }: TableEntry): Promise<boolean> {
    const [first] = await listSuffixes(this.fileSystem, `${location}/metadata`, '00000-');
    const bytes = first && (await this.fileSystem.read(`${location}/metadata/00000-${first}`));
    return /^\{\n {2}"format-version": 2,.*\n {2}"partition-spec": /s.test(
      bytes ? Buffer.from(bytes).toString() : '',
    );
  }

  private checkReachable(path: string): void {
    if (schemeOf(normalised(path)) === schemeOf(normalised(this.root))) return;
    throw new MillraceError(
      'NOT_SUPPORTED',
      `${path} is on another file system than the catalog's warehouse, ${this.root}`,
    );
  }
}

export function nameTaken({ schema, table }: TableName): MillraceError {
  const message = `Another table has taken the name ${displayName(schema, table)}`;
  return new MillraceError('WRITE_CONFLICT', message, { retryable: true });
}
