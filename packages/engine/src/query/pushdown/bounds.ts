// A filter such as `ts >= (SELECT max(ts) FROM target)` narrows a scan once its subquery has been read.
import { hasCode, type ComparisonOperator, type Predicate } from '@millrace/core';
import type { Compilation } from '../compile/compilation.js';
import { compileExpression } from '../compile/expressions.js';
import { CLOCK } from '../functions.js';
import type { PushedBound } from '../scan-plan.js';
import type { Expression, Query, TableRead } from '../tree.js';
import {
  childrenOf,
  clausesOf,
  isAggregate,
  isCorrelated,
  isExpanding,
  isVolatile,
  isWindow,
} from '../walk.js';
import { MIRRORED, valueOfQuery, type ColumnFinder } from './predicates.js';

/** Their result does not depend on the order of the rows. */
const REPEATABLE_AGGREGATES = /^(min|max|count|count_star)$/;

export function boundOf(condition: Expression, find: ColumnFinder): PushedBound | undefined {
  if (condition.kind !== 'compare' || !MIRRORED[condition.operator]) return undefined;
  const [left, right] = condition.args;
  const slot = find(left) ?? find(right);
  if (!slot?.stored!.read.bound.table.gradeFilter) return undefined;
  const [operator, value] = find(left)
    ? [condition.operator as ComparisonOperator, right]
    : [MIRRORED[condition.operator]!, left];
  const reads: TableRead[] = [];
  return isRepeatable(value, reads) && reads.length > 0 ? { slot, operator, value, reads } : undefined;
}

/** Whether it has the same value each time that it is computed on the same rows. It adds its subqueries' tables to `reads`. */
function isRepeatable(expression: Expression, reads?: TableRead[]): boolean {
  if (expression.kind === 'subquery')
    return reads !== undefined && expression.mode === 'scalar' && isRepeatableQuery(expression.query, reads);
  if (expression.kind === 'collate' || (expression.kind === 'column' && reads)) return false;
  if (expression.kind === 'call') {
    if (
      isVolatile(expression) ||
      isWindow(expression) ||
      isExpanding(expression) ||
      CLOCK.test(expression.name)
    )
      return false;
    if (isAggregate(expression) && (reads || !REPEATABLE_AGGREGATES.test(expression.name))) return false;
  }
  return childrenOf(expression).every((child) => isRepeatable(child, reads));
}

function isRepeatableQuery(query: Query, reads: TableRead[]): boolean {
  if (query.kind !== 'select' || query.from?.kind !== 'table' || isCorrelated(query)) return false;
  if (query.limit || query.offset || query.distinct || query.sample || query.from.sample) return false;
  reads.push(query.from.read);
  const expressions = [...query.outputs.map(({ expression }) => expression), ...clausesOf(query)];
  return expressions.every((expression) => isRepeatable(expression));
}

/** The bound as a filter that its table takes, if there is one. The bound's `reads` must be staged. */
export async function filterOf(
  compilation: Compilation,
  { slot, operator, value: expression }: PushedBound,
): Promise<Predicate | undefined> {
  try {
    const value = await valueOfQuery(compilation, slot, await compileExpression(compilation, expression));
    if (value === undefined) return undefined;
    const filter: Predicate = { kind: 'compare', column: slot.name, operator, value };
    return slot.stored!.read.bound.table.gradeFilter!(filter) === 'unsupported' ? undefined : filter;
  } catch (error) {
    // The engine's own check of the condition will report it, if any row gets that far.
    if (hasCode(error, 'INVALID_VALUE', 'INVALID_STATEMENT', 'NOT_SUPPORTED')) return undefined;
    throw error;
  }
}
