import { isFloat, type Predicate, type Value } from '@millrace/core';
import { Scratch } from '../../data/scratch.js';
import { bytesOf, rowsOf, type DataFile } from '../codec/manifest.js';
import { runsOf } from '../merge-tree/runs.js';
import { readNumberedFiles } from '../read/file-records.js';
import type { TableView } from '../table-view.js';

/** The filters of the keys in one part of a compaction, and a guess at the size of what it writes. */
export interface KeyRange {
  readonly filters: readonly Predicate[];
  readonly expectedSize: number;
}

const FEWEST_ROWS = 1000;
const SAMPLES_PER_RANGE = 64;

/**
 * Cuts one bucket's files into ranges of the first key column, each good for about one file. Merging and sorting
 * one range at a time takes memory and spill space for that range only.
 */
export async function keyRanges(view: TableView, files: readonly DataFile[]): Promise<KeyRange[]> {
  const { layout, context } = view;
  const field = layout.key[0]!;
  const rows = rowsOf(files);
  // The merge leaves at least the largest run, and at most all of them.
  const largest = Math.max(...runsOf(files, layout).map(({ size }) => size));
  const size = (largest + bytesOf(files)) / 2;
  const count = Math.min(Math.round(size / layout.targetFileSize), Math.floor(rows / FEWEST_ROWS));
  if (count <= 1 || isFloat(field.type)) return [{ filters: [], expectedSize: size }];

  const step = Math.floor(rows / (count * SAMPLES_PER_RANGE));
  const starts = await Scratch.use(context.runtime, async (scratch) => {
    const sample = `SELECT ${field.sql} AS key FROM (${await readNumberedFiles(view, files, [field], scratch)}) WHERE pos % ${step} = 0`;
    const parts = `SELECT key, ntile(${count}) OVER (ORDER BY key) AS part FROM (${sample})`;
    return context.runtime.query(
      `SELECT DISTINCT min(key) AS start FROM (${parts}) GROUP BY part ORDER BY start`,
    );
  });
  const bound = (operator: '>=' | '<', index: number): Predicate[] =>
    index === 0 || index === starts.length
      ? []
      : [
          {
            kind: 'compare',
            column: field.name,
            operator,
            value: starts[index]!.start as Exclude<Value, null>,
          },
        ];
  return starts.map((_, index) => ({
    filters: [...bound('>=', index), ...bound('<', index + 1)],
    expectedSize: size / starts.length,
  }));
}
