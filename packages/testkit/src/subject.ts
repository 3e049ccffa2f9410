import type { ColumnDefinition, Connector, Properties, Row } from '@millrace/core';
import type { EngineOptions, Session, SettingValues } from '@millrace/engine';
import type { Capability } from './capabilities.js';

/** A table that a check needs. */
export interface TestTable {
  /** Lower-case letters, digits and `_`, at most 20 of them, and never used before. */
  readonly name: string;
  readonly columns: readonly ColumnDefinition[];
  readonly primaryKey: readonly string[];
  readonly partitionedBy: readonly string[];
}

/** The connector under test, and what it claims. */
export interface ConformanceSubject {
  readonly name: string;
  /** Called once, before the first check. The kit registers the connector as the catalog `subject`, and closes it. */
  connect(): Connector | Promise<Connector>;
  /** Where the tables go. It is created if it is missing. Nothing else may create tables there during a run. */
  readonly schema: string;
  readonly capabilities: readonly Capability[];

  /** The `WITH (…)` of every CREATE TABLE. */
  readonly tableProperties?: Properties;
  /** Settings for every statement. */
  readonly settings?: SettingValues;
  /** For a `createTable` that declares tables with a `'connector'` option. */
  readonly connectors?: EngineOptions['connectors'];

  /**
   * Makes an empty table in place of the kit's CREATE TABLE. If the table is not `subject.<schema>.<name>`, it gives
   * the name to use in SQL. Faults are injected only into tables of the catalog `subject`.
   */
  createTable?(table: TestTable, session: Session): Promise<string | void>;
  /** Fills a new table in place of the kit's INSERT. A connector that cannot write needs it. */
  loadRows?(table: TestTable, rows: readonly Row[]): Promise<void>;
  /** In place of the kit's DROP TABLE. */
  dropTable?(name: string, session: Session): Promise<void>;
  /** What statements have left behind, such as staging tables or open transactions. Asked after every check. */
  leftovers?(): Promise<readonly string[]>;

  /** Where creating a table is slow: empty a table with DELETE, and use it for the next check of that shape. */
  readonly reuseTables?: boolean;
  /** The rows of the large MERGE. Default: 6,000. */
  readonly largeRows?: number;
  /** Checks that the connector is known to fail: the start of `group: name`, and why. They are reported as skipped. */
  readonly skip?: Readonly<Record<string, string>>;
}
