import { asDecimal, isFloat, isInteger, isNumber, types } from '@millrace/core';
import { bind, field, transform } from '@millrace/duckdb';
import { SELECTING } from '../functions.js';
import type { PushedAggregation } from '../scan-plan.js';
import type { Call } from '../tree.js';
import { signatureOf } from '../walk.js';
import { quotient } from './arithmetic.js';
import { compileClauses } from './call-clauses.js';
import type { Compilation } from './compilation.js';
import { computable, containable } from './computable.js';
import { keyOf, needsKey } from './keys.js';
import { fieldsOf } from './quantities/interval.js';
import { invalid, isNull, isWhole, type Typed } from './typed.js';
import { unify } from './unify.js';
import type { Prepared } from './calls.js';

/** The aggregates and window functions that need more care than DuckDB's own. */
export async function onRows(prepared: Prepared): Promise<Typed | undefined> {
  const { compilation, call, args, clauses } = prepared;
  const { name, distinct } = call;
  const [first, ...rest] = args;
  const count = (...operands: readonly string[]): Typed => ({
    sql: clauses.apply('count', operands),
    type: types.bigint,
    computed: true,
  });
  if (name === 'count_star') return count('*');
  if (!first) return undefined;
  if (name === 'count' && rest.length === 0)
    return count(distinct ? await keyOf(compilation, first, false) : first.sql);
  if (['sum', 'avg', 'mean'].includes(name) && rest.length === 0) {
    const value = await computable(compilation, first, 'number');
    if (value.duck === 'INTERVAL' && !distinct) {
      const total = (unit: 'months' | 'days' | 'microseconds', type: string): string =>
        `to_${unit}(CAST(${clauses.apply('sum', [bind(value.sql, (each) => fieldsOf(each)[unit])])} AS ${type}))`;
      const sum = `(${total('months', 'INTEGER')} + ${total('days', 'INTEGER')} + ${total('microseconds', 'BIGINT')})`;
      const sql = name === 'sum' ? sum : `"/"(${sum}, nullif(${count(value.sql).sql}, 0))`;
      return { sql, type: value.type, duck: value.duck, computed: true };
    }
    if (!isNumber(value.type) || isFloat(value.type)) return undefined;
    return exactTotal(
      value,
      clauses.apply('sum', [value.sql]),
      name === 'sum' ? undefined : count(value.sql).sql,
    );
  }
  if ((name === 'min' || name === 'max') && rest.length === 0) {
    const key = await keyOf(compilation, first, true);
    return picked(
      key === first.sql ? clauses.apply(name, [key]) : clauses.apply(`arg_${name}`, [first.sql, key]),
      first,
    );
  }
  const hasKey = !first.duck && (needsKey(first.type, true) || (distinct && first.carried));
  if ((name === 'list' || name === 'array_agg') && rest.length === 0 && hasKey) {
    const value = await containable(compilation, first);
    return { sql: await collected(prepared, value), type: types.array(value.type), computed: true };
  }
  if (!SELECTING.has(name) || (/arg|_by/.test(name) && rest.length !== 1)) return undefined;
  const keys: string[] = [];
  for (const key of rest.slice(0, 1)) keys.push(await keyOf(compilation, key, true));
  if (!rest[1]) return picked(clauses.apply(name, [first.sql, ...keys]), first);
  const { sql, result } = await unify(compilation, [first, rest[1]]);
  return picked(clauses.apply(name, [sql[0]!, ...keys, sql[1]!]), result);
}

function picked(sql: string, like: Omit<Typed, 'sql'>): Typed {
  const column = like.column && { ...like.column, notNull: false };
  return { ...like, sql, literal: isNull(like) ? like.literal : undefined, column };
}

/** The sum of exact numbers, or with a `count` their average. */
function exactTotal(value: Typed, sql: string, count?: string): Typed {
  const { precision, scale } = asDecimal(value.type);
  const duck = isWhole(value) ? 'HUGEINT' : undefined;
  const sum: Typed = { sql, type: types.decimal(38, scale), computed: true, duck };
  if (count)
    return quotient(
      sum,
      { sql: `nullif(${count}, 0)`, type: types.bigint, computed: true },
      precision - scale,
    );
  return isInteger(value.type) && precision < 19
    ? { sql: `CAST(${sql} AS BIGINT)`, type: types.bigint, computed: true }
    : sum;
}

/** An aggregate, from the totals that its table has given for parts of the group. */
export async function fromTotals(
  compilation: Compilation,
  { totals }: PushedAggregation,
  { name, args: [argument] }: Call,
): Promise<Typed> {
  const operand = argument?.kind === 'column' ? argument.slot : undefined;
  const total = (wanted: string): Typed =>
    compilation.slots.get(
      totals.find(({ aggregate }) => aggregate.name === wanted && aggregate.column === operand?.name)!.slot,
    )!;
  const count = (): string => `CAST(coalesce(sum(${total('count').sql}), 0) AS BIGINT)`;
  if (name.startsWith('count')) return { sql: count(), type: types.bigint, computed: true };
  if (name === 'min' || name === 'max') {
    const value = total(name);
    const key = await keyOf(compilation, value, true);
    if (key === value.sql) return picked(`${name}(${key})`, value);
    const greatest = await keyOf(compilation, total('max'), true);
    return picked(`arg_${name}(${value.sql}, CASE WHEN ${greatest} IS NOT NULL THEN ${key} END)`, value);
  }
  const value = { sql: '', type: operand!.stored!.column.type };
  const { sql } = await computable(compilation, total('sum'), 'number');
  const sum = `sum(${isWhole(value) ? `CAST(${sql} AS HUGEINT)` : sql})`;
  return exactTotal(value, sum, name === 'sum' ? undefined : count());
}

/** SQL for the list of `item` over the group's rows. DISTINCT goes by the equality of the value's own type. */
export async function collected(
  { compilation, call, clauses }: Prepared,
  value: Typed,
  item = value.sql,
): Promise<string> {
  if (!call.distinct) return clauses.apply('list', [item]);
  const { orderBy = [] } = call;
  if (orderBy.some(({ expression }) => signatureOf(expression) !== signatureOf(call.args[0]!)))
    throw invalid('An aggregate with DISTINCT can be ordered only by its argument');
  const all = await compileClauses(compilation, { ...call, distinct: false });
  const pairs = all.apply('list', [
    `struct_pack(key := ${await keyOf(compilation, value, false)}, item := ${item})`,
  ]);
  // Once the pairs are in order, those with equal keys are neighbours.
  const unique = bind(
    orderBy.length > 0 ? pairs : `list_sort(${pairs})`,
    (list) =>
      `list_filter(${list}, lambda pair, place: place = 1 OR ${field(`${list}[place - 1]`, 'key')} IS DISTINCT FROM ${field('pair', 'key')})`,
  );
  return transform(unique, (pair) => field(pair, 'item'));
}
