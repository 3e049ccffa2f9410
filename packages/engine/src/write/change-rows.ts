import { isNested, type Column, type RowSource } from '@millrace/core';
import type { Environment } from '../catalog/environment.js';
import { SKIP_UNCHANGED } from '../catalog/settings.js';
import { branchesOf, mayMatchTwice, type Write } from '../plan/write.js';
import { nameOf } from '../query/compile/compilation.js';
import type { Slot } from '../query/tree.js';
import { UNCHANGED, type ChangeInputs } from './changes-query.js';

/** Some rows of one branch. `names` are the columns' own in the query of the changes. */
export interface BranchPart {
  readonly columns: readonly Column[];
  readonly names: readonly string[];
  readonly branch: number;
  readonly offset: number;
  readonly count: number;
}

/** The result of the query of the changes, in its order, wherever it is kept. */
export interface ChangeRows {
  /** A FROM item for the rows that are to be written. */
  readonly table: string;
  /** One that also has those that `merge.skip-unchanged` leaves out, with their `matched` and their keys. */
  readonly candidates: string;
  /** The rows of each branch, and whether two of them are for one target row. */
  tally(): Promise<{ readonly counts: readonly number[]; readonly repeats: boolean }>;
  rowsOf(part: BranchPart): RowSource;
}

/** Runs the query of the changes. */
export async function changeRowsOf(
  env: Environment,
  { write, compilation }: ChangeInputs,
  query: string,
  keys: readonly Slot[],
): Promise<ChangeRows> {
  const staged = [...compilation.staged.values()];
  // The search for bad rows needs a table, whose rows it knows by their rowid.
  const mayBeFew =
    !compilation.allowsNulls &&
    staged.some(({ rowCount }) => rowCount !== 0) &&
    staged.every(({ kind }) => kind === 'inline') &&
    !write.target.bound.table.columns.some(({ type }) => isNested(type));
  return (mayBeFew && (await held(env, write, query))) || stored(env, write, query, keys);
}

/** Takes a few changes out of DuckDB at once, since each further query would cost more than all the work on them. */
async function held({ runtime }: Environment, write: Write, query: string): Promise<ChangeRows | undefined> {
  const found = await runtime.hold(query);
  if (!found) return undefined;
  const places = found.cells('place').map(Number);
  const rows = found.pick([...places.keys()].sort((left, right) => places[left]! - places[right]!));
  const chosen = rows.cells('branch').map(Number);
  const indexes = branchesOf(write).map((_, branch) =>
    [...chosen.keys()].filter((index) => chosen[index] === branch),
  );
  const matched = rows.cells('matched').filter((row) => row !== null);
  const table = `(${rows.sql})`;
  return {
    table,
    candidates: table,
    tally: async () => ({
      counts: indexes.map(({ length }) => length),
      repeats: mayMatchTwice(write) && new Set(matched).size < matched.length,
    }),
    rowsOf: ({ columns, names, branch, offset, count }) =>
      runtime.heldSource(columns, rows.pick(indexes[branch]!.slice(offset, offset + count), [...names])),
  };
}

async function stored(
  { runtime, settings }: Environment,
  write: Write,
  query: string,
  keys: readonly Slot[],
): Promise<ChangeRows> {
  const skips = write.kind !== 'insert' && settings.get(SKIP_UNCHANGED);
  const store = (name: string, sql: string): Promise<number> => runtime.run(`CREATE TABLE ${name} AS ${sql}`);
  const table = await runtime.tableName();
  const candidates = skips ? await runtime.tableName() : table;
  // Most rows may be unchanged. They are kept only to be counted, so they need no values and no order.
  const counting = ['branch', 'place', 'matched', ...keys.map(nameOf)].join(', ');
  const values = `CASE WHEN branch <> ${UNCHANGED} THEN COLUMNS(* EXCLUDE (${counting})) END`;
  const inOrder = (sql: string): Promise<number> =>
    write.kind === 'insert' ? store(table, sql) : runtime.storeInOrder(table, sql, 'place');
  const total = await (skips
    ? store(candidates, `SELECT ${counting}, ${values} FROM (SELECT *, NULL AS filler FROM (${query}))`)
    : inOrder(query));
  const written = skips
    ? await inOrder(`FROM (${runtime.selectFrom(candidates, total)}) WHERE branch <> ${UNCHANGED}`)
    : total;

  const branches = branchesOf(write);
  let counts = branches.map(() => total);
  return {
    table,
    candidates,
    async tally() {
      if (total === 0 || !(mayMatchTwice(write) || branches.length > 1 || skips))
        return { counts, repeats: false };
      const tallies = branches.map((_, index) => `count(*) FILTER (WHERE branch = ${index})`);
      const repeats = mayMatchTwice(write) ? 'count(matched) > count(DISTINCT matched)' : 'false';
      const [row] = await runtime.query(
        `SELECT [${tallies.join(', ')}] AS counts, ${repeats} AS repeats FROM ${candidates}`,
      );
      counts = (row!.counts as readonly bigint[]).map(Number);
      if (skips && !row!.repeats) await runtime.drop(candidates);
      return { counts, repeats: row!.repeats === true };
    },
    rowsOf({ columns, names, branch, offset, count }) {
      const range = count < counts[branch]! ? ` LIMIT ${count} OFFSET ${offset}` : '';
      const sql = `SELECT ${names.join(', ') || '1'} FROM (${runtime.selectFrom(table, written)}) WHERE branch = ${branch}${range}`;
      return runtime.rowSource(columns, sql, count);
    },
  };
}
