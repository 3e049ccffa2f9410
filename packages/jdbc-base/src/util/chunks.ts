import { rowsOfPage, type RowSource } from '@millrace/core';
import type { TextRow } from '../dialect/driver.js';

export function chunks<Item>(items: readonly Item[], size: number): Item[][] {
  const result: Item[][] = [];
  for (let start = 0; start < items.length; start += size) result.push(items.slice(start, start + size));
  return result;
}

/** A source's rows, `size` at a time but for the last batch. */
export async function* textBatches(rows: RowSource, size: number): AsyncIterable<TextRow[]> {
  let batch: TextRow[] = [];
  for await (const page of rows.columns.length > 0
    ? rows.text()
    : [{ rowCount: rows.rowCount, columns: [] }]) {
    for (const row of rowsOfPage(page)) {
      if (batch.push(row) < size) continue;
      yield batch;
      batch = [];
    }
  }
  if (batch.length > 0) yield batch;
}
