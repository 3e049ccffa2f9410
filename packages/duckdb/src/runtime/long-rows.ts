// DuckDB works on 2,048 rows at a time, and must have them all in memory. With rows of 100 kB that is 200 MB for each step of a
// query. So a table of long rows is read as a union of short ranges, each of which passes through the query by itself.
import { unionAll } from '../sql/relations.js';
import type { StatementRuntime } from './statement-runtime.js';

const LONG_ROW_BYTES = 2 ** 12;
const SLICE_BYTES = 2 ** 22;
/** Each slice costs DuckDB a plan, so past this many they grow. */
const MOST_SLICES = 1000;
/** Long rows that take less than this share of the memory limit need no slices, even with a few copies of them. */
const HARMLESS_SHARE = 1 / 8;

/** The bytes of some rows if those are long, and otherwise 0. */
export function longBytesOf(bytes: number, rowCount: number): number {
  return bytes > rowCount * LONG_ROW_BYTES ? bytes : 0;
}

/** How many slices it takes for a table that may hold so many bytes of long rows. */
export function sliceCount(longBytes: number, rowCount: number, memoryLimit: number): number {
  if (longBytes <= memoryLimit * HARMLESS_SHARE) return 1;
  return Math.max(1, Math.min(rowCount, MOST_SLICES, Math.ceil(longBytes / SLICE_BYTES)));
}

/** A query for `list` from all rows of a table, in their order. */
export function inSlices(table: string, rowCount: number, slices: number, list: string): string {
  const select = `SELECT ${list} FROM ${table}`;
  if (slices === 1) return select;
  const size = Math.ceil(rowCount / slices);
  const ranges = Array.from({ length: Math.ceil(rowCount / size) }, (_, index) => {
    const start = index * size;
    return `${select} WHERE rowid >= ${start}${start + size < rowCount ? ` AND rowid < ${start + size}` : ''}`;
  });
  // A join gives the rows of its hash table 2,048 at a time. This part has no rows, but makes the table look too large for that side.
  const ballast = `SELECT r.* FROM (${select} WHERE rowid = 0) AS r, repeat(0, 10000000000) LIMIT (SELECT 0)`;
  return `SELECT * FROM (${unionAll([...ranges, ballast])})`;
}

/** Stores a query's rows in the order of `key`, an integer column with no NULL. Long rows are sorted a slice at a time. */
export async function storeInOrder(
  scope: StatementRuntime,
  table: string,
  query: string,
  key: string,
): Promise<number> {
  if (!scope.hasLongRows) return scope.run(`CREATE TABLE ${table} AS FROM (${query}) ORDER BY ${key}`);
  const unsorted = await scope.tableName();
  const rowCount = await scope.run(`CREATE TABLE ${unsorted} AS ${query}`);
  const slices = scope.slicesFor(rowCount);
  const ends = await scope.query(
    `SELECT max(${key}) AS last FROM (SELECT ${key}, ntile(${slices}) OVER (ORDER BY ${key}) AS slice FROM ${unsorted})
     GROUP BY slice ORDER BY slice`,
  );
  await scope.run(`CREATE TABLE ${table} AS FROM ${unsorted} LIMIT 0`);
  let above = '';
  for (const last of ends.map((row) => row.last as bigint)) {
    await scope.run(`INSERT INTO ${table} FROM ${unsorted} WHERE ${key} <= ${last}${above} ORDER BY ${key}`);
    above = ` AND ${key} > ${last}`;
  }
  await scope.drop(unsorted);
  return rowCount;
}
