import type { Connection, TextRow } from './driver.js';
import type { SqlTable } from './table.js';

/** Faster ways to read. */
export interface Scanning<C extends Connection, T extends SqlTable> {
  /** A query's rows in the CSV dialect of `Rows`. If left early, it leaves an open transaction as it was. */
  csv?(connection: C, sql: string, guard?: string): AsyncIterable<Uint8Array>;
  /** In place of `Connection.stream`, for a dialect that has a `Metadata.guard` to send first. */
  rows?(connection: C, sql: string, guard?: string): AsyncIterable<readonly TextRow[]>;
  /**
   * Begins a transaction around a scan, so that its lock lasts until `Metadata.isCurrent` has answered.
   * `transactions.rollback` will end it.
   */
  begin?(connection: C): Promise<void>;
  /**
   * Declares that `count`, `sum`, `min`, `max` and GROUP BY do what `Table.canAggregate` asks, on columns whose `equality` or
   * `order` is exact. A scan in a write must then need no lock clause.
   */
  readonly aggregates?: boolean;
  /** About how many rows the table has. A scan is narrowed to its `keys` only if they are far fewer. */
  estimateRows?(connection: C, table: T): Promise<number>;
  /**
   * Cuts a table into parts of about `splitBytes`, or gives undefined if it is too small. It may leave the
   * connection in a transaction that keeps the snapshot alive, which `transactions.rollback` will end.
   */
  split?(connection: C, table: T, splitBytes: number): Promise<Snapshot<C> | undefined>;
}

export interface Snapshot<C extends Connection> {
  /** Conditions on the alias `t`. Each row meets exactly one. */
  readonly conditions: readonly string[];
  /** What follows the table's name, such as `AS OF SCN 42`. */
  readonly clause?: string;
  /** Makes another connection see the snapshot, until `transactions.rollback`. */
  join?(connection: C): Promise<void>;
}
