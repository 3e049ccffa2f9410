import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import {
  isTableDefaultsOption,
  MillraceError,
  OptionReader,
  readTableDefaults,
  type ConnectorFactory,
  type TableDefaults,
  type Options,
  type Parser,
  type Properties,
} from '@millrace/core';
import type { FileSystem } from '../io/file-system.js';
import { LocalFileSystem } from '../io/local-file-system.js';
import { checkServiceValues } from '../services/properties.js';
import { shapesData } from './defaults.js';
import { DEFAULT_SCHEMA } from './directory-metastore.js';

export interface TableStoreOptions extends Options {
  /** A directory, or a `file:` URL. It is made when the first table is. */
  readonly warehouse: string;
  /** The schema of a table whose name gives none. Default: `default`. */
  readonly defaultDatabase?: string;
  /** Serves the warehouse in place of the file system that its URL names. */
  readonly fileSystem?: FileSystem;
  /** The Kafka connector, for `log-store.enabled`. Default: the one that the engine knows as `kafka`. */
  readonly logStore?: ConnectorFactory;
}

export interface WarehouseConfig {
  /** With no slash at its end. */
  readonly root: string;
  readonly fileSystem: FileSystem;
  readonly defaultSchema: string;
  readonly tableDefaults: TableDefaults;
  readonly logStore?: ConnectorFactory;
  /** Properties that win over each table's own, and are not stored. */
  readonly overrides?: Properties;
}

const OWNER = 'the table-store connector';

const nonEmpty: Parser<string> = { expects: 'a text that is not empty', parse: (text) => text || undefined };

export function readConfig(options: Options): WarehouseConfig {
  const reader = new OptionReader(options, OWNER);
  const warehouse = reader.required('warehouse', nonEmpty);
  const defaultSchema = reader.optional('default-database', nonEmpty) ?? DEFAULT_SCHEMA;
  const tableDefaults = readTableDefaults(options, OWNER, shapesData);
  checkServiceValues({ ...tableDefaults.persisted, ...tableDefaults.merged });
  reader.rejectUnknown((key) => ['fileSystem', 'logStore'].includes(key) || isTableDefaultsOption(key));
  const { fileSystem, logStore } = options as Partial<TableStoreOptions>;
  const isRemote = /^(?!file:)[a-z][a-z0-9+.-]+:\/\//i.test(warehouse);
  if (isRemote && !fileSystem) {
    throw new MillraceError(
      'INVALID_CONFIG',
      `No file system serves a warehouse at ${warehouse.slice(0, warehouse.indexOf(':'))}://`,
    );
  }
  const root = (isRemote ? warehouse : localPath(warehouse)).replace(/\/+$/, '');
  return { root, fileSystem: fileSystem ?? new LocalFileSystem(), defaultSchema, tableDefaults, logStore };
}

function localPath(warehouse: string): string {
  if (!/^file:/i.test(warehouse)) return resolve(warehouse);
  if (!/^file:\//i.test(warehouse)) return resolve(warehouse.slice('file:'.length));
  try {
    return resolve(fileURLToPath(warehouse.replace(/[#?]|%(?![\da-f]{2})/gi, encodeURIComponent)));
  } catch (cause) {
    throw new MillraceError(
      'INVALID_CONFIG',
      `The option 'warehouse' of ${OWNER} must be a local path, as in file:///data/lake`,
      { cause },
    );
  }
}
