import type { TableName } from '@millrace/core';
import type { SqlColumn } from './table.js';

/**
 * The statements of DDL. Names come quoted and `table` qualified, unless they are a `TableName`. A member
 * may give several statements, or throw `NOT_SUPPORTED`.
 */
export interface DdlSyntax {
  createSchema(schema: string): Sql;
  dropSchema(schema: string, cascade: boolean): Sql;
  /** `elements` are the columns' declarations and the primary key. */
  createTable(table: string, elements: readonly string[]): Sql;
  dropTable(table: string): Sql;
  renameTable(from: TableName, to: TableName): Sql;
  addColumn(table: string, declaration: string): Sql;
  dropColumn(table: string, column: string): Sql;
  renameColumn(table: string, column: string, to: string): Sql;
  modifyColumn(table: string, change: ColumnChange): Sql;
  /** On a column, or else on the table. `text` is a constant. Default: comments are not kept. */
  comment(table: string, column: string | undefined, text: string): Sql;
  /** What `setup_sql` prints so that a role may use the ledger. */
  grantLedger(schema: string, tables: Readonly<Record<string, string>>, role: string): Sql;
}

export type Sql = string | readonly string[];

export interface ColumnChange {
  readonly column: string;
  /** For a statement that must declare the whole column again. */
  readonly current: SqlColumn;
  /** The column as it is now, and as it is to be. */
  readonly from: ColumnShape;
  readonly to: ColumnShape;
}

export interface ColumnShape {
  readonly type: string;
  readonly notNull: boolean;
}
