import { indexOfColumn, type Column, type Page } from '@millrace/core';
import { cellJson } from './cells.js';
import { printable } from './escape.js';
import type { Format } from './format.js';

/** A reader keeps only the last of two equal keys, so a repeated name gets a number. */
function keysOf(columns: readonly Column[]): string[] {
  const taken = new Set(columns.map(({ name }) => name));
  return columns.map(({ name }, index) => {
    if (indexOfColumn(columns, name) === index) return name;
    let copy = 2;
    while (taken.has(`${name}_${copy}`)) copy++;
    taken.add(`${name}_${copy}`);
    return `${name}_${copy}`;
  });
}

function objectsOf(columns: readonly Column[]): (page: Page) => string[] {
  const keys = keysOf(columns).map((key) => `${JSON.stringify(key)}:`);
  return (page) =>
    Array.from({ length: page.rowCount }, (_, row) => {
      const members = columns.map(
        ({ type }, index) => keys[index] + cellJson(page.columns[index]![row] ?? null, type),
      );
      return printable(`{${members.join()}}`);
    });
}

export const jsonLines: Format = async function* (columns, pages) {
  const objects = objectsOf(columns);
  for await (const page of pages) if (page.rowCount > 0) yield `${objects(page).join('\n')}\n`;
};

/** A result that fails half way lacks its closing bracket, so no reader takes it for whole. */
export const json: Format = async function* (columns, pages) {
  const objects = objectsOf(columns);
  let empty = true;
  for await (const page of pages) {
    if (page.rowCount === 0) continue;
    yield (empty ? '[\n' : ',\n') + objects(page).join(',\n');
    empty = false;
  }
  yield empty ? '[]\n' : '\n]\n';
};
