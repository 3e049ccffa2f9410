import type { Properties, Table, TableName } from '@millrace/core';
import type { MetadataPointer, MetadataService, TableFormat } from './table-format.js';

export interface TableEntry {
  readonly name: TableName;
  readonly format: TableFormat;
  readonly location: string;
}

/** Where tables are registered. A table's own files stay the authority on its schema and its rows. */
export interface Metastore {
  listSchemas(): Promise<readonly string[]>;
  /** Gives false if it exists already. */
  createSchema(schema: string, properties: Properties): Promise<boolean>;
  /** Its tables have been dropped. */
  dropSchema(schema: string): Promise<void>;

  listTables(schema: string): Promise<readonly string[]>;
  find(name: TableName): Promise<TableEntry | undefined>;
  /** Where a new table is to be. It changes nothing. */
  locate(name: TableName, format: TableFormat): Promise<TableEntry>;
  /** Called after a table was created or altered, with what it is like now. It may be called again. */
  register?(entry: TableEntry, table: Table): Promise<void>;
  /** Gives false if the new name is taken. */
  rename(entry: TableEntry, to: TableName): Promise<boolean>;
  /** Removes the table's files too. */
  drop(entry: TableEntry): Promise<void>;

  pointer?(entry: TableEntry): MetadataPointer | MetadataService | undefined;
  close?(): Promise<void>;
}
