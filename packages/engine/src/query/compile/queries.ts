import { types } from '@millrace/core';
import type { CommonTable, Expression, Query, Select, SetOperation, Slot } from '../tree.js';
import { signatureOf } from '../walk.js';
import { compileKey, compileOrderBy } from './call-clauses.js';
import { nameOf, type Compilation } from './compilation.js';
import { computable, keyOf, refuse } from './computable.js';
import { convert } from './convert.js';
import { compileCondition, compileExpression } from './expressions.js';
import { compileRelation } from './relations.js';
import { duckTypeOf, isForeign, isNull, named, NULL_VALUE, type Typed } from './typed.js';
import { unify } from './unify.js';

/** SQL whose columns are the query's slots that are needed, each under `nameOf`. It records their types. */
export async function compileQuery(compilation: Compilation, query: Query): Promise<string> {
  const leading = await compileWith(compilation, query.with);
  const body =
    query.kind === 'select' ? await compileSelect(compilation, query) : await compileSet(compilation, query);
  const amount = async (expression: Expression): Promise<string> =>
    convert(
      compilation,
      await compileExpression(compilation, expression),
      query.limitIsPercent ? types.double : types.bigint,
    );
  const limit = query.limit ? ` LIMIT (${await amount(query.limit)})${query.limitIsPercent ? '%' : ''}` : '';
  return `${leading}${body}${limit}${query.offset ? ` OFFSET ${await amount(query.offset)}` : ''}`;
}

/** With a trailing space, or empty. */
export async function compileWith(compilation: Compilation, tables: readonly CommonTable[]): Promise<string> {
  const used = tables.filter(({ id }) => compilation.plan.commonTables.has(id));
  const definitions: string[] = [];
  for (const { id, query } of used) definitions.push(`w${id} AS (${await compileQuery(compilation, query)})`);
  const recursive = used.some(({ query }) => query.kind === 'set' && query.recursive);
  return used.length === 0 ? '' : `WITH ${recursive ? 'RECURSIVE ' : ''}${definitions.join(', ')} `;
}

export function define(compilation: Compilation, slot: Slot, value: Typed): string {
  compilation.slots.set(slot, named(value, nameOf(slot)));
  return `${isNull(value) ? 'CAST(NULL AS VARCHAR)' : value.sql} AS ${nameOf(slot)}`;
}

async function compileSelect(outer: Compilation, select: Select): Promise<string> {
  const from = select.from ? ` FROM ${await compileRelation(outer, select.from)}` : '';
  const where = select.where ? ` WHERE ${await compileCondition(outer, select.where)}` : '';
  const { groupBy, grouped } = await compileGrouping(outer, select);
  const compilation = { ...outer, grouped };

  const outputs: { slot: Slot; expression: Expression; value: Typed }[] = [];
  for (const output of select.outputs) {
    if (outer.plan.needed.has(output.slot))
      outputs.push({ ...output, value: await compileExpression(compilation, output.expression) });
  }
  const list = outputs.map(({ slot, value }) => define(compilation, slot, value)).join(', ') || '1';
  const carried = select.distinct === true && outputs.some(({ value }) => value.carried);
  const keys: string[] = [];
  for (const key of carried
    ? outputs.map(({ expression }) => expression)
    : typeof select.distinct === 'boolean'
      ? []
      : select.distinct) {
    keys.push(await compileKey(compilation, key, false));
  }
  const distinct = keys.length > 0 ? `DISTINCT ON (${keys.join(', ')}) ` : select.distinct ? 'DISTINCT ' : '';
  const having = select.having ? ` HAVING ${await compileCondition(compilation, select.having)}` : '';
  const qualify = select.qualify ? ` QUALIFY ${await compileCondition(compilation, select.qualify)}` : '';
  const sample = select.sample ? ` USING SAMPLE ${select.sample}` : '';
  return `SELECT ${distinct}${list}${from}${where}${groupBy}${having}${qualify}${sample}${await compileOrderBy(compilation, select.orderBy)}`;
}

/** A key that is carried as text is grouped by its value, and shown as one of that value's texts. */
async function compileGrouping(
  compilation: Compilation,
  { groupBy }: Select,
): Promise<{ groupBy: string; grouped?: Compilation['grouped'] }> {
  if (!groupBy) return { groupBy: '', grouped: compilation.grouped };
  const grouped = new Map(compilation.grouped);
  const keys: string[] = [];
  for (const expression of groupBy.keys) {
    const value = await compileExpression(compilation, expression);
    const key = await compileKey(compilation, expression, false);
    keys.push(key);
    if (!value.carried || key === value.sql) continue;
    const shown = groupBy.sets
      ? { ...(await computable(compilation, value)), sql: key }
      : { ...value, sql: `min(${value.sql})` };
    grouped.set(signatureOf(expression), shown);
  }
  const sets = groupBy.sets?.map((set) => `(${set.map((index) => keys[index]).join(', ')})`);
  return {
    groupBy: sets
      ? ` GROUP BY GROUPING SETS (${sets.join(', ')})`
      : keys.length > 0
        ? ` GROUP BY ${keys.join(', ')}`
        : '',
    grouped,
  };
}

async function compileSet(compilation: Compilation, operation: SetOperation): Promise<string> {
  const { slots, inputs, recursive } = operation;
  const valueIn = (input: SetOperation['inputs'][number], index: number): Typed => {
    const slot = input.slots[index];
    return slot ? compilation.slots.get(slot)! : NULL_VALUE;
  };
  const compares = !operation.all || operation.operator !== 'UNION';
  const sources: string[] = [];
  const lists = inputs.map((): string[] => []);
  for (const input of recursive ? inputs.slice(0, 1) : inputs)
    sources.push(await compileQuery(compilation, input.query));
  for (const [index, slot] of slots.entries()) {
    const values = inputs.slice(0, sources.length).map((input) => valueIn(input, index));
    const { sql, result } = await unify(
      compilation,
      values,
      recursive || (compares && !values.some(isForeign)),
    );
    const value = { ...result, sql: 'x' };
    if (compares && isForeign(value) && (await keyOf(compilation, value, false)) !== 'x')
      refuse(value, 'compare');
    sql.forEach((each, input) => lists[input]!.push(define(compilation, slot, { ...result, sql: each })));
  }
  if (recursive) {
    // The first query alone gives the types, since the second reads its own result.
    const next = inputs[1]!;
    sources.push(await compileQuery(compilation, next.query));
    for (const [index, slot] of slots.entries()) {
      const first = compilation.slots.get(slot)!;
      const value = valueIn(next, index);
      lists[1]!.push(
        first.duck ? `CAST(${value.sql} AS ${duckTypeOf(first)})` : convert(compilation, value, first.type),
      );
    }
  }
  const combined = sources
    .map((source, input) => `SELECT ${lists[input]!.join(', ')} FROM (${source})`)
    .join(` ${operation.operator}${operation.all ? ' ALL' : ''} `);
  return recursive
    ? combined
    : `SELECT * FROM (${combined})${await compileOrderBy(compilation, operation.orderBy)}`;
}
