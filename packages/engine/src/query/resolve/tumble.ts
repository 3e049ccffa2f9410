import { displayName, types } from '@millrace/core';
import { callOf } from '../build.js';
import type { Expression } from '../tree.js';
import { isConstant } from '../walk.js';
import type { DuckFunction, DuckRelation } from './duck-syntax.js';
import { resolveExpression } from './expressions.js';
import type { Resolver } from './resolver.js';
import type { Source } from './scope.js';

/** Flink counts windows from here, and `time_bucket` by default from 2000. */
const EPOCH: Expression = { kind: 'value', value: '1970-01-01T00:00:00', type: types.timestamp(0) };

/** The table of a call that `DuckText` has respelled as `TUMBLE((FROM t), column, width)`. */
export function tumbledTable({
  function_name: name,
  arguments: args,
}: DuckFunction): DuckRelation | undefined {
  const first = args?.[0]?.expression;
  if (name.toLowerCase() !== 'tumble' || args?.length !== 3 || first?.class !== 'SUBQUERY') return undefined;
  const query = first.subquery.node;
  return query.type === 'SELECT_NODE' && query.from_table.type === 'BASE_TABLE'
    ? query.from_table
    : undefined;
}

/** The table's columns, and then the bounds of the window that each row lies in. */
export async function withWindow(resolver: Resolver, call: DuckFunction, table: Source): Promise<Source> {
  const [column, interval] = call.arguments!.slice(1).map(({ expression }) => expression);
  const scope = { sources: [table], columns: table.columns };
  const time = await resolveExpression(resolver, column!, scope);
  const width = await resolveExpression(resolver, interval!, scope);
  if (!isConstant(width))
    throw resolver.error('INVALID_STATEMENT', 'The width of a window must be a constant interval', interval);
  const taken = table.columns.find(({ name }) => /^window_(start|end)$/i.test(name));
  if (taken)
    throw resolver.error(
      'INVALID_STATEMENT',
      `TUMBLE adds the column ${displayName(taken.name)}, which ${table.label} has already`,
      call,
    );
  const position = resolver.position(call);
  const start = { ...callOf('time_bucket', width, time, EPOCH), position };
  const bounds = [
    { name: 'window_start', expression: start },
    { name: 'window_end', expression: { ...callOf('+', start, width), position } },
  ];
  return { ...table, columns: [...table.columns, ...bounds] };
}
