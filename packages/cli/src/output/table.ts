import { isNumber, rowsOfPage, type Column, type Page } from '@millrace/core';
import { cellText } from './cells.js';
import { printable, printableLines } from './escape.js';
import type { Format } from './format.js';

/** The rows that set the columns' widths. Later ones are streamed, and a wider cell just sticks out. */
const MEASURED_ROWS = 1000;
/** One very long cell does not pad its whole column to its length. No cell is ever cut. */
const WIDEST_COLUMN = 120;

type Measure = (text: string) => number;

/** The tables of character widths take a while to load, and ASCII needs none. */
async function measureFor(rows: readonly (readonly string[])[]): Promise<Measure> {
  const isAscii = (text: string): boolean => !/[^ -~]/.test(text);
  if (rows.every((row) => row.every(isAscii))) return (text) => text.length;
  const { default: stringWidth } = await import('string-width');
  return (text) => (isAscii(text) || text.length > 10 * WIDEST_COLUMN ? text.length : stringWidth(text));
}

function textRows(page: Page, columns: readonly Column[]): string[][] {
  return rowsOfPage(page).map((row) =>
    row.map((value, index) => (value === null ? 'NULL' : printable(cellText(value, columns[index]!.type)))),
  );
}

export const table: Format = async function* (columns, pages) {
  const names = columns.map(({ name }) => printable(name));
  let widths: number[] | undefined;
  let pending: string[][] = [];

  async function flush(): Promise<string> {
    const measure = await measureFor([names, ...pending]);
    const first = widths === undefined;
    const sizes = (widths ??= names.map((name, index) =>
      Math.min(
        WIDEST_COLUMN,
        pending.reduce((most, row) => Math.max(most, measure(row[index]!)), measure(name)),
      ),
    ));
    const line = (cells: readonly string[]): string => {
      const padded = cells.map((cell, index) => {
        const padding = ' '.repeat(Math.max(0, sizes[index]! - measure(cell)));
        if (isNumber(columns[index]!.type)) return padding + cell;
        return index === cells.length - 1 ? cell : cell + padding;
      });
      return ` ${padded.join(' | ')}\n`;
    };
    const header = first ? `${line(names)}${sizes.map((size) => '-'.repeat(size + 2)).join('+')}\n` : '';
    const text = header + pending.map(line).join('');
    pending = [];
    return text;
  }

  for await (const page of pages) {
    pending = pending.concat(textRows(page, columns));
    if (widths || pending.length >= MEASURED_ROWS) yield await flush();
  }
  yield await flush();
};

/** Lines of text, such as a plan, with no frame. */
export const plainText: Format = async function* (columns, pages) {
  for await (const page of pages) {
    const lines = rowsOfPage(page).map((row) =>
      row.map((value, index) => cellText(value ?? '', columns[index]!.type)),
    );
    yield lines.map((cells) => `${printableLines(cells.join(' '))}\n`).join('');
  }
};
