import {
  displayName,
  displayValue,
  isNested,
  MillraceError,
  type Column,
  type RowSource,
} from '@millrace/core';
import { holdsRows, storageType } from '@millrace/duckdb';
import type { Run } from '../execute/run.js';
import { assign } from '../query/compile/assign.js';
import { nameOf, type Compilation } from '../query/compile/compilation.js';
import { at, compileCondition, compileExpression } from '../query/compile/expressions.js';
import { compileRead } from '../query/compile/relations.js';
import { duckTypeOf } from '../query/compile/typed.js';
import type { Slot } from '../query/tree.js';
import { contains, isSubquery } from '../query/walk.js';
import { SKIP_UNCHANGED } from '../session/settings.js';
import type { Match } from '../sql/statements.js';
import { joinKeysOf } from './join-keys.js';
import { isSame } from './unchanged.js';
import { actsOn, branchesOf, type ActingClause, type Assigned, type Clause, type Write } from './model.js';
import type { PlannedWrite } from './plan-write.js';
import type { Source } from './source.js';

/** What a write changes. */
export interface ChangeSet {
  /** A FROM item with `branch`, the new values under `newName`, and the kept slots under their own names. */
  readonly table: string;
  /** The rows of each branch. */
  readonly counts: readonly number[];
  rows(branch: number, offset?: number, limit?: number): RowSource;
}

/** The branch of an update that would change nothing. Its row still counts when two source rows meet. */
const UNCHANGED = -1;

export function newName(slot: Slot): string {
  return `n${slot.id}`;
}

export interface ChangeInputs extends PlannedWrite {
  readonly write: Write;
  readonly source: Source;
  readonly rowId: readonly Slot[];
  /** A further condition on the target rows that count as not matched by the source. */
  readonly spared?: string;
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
  const { table, total } = await store(run, inputs, query);

  const mayRepeat = write.source !== undefined && write.kind !== 'delete' && actsOn(write, 'matched');
  let counts = branches.map(() => total);
  if (total > 0 && (mayRepeat || branches.length > 1 || run.settings.get(SKIP_UNCHANGED))) {
    const tallies = branches.map((_, index) => `count(*) FILTER (WHERE branch = ${index})`);
    const [row] = await runtime.query(
      `SELECT [${tallies.join(', ')}] AS counts, ${mayRepeat ? 'count(matched) > count(DISTINCT matched)' : 'false'} AS repeats FROM ${table}`,
    );
    if (row!.repeats) throw await multipleMatches(run, write, table, keys);
    counts = (row!.counts as readonly bigint[]).map(Number);
  }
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

async function store(
  { runtime }: Run,
  { write, compilation }: ChangeInputs,
  query: string,
): Promise<{ table: string; total: number }> {
  if (branchesOf(write).length === 0) return { table: await runtime.tableName(), total: 0 };
  // Changes that come from a few rows alone are likely to be few.
  const isSmall =
    holdsRows(query) &&
    !write.target.bound.table.columns.some(({ type }) => isNested(type)) &&
    [...compilation.staged.values()].every(({ sql, rowCount }) => rowCount === 0 || holdsRows(sql));
  const held = isSmall ? await runtime.hold(query) : undefined;
  if (held) return { table: `(${held.sql})`, total: held.rowCount };
  const table = await runtime.tableName();
  return { table, total: await runtime.run(`CREATE TABLE ${table} AS ${query}`) };
}

export async function changesQuery(run: Run, inputs: ChangeInputs): Promise<string> {
  const { write, compilation, source } = inputs;
  if (write.kind === 'insert')
    return `${source.with}${await partOf(run, inputs, 'not-matched', source.from, '0')}`;
  const target = `(SELECT *, row_number() OVER () AS target_row FROM ${compileRead(compilation, write.target)})`;
  const numbered = `(SELECT *, row_number() OVER () AS source_row FROM ${source.from})`;
  const on = write.on ? await compileCondition(compilation, write.on) : 'true';
  // DuckDB takes a subquery in the condition of an inner join only.
  const without = (kept: string, other: string): string =>
    write.on && contains(write.on, isSubquery)
      ? `${kept} WHERE NOT EXISTS (SELECT 1 FROM ${other} WHERE ${on})`
      : `${kept} ANTI JOIN ${other} ON ${on} WHERE true`;
  const { matchLimit } = write;
  const once = matchLimit
    ? ` QUALIFY row_number() OVER (PARTITION BY ${nameOf(matchLimit.row)}) <= ${nameOf(matchLimit.count)}`
    : write.kind === 'delete' && write.source
      ? ' QUALIFY row_number() OVER (PARTITION BY target_row) = 1'
      : '';
  const joins: [Match, string, string][] = [
    [
      'matched',
      write.source ? `${target}, ${source.from} WHERE ${on}${once}` : `${target} WHERE ${on}`,
      'target_row',
    ],
    ['not-matched', without(numbered, compileRead(compilation, write.target)), 'source_row'],
    [
      'not-matched-by-source',
      without(target, source.from) + (inputs.spared ? ` AND ${inputs.spared}` : ''),
      'target_row',
    ],
  ];
  const parts: string[] = [];
  for (const [match, from, order] of joins)
    if (actsOn(write, match)) parts.push(await partOf(run, inputs, match, from, order));
  // Updates reach the target in the order in which it gave its rows, and inserts in the source's order.
  return `${source.with}SELECT * FROM (${parts.join(' UNION ALL ')}) ORDER BY place`;
}

async function partOf(
  run: Run,
  { write, compilation, source, kept }: ChangeInputs,
  match: Match,
  from: string,
  order: string,
): Promise<string> {
  const branches = branchesOf(write);
  const clauses = write.clauses.filter((clause) => clause.match === match);
  const indexOf = (clause: Clause): number => branches.indexOf(clause as ActingClause);
  const choices: string[] = [];
  for (const clause of clauses) {
    const condition = clause.condition ? await compileCondition(compilation, clause.condition) : 'true';
    choices.push(`WHEN ${condition} THEN ${clause.action === 'nothing' ? 'NULL' : indexOf(clause)}`);
  }

  const values: string[] = [];
  for (const slot of new Set(branches.flatMap(({ assignments }) => assignments.map((each) => each.slot)))) {
    const cases: string[] = [];
    for (const clause of clauses) {
      const assignment = clause.assignments.find((each) => each.slot === slot);
      if (assignment)
        cases.push(`WHEN ${indexOf(clause)} THEN ${await newValue(compilation, write, clause, assignment)}`);
    }
    values.push(
      `CAST(${cases.length > 0 ? `CASE chosen ${cases.join(' ')} END` : 'NULL'} AS ${storageType(slot.stored!.column)}) AS ${newName(slot)}`,
    );
  }

  const isThere = (slot: Slot): boolean =>
    source.slots.includes(slot) ? match !== 'not-matched-by-source' : match !== 'not-matched';
  const typeOf = (slot: Slot): string =>
    source.slots.includes(slot) ? duckTypeOf(compilation.slots.get(slot)!) : storageType(slot.stored!.column);
  const carried = kept.map((slot) =>
    isThere(slot) ? nameOf(slot) : `CAST(NULL AS ${typeOf(slot)}) AS ${nameOf(slot)}`,
  );
  const skipping = run.settings.get(SKIP_UNCHANGED)
    ? clauses.filter(({ action, defaults }) => action === 'update' && defaults.length === 0)
    : [];
  const unchanged = skipping.map(
    (clause) =>
      `WHEN chosen = ${indexOf(clause)} AND ${clause.assignments.map(({ slot, column }) => isSame(nameOf(slot), newName(slot), column)).join(' AND ')} THEN ${UNCHANGED}`,
  );
  const branch = unchanged.length > 0 ? `CASE ${unchanged.join(' ')} ELSE chosen END` : 'chosen';
  const chosen = `SELECT *, CASE ${choices.join(' ')} END AS chosen FROM ${from}`;
  const computed = `SELECT ${['*', ...values].join(', ')} FROM (${chosen}) WHERE chosen IS NOT NULL`;
  const numbers =
    write.kind === 'insert'
      ? []
      : [`${order} AS place`, `${match === 'matched' ? order : 'NULL'} AS matched`];
  const names = values.map((value) => value.slice(value.lastIndexOf(' ') + 1));
  return `SELECT ${[`${branch} AS branch`, ...numbers, ...carried, ...names].join(', ')} FROM (${computed})`;
}

async function newValue(
  compilation: Compilation,
  write: Write,
  clause: Clause,
  { slot, column, value, presence }: Assigned,
): Promise<string> {
  const typed = await compileExpression(compilation, value);
  const sql = await at(value, () => assign(compilation, typed, column, write.target.bound.label));
  return presence && clause.action === 'update'
    ? `CASE WHEN NOT ${nameOf(presence)} THEN ${nameOf(slot)} ELSE ${sql} END`
    : sql;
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
