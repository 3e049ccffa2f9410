import { unionAll } from '@millrace/duckdb';
import { countRows } from '../../commit/table-transaction.js';
import { sumOf } from '../../data/collections.js';
import { matching } from '../../data/sql.js';
import { bytesOf, type DataFile } from '../codec/manifest.js';
import { maxSequence } from '../merge-tree/runs.js';
import { readFiles } from '../read/file-records.js';
import { FILE_COLUMN, POSITION_COLUMN } from '../read/table-reader.js';
import { sqlOf } from '../schema/layout.js';
import type { BranchRows } from './branch-rows.js';
import { joinChanges, NO_FILE_CHANGES, type FileChanges } from './file-changes.js';
import { writeDataFiles } from './file-writer.js';
import { maskRows } from './mask-rows.js';
import type { PendingChanges, WriteScope } from './pending-changes.js';

/**
 * A row is known by its file and position, so equal rows stay apart. Only the files that are touched are rewritten,
 * and with deletion vectors none is.
 */
export function appendChanges(scope: WriteScope, parts: readonly BranchRows[]): PendingChanges {
  let flushed: Promise<FileChanges> | undefined;
  return { counts: countRows(parts), flush: ({ live }) => (flushed ??= flush(scope, parts, live)) };
}

async function flush(
  { view, write, reader, scratch }: WriteScope,
  parts: readonly BranchRows[],
  live: readonly DataFile[],
): Promise<FileChanges> {
  const { layout } = view;
  const edits = parts.filter(({ action }) => action !== 'insert');
  const inserts = parts.filter(({ action }) => action === 'insert');
  const values = (part: BranchRows): string =>
    layout.fields.map((field) => `${part.value(field, `stored.${field.sql}`)} AS ${field.sql}`).join(', ');
  const queries: string[] = [];
  let taken = NO_FILE_CHANGES;
  let expectedSize = 0;

  if (edits.length > 0) {
    const place = (part: BranchRows): string[] =>
      [FILE_COLUMN, POSITION_COLUMN].map(({ name }) => part.old(name)!);
    const edited = `FROM (${unionAll(edits.map((part) => `SELECT ${place(part).join(', ')} FROM (${part.from})`))}) AS edited(file, pos)`;
    const touched = await scratch.runtime.query(`SELECT DISTINCT file FROM (${edited}) ORDER BY file`);
    const numbers = new Map(
      touched.map(({ file }) => [reader.numberedFiles[file as number]!, file as number]),
    );
    const files = [...numbers.keys()];
    const deletions = await reader.deletionsOf(files);
    const reading = { fields: layout.fields, deletions, numberOf: (file: DataFile) => numbers.get(file)! };
    const stored = await readFiles(view, files, reading, scratch);
    if (layout.hasVectors) {
      taken = await maskRows(edited, reader.numberedFiles, deletions, scratch.runtime);
    } else {
      taken = { added: [], removed: files };
      expectedSize = bytesOf(files);
      queries.push(
        `SELECT ${sqlOf(layout.fields).join(', ')}, file, pos FROM (${matching(stored, 'ANTI', edited, ['file', 'pos'])})`,
      );
    }
    for (const part of edits.filter(({ action }) => action === 'update')) {
      queries.push(
        `SELECT ${values(part)}, file, pos FROM (${stored}) AS stored JOIN (${part.from}) ON file = ${place(part)[0]} AND pos = ${place(part)[1]}`,
      );
    }
  }
  // Rows that are sorted into partitions, or that follow a join, need a number to keep their order by.
  const numbered = edits.length > 0 || layout.partition.length > 0 || layout.buckets > 1;
  inserts.forEach((part, index) => {
    const place = numbered
      ? `, ${reader.numberedFiles.length + index} AS file, row_number() OVER () AS pos`
      : '';
    queries.push(`SELECT ${values(part)}${place} FROM (${part.from})`);
  });
  if (queries.length === 0) return taken;
  const added = await writeDataFiles(view, write, {
    rows: unionAll(queries),
    orderBy: numbered ? ['file', 'pos'] : [],
    purpose: 'flush',
    firstSequence: maxSequence(live) + 1n,
    expectedSize,
    like: { sql: queries[0]!, rowCount: sumOf(inserts, (part) => part.count) },
  });
  return joinChanges([taken, { added, removed: [] }]);
}
