import { isNested, type Column, type ComparisonOperator, type Predicate } from '@millrace/core';
import { compareData, toDatum, type Datum } from './datum.js';
import type { ColumnStatistics } from './statistics.js';

/** A predicate with no NOT in it, over data. An empty `and` always holds, and an empty `or` never. */
export type Condition =
  | {
      readonly kind: 'compare';
      readonly column: string;
      readonly operator: ComparisonOperator;
      readonly datum: Datum;
    }
  /** `data` is in ascending order. */
  | { readonly kind: 'in'; readonly column: string; readonly data: readonly Datum[] }
  | { readonly kind: 'is-null' | 'not-null'; readonly column: string }
  | { readonly kind: 'and' | 'or'; readonly operands: readonly Condition[] };

export const ALWAYS: Condition = { kind: 'and', operands: [] };

/** Gives undefined for a column of which nothing is known. */
export type StatisticsLookup = (column: string) => ColumnStatistics | undefined;

const NEGATED = { '=': '<>', '<>': '=', '<': '>=', '<=': '>', '>': '<=', '>=': '<' } as const;

/** A condition that holds for each row for which all the filters do, and maybe for more. */
export function toCondition(filters: readonly Predicate[], columns: readonly Column[]): Condition {
  const convert = (predicate: Predicate, negated: boolean): Condition => {
    if (predicate.kind === 'not') return convert(predicate.operand, !negated);
    if ('operands' in predicate) {
      const kind = (predicate.kind === 'and') === negated ? 'or' : 'and';
      return { kind, operands: predicate.operands.map((operand) => convert(operand, negated)) };
    }
    const { column } = predicate;
    const type = columns.find(({ name }) => name === column)?.type;
    if (!type || isNested(type)) return ALWAYS;
    if (predicate.kind === 'is-null') return { kind: negated ? 'not-null' : 'is-null', column };
    const data = (predicate.kind === 'in' ? predicate.values : [predicate.value]).map((value) =>
      toDatum(value, type),
    );
    if (!data.every((datum) => datum !== undefined)) return ALWAYS;
    if (predicate.kind === 'compare') {
      return {
        kind: 'compare',
        column,
        operator: negated ? NEGATED[predicate.operator] : predicate.operator,
        datum: data[0]!,
      };
    }
    return negated
      ? { kind: 'and', operands: data.map((datum) => ({ kind: 'compare', column, operator: '<>', datum })) }
      : { kind: 'in', column, data: data.sort(compareData) };
  };
  return convert({ kind: 'and', operands: filters }, false);
}

/** False only if the statistics prove that no row meets the condition. */
export function mightMatch(condition: Condition, lookup: StatisticsLookup): boolean {
  if ('operands' in condition) {
    const holds = (operand: Condition): boolean => mightMatch(operand, lookup);
    return condition.kind === 'and' ? condition.operands.every(holds) : condition.operands.some(holds);
  }
  const statistics = lookup(condition.column);
  if (!statistics) return true;
  if (condition.kind === 'is-null') return statistics.nullCount !== 0;
  if (statistics.allNull) return false;
  const { min } = statistics;
  const max = statistics.mayHaveNaN ? NaN : statistics.max;
  if (condition.kind === 'in') {
    const first = condition.data[min === undefined ? 0 : firstAtLeast(condition.data, min)];
    return first !== undefined && (max === undefined || compareData(first, max) <= 0);
  }
  if (condition.kind !== 'compare') return true;
  const low = min === undefined ? -1 : compareData(min, condition.datum);
  const high = max === undefined ? 1 : compareData(max, condition.datum);
  const verdicts = {
    '=': low <= 0 && high >= 0,
    '<>': low !== 0 || high !== 0,
    '<': low < 0,
    '<=': low <= 0,
    '>': high > 0,
    '>=': high >= 0,
  };
  return verdicts[condition.operator];
}

/** The only values that a matching row can have in this column, if the condition lists them. */
export function possibleData(condition: Condition, column: string): readonly Datum[] | undefined {
  if (!('operands' in condition)) {
    if (condition.column !== column) return undefined;
    if (condition.kind === 'in') return condition.data;
    return condition.kind === 'compare' && condition.operator === '=' ? [condition.datum] : undefined;
  }
  const lists = condition.operands.map((operand) => possibleData(operand, column));
  const known = lists.filter((list) => list !== undefined);
  if (condition.kind === 'and') return known.sort((left, right) => left.length - right.length)[0];
  return known.length === lists.length ? known.flat() : undefined;
}

function firstAtLeast(sorted: readonly Datum[], least: Datum): number {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (compareData(sorted[middle]!, least) < 0) low = middle + 1;
    else high = middle;
  }
  return low;
}
