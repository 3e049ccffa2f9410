import {
  displayName,
  isCarriedAsText,
  isFloat,
  isInteger,
  isNested,
  MillraceError,
  type Column,
  type DataType,
  type Rows,
} from '@millrace/core';
import { fromText } from './from-text.js';
import { quoteString } from './literal.js';
import { mapLeaves } from './nested.js';
import { duckType } from './types.js';

type Form = Exclude<Rows['form'], 'relation'>;

/** How one column of a spool file is read: as `csvType`, and then through `sql`. */
export interface Reading {
  readonly csvType: string;
  readonly sql: string;
}

export function reading(column: Column, name: string, form: Form, owner?: string): Reading {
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
function printedExactly(type: DataType, form: Form): boolean {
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

export function selectList(readings: readonly Reading[]): string {
  return readings.map(({ sql }, index) => `${sql} AS c${index}`).join(', ');
}

export function selectFromCsv(
  paths: readonly string[],
  readings: readonly Reading[],
  longestLine: number,
  size: number,
): string {
  const columns = readings.map(({ csvType }, index) => `c${index}: '${csvType}'`).join(', ');
  const dialect = `header = false, auto_detect = false, delim = ',', quote = '"', escape = '"', new_line = '\\n', allow_quoted_nulls = false, hive_partitioning = false`;
  // Each file fits one buffer. DuckDB can lose a long last line that spans two.
  const sizes = `max_line_size = ${longestLine}, buffer_size = ${Math.max(size, longestLine) + 64}`;
  return `SELECT ${selectList(readings)} FROM read_csv([${paths.map(quoteString).join(', ')}], columns = {${columns}}, ${dialect}, ${sizes})`;
}

/** The CSV reader's message is about a spool file and its options, which the user has never seen. */
export function explained(error: unknown, columns: readonly Column[], owner = 'the source'): unknown {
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
