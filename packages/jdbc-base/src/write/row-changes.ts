import { MillraceError, NO_CHANGES, type Branch, type Changes, type WriteCounts } from '@millrace/core';
import type { Database } from '../connection/database.js';
import type { Session } from '../connection/session.js';
import type { TextRow } from '../dialect/driver.js';
import type { RowStep, Statements } from '../dialect/merging.js';
import type { SqlColumn } from '../dialect/table.js';
import { textBatches } from '../util/chunks.js';
import { changesOf, plus, type ChangeSet } from './change-set.js';
import { listOf, setList } from './steps.js';
import { assignsKey, inApplyOrder, type Target, type TargetBranch } from './target.js';

export const ROW_STATEMENTS: Statements<RowStep> = {
  delete: ({ table, where }) => `DELETE FROM ${table} WHERE ${where}`,
  update: ({ table, assignments, where }) => `UPDATE ${table} SET ${setList(assignments)} WHERE ${where}`,
  insert: ({ table, assignments }) =>
    assignments.length === 0
      ? `INSERT INTO ${table} DEFAULT VALUES`
      : `INSERT INTO ${table} (${listOf(assignments, 'column')}) VALUES (${listOf(assignments, 'value')})`,
};

/** One statement, run for some of a branch's rows. */
export interface Pass {
  readonly branch: TargetBranch;
  /** Undefined where there is nothing to send, and the rows only count. */
  readonly sql: string | undefined;
  /** Where in a staged row each parameter is. */
  readonly cells: readonly number[];
  readonly takes?: (row: TextRow) => boolean;
  /** The half of a replacement that is not counted. */
  readonly uncounted?: boolean;
}

/** Statements for single rows, sent in batches. It needs no staging table, and no transaction. */
export class RowChanges implements ChangeSet {
  constructor(
    private readonly database: Database,
    private readonly session: Session,
    private readonly target: Target,
    private readonly changes: readonly Changes[],
  ) {}

  async apply(): Promise<WriteCounts> {
    let counts = NO_CHANGES;
    let halfReplaced = 0;
    try {
      for (const { branch, sql, cells, takes, uncounted } of passesOf(this.database, this.target)) {
        const columns = cells.map((cell) => branch.staged[cell]!);
        for (const { rows } of changesOf(branch, this.changes)) {
          for await (const batch of textBatches(rows, this.database.options.batchSize)) {
            const taken = (takes ? batch.filter(takes) : batch).map((row) =>
              cells.map((cell) => row[cell] ?? null),
            );
            const count =
              sql && taken.length > 0 ? await this.session.executeMany(sql, columns, taken) : taken.length;
            if (uncounted) halfReplaced += count;
            else counts = plus(counts, branch.action, count);
          }
        }
      }
      return counts;
    } catch (error) {
      if (this.database.dialect.transactions || !(error instanceof MillraceError)) throw error;
      throw partlyApplied(error, counts, halfReplaced);
    }
  }
}

/** It is never retryable: running the statement again would apply those changes twice. */
function partlyApplied(
  error: MillraceError,
  { inserted, updated, deleted }: WriteCounts,
  removed: number,
): MillraceError {
  const replaced =
    removed > 0 ? ` ${removed} rows whose key changes were deleted, and may not be back yet.` : '';
  return new MillraceError(
    error.code,
    `${error.message}. The write is not atomic: ${deleted} deletes, ${updated} updates and ${inserted} inserts ` +
      `were applied, and maybe part of one more batch.${replaced}`,
    { cause: error.cause },
  );
}

export function passesOf(database: Database, target: Target): Pass[] {
  const passes = inApplyOrder(target).flatMap((branch) =>
    database.dialect.merging?.immutableKeys && assignsKey(branch, target.table)
      ? replacingPasses(database, target, branch)
      : [{ branch, ...statement(database, target, branch, branch.action, assignedCells(branch)) }],
  );
  // Every old key is gone before a new one is taken, so rows can swap keys.
  return [...passes.filter(({ uncounted }) => uncounted), ...passes.filter(({ uncounted }) => !uncounted)];
}

/** Rows that keep their key are updated. The others are deleted, and inserted with the rest of the old row. */
function replacingPasses(database: Database, target: Target, branch: TargetBranch): Pass[] {
  const { staged } = branch;
  const keys = target.rowId.columns;
  const newest = (column: SqlColumn): number => staged.lastIndexOf(column);
  const keepsKey = (row: TextRow): boolean => keys.every((key, index) => row[index] === row[newest(key)]);
  const changesKey = (row: TextRow): boolean => !keepsKey(row);
  const others = assignedCells(branch).filter((cell) => !keys.includes(staged[cell]!));
  const whole = target.handedBack.filter((column) => !branch.defaults.includes(column)).map(newest);
  return [
    { branch, ...statement(database, target, branch, 'delete', []), takes: changesKey, uncounted: true },
    { branch, ...statement(database, target, branch, 'update', others), takes: keepsKey },
    { branch, ...statement(database, target, branch, 'insert', whole), takes: changesKey },
  ];
}

function assignedCells({ staged, columns }: TargetBranch): number[] {
  return columns.map((_, index) => staged.length - columns.length + index);
}

function statement(
  { sql, dialect }: Database,
  target: Target,
  { staged, defaults }: TargetBranch,
  action: Branch['action'],
  assigned: readonly number[],
): Pick<Pass, 'sql' | 'cells'> {
  const ids = action === 'insert' ? [] : target.rowId.columns;
  const assignments = [
    ...assigned.map((cell, index) => ({
      column: sql.name(staged[cell]!.name),
      value: sql.bound(staged[cell]!, index + 1),
    })),
    ...(action === 'update' ? defaults : []).map(({ name }) => ({
      column: sql.name(name),
      value: 'DEFAULT',
    })),
  ];
  if (action === 'update' && assignments.length === 0) return { sql: undefined, cells: [] };
  const rowId = ids.map((id, index) => ({
    column: sql.column(id, ''),
    value: sql.bound(id, assigned.length + index + 1),
  }));
  const where = rowId
    .map(({ column, value }, i) => ids[i]!.matches?.(column, value) ?? `${column} = ${value}`)
    .join(' AND ');
  const { name, columns } = target.table;
  const anyColumn = sql.name((columns.find(({ generated }) => !generated) ?? columns[0]!).name);
  const step = { table: sql.table(name), assignments, rowId, where, anyColumn };
  return {
    sql: { ...ROW_STATEMENTS, ...dialect.merging?.single }[action](step),
    cells: [...assigned, ...ids.keys()],
  };
}
