import type { Predicate } from '../predicate.js';
import type { Rows, RowSource } from './rows.js';
import type { WriteTransaction } from './write.js';

export interface ScanRequest {
  /** The columns to give, in this order. None comes twice. There is at least one, unless there are `aggregates`. */
  readonly columns: readonly string[];
  /**
   * Only as `Table.canAggregate` has accepted them. The scan then groups its rows by `columns`, and gives each group's
   * columns and then these. The engine combines the rows of one group, so each split may give its own.
   */
  readonly aggregates?: readonly ScanAggregate[];
  /** All must hold. Each was graded `exact` or `inexact`, and may be on a column that is not asked for. */
  readonly filters: readonly Predicate[];
  /** Advice: this many rows are enough. It is given only when every filter is exact. */
  readonly limit?: number;
  /**
   * Advice: only rows that equal one of these distinct keys matter. The key columns are named and typed
   * as the table's. It lets a MERGE cost what its change costs when the keys are too many for a filter.
   */
  readonly keys?: RowSource;
  /**
   * The statement is writing to the same catalog, in this transaction. A connector that has transactions
   * reads through it, so that the write's locks cover the read and one connection is enough. A read of the target
   * itself counts as the transaction's own: a rival's change to it must make the commit fail.
   */
  readonly within?: WriteTransaction;
  /**
   * Takes each record that cannot be made a row, which the scan then leaves out. Without it, such a record must fail the
   * scan. It is given only for a write's source, under `errors.reject-to`. A place that comes twice counts once.
   */
  readonly reject?: (record: MalformedRecord) => void;
}

/**
 * `count` is a BIGINT, of the rows or of a column's values that are not NULL. `sum` is an exact DECIMAL(38, s) with the
 * column's scale, or its NaN. `min` and `max` go by the order of `Predicate`, and have the column's type.
 */
export type ScanAggregate =
  | { readonly name: 'count'; readonly column?: string }
  | { readonly name: 'sum' | 'min' | 'max'; readonly column: string };

/** A record that cannot be made a row, such as a line of CSV with too many cells. */
export interface MalformedRecord {
  /** Such as `customers.csv, line 7`. */
  readonly place: string;
  /** A sentence without the place. */
  readonly reason: string;
  /** The record as its source has it. */
  readonly text: string;
}

/**
 * One consistent reading of a table. The engine reads each split to its end or abandons it, and then
 * calls `close` exactly once. With relations, that is after the last query on them.
 */
export interface Scan {
  /** Together they hold every row once. The engine keeps their order. */
  readonly splits: readonly Split[];
  /** How many splits may be read at once. Default: 1. */
  readonly parallelism?: number;
  /** Counts for EXPLAIN ANALYZE, such as files pruned. They are asked for after the reading. */
  statistics?(): Readonly<Record<string, number>>;
  /** It may reject with `TABLE_CHANGED`, which also explains a split that failed. The rows are then thrown away. */
  close?(): Promise<void>;
}

export interface Split {
  /**
   * Under `retry-policy` `task` it is called again after a retryable failure, and must then give the same
   * rows from the start. What the failed call gave is thrown away.
   */
  read(): Promise<Rows> | Rows;
}
