import { types } from '@millrace/core';
import { VOLATILE } from '../functions.js';
import type { Call, Expression } from '../tree.js';
import { isAggregate, isExpanding } from '../walk.js';
import { fromTotals, onRows } from './aggregate-calls.js';
import { compileClauses, type Clauses } from './call-clauses.js';
import { nameOf, type Compilation } from './compilation.js';
import { containable } from './computable.js';
import { onContainers } from './containers.js';
import { applied, byDuckDb } from './duckdb-calls.js';
import { hasUnknownUnit } from './durations.js';
import { compileAll, compileCase, compileExpression } from './expressions.js';
import { onJson } from './json-calls.js';
import { postgresFunction } from './postgres/functions.js';
import { onValues } from './scalar-calls.js';
import { withOwnMatching } from './text-calls.js';
import { duckTypeOf, invalid, partOf, type Typed } from './typed.js';

/** These count something else, or choose the unit of their argument. */
const SETS_UNIT = /^([*/]|count|to_\w+s|make_\w+)$/;

/** A call with its arguments and clauses compiled. */
export interface Prepared {
  readonly compilation: Compilation;
  readonly call: Call;
  readonly args: readonly Typed[];
  readonly clauses: Clauses;
}

export async function compileCall(outer: Compilation, call: Call): Promise<Typed> {
  if (call.name === 'if' && call.args.length === 3) return compileCase(outer, call.args);
  if (call.name === 'grouping') {
    const keys = (await compileAll(outer, call.args)).map(({ sql, groupKey }) => groupKey ?? sql);
    return { sql: `GROUPING(${keys.join(', ')})`, type: types.bigint };
  }
  if (call.name === 'try') {
    const value = await compileExpression({ ...outer, lenient: true }, call.args[0]!);
    return {
      ...value,
      literal: undefined,
      column: undefined,
      unknownUnit: hasUnknownUnit(value),
      sql: `TRY(${value.sql})`,
    };
  }
  if (outer.aggregation && isAggregate(call)) return fromTotals(outer, outer.aggregation, call);
  const compilation = isAggregate(call) ? { ...outer, grouped: undefined } : outer;
  const clauses = await compileClauses(compilation, call);
  if (call.args.some(({ kind }) => kind === 'lambda')) return withLambda(compilation, call, clauses);
  const prepared = withOwnMatching({
    compilation,
    call,
    clauses,
    args: await compileAll(compilation, call.args),
  });
  const result =
    (await onJson(prepared)) ??
    (await onContainers(prepared)) ??
    (await postgresFunction(prepared)) ??
    (await onValues(prepared)) ??
    (await onRows(prepared)) ??
    (await byDuckDb(prepared));
  const varies = isAggregate(call) || isExpanding(call) || call.over !== undefined || VOLATILE.has(call.name);
  const unknownUnit = !SETS_UNIT.test(call.name) && prepared.args.some(hasUnknownUnit);
  const marked = unknownUnit ? { ...result, unknownUnit } : result;
  return varies ? { ...marked, constant: false } : marked;
}

async function withLambda(compilation: Compilation, call: Call, clauses: Clauses): Promise<Typed> {
  const values: Typed[] = [];
  const plainArgument = async (argument: Expression): Promise<Typed> =>
    containable(compilation, await compileExpression(compilation, argument));
  for (const argument of call.args) {
    if (argument.kind !== 'lambda') {
      values.push(await plainArgument(argument));
      continue;
    }
    const list = values[0]?.type;
    if (list?.kind !== 'array') throw invalid(`${call.name} needs a list before its lambda`);
    const elements = /reduce/.test(call.name) ? 2 : 1;
    argument.parameters.forEach((slot, index) =>
      compilation.slots.set(slot, partOf(nameOf(slot), index < elements ? list.element : types.bigint)),
    );
    const body = await plainArgument(argument.args[0]);
    const lambda = (sql: string): string => `lambda ${argument.parameters.map(nameOf).join(', ')}: ${sql}`;
    values.push({
      sql: lambda(body.sql),
      type: body.type,
      standIn: lambda(`CAST(NULL AS ${duckTypeOf(body)})`),
    });
  }
  return {
    ...(await applied({ compilation, call, clauses }, values)),
    unknownUnit: values.some(hasUnknownUnit),
  };
}
