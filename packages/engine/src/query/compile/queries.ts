import { types } from '@millrace/core';
import type { CommonTable, Expression, Query, Select, Slot } from '../tree.js';
import {
  childrenOf,
  clausesOf,
  columnsIn,
  isAggregate,
  isCorrelated,
  signatureOf,
  slotsOf,
} from '../walk.js';
import { compileKey, compileOrderBy } from './call-clauses.js';
import { nameOf, type Compilation } from './compilation.js';
import { needsKey } from './keys.js';
import { compileSet } from './set-operations.js';
import { convert } from './convert.js';
import { compileFiltered, withProvenConversions } from './correlated.js';
import { compileCondition, compileExpression } from './expressions.js';
import { compileRelation } from './relations.js';
import { isNull, named, type Typed } from './typed.js';

/** SQL whose columns are the query's slots that are needed, each under `nameOf`. It records their types. */
export async function compileQuery(compilation: Compilation, query: Query): Promise<string> {
  return !compilation.isProven && isCorrelated(query)
    ? withProvenConversions(compilation, (trusting) => compileWhole(trusting, query))
    : compileWhole(compilation, query);
}

async function compileWhole(compilation: Compilation, query: Query): Promise<string> {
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
  const rows = await compileFromAndWhere(outer, select);
  const { groupBy, grouped } = await compileGrouping(outer, select);
  const aggregation =
    select.from?.kind === 'table' ? outer.plan.aggregations.get(select.from.read) : undefined;
  const compilation = { ...outer, grouped, aggregation };

  const outputs: { slot: Slot; expression: Expression; value: Typed }[] = [];
  for (const output of select.outputs) {
    if (outer.plan.needed.has(output.slot))
      outputs.push({ ...output, value: await compileExpression(compilation, output.expression) });
  }
  const list = outputs.map(({ slot, value }) => define(compilation, slot, value)).join(', ') || '1';
  const carried =
    select.distinct === true &&
    outputs.some(({ value }) => value.carried || (!value.duck && needsKey(value.type, false)));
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
  return `SELECT ${distinct}${list}${rows}${groupBy}${having}${qualify}${sample}${await compileOrderBy(compilation, select.orderBy)}`;
}

async function compileFromAndWhere(
  compilation: Compilation,
  { from, where, sample }: Select,
): Promise<string> {
  const relation = from && (await compileRelation(compilation, from));
  // A sample is drawn before WHERE.
  if (relation && where && !sample) return ` FROM ${await compileFiltered(compilation, relation, where)}`;
  return `${relation ? ` FROM ${relation}` : ''}${where ? ` WHERE ${await compileCondition(compilation, where)}` : ''}`;
}

/** Where equal values can have different texts, a group is shown with one of its texts. */
async function compileGrouping(
  compilation: Compilation,
  select: Select,
): Promise<{ groupBy: string; grouped?: Compilation['grouped'] }> {
  const { groupBy } = select;
  if (!groupBy) return { groupBy: '', grouped: compilation.grouped };
  const grouped = new Map(compilation.grouped);
  const keys: string[] = [];
  for (const expression of groupBy.keys) {
    const value = await compileExpression(compilation, expression);
    const key = await compileKey(compilation, expression, false);
    keys.push(key);
    if (key === value.sql || (value.literal && !groupBy.sets)) continue;
    const sql = groupBy.sets
      ? `CASE WHEN GROUPING(${key}) = 0 THEN min(${value.sql}) END`
      : `min(${value.sql})`;
    grouped.set(signatureOf(expression), {
      ...value,
      sql,
      groupKey: key,
      literal: undefined,
      constant: false,
    });
  }
  const sets = groupBy.sets?.map((set) => `(${set.map((index) => keys[index]).join(', ')})`);
  return {
    groupBy: sets
      ? ` GROUP BY GROUPING SETS (${sets.join(', ')})`
      : keys.length > 0 || !aggregatesOuterRows(select)
        ? ` GROUP BY ${keys.join(', ') || '()'}`
        : '',
    grouped,
  };
}

/** As in `(SELECT max(t.x))`: an aggregate that reads only an outer query's columns belongs to that query. */
function aggregatesOuterRows(select: Select): boolean {
  const own = select.from ? slotsOf(select.from) : [];
  const aggregatesIn = (each: Expression): Expression[] =>
    isAggregate(each) ? [each] : childrenOf(each).flatMap(aggregatesIn);
  return [...select.outputs.map(({ expression }) => expression), ...clausesOf(select)]
    .flatMap(aggregatesIn)
    .map(columnsIn)
    .some((columns) => columns.length > 0 && columns.every(({ slot }) => !own.includes(slot)));
}
