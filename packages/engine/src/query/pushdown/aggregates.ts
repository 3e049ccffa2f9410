import { asDecimal, isInteger, types, type Column, type DataType, type ScanAggregate } from '@millrace/core';
import type { PushedAggregation, ScanPlan } from '../scan-plan.js';
import type { Call, Expression, Select, Slot } from '../tree.js';
import { childrenOf, clausesOf, conjunctsOf, isAggregate } from '../walk.js';

/** Types whose equal values have one spelling, so that it does not matter which of them a database picks. Floats have two zeros. */
const SORTED = /^(tinyint|smallint|integer|bigint|decimal|string|date|time|timestamp|timestamptz)$/;
/** It leaves ten of a sum's 38 digits for the number of rows. */
const MOST_SUMMED_DIGITS = 28;

function isGrouped(type: DataType): boolean {
  if (type.kind === 'opaque') return type.comparison?.by === 'labels';
  return SORTED.test(type.kind) || type.kind === 'boolean' || type.kind === 'uuid';
}

/** The groups that the query's one table can give in place of its rows, if they lead to the very same result. */
export function aggregationOf(
  plan: ScanPlan,
  select: Select,
  nextId: (name: string) => number,
): PushedAggregation | undefined {
  const { from, groupBy, where } = select;
  if (from?.kind !== 'table' || !groupBy || groupBy.sets || from.sample || select.sample) return undefined;
  const { read } = from;
  if (!read.bound.table.canAggregate || !conjunctsOf(where).every((term) => plan.applied.has(term)))
    return undefined;
  const ownSlot = (expression: Expression | undefined): Slot | undefined =>
    expression?.kind === 'column' && expression.slot.stored?.read === read ? expression.slot : undefined;
  const keys = [...new Set(groupBy.keys.map(ownSlot))];
  if (!keys.every((key): key is Slot => key !== undefined && isGrouped(key.stored!.column.type)))
    return undefined;

  const wanted = new Map<string, { aggregate: ScanAggregate; column: Column }>();
  const isCovered = (expression: Expression): boolean => {
    if (expression.kind === 'subquery') return false;
    if (expression.kind !== 'call' || !isAggregate(expression)) {
      const slot = ownSlot(expression);
      return slot ? keys.includes(slot) : childrenOf(expression).every(isCovered);
    }
    const column = ownSlot(expression.args[0])?.stored!.column;
    const parts = partsOf(expression, column);
    for (const aggregate of parts ?? [])
      wanted.set(JSON.stringify(aggregate), { aggregate, column: resultColumn(aggregate, column) });
    return parts !== undefined;
  };
  const expressions = [...select.outputs.map(({ expression }) => expression), ...clausesOf(select)];
  if (!expressions.every((expression) => expression === where || isCovered(expression))) return undefined;

  const aggregates = [...wanted.values()].map(({ aggregate }) => aggregate);
  const columns = keys.map(({ name }) => name);
  if (columns.length + aggregates.length === 0 || !read.bound.table.canAggregate({ columns, aggregates }))
    return undefined;
  const totals = [...wanted.values()].map(({ aggregate, column }) => ({
    aggregate,
    slot: { id: nextId(column.name), name: column.name, stored: { read, column } },
  }));
  return { keys, totals };
}

/** What a call is computed from. `column` is its first argument, if that is a column of the table. */
function partsOf(call: Call, column: Column | undefined): ScanAggregate[] | undefined {
  const { name, args } = call;
  if (call.distinct || call.filter || call.orderBy?.length || args.length > 1) return undefined;
  if (name === 'count_star' || (name === 'count' && args[0]?.kind === 'number')) return [{ name: 'count' }];
  // A value that is a fault must be seen to fail the statement.
  if (!column || column.mayBeInvalid) return undefined;
  const { type } = column;
  const of = (...names: ScanAggregate['name'][]): ScanAggregate[] =>
    names.map((each) => ({ name: each, column: column.name }));
  if (name === 'count') return of('count');
  // The engine fails on a value that exceeds the type, also if it is not the least.
  if (name === 'min' || name === 'max')
    return SORTED.test(type.kind) ? (column.mayExceedType ? of(name, 'max') : of(name)) : undefined;
  if (!isInteger(type) && (type.kind !== 'decimal' || type.precision > MOST_SUMMED_DIGITS)) return undefined;
  return name === 'sum' ? of('sum') : name === 'avg' ? of('sum', 'count') : undefined;
}

function resultColumn({ name }: ScanAggregate, column: Column | undefined): Column {
  if (name === 'count' || !column) return { name: column?.name ?? '*', type: types.bigint };
  if (name !== 'sum') return column;
  const type = types.decimal(38, asDecimal(column.type).scale);
  return { name: column.name, type, mayExceedType: column.mayExceedType };
}
