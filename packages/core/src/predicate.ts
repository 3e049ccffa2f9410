import type { Value } from './types/value.js';
import { displayName, displayValue } from './util/names.js';

export type ComparisonOperator = '=' | '<>' | '<' | '<=' | '>' | '>=';

/**
 * A condition on one table's columns, in SQL's three-valued logic. Each value is exactly of its column's
 * type, and never NULL. Strings compare by code point. NaN equals itself and exceeds every number.
 * An opaque column compares as its `comparison` says.
 */
export type Predicate =
  | {
      readonly kind: 'compare';
      readonly column: string;
      readonly operator: ComparisonOperator;
      readonly value: Exclude<Value, null>;
    }
  | { readonly kind: 'in'; readonly column: string; readonly values: readonly Exclude<Value, null>[] }
  | { readonly kind: 'is-null'; readonly column: string }
  | { readonly kind: 'not'; readonly operand: Predicate }
  | { readonly kind: 'and' | 'or'; readonly operands: readonly Predicate[] };

/**
 * What a scan does with a filter. `exact`: it returns just the rows for which the filter is true.
 * `inexact`: it returns those and maybe more, and the engine checks again. `unsupported`: it is not sent.
 */
export type FilterGrade = 'exact' | 'inexact' | 'unsupported';

export function predicateColumns(predicate: Predicate): string[] {
  if ('column' in predicate) return [predicate.column];
  const operands = predicate.kind === 'not' ? [predicate.operand] : predicate.operands;
  return [...new Set(operands.flatMap(predicateColumns))];
}

const SHOWN_VALUES = 10;

/** For people to read, as in EXPLAIN. It is not SQL to send anywhere. */
export function describePredicate(predicate: Predicate): string {
  switch (predicate.kind) {
    case 'compare':
      return `${displayName(predicate.column)} ${predicate.operator} ${displayValue(predicate.value)}`;
    case 'in': {
      const shown = predicate.values.slice(0, SHOWN_VALUES).map(displayValue);
      if (predicate.values.length > SHOWN_VALUES) shown.push(`… ${predicate.values.length} values`);
      return `${displayName(predicate.column)} IN (${shown.join(', ')})`;
    }
    case 'is-null':
      return `${displayName(predicate.column)} IS NULL`;
    case 'not':
      return `NOT (${describePredicate(predicate.operand)})`;
    default:
      return `(${predicate.operands.map(describePredicate).join(` ${predicate.kind.toUpperCase()} `)})`;
  }
}
