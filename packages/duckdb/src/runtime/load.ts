import { rm, writeFile } from 'node:fs/promises';
import {
  displayName,
  isCarriedAsText,
  isFloat,
  isInteger,
  isNested,
  MillraceError,
  throwIfCancelled,
  toMillraceError,
  type Column,
  type DataType,
  type Relation,
  type Rows,
} from '@millrace/core';
import { fromText } from '../sql/from-text.js';
import { HeldRows, MOST_HELD_BYTES } from '../sql/held-rows.js';
import { quoteString } from '../sql/literal.js';
import { mapLeaves } from '../sql/nested.js';
import { duckType, storageType } from '../sql/types.js';
import { asText, cellWriter, decodeCsv, encodeCsv } from '../values/csv.js';
import type { Scope } from './scope.js';
import { peek, segments } from './segments.js';

const SEGMENT_BYTES = 8 * 2 ** 20;
const LONGEST_USUAL_LINE = 2 ** 20;
const BYTE_ORDER_MARK = Buffer.from('\ufeff');

const SURELY_FITS: Readonly<Record<string, RegExp>> = { INTEGER: /^-?\d{1,9}$/, BIGINT: /^-?\d{1,18}$/ };

type StreamedRows = Exclude<Rows, { form: 'relation' }>;

export async function load(
  scope: Scope,
  columns: readonly Column[],
  rows: Rows,
  owner?: string,
  onStored?: (count: number) => void,
): Promise<Relation & { readonly rowCount: number }> {
  const names = columns.map((_, index) => `c${index}`);
  let table: string | undefined;
  let rowCount: number | undefined;
  const store = async (select: string): Promise<void> => {
    table ??= await scope.tableName();
    const statement = rowCount === undefined ? `CREATE TABLE ${table} AS` : `INSERT INTO ${table}`;
    const count = await scope.run(`${statement} ${select}`);
    rowCount = (rowCount ?? 0) + count;
    onStored?.(count);
  };
  if (rows.form === 'relation') {
    const casts = columns.map((column, index) => `CAST(c${index} AS ${storageType(column)}) AS c${index}`);
    try {
      await store(`SELECT ${casts.join(', ')} FROM (${rows.sql}) AS r(${names.join(', ')})`);
    } finally {
      await rows.release?.();
    }
  } else {
    const readings = columns.map((column, index) => reading(column, names[index]!, rows.form, owner));
    const { only, all } = await peek(
      segments(bytesOf(rows, columns, scope.signal), SEGMENT_BYTES),
      MOST_HELD_BYTES,
    );
    const held =
      only && !columns.some(({ type }) => isNested(type)) && (await holdCsv(scope, only, readings));
    if (held) return { sql: held.sql, rowCount: held.rows.length };
    await loadSegments(scope, columns, all, readings, store, owner);
  }
  if (rowCount === undefined) {
    const nulls = columns.map((column, index) => `CAST(NULL AS ${storageType(column)}) AS c${index}`);
    return { sql: `SELECT ${nulls.join(', ')} WHERE false`, rowCount: 0 };
  }
  return { sql: `SELECT * FROM ${table}`, rowCount, release: () => scope.drop(table!) };
}

/** A query's columns, and then a number that rises with its rows. A window would leave the rest to one thread. */
export function withRowNumbers(sql: string, name: string): string {
  const [, table] = /^SELECT \* FROM (s\d+\.t\d+)$/.exec(sql) ?? [];
  return `SELECT *, ${table ? 'rowid' : 'row_number() OVER ()'} AS ${name} FROM ${table ?? `(${sql})`}`;
}

/** Undefined if the rows are many, or faulty: the usual way then says what is wrong. */
async function holdCsv(
  scope: Scope,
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
async function loadSegments(
  scope: Scope,
  columns: readonly Column[],
  csvs: AsyncIterable<Buffer>,
  readings: readonly Reading[],
  store: (select: string) => Promise<void>,
  owner?: string,
): Promise<void> {
  const storeSegment = async (path: string, size: number): Promise<void> => {
    const select = (longestLine: number): string => selectFromCsv(path, readings, longestLine, size);
    await store(select(Math.min(size + 8, LONGEST_USUAL_LINE)))
      .catch((error: unknown) => {
        if (size + 8 <= LONGEST_USUAL_LINE || scope.signal.aborted) throw error;
        return store(select(size + 8));
      })
      .catch((error: unknown) => {
        throw explained(error, columns, owner);
      });
    await rm(path);
  };
  let storing = Promise.resolve();
  try {
    for await (const csv of csvs) {
      const path = await spool(scope, csv);
      await storing;
      storing = storeSegment(path, csv.length);
      storing.catch(() => undefined);
    }
  } catch (error) {
    await storing.catch(() => undefined);
    throw error;
  }
  await storing;
}

async function spool(scope: Scope, csv: Buffer): Promise<string> {
  const path = await scope.spoolPath('.csv');
  // DuckDB drops a byte-order mark, also one that is the first character of the first cell.
  const marked = csv.subarray(0, 3).equals(BYTE_ORDER_MARK);
  await writeFile(path, marked ? [BYTE_ORDER_MARK, csv] : csv).catch((error: unknown) => {
    throw toMillraceError(error, 'IO_ERROR', 'Cannot write a spool file');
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
    yield encodeCsv(page, writers);
  }
}

interface Reading {
  readonly csvType: string;
  readonly sql: string;
}

function reading(column: Column, name: string, form: StreamedRows['form'], owner?: string): Reading {
  const { type } = column;
  if (isCarriedAsText(column) || type.kind === 'string') return { csvType: 'VARCHAR', sql: name };
  if (printedExactly(type, form)) return { csvType: duckType(type), sql: name };
  const subject = { description: `column ${displayName(column.name)}${owner ? ` of ${owner}` : ''}` };
  const leaf = (sql: string, leafType: DataType): string => fromText(sql, leafType, subject);
  const ourJson = form === 'pages' && isNested(type) && (type.kind !== 'array' || isNested(type.element));
  const sql = ourJson
    ? mapLeaves(`from_json(${name}, ${quoteString(JSON.stringify(skeleton(type)))})`, type, leaf, {
        from: 'entries',
      })
    : leaf(name, type);
  return { csvType: 'VARCHAR', sql: `CAST(${sql} AS ${duckType(type)})` };
}

/** A database's own printing, and our own of a JavaScript number, need no guard against DuckDB's lax casts. */
function printedExactly(type: DataType, form: StreamedRows['form']): boolean {
  if (form === 'text') return false;
  const plain = isInteger(type) || isFloat(type) || type.kind === 'boolean' || type.kind === 'uuid';
  return plain || (form === 'csv' && type.kind === 'decimal');
}

function skeleton(type: DataType): unknown {
  if (type.kind === 'array') return [skeleton(type.element)];
  if (type.kind === 'map') return [{ key: skeleton(type.key), value: skeleton(type.value) }];
  if (type.kind !== 'row') return 'VARCHAR';
  return Object.fromEntries(type.fields.map((field) => [field.name, skeleton(field.type)]));
}

function selectList(readings: readonly Reading[]): string {
  return readings.map(({ sql }, index) => `${sql} AS c${index}`).join(', ');
}

function selectFromCsv(
  path: string,
  readings: readonly Reading[],
  longestLine: number,
  size: number,
): string {
  const columns = readings.map(({ csvType }, index) => `c${index}: '${csvType}'`).join(', ');
  const dialect = `header = false, auto_detect = false, delim = ',', quote = '"', escape = '"', new_line = '\\n', allow_quoted_nulls = false, hive_partitioning = false`;
  const sizes = `max_line_size = ${longestLine}, buffer_size = ${Math.max(size + 64, longestLine * 2)}`;
  return `SELECT ${selectList(readings)} FROM read_csv(${quoteString(path)}, columns = {${columns}}, ${dialect}, ${sizes})`;
}

/** The CSV reader's message is about a spool file and its options, which the user has never seen. */
function explained(error: unknown, columns: readonly Column[], owner = 'the source'): unknown {
  if (!(error instanceof MillraceError) || !error.message.startsWith('CSV Error')) return error;
  const [, index, reason] = /Error when converting column "c(\d+)"\. (.*)/.exec(error.message) ?? [];
  const column = columns[Number(index)];
  const problem = /^(Invalid unicode.*|Expected Number of Columns.*|Value with unterminated.*)$/m.exec(
    error.message,
  );
  const message = column
    ? `A value of column ${displayName(column.name)} of ${owner} does not fit its type: ${reason}`
    : `The rows of ${owner} are malformed: ${problem?.[1] ?? 'they are not CSV'}`;
  return new MillraceError('INVALID_VALUE', message, { cause: error.cause });
}
