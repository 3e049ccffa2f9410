/**
 * A value in JavaScript. Nothing is lost on the way:
 *
 * | Type | Value |
 * |---|---|
 * | boolean | `boolean` |
 * | tinyint, smallint, integer, real, double | `number` |
 * | bigint | `bigint` |
 * | decimal, numeric | `'-12.50'` |
 * | string, uuid, opaque, untyped | `string` |
 * | json | its JSON text |
 * | binary | `Uint8Array` |
 * | date | `'2024-01-31'`, `'-000043-03-15'` (44 BC), `'+012345-01-01'`, `'infinity'` |
 * | time, timetz | `'10:00:00.25'`, `'10:00:00+02:00'` |
 * | timestamp, timestamptz | `'2024-01-31T10:00:00.25'`, `'2024-01-31T10:00:00.25Z'` |
 * | array, map, row | an array, a `Map`, an object by field name |
 *
 * The fraction of a second has no trailing zeros, and is left out when it is zero.
 */
export type Value =
  null | boolean | number | bigint | string | Uint8Array | readonly Value[] | ReadonlyMap<Value, Value> | Row;

export interface Row {
  readonly [name: string]: Value;
}

/** Some rows, column by column. Every column has `rowCount` values. */
export interface Page<Cell = Value> {
  readonly rowCount: number;
  readonly columns: readonly (readonly Cell[])[];
}

/** A page whose cells are in their text form: see `valueToText`. */
export type TextPage = Page<string | null>;

export function pageOfRows<Cell>(rows: readonly (readonly Cell[])[], width: number): Page<Cell> {
  const columns = Array.from({ length: width }, (_, index) => rows.map((row) => row[index] as Cell));
  return { rowCount: rows.length, columns };
}

export function rowsOfPage<Cell>(page: Page<Cell>): Cell[][] {
  return Array.from({ length: page.rowCount }, (_, index) =>
    page.columns.map((cells) => cells[index] as Cell),
  );
}
