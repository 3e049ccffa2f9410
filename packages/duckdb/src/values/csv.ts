import { isUtf8 } from 'node:buffer';
import {
  displayName,
  displayValue,
  isCarriedAsText,
  isInteger,
  MillraceError,
  typeName,
  valueToText,
  yieldIfBusy,
  type Column,
  type Page,
  type Value,
} from '@millrace/core';
import type { TextRow } from '../sql/held-rows.js';
import { assertWellFormed } from '../sql/literal.js';

/** Gives the text form of a cell that is not NULL. */
export type CellWriter = (cell: Exclude<Value, null>) => string;

export const asText: CellWriter = (cell) => cell as string;

export function cellWriter(column: Column): CellWriter {
  const { type } = column;
  if (isCarriedAsText(column)) return (cell) => (typeof cell === 'string' ? cell : valueToText(cell, type));
  if (!isInteger(type)) return (cell) => valueToText(cell, type);
  return (cell) => {
    const whole =
      typeof cell === 'string'
        ? /^-?\d+$/.test(cell)
        : typeof cell === 'bigint' || Number.isSafeInteger(cell);
    if (whole) return `${cell as number}`;
    const subject = `${displayValue(cell)} of column ${displayName(column.name)}`;
    throw new MillraceError('INVALID_VALUE', `The value ${subject} does not fit ${typeName(type)}`);
  };
}

// A backslash is quoted because a line of just `\.` ends PostgreSQL's COPY.
const NEEDS_QUOTES = /[",\r\n\\]|^$/;

const PIECE_CHARACTERS = 2 ** 18;

/** A page may be wide or have long cells, so it is given in pieces, between which the event loop may run. */
export async function* encodeCsv(page: Page, writers: readonly CellWriter[]): AsyncGenerator<Buffer> {
  for (let row = 0; row < page.rowCount; await yieldIfBusy()) {
    const { bytes, end } = encodePiece(page, writers, row);
    row = end;
    yield bytes;
  }
}

function encodePiece(
  { columns, rowCount }: Page,
  writers: readonly CellWriter[],
  start: number,
): { bytes: Buffer; end: number } {
  let csv = '';
  let row = start;
  for (; row < rowCount && csv.length < PIECE_CHARACTERS; row++) {
    for (let index = 0; index < writers.length; index++) {
      if (index > 0) csv += ',';
      const cell = columns[index]![row];
      if (cell === null || cell === undefined) continue;
      const text = writers[index]!(cell);
      csv += typeof cell !== 'number' && NEEDS_QUOTES.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
    }
    csv += '\n';
  }
  if (!csv.isWellFormed()) {
    for (const cell of columns.flat()) if (typeof cell === 'string') assertWellFormed(cell);
    assertWellFormed(csv);
  }
  return { bytes: Buffer.from(csv), end: row };
}

/** The reverse, for a few rows. Undefined unless the bytes are just what `encodeCsv` could have written. */
export function decodeCsv(bytes: Buffer, width: number): TextRow[] | undefined {
  if (!isUtf8(bytes)) return undefined;
  const csv = bytes.toString();
  const cell = /(?:"((?:[^"]|"")*)"|([^",\r\n]*))([,\n])/y;
  const rows: TextRow[] = [];
  let row: (string | null)[] = [];
  while (cell.lastIndex < csv.length) {
    const [, quoted, plain, end] = cell.exec(csv) ?? [];
    row.push(quoted?.replaceAll('""', '"') ?? (plain || null));
    if (end !== (row.length === width ? '\n' : ',')) return undefined;
    if (row.length < width) continue;
    rows.push(row);
    row = [];
  }
  return row.length === 0 ? rows : undefined;
}
