import {
  displayName,
  displayValue,
  isNested,
  MillraceError,
  type Column,
  type RowSource,
} from '@millrace/core';
import { holdsRows } from '@millrace/duckdb';
import type { Run } from '../execute/run.js';
import { nameOf } from '../query/compile/compilation.js';
import type { Slot } from '../query/tree.js';
import { SKIP_UNCHANGED } from '../session/settings.js';
import { changesQuery, newName, UNCHANGED, type ChangeInputs } from './changes-query.js';
import { joinKeysOf } from './join-keys.js';
import { actsOn, branchesOf, type ActingClause, type Write } from './model.js';

/** What a write changes. */
export interface ChangeSet {
  /** A FROM item with `branch`, the new values under `newName`, and the kept slots under their own names. */
  readonly table: string;
  /** The rows of each branch. */
  readonly counts: readonly number[];
  rows(branch: number, offset?: number, limit?: number): RowSource;
}

/** Joins, gives each row its first true clause, and computes the new values. Nothing is written yet. */
export async function computeChanges(run: Run, inputs: ChangeInputs): Promise<ChangeSet> {
  const { runtime } = run;
  const { write, compilation, rowId } = inputs;
  const branches = branchesOf(write);
  const keys = joinKeysOf(write)
    .map(({ slot }) => slot)
    .filter((slot) => compilation.plan.needed.has(slot));
  run.progress({ phase: 'compute', table: write.target.bound.label, rows: 0 });
  const query = await (write.custom?.query ?? changesQuery)(run, {
    ...inputs,
    kept: [...new Set([...rowId, ...keys, ...inputs.kept])],
  });
  const { table, counts } =
    branches.length === 0
      ? { table: await runtime.tableName(), counts: [] }
      : await storeChanges(run, inputs, query, keys);
  branches.forEach((branch, index) => counts[index]! > 0 && checkOmitted(write, branch));

  const rows = (index: number, offset = 0, limit = counts[index]!): RowSource => {
    const { action, assignments } = branches[index]!;
    const ids = action === 'insert' ? [] : rowId;
    const columns: Column[] = [
      ...ids.map((slot) => slot.stored!.column),
      ...assignments.map(({ column }) => column),
    ];
    const names = [...ids.map(nameOf), ...assignments.map(({ slot }) => newName(slot))];
    const count = Math.min(limit, counts[index]! - offset);
    const range = count < counts[index]! ? ` LIMIT ${count} OFFSET ${offset}` : '';
    const sql = `SELECT ${names.join(', ') || '1'} FROM ${table} WHERE branch = ${index}${range}`;
    return runtime.rowSource(columns, sql, count);
  };
  return { table, counts, rows };
}

/** Updates reach the target in the order in which it gave its rows, and inserts in the source's order. */
async function storeChanges(
  run: Run,
  { write, compilation }: ChangeInputs,
  query: string,
  keys: readonly Slot[],
): Promise<Pick<ChangeSet, 'table' | 'counts'>> {
  const { runtime } = run;
  const inOrder = (sql: string): string =>
    write.kind === 'insert' ? sql : `SELECT * FROM (${sql}) ORDER BY place`;
  const store = async (sql: string): Promise<{ table: string; total: number }> => {
    const table = await runtime.tableName();
    return { table, total: await runtime.run(`CREATE TABLE ${table} AS ${sql}`) };
  };
  const counted = async (table: string, total: number): Promise<Pick<ChangeSet, 'table' | 'counts'>> => ({
    table,
    counts: await countBranches(run, write, table, total, keys),
  });

  // Changes that come from a few rows alone are likely to be few.
  const isSmall =
    holdsRows(query) &&
    !write.target.bound.table.columns.some(({ type }) => isNested(type)) &&
    [...compilation.staged.values()].every(({ sql, rowCount }) => rowCount === 0 || holdsRows(sql));
  const held = isSmall ? await runtime.hold(inOrder(query)) : undefined;
  if (held) return counted(`(${held.sql})`, held.rowCount);
  if (write.kind === 'insert' || !run.settings.get(SKIP_UNCHANGED)) {
    const { table, total } = await store(inOrder(query));
    return counted(table, total);
  }

  // Most rows may be unchanged. They are kept only to be counted, so they need no values and no order.
  const counting = ['branch', 'place', 'matched', ...keys.map(nameOf)].join(', ');
  const all = await store(
    `SELECT ${counting}, CASE WHEN branch <> ${UNCHANGED} THEN COLUMNS(* EXCLUDE (${counting})) END FROM (SELECT *, NULL AS filler FROM (${query}))`,
  );
  const { counts } = await counted(all.table, all.total);
  const { table } = await store(inOrder(`FROM ${all.table} WHERE branch <> ${UNCHANGED}`));
  await runtime.drop(all.table);
  return { table, counts };
}

/** It refuses a target row that two source rows act on. */
async function countBranches(
  run: Run,
  write: Write,
  table: string,
  total: number,
  keys: readonly Slot[],
): Promise<number[]> {
  const branches = branchesOf(write);
  const mayRepeat = write.source !== undefined && write.kind !== 'delete' && actsOn(write, 'matched');
  if (total === 0 || !(mayRepeat || branches.length > 1 || run.settings.get(SKIP_UNCHANGED)))
    return branches.map(() => total);
  const tallies = branches.map((_, index) => `count(*) FILTER (WHERE branch = ${index})`);
  const [row] = await run.runtime.query(
    `SELECT [${tallies.join(', ')}] AS counts, ${mayRepeat ? 'count(matched) > count(DISTINCT matched)' : 'false'} AS repeats FROM ${table}`,
  );
  if (row!.repeats) throw await multipleMatches(run, write, table, keys);
  return (row!.counts as readonly bigint[]).map(Number);
}

async function multipleMatches(
  run: Run,
  write: Write,
  table: string,
  keys: readonly Slot[],
): Promise<MillraceError> {
  const values = keys.map((slot) => `, any_value(${nameOf(slot)}) AS ${nameOf(slot)}`).join('');
  const [row] = await run.runtime.query(
    `SELECT count(*) AS count${values} FROM ${table} WHERE matched IS NOT NULL GROUP BY matched HAVING count(*) > 1 ORDER BY matched LIMIT 1`,
  );
  const key = keys
    .map((slot) => `${displayName(slot.name)} = ${displayValue(row![nameOf(slot)]!)}`)
    .join(' and ');
  return new MillraceError(
    'MERGE_TARGET_ROW_MULTIPLE_MATCHES',
    `One target row of ${write.target.bound.label}${key && `, with ${key},`} is matched by more than one source row (${Number(row!.count)}) that would change it. Keep one source row for each key, for example with QUALIFY row_number() OVER (PARTITION BY … ORDER BY …) = 1.`,
  );
}

function checkOmitted({ target }: Write, { action, assignments }: ActingClause): void {
  const required = (column: Column): boolean =>
    column.notNull === true &&
    !column.hasDefault &&
    !column.generated &&
    !column.checksOwnNulls &&
    !column.hidden;
  const omitted =
    action === 'insert' &&
    target.bound.table.columns.find(
      (column) => required(column) && !assignments.some((each) => each.column === column),
    );
  if (omitted)
    throw new MillraceError(
      'CONSTRAINT_VIOLATION',
      `The column ${displayName(omitted.name)} of ${target.bound.label} cannot be NULL, and the insert gives it no value`,
    );
}
