import type { Column } from '../types/column.js';
import type { Page, TextPage } from '../types/value.js';

/**
 * A DuckDB query. Its columns count by position, whatever their names, and each has the DuckDB type of
 * the column that it stands for (`storageType` in `@millrace/duckdb`).
 */
export interface Relation {
  readonly sql: string;
  /** Called once, when the query will not be run again. */
  release?(): Promise<void> | void;
}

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
