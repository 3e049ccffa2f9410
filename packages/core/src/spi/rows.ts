import type { Column } from '../types/column.js';
import type { Page, TextPage } from '../types/value.js';

/**
 * A DuckDB query. Its columns count by position, whatever their names, and each has the DuckDB type of
 * the column that it stands for (`storageType` in `@millrace/duckdb`).
 */
export interface Relation {
  readonly sql: string;
  /** Default: `query`. */
  readonly kind?: RelationKind;
  /** About how large its rows are in all. With it, `SqlRuntime.load` can keep long rows within the memory limit. */
  readonly bytes?: number;
  /** Called once, when the query will not be run again. */
  release?(): Promise<void> | void;
}

/**
 * | Kind | The SQL | So the engine |
 * | --- | --- | --- |
 * | `inline` | Holds its few rows in its own text | Needs no table for the statement |
 * | `table` | Reads stored rows cheaply, in the same order each time | Runs it as often as it needs |
 * | `query` | Is anything else | Stores its rows if it needs them twice |
 *
 * `SqlRuntime.load` gives the first two, and a plain projection of such a relation is of the same kind.
 */
export type RelationKind = 'inline' | 'table' | 'query';

/**
 * Rows in whichever form is cheapest for the connector to give.
 *
 * The CSV dialect is fixed: UTF-8, no header, commas, LF after every row, `"` as quote and doubled inside.
 * An unquoted empty cell is NULL and `""` is the empty string. Cells are in the form of `valueToText`.
 */
export type Rows =
  | { readonly form: 'pages'; readonly pages: AsyncIterable<Page> | Iterable<Page> }
  | { readonly form: 'text'; readonly pages: AsyncIterable<TextPage> | Iterable<TextPage> }
  | { readonly form: 'csv'; readonly bytes: AsyncIterable<Uint8Array> }
  | ({ readonly form: 'relation' } & Relation);

/** Rows that a connector takes in whichever form suits it, as often as it likes, always in the same order. */
export interface RowSource {
  readonly columns: readonly Column[];
  readonly rowCount: number;
  pages(): AsyncIterable<Page>;
  text(): AsyncIterable<TextPage>;
  csv(): AsyncIterable<Uint8Array>;
  /** A query for the statement's runtime, whose columns are named `c0`, `c1` and so on. */
  readonly sql: string;
}
