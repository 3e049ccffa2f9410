import { isFloat, isInteger, isNumber, types } from '@millrace/core';
import { SELECTING } from '../functions.js';
import { quotient } from './arithmetic.js';
import { computable, keyOf } from './computable.js';
import { asDecimal, isWhole, type Typed } from './typed.js';
import { unify } from './unify.js';
import type { Prepared } from './calls.js';

/** The aggregates and window functions that need more care than DuckDB's own. */
export async function onRows({ compilation, call, args, clauses }: Prepared): Promise<Typed | undefined> {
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
    if (!isNumber(value.type) || isFloat(value.type)) return undefined;
    const { precision, scale } = asDecimal(value.type);
    const sum: Typed = {
      sql: clauses.apply('sum', [value.sql]),
      type: types.decimal(38, scale),
      computed: true,
      duck: isWhole(value) ? 'HUGEINT' : undefined,
    };
    if (name !== 'sum')
      return quotient(
        sum,
        { ...count(value.sql), sql: `nullif(${count(value.sql).sql}, 0)` },
        precision - scale,
      );
    return isInteger(value.type) && precision < 19
      ? { sql: `CAST(${sum.sql} AS BIGINT)`, type: types.bigint, computed: true }
      : sum;
  }
  const picked = (sql: string, like: Omit<Typed, 'sql'> = first): Typed => ({
    ...like,
    sql,
    literal: undefined,
    column: like.column && { ...like.column, notNull: false },
  });
  if ((name === 'min' || name === 'max') && rest.length === 0) {
    return picked(
      first.carried
        ? clauses.apply(`arg_${name}`, [first.sql, await keyOf(compilation, first, true)])
        : clauses.apply(name, [first.sql]),
    );
  }
  if (!SELECTING.has(name) || (/arg|_by/.test(name) && rest.length !== 1)) return undefined;
  const keys: string[] = [];
  for (const key of rest.slice(0, 1)) keys.push(await keyOf(compilation, key, true));
  if (!rest[1]) return picked(clauses.apply(name, [first.sql, ...keys]));
  const { sql, result } = await unify(compilation, [first, rest[1]]);
  return picked(clauses.apply(name, [sql[0]!, ...keys, sql[1]!]), result);
}
