import { isNumber, types, type DataType, type Value } from '@millrace/core';
import { cellText } from './cells.js';
import { printable } from './escape.js';
import type { Format } from './format.js';

type CellWriter = (value: Exclude<Value, null>, type: DataType) => string;

function quoted(text: string): string {
  return /^$|[",\r\n]|^\s|\s$|^\\\.$/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

function delimited(write: CellWriter, start: string, newline: string): Format {
  return async function* (columns, pages, terminal) {
    const cell: CellWriter = terminal ? (value, type) => printable(write(value, type)) : write;
    let text = start + columns.map(({ name }) => cell(name, types.string)).join() + newline;
    for await (const page of pages) {
      for (let row = 0; row < page.rowCount; row++) {
        for (let index = 0; index < columns.length; index++) {
          const value = page.columns[index]![row] ?? null;
          if (index > 0) text += ',';
          if (value !== null) text += cell(value, columns[index]!.type);
        }
        text += newline;
      }
      yield text;
      text = '';
    }
    yield text;
  };
}

export const csv: Format = delimited((value, type) => quoted(cellText(value, type)), '', '\n');

/** Excel refuses a longer text in a formula. */
const LONGEST_IN_FORMULA = 255;

/** A spreadsheet drops leading zeros, keeps 15 digits, and takes `12E3` or `1.10` for a number and `1/2` for a date. */
function wouldBeMangled(text: string, type: DataType): boolean {
  if (type.kind === 'string' && /^\d+[.,:/%-][\d.,:/%-]*$/.test(text)) return true;
  if (type.kind === 'double' || type.kind === 'real' || !/^-?\d[\d.]*(e\d+)?$/i.test(text)) return false;
  const digits = text
    .replace(/\.?0*$/, (zeros) => (text.includes('.') ? '' : zeros))
    .replace(/^[-0.]+|\./g, '');
  return digits.length > 15 || (!isNumber(type) && /^0\d|e|^\d{12}/i.test(text));
}

function spreadsheetCell(value: Exclude<Value, null>, type: DataType): string {
  let text = cellText(value, type);
  if (type.kind === 'timestamp' || type.kind === 'timestamptz') text = text.replace('T', ' ');
  // This formula holds nothing but a figure, and is the one way to make that text with no mark showing.
  if (wouldBeMangled(text, type)) return quoted(text.length > LONGEST_IN_FORMULA ? `'${text}` : `="${text}"`);
  const isFigure = isNumber(type) && /^-?\d/.test(text);
  if (!isFigure && /^[\t\r\n]|^\s*[=+\-@＝＋－＠]/.test(text)) text = `'${text}`;
  // Where the list separator is a semicolon, a bare one would start a new cell.
  return /[;\t]/.test(text) ? `"${text.replaceAll('"', '""')}"` : quoted(text);
}

/** The byte-order mark makes Excel read UTF-8. */
export const csvExcel: Format = delimited(spreadsheetCell, '\ufeff', '\r\n');
