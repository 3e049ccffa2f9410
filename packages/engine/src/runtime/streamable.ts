import type { QueryPlan } from '../plan/plans.js';
import { CLOCK } from '../query/functions.js';
import type { Expression, Query, Select, TableRead } from '../query/tree.js';
import { contains, isRowByRow, isSubquery } from '../query/walk.js';

/** A query whose result is the same if it is run on each part of its one table in turn. */
export interface Streamable {
  readonly read: TableRead;
  /** Without its LIMIT and OFFSET. */
  readonly query: Query;
  readonly limit: number;
  readonly offset: number;
}

export function streamableOf({ query }: QueryPlan): Streamable | undefined {
  const read = readOf(query);
  const [limit, offset] = [amountOf(query.limit, Infinity), amountOf(query.offset, 0)];
  if (!read?.bound.connector || query.limitIsPercent || limit === undefined || offset === undefined)
    return undefined;
  return { read, query: { ...query, limit: undefined, offset: undefined }, limit, offset };
}

function readOf(query: Query): TableRead | undefined {
  if (!isRowByRow(query) || query.with.length > 0 || query.orderBy.length > 0 || !isPlain(query))
    return undefined;
  const { from } = query;
  if (from?.kind === 'table') return from.sample ? undefined : from.read;
  return from?.kind === 'derived' && !from.query.limit && !from.query.offset ? readOf(from.query) : undefined;
}

function isPlain({ outputs, where, having }: Select): boolean {
  const needsWhole = (part: Expression): boolean =>
    isSubquery(part) || (part.kind === 'call' && CLOCK.test(part.name));
  const expressions = [...outputs.map(({ expression }) => expression), ...(where ? [where] : [])];
  return !having && !expressions.some((expression) => contains(expression, needsWhole));
}

function amountOf(amount: Expression | undefined, otherwise: number): number | undefined {
  if (!amount) return otherwise;
  const given = amount.kind === 'value' ? amount.value : 'text' in amount ? amount.text : undefined;
  return typeof given !== 'object' && /^\d{1,15}$/.test(String(given)) ? Number(given) : undefined;
}
