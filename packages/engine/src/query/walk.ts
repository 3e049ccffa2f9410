import { yieldIfBusy } from '@millrace/core';
import { AGGREGATES, EXPANDING, VOLATILE } from './functions.js';
import type { Expression, Query, Relation, Select, Slot } from './tree.js';

function present<T>(items: readonly (T | undefined)[]): T[] {
  return items.filter((item) => item !== undefined);
}

/** The expressions directly inside one. A subquery's own query is not among them. */
export function childrenOf(expression: Expression): readonly Expression[] {
  if (expression.kind !== 'call') return 'args' in expression ? expression.args : [];
  const { args, filter, orderBy = [], over } = expression;
  const orderings = [...orderBy, ...(over?.orderBy ?? [])].map((ordering) => ordering.expression);
  return present([
    ...args,
    filter,
    ...orderings,
    ...(over?.partitionBy ?? []),
    over?.frame?.start.offset,
    over?.frame?.end.offset,
  ]);
}

export function contains(expression: Expression, test: (part: Expression) => boolean): boolean {
  return test(expression) || childrenOf(expression).some((child) => contains(child, test));
}

export function columnsIn(expression: Expression): Extract<Expression, { kind: 'column' }>[] {
  return expression.kind === 'column' ? [expression] : childrenOf(expression).flatMap(columnsIn);
}

export function isAggregate(expression: Expression): boolean {
  return expression.kind === 'call' && !expression.over && AGGREGATES.has(expression.name);
}

export function isWindow(expression: Expression): boolean {
  return expression.kind === 'call' && expression.over !== undefined;
}

export function isVolatile(expression: Expression): boolean {
  return expression.kind === 'call' && VOLATILE.has(expression.name);
}

export function isExpanding(expression: Expression): boolean {
  return expression.kind === 'call' && EXPANDING.has(expression.name);
}

export function isSubquery(expression: Expression): boolean {
  return expression.kind === 'subquery';
}

/** Whether its value is fixed by the row, and by no slots but these. */
export function dependsOnlyOn(expression: Expression, slots: readonly Slot[]): boolean {
  const unfixed = [isSubquery, isAggregate, isWindow, isVolatile, isExpanding];
  return !contains(expression, (part) =>
    part.kind === 'column' ? !slots.includes(part.slot) : unfixed.some((test) => test(part)),
  );
}

export function isConstant(expression: Expression): boolean {
  return dependsOnlyOn(expression, []);
}

export function conjunctsOf(condition: Expression | undefined): Expression[] {
  if (!condition) return [];
  return condition.kind === 'and' ? condition.args.flatMap(conjunctsOf) : [condition];
}

/** A query's own expressions, without those of its outputs and its FROM clause. */
export function clausesOf(query: Query): Expression[] {
  const common = [...query.orderBy.map(({ expression }) => expression), query.limit, query.offset];
  if (query.kind === 'set') return present(common);
  const distinctOn = typeof query.distinct === 'boolean' ? [] : query.distinct;
  return present([
    ...common,
    ...distinctOn,
    query.where,
    ...(query.groupBy?.keys ?? []),
    query.having,
    query.qualify,
  ]);
}

/** Each row of its result comes from one row of its FROM clause, and from nothing else. */
export function isRowByRow(query: Query): query is Select {
  if (query.kind !== 'select' || query.groupBy || query.distinct || query.qualify || query.sample)
    return false;
  const expressions = [...query.outputs, ...query.orderBy].map(({ expression }) => expression);
  return !expressions.some((expression) =>
    contains(expression, (part) => isWindow(part) || isExpanding(part)),
  );
}

export function slotsOf(relation: Relation): readonly Slot[] {
  switch (relation.kind) {
    case 'table':
      return relation.read.slots;
    case 'derived':
      return relation.query.kind === 'select'
        ? relation.query.outputs.map(({ slot }) => slot)
        : relation.query.slots;
    case 'join':
      return [
        ...slotsOf(relation.left),
        ...(relation.type === 'SEMI' || relation.type === 'ANTI' ? [] : slotsOf(relation.right)),
      ];
    default:
      return relation.slots;
  }
}

/** Whether a subquery names a column of a query around it. */
export function isCorrelated(subquery: Query): boolean {
  const own = new Set<Slot>();
  const named: Slot[] = [];
  const define = (slots: readonly Slot[]): void => slots.forEach((slot) => own.add(slot));
  const expression = (each: Expression): void => {
    if (each.kind === 'column') named.push(each.slot);
    if (each.kind === 'lambda') define(each.parameters);
    if (each.kind === 'subquery') query(each.query);
    childrenOf(each).forEach(expression);
  };
  const relation = (each: Relation): void => {
    define(slotsOf(each));
    if (each.kind === 'derived') query(each.query);
    if (each.kind === 'values') each.rows.forEach((row) => row.forEach(expression));
    if (each.kind === 'function') expression(each.call);
    if (each.kind !== 'join') return;
    [each.left, each.right].forEach(relation);
    if (each.on) expression(each.on);
  };
  const query = (each: Query): void => {
    define(each.slots);
    for (const part of [...each.with, ...(each.kind === 'set' ? each.inputs : [])]) query(part.query);
    clausesOf(each).forEach(expression);
    if (each.kind === 'set') return;
    for (const output of each.outputs) expression(output.expression);
    if (each.from) relation(each.from);
  };
  query(subquery);
  return named.some((slot) => !own.has(slot));
}

/** Puts what `replace` gives in the place of each part for which it gives anything. */
export function substituted(
  expression: Expression,
  replace: (part: Expression) => Expression | undefined,
): Expression {
  const replacement = replace(expression);
  if (replacement || !('args' in expression)) return replacement ?? expression;
  return {
    ...expression,
    args: expression.args.map((argument) => substituted(argument, replace)),
  } as Expression;
}

/** Equal for two expressions that are written alike. */
export function signatureOf(expression: Expression): string {
  return JSON.stringify(expression, (key, value: unknown) => {
    if (key === 'position' || key === 'read' || key === 'stored' || key === 'presence') return undefined;
    return typeof value === 'bigint' ? String(value) : value;
  });
}

/** In order, since the first fault in the text is the one to report. A long list does not hold up the event loop. */
export async function mapInOrder<Item, Result>(
  items: readonly Item[],
  map: (item: Item, index: number) => Promise<Result> | Result,
): Promise<Result[]> {
  const results: Result[] = [];
  for (const item of items) {
    results.push(await map(item, results.length));
    const turn = yieldIfBusy();
    if (turn) await turn;
  }
  return results;
}
