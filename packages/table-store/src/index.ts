import type { Connector, ConnectorFactory, Options } from '@millrace/core';
import { readConfig, type TableStoreOptions } from './catalog/config.js';
import { Warehouse } from './catalog/warehouse.js';
import { connectorOf } from './connector/connector.js';
import { declareTable } from './connector/declare-table.js';

export type { CallOptions } from './api/runner.js';
export type { AsOf, ScanOptions, StoreTable, TableDescription } from './api/store-table.js';
export { openTableStore, type NewTable, type StandaloneOptions, type TableStore } from './api/table-store.js';
export type { InputRow, InputRows } from './api/input-rows.js';
export type { CommitOptions, CommitResult, TableWrite } from './api/table-write.js';
export type { TableStoreOptions } from './catalog/config.js';
export type * from './catalog/metastore.js';
export type * from './catalog/table-format.js';
export * from './io/file-system.js';
export { LocalFileSystem } from './io/local-file-system.js';

/** A warehouse of lake tables as a catalog. */
export const tableStore: ConnectorFactory & ((options: TableStoreOptions) => Connector) = Object.assign(
  (options: Options): Connector => connectorOf(new Warehouse(readConfig(options))),
  { declareTable },
);

export default tableStore;
