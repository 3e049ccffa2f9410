import { storageType } from '@millrace/duckdb';
import { SKIP_UNCHANGED } from '../catalog/settings.js';
import {
  actsOn,
  branchesOf,
  expressionsOf,
  type ActingClause,
  type Assigned,
  type Clause,
  type Write,
} from '../plan/write.js';
import { assign } from '../query/compile/assign.js';
import { nameOf, type Compilation } from '../query/compile/compilation.js';
import { compileFiltered, hasCorrelatedSubquery } from '../query/compile/correlated.js';
import { at, compileCondition, compileExpression } from '../query/compile/expressions.js';
import { compileQuery } from '../query/compile/queries.js';
import { compileNumberedRead, compileRead } from '../query/compile/relations.js';
import { duckTypeOf } from '../query/compile/typed.js';
import type { Query, Slot } from '../query/tree.js';
import { contains, isSubquery } from '../query/walk.js';
import type { Match } from '../sql/statements.js';
import type { Sources } from './sources.js';
import { isSame } from './unchanged.js';

/** The branch of an update that would change nothing. Its row still counts when two source rows meet. */
export const UNCHANGED = -1;

export function newName(slot: Slot): string {
  return `n${slot.id}`;
}

export interface ChangeInputs extends Omit<Sources, 'needs'> {
  readonly write: Write;
  /** Columns of either side that the changes carry along. */
  readonly kept: readonly Slot[];
}

/** Some of the joined rows. `place` orders them. */
interface Part {
  readonly matches: readonly Match[];
  readonly from: string;
  readonly place: string;
}

/** A query with each acting row's `branch`, its new values, and outside an INSERT its `place` and `matched` row. */
export async function changesQuery(inputs: ChangeInputs): Promise<string> {
  const { write, compilation, source } = inputs;
  if (write.kind === 'insert')
    return `${source.with}${await partOf(inputs, { matches: ['not-matched'], from: source.from, place: '0' })}`;
  const unnumbered = compileRead(compilation, write.target);
  const target = compileNumberedRead(compilation, write.target, 'target_row');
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
  const pairs = write.source ? `${target}, ${source.from}` : target;
  const paired =
    write.on && hasCorrelatedSubquery(write.on)
      ? await compileFiltered(compilation, pairs, write.on)
      : `${pairs} WHERE ${on}`;
  const matched: Part = {
    matches: ['matched'],
    from: write.source ? `${paired}${once}` : paired,
    place: 'target_row',
  };
  const unmatched: Part = {
    matches: ['not-matched'],
    from: without(source.numbered, unnumbered),
    place: 'source_row',
  };
  const both: Part = {
    matches: ['matched', 'not-matched'],
    from: `${source.numbered} LEFT JOIN ${target} ON ${on}`,
    place: 'coalesce(target_row, source_row)',
  };
  const left: Part = {
    matches: ['not-matched-by-source'],
    from: without(target, source.from) + (inputs.spared ? ` AND ${inputs.spared}` : ''),
    place: 'target_row',
  };
  const acts = ({ matches }: Part): boolean => matches.every((match) => actsOn(write, match));
  // One join serves both, unless a subquery would then run on rows that its clause is not for.
  const joinsOnce = acts(both) && !once && !expressionsOf(write).some((each) => contains(each, isSubquery));
  const parts: string[] = [];
  for (const part of [...(joinsOnce ? [both] : [matched, unmatched]), left].filter(acts))
    parts.push(await partOf(inputs, part));
  return `${source.with}SELECT * FROM (${parts.join(' UNION ALL ')})`;
}

async function partOf(
  { write, compilation, source, kept }: ChangeInputs,
  { matches, from, place }: Part,
): Promise<string> {
  const branches = branchesOf(write);
  const clauses = write.clauses.filter((clause) => matches.includes(clause.match));
  const indexOf = (clause: Clause): number => branches.indexOf(clause as ActingClause);
  const choices: string[] = [];
  for (const match of matches) {
    const cases: string[] = [];
    for (const clause of clauses.filter((each) => each.match === match)) {
      const condition = clause.condition ? await compileCondition(compilation, clause.condition) : 'true';
      cases.push(`WHEN ${condition} THEN ${clause.action === 'nothing' ? 'NULL' : indexOf(clause)}`);
    }
    choices.push(`CASE ${cases.join(' ')} END`);
  }
  const choice =
    matches.length > 1 ? `CASE WHEN target_row IS NOT NULL THEN ${choices.join(' ELSE ')} END` : choices[0];

  const rows: string[] = [];
  for (const clause of clauses) {
    for (const { query } of clause.rows ?? []) rows.push(await rowOf(compilation, query, indexOf(clause)));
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
    matches[0] !== (source.slots.includes(slot) ? 'not-matched-by-source' : 'not-matched');
  const typeOf = (slot: Slot): string =>
    source.slots.includes(slot) ? duckTypeOf(compilation.slots.get(slot)!) : storageType(slot.stored!.column);
  const carried = kept.map((slot) =>
    isThere(slot) ? nameOf(slot) : `CAST(NULL AS ${typeOf(slot)}) AS ${nameOf(slot)}`,
  );
  const skipping = compilation.settings.get(SKIP_UNCHANGED)
    ? clauses.filter(({ action, defaults }) => action === 'update' && defaults.length === 0)
    : [];
  const unchanged = skipping.map(
    (clause) =>
      `WHEN chosen = ${indexOf(clause)} AND ${clause.assignments.map(({ slot, column }) => isSame(nameOf(slot), newName(slot), column)).join(' AND ')} THEN ${UNCHANGED}`,
  );
  const branch = unchanged.length > 0 ? `CASE ${unchanged.join(' ')} ELSE chosen END` : 'chosen';
  const chosen = `SELECT *, ${choice} AS chosen FROM ${from}`;
  const withRows = rows.length > 0 ? `SELECT *, ${rows.join(', ')} FROM (${chosen})` : chosen;
  const computed = `SELECT ${['*', ...values].join(', ')} FROM (${withRows}) WHERE chosen IS NOT NULL`;
  const numbers =
    write.kind === 'insert'
      ? []
      : [`${place} AS place`, `${matches[0] === 'matched' ? 'target_row' : 'NULL'} AS matched`];
  const names = values.map((value) => value.slice(value.lastIndexOf(' ') + 1));
  return `SELECT ${[`${branch} AS branch`, ...numbers, ...carried, ...names].join(', ')} FROM (${computed})`;
}

/** A subquery's row as one struct, so that it runs once for all of its columns. Its slots then stand for the fields. */
async function rowOf(compilation: Compilation, query: Query, branch: number): Promise<string> {
  const sql = await compileQuery(compilation, query);
  const name = `row${query.slots[0]!.id}`;
  for (const slot of query.slots) {
    const value = compilation.slots.get(slot)!;
    const column = value.column && { ...value.column, notNull: false };
    compilation.slots.set(slot, { ...value, column, sql: `struct_extract(${name}, '${nameOf(slot)}')` });
  }
  // DuckDB runs a subquery for every row, also inside CASE. Several rows are a fault only where this clause is chosen.
  return `(SELECT struct_pack(${query.slots.map(nameOf).join(', ')}) FROM (${sql}) WHERE chosen = ${branch}) AS ${name}`;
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
