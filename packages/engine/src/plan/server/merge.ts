import {
  asDecimal,
  displayName,
  isDateTime,
  isExactNumber,
  isFloat,
  MillraceError,
  typeName,
  type Condition,
  type DataType,
  type Declined,
  type ServerClause,
  type ServerMerge,
  type Term,
} from '@millrace/core';
import { MAX_DELETES, SKIP_UNCHANGED } from '../../catalog/settings.js';
import { booleanOf, callOf, columnOf } from '../../query/build.js';
import { assign } from '../../query/compile/assign.js';
import { emptyRows, type Compilation } from '../../query/compile/compilation.js';
import { isCopy } from '../../query/compile/convert.js';
import { compileCondition, compileExpression } from '../../query/compile/expressions.js';
import { compileRead } from '../../query/compile/relations.js';
import { slotsOf } from '../../query/walk.js';
import { branchesOf, type ActingClause, type Assigned, type Clause, type Write } from '../write.js';
import { decline, LOADED_ID, Lowering, Unsendable, type LoadedColumn } from './lowering.js';
import { declareTables, defineRead, lowerFilter, lowerSource } from './relations.js';
import { isNotDistinct, lowerCondition, lowerValue } from './terms.js';

export interface LoweredMerge {
  readonly merge: ServerMerge;
  readonly loaded?: readonly LoadedColumn[];
}

/**
 * The write as its database could run it. `given` has compiled the source, which is either `loaded` or all in the
 * target's catalog. A fault declines too, so that it is the engine's own plan that reports it.
 */
export async function lowerMerge(
  given: Compilation,
  write: Write,
  loaded: boolean,
): Promise<LoweredMerge | Declined> {
  const { target, source } = write;
  const staged = new Map(given.staged).set(target, emptyRows(given.plan.slotsOf(target)));
  const compilation = { ...given, staged, slots: new Map(given.slots) };
  compileRead(compilation, target);
  const lowering = new Lowering(compilation, loaded ? slotsOf(source!) : []);
  declareTables(lowering, write.with);
  defineRead(lowering, target, 0);
  try {
    const merge = await lowerClauses(lowering, write, loaded);
    if (!loaded) return { merge };
    const columns = lowering.loaded.map(({ type, like }) => ({ type, like }));
    return {
      merge: { ...merge, source: { kind: 'loaded', id: LOADED_ID, columns } },
      loaded: lowering.loaded,
    };
  } catch (error) {
    return declinedFor(error);
  }
}

export function declinedFor(error: unknown): Declined {
  if (error instanceof Unsendable) return { declined: error.message };
  if (!(error instanceof MillraceError) || error.code === 'CANCELLED') throw error;
  return { declined: 'a value could not be worked out beforehand' };
}

async function lowerClauses(lowering: Lowering, write: Write, loaded: boolean): Promise<ServerMerge> {
  const { compilation } = lowering;
  const { plan, settings } = compilation;
  const { target } = write;
  const { counters, identityColumns = [] } = target.bound.table;
  const source = write.source && !loaded ? await lowerSource(lowering, write.source) : undefined;
  if (write.on) await compileCondition(compilation, write.on);
  const on = await lowerFilter(lowering, write.on);
  const branches = branchesOf(write);
  const clauses: ServerClause[] = [];
  for (const clause of write.clauses) {
    const branch = branches.indexOf(clause as ActingClause);
    if (clause.condition) await compileCondition(compilation, clause.condition);
    const condition = clause.condition && (await lowerCondition(lowering, clause.condition));
    const values: Term[] = [];
    for (const assignment of clause.assignments)
      values.push(await lowerAssignment(lowering, clause, assignment));
    const skips = settings.get(SKIP_UNCHANGED) && clause.action === 'update' && clause.defaults.length === 0;
    const unchanged = skips ? isUnchanged(lowering, clause, values) : undefined;
    clauses.push({
      match: clause.match,
      condition,
      branch: branch < 0 ? undefined : branch,
      values,
      unchanged,
    });
  }
  const assigned = new Set(
    branches.flatMap(({ assignments }) => assignments.map(({ column }) => column.name)),
  );
  return {
    source,
    filters: plan.requestFor(target).filters,
    on,
    clauses,
    watched: [...assigned].filter(
      (name) => counters?.columns.includes(name) === true || identityColumns.includes(name),
    ),
    unguarded: !settings.get(MAX_DELETES) || branches.every(({ action }) => action !== 'delete'),
  };
}

async function lowerAssignment(lowering: Lowering, { action }: Clause, assignment: Assigned): Promise<Term> {
  const { slot, column, presence } = assignment;
  const value = await lowerStored(lowering, assignment);
  if (!presence || action !== 'update') return value;
  const present = await lowerCondition(lowering, callOf('coalesce', columnOf(presence), booleanOf(true)));
  return {
    kind: 'case',
    type: column.type,
    conditions: [present],
    results: [value, lowering.slots.get(slot)!.term],
  };
}

/** The server checks for NULL, since only it knows which rows get the value. */
async function lowerStored(lowering: Lowering, { slot, column, value: expression }: Assigned): Promise<Term> {
  const { compilation } = lowering;
  const value = await compileExpression(compilation, expression);
  const sql = assign(compilation, value, { ...column, notNull: false }, slot.stored!.read.bound.label);
  if (lowering.isLocal(expression)) return lowering.send(expression, sql, column.type, column, value);

  const { term, model } = await lowerValue(lowering, expression);
  const [from, to] = [term.type, column.type];
  const digits = (type: DataType): number => ('precision' in type ? type.precision : 0);
  const converts = isExactNumber(from)
    ? isExactNumber(to) && (value.computed === true || asDecimal(from).scale <= asDecimal(to).scale)
    : from.kind === to.kind && (from.kind === 'string' || (isDateTime(from) && digits(from) <= digits(to)));
  const copies = isCopy(from, to) && model?.stored!.column.inexactTexts === column.inexactTexts;
  if (converts || copies) return term;
  return decline(`only the engine can convert ${typeName(from)} for ${displayName(column.name)}`);
}

function isUnchanged(lowering: Lowering, { assignments }: Clause, values: readonly Term[]): Condition {
  const operands = assignments.map(({ slot, column: { type } }, index) => {
    const value = values[index]!;
    // Zero equals minus zero, and a number may become the old one only as it is rounded.
    if (isFloat(type) || (isExactNumber(type) && asDecimal(value.type).scale > asDecimal(type).scale))
      decline('only the engine can tell whether a number is unchanged');
    return isNotDistinct(lowering, lowering.slots.get(slot)!.term, value);
  });
  return operands.length > 0 ? { kind: 'and', operands } : decline('an update assigns nothing');
}
