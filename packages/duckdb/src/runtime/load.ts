import { rm, writeFile } from 'node:fs/promises';
import {
  isNested,
  throwIfCancelled,
  toMillraceError,
  type Column,
  type Relation,
  type Rows,
} from '@millrace/core';
import { explained, reading, selectFromCsv, selectList, type Reading } from '../sql/csv-reading.js';
import { HeldRows, MOST_HELD_BYTES } from '../sql/held-rows.js';
import { positional } from '../sql/relations.js';
import { storageType } from '../sql/types.js';
import { asText, cellWriter, decodeCsv, encodeCsv } from '../values/csv.js';
import { inSlices, longBytesOf } from './long-rows.js';
import { countRows, mayHaveLongLine, peek, segments, withCuts } from './segments.js';
import type { StatementRuntime } from './statement-runtime.js';

const SEGMENT_BYTES = 8 * 2 ** 20;
const FIRST_PART_BYTES = 2 ** 18;
/** How many milliseconds a slow source may take to fill a part. */
const PATIENCE = 1000;
const LONGEST_USUAL_LINE = 2 ** 20;
const BYTE_ORDER_MARK = Buffer.from('\ufeff');

const SURELY_FITS: Readonly<Record<string, RegExp>> = { INTEGER: /^-?\d{1,9}$/, BIGINT: /^-?\d{1,18}$/ };

export type StreamedRows = Exclude<Rows, { form: 'relation' }>;

export interface Loaded extends Relation {
  readonly rowCount: number;
  /** The table that holds just these rows, if there is one. */
  readonly table?: string;
  /** Where that costs nothing: a query for the rows, with a further column of this name that numbers them. */
  readonly numbered?: (name: string) => string;
}

export interface LoadedPart extends Loaded {
  /** Its source had ended when it was cut. */
  readonly isLast: boolean;
}

export interface LoadOptions {
  /** Names the rows' table in the message about a bad value. */
  readonly owner?: string;
  /** Hears of each large part that has arrived. */
  readonly onStored?: (count: number) => void;
  /** One query will read the rows. Many then stay in their spool files, and a bad value fails that query. */
  readonly readOnce?: boolean;
}

export async function load(
  scope: StatementRuntime,
  columns: readonly Column[],
  rows: Rows,
  options: LoadOptions = {},
): Promise<Loaded> {
  if (rows.form === 'relation') {
    const casts = columns.map((column, index) => `CAST(c${index} AS ${storageType(column)}) AS c${index}`);
    try {
      const table = await scope.tableName();
      const select = `SELECT ${casts.join(', ')} FROM ${positional(rows.sql, columns.length, 'r')}`;
      const rowCount = await scope.run(`CREATE TABLE ${table} AS ${select}`);
      return inTable(scope, table, rowCount, longBytesOf(rows.bytes ?? 0, rowCount));
    } finally {
      await rows.release?.();
    }
  }

  const csvs = segments(bytesOf(rows, columns, scope.signal), SEGMENT_BYTES);
  return loadSegments(scope, columns, rows.form, csvs, options);
}

/**
 * Stores the rows a part at a time, each as `load` would. The source is read only while a part is asked for. Parts start
 * small and grow, so `partsBefore` says how many other splits of the scan have given.
 */
export async function* loadInParts(
  scope: StatementRuntime,
  columns: readonly Column[],
  rows: StreamedRows,
  options: LoadOptions,
  partsBefore: number,
): AsyncGenerator<LoadedPart> {
  const firstSize = Math.min(SEGMENT_BYTES, FIRST_PART_BYTES * 2 ** partsBefore);
  let isLast = false;
  async function* bytes(): AsyncGenerator<Uint8Array | null> {
    yield* withCuts(bytesOf(rows, columns, scope.signal), PATIENCE);
    isLast = true;
  }
  async function* only(csv: Buffer): AsyncGenerator<Buffer> {
    yield csv;
  }
  for await (const csv of segments(bytes(), SEGMENT_BYTES, firstSize))
    yield { ...(await loadSegments(scope, columns, rows.form, only(csv), options)), isLast };
}

async function loadSegments(
  scope: StatementRuntime,
  columns: readonly Column[],
  form: StreamedRows['form'],
  csvs: AsyncGenerator<Buffer>,
  options: LoadOptions,
): Promise<Loaded> {
  const readings = columns.map((column, index) => reading(column, `c${index}`, form, options.owner));
  const { first, isOnly, all } = await peek(csvs, MOST_HELD_BYTES);
  if (!first) {
    const nulls = columns.map((column, index) => `CAST(NULL AS ${storageType(column)}) AS c${index}`);
    return { sql: `SELECT ${nulls.join(', ')} WHERE false`, kind: 'inline', rowCount: 0 };
  }
  const held =
    isOnly && !columns.some(({ type }) => isNested(type)) && (await holdCsv(scope, first, readings));
  if (held) return { sql: held.sql, kind: 'inline', rowCount: held.rows.length };
  return options.readOnce && first.length > SEGMENT_BYTES / 2
    ? keepSegments(scope, all, readings, options)
    : storeSegments(scope, columns, all, readings, options);
}

function inTable(scope: StatementRuntime, table: string, rowCount: number, longBytes: number): Loaded {
  const slices = scope.slicesFor(rowCount, longBytes);
  scope.noteLongRows(longBytes);
  return {
    sql: inSlices(table, rowCount, slices, '*'),
    kind: 'table',
    table,
    numbered: (name) => inSlices(table, rowCount, slices, `*, rowid AS ${name}`),
    rowCount,
    release: () => scope.drop(table),
  };
}

/** Undefined if the rows are many, or faulty: the usual way then says what is wrong. */
async function holdCsv(
  scope: StatementRuntime,
  csv: Buffer,
  readings: readonly Reading[],
): Promise<HeldRows | undefined> {
  const rows = decodeCsv(csv, readings.length);
  const columns = readings.map(({ csvType }, index) => ({ name: `c${index}`, duckType: csvType }));
  const held = rows && HeldRows.of(columns, rows);
  if (!held) return undefined;
  const isPlain = ({ csvType, sql }: Reading, index: number): boolean =>
    sql === `c${index}` &&
    (csvType === 'VARCHAR' || rows.every((row) => SURELY_FITS[csvType]?.test(row[index] ?? '0')));
  if (readings.every(isPlain)) return held;
  return scope.hold(`SELECT ${selectList(readings)} FROM (${held.sql})`).catch(() => undefined);
}

/** DuckDB parses one segment while the next one arrives. */
async function storeSegments(
  scope: StatementRuntime,
  columns: readonly Column[],
  csvs: AsyncIterable<Buffer>,
  readings: readonly Reading[],
  { owner, onStored }: LoadOptions,
): Promise<Loaded> {
  let table: string | undefined;
  let rowCount: number | undefined;
  let longBytes = 0;
  const storeSegment = async (path: string, size: number, lineSize: number): Promise<void> => {
    table ??= await scope.tableName();
    const statement = rowCount === undefined ? `CREATE TABLE ${table} AS` : `INSERT INTO ${table}`;
    const store = (longestLine: number): Promise<number> =>
      scope.run(`${statement} ${selectFromCsv([path], readings, longestLine, size)}`);
    const count = await store(lineSize)
      .catch((error: unknown) => {
        if (lineSize === size + 8 || scope.signal.aborted) throw error;
        return store(size + 8);
      })
      .catch((error: unknown) => {
        throw explained(error, columns, owner);
      });
    rowCount = (rowCount ?? 0) + count;
    longBytes += longBytesOf(size, count);
    onStored?.(count);
    await rm(path);
  };
  let storing = Promise.resolve();
  try {
    for await (const csv of csvs) {
      const path = await spool(scope, csv);
      // DuckDB can misread a line that exceeds its limit, with no error. It does notice a long cell of several lines.
      const isUsual = csv.length + 8 > LONGEST_USUAL_LINE && !mayHaveLongLine(csv, LONGEST_USUAL_LINE);
      await storing;
      storing = storeSegment(path, csv.length, isUsual ? LONGEST_USUAL_LINE : csv.length + 8);
      storing.catch(() => undefined);
    }
  } catch (error) {
    await storing.catch(() => undefined);
    throw error;
  }
  await storing;
  return inTable(scope, table!, rowCount!, longBytes);
}

/** Putting rows into a table takes longer than parsing them. */
async function keepSegments(
  scope: StatementRuntime,
  csvs: AsyncIterable<Buffer>,
  readings: readonly Reading[],
  { onStored }: LoadOptions,
): Promise<Loaded> {
  const paths: string[] = [];
  let [rowCount, longestLine, largest] = [0, LONGEST_USUAL_LINE, 0];
  for await (const csv of csvs) {
    const { count, longest } = countRows(csv);
    paths.push(await spool(scope, csv));
    rowCount += count;
    scope.noteLongRows(longBytesOf(csv.length, count));
    longestLine = Math.max(longestLine, longest + 8);
    largest = Math.max(largest, csv.length);
    onStored?.(count);
  }
  return {
    sql: selectFromCsv(paths, readings, longestLine, largest),
    kind: 'table',
    rowCount,
    release: async () => void (await Promise.all(paths.map((path) => rm(path, { force: true })))),
  };
}

async function spool(scope: StatementRuntime, csv: Buffer): Promise<string> {
  const path = await scope.spoolPath('.csv');
  // DuckDB drops a byte-order mark, also one that is the first character of the first cell.
  const marked = csv.subarray(0, 3).equals(BYTE_ORDER_MARK);
  await writeFile(path, marked ? [BYTE_ORDER_MARK, csv] : csv).catch((error: unknown) => {
    throw scope.withDiskNamed(toMillraceError(error, 'IO_ERROR', `Cannot write the spool file ${path}`));
  });
  return path;
}

async function* bytesOf(
  rows: StreamedRows,
  columns: readonly Column[],
  signal: AbortSignal,
): AsyncGenerator<Uint8Array> {
  if (rows.form === 'csv') {
    yield* rows.bytes;
    return;
  }
  const writers = columns.map((column) => (rows.form === 'text' ? asText : cellWriter(column)));
  for await (const page of rows.pages) {
    throwIfCancelled(signal);
    yield* encodeCsv(page, writers);
  }
}
