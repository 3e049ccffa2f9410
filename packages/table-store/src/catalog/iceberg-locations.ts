import { randomUUID } from 'node:crypto';
import { MillraceError, type TableName } from '@millrace/core';
import { normalised } from '../iceberg/table/paths.js';
import { readRequired, type FileSystem } from '../io/file-system.js';
import { schemeOf } from '../plugins/file-systems.js';
import { FORMATS } from './formats.js';
import type { TableEntry } from './metastore.js';
import type { TableFormat } from './table-format.js';

const ICEBERG = FORMATS.find(({ name }) => name === 'iceberg')!;
const UNIQUE_SUFFIX = /-[\da-f]{32}$/;

/** Where the tables of an Iceberg catalog keep their files. */
export class IcebergLocations {
  constructor(
    private readonly fileSystem: FileSystem,
    private readonly root: string,
  ) {}

  /** A renamed table keeps its directory, so a new table must not get one by its name alone. */
  create(name: TableName, format: TableFormat): TableEntry {
    if (format !== ICEBERG)
      throw new MillraceError(
        'NOT_SUPPORTED',
        `This metastore holds only Iceberg tables, not ${format.name} tables`,
      );
    return {
      name,
      format,
      location: `${this.root}/${name.schema}/${name.table}-${randomUUID().replaceAll('-', '')}`,
    };
  }

  /** For a table whose metadata has this `location`. */
  at(name: TableName, recorded: string): TableEntry {
    this.checkReachable(recorded);
    return {
      name,
      format: ICEBERG,
      location: normalised(recorded).replace(/^s3:/, `${schemeOf(this.root)}:`),
    };
  }

  /** A table whose metadata is damaged gets the usual place, so that it can still be dropped. */
  async ofMetadata(name: TableName, path: string): Promise<TableEntry> {
    this.checkReachable(path);
    const { decodeMetadata } = await import('../iceberg/format/metadata-json.js');
    const location = await readRequired(this.fileSystem, { path: normalised(path) })
      .then((bytes) => decodeMetadata(bytes, path).location)
      .catch((error: unknown) => {
        if (!(error instanceof MillraceError && ['CORRUPT_DATA', 'NOT_SUPPORTED'].includes(error.code)))
          throw error;
        return path.replace(/(\/metadata)?\/[^/]*$/, '');
      });
    return this.at(name, location);
  }

  /** Another tool's table keeps its files, since its directory may hold other tables too. */
  async removeFiles({ location }: TableEntry): Promise<void> {
    const isOwn =
      location.startsWith(`${this.root}/`) && !location.includes('/../') && UNIQUE_SUFFIX.test(location);
    if (isOwn) await this.fileSystem.deleteTree(location);
  }

  private checkReachable(path: string): void {
    if (schemeOf(normalised(path)) === schemeOf(normalised(this.root))) return;
    throw new MillraceError(
      'NOT_SUPPORTED',
      `${path} is on another file system than the catalog's warehouse, ${this.root}`,
    );
  }
}
