import { displayName, displayValue, MillraceError, type Changes } from '@millrace/core';
import type { Database } from '../connection/database.js';
import type { TextRow } from '../dialect/driver.js';
import { textBatches } from '../util/chunks.js';
import { notSupported } from '../util/errors.js';
import { identityOf } from '../util/texts.js';
import { changesOf } from './change-set.js';
import { assignsKey, type Target, type TargetBranch } from './target.js';

/** A staged row's old and new key, each as one text. */
export interface KeyMove {
  readonly from: (row: TextRow) => string;
  readonly to: (row: TextRow) => string;
}

/** Undefined unless the branch assigns a key that the database cannot update. */
export function keyMoveOf({ dialect }: Database, target: Target, branch: TargetBranch): KeyMove | undefined {
  if (!dialect.merging?.immutableKeys || !assignsKey(branch, target.table)) return undefined;
  const keys = target.rowId.columns;
  const keyAt = (cells: readonly number[]) => (row: TextRow) =>
    JSON.stringify(cells.map((cell, index) => row[cell] && identityOf(row[cell], keys[index]!.type)));
  return { from: keyAt([...keys.keys()]), to: keyAt(keys.map((key) => branch.staged.lastIndexOf(key))) };
}

/**
 * Reads the changes of a write that cannot be rolled back, and fails on what is sure to go wrong while nothing
 * is written yet. It gives the keys that rows move away from.
 */
export async function rehearse(
  database: Database,
  target: Target,
  changes: readonly Changes[],
): Promise<ReadonlySet<string>> {
  const [vacated, taken] = [new Set<string>(), new Set<string>()];
  const table = displayName(target.table.name.schema, target.table.name.table);
  for (const branch of target.branches) {
    const move = keyMoveOf(database, target, branch);
    for await (const row of rowsOf(changesOf(branch, changes), database.options.batchSize)) {
      const [from, to] = [move?.from(row), move?.to(row)];
      checkRow(row, from !== to, branch, target, table);
      if (from === undefined || to === undefined) continue;
      if (taken.has(to)) {
        const key = target.rowId.columns.map((column) =>
          displayValue(row[branch.staged.lastIndexOf(column)] ?? null),
        );
        throw new MillraceError(
          'CONSTRAINT_VIOLATION',
          `Two rows of ${table} would get the key ${key.join(', ')}`,
        );
      }
      taken.add(to);
      if (from !== to) vacated.add(from);
    }
  }
  return vacated;
}

function checkRow(
  row: TextRow,
  moves: boolean,
  { action, staged, columns }: TargetBranch,
  { rowId }: Target,
  table: string,
): void {
  const ids = action === 'insert' ? [] : rowId.columns;
  staged.forEach((column, cell) => {
    const text = row[cell] ?? null;
    const id = ids[cell];
    if (id && text === null && !id.matches) {
      throw notSupported(
        `A row of ${table} cannot be changed, as its key column ${displayName(id.name)} is NULL`,
      );
    }
    // A row that moves takes along the old values that it does not replace.
    const isWritten = moves ? staged.lastIndexOf(column) === cell : cell >= staged.length - columns.length;
    const reason = isWritten && text !== null ? column.sql.refuses?.(text) : undefined;
    if (reason === undefined) return;
    const message = `Column ${displayName(column.name)} of ${table} cannot hold ${displayValue(text)}: ${reason}`;
    throw new MillraceError('INVALID_VALUE', message);
  });
}

async function* rowsOf(changes: readonly Changes[], batchSize: number): AsyncIterable<TextRow> {
  for (const { rows } of changes) for await (const batch of textBatches(rows, batchSize)) yield* batch;
}
