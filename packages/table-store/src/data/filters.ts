import {
  isNested,
  predicateColumns,
  type Column,
  type FilterGrade,
  type Predicate,
  type RowSource,
  type SqlRuntime,
  type Value,
} from '@millrace/core';
import { literal } from '@millrace/duckdb';

/** Beyond this, a list of values costs more to plan than it saves. */
const MOST_LISTED_KEYS = 1000;

/** The grade of a scan that applies its filters with `filterSql`. */
export function gradeFilter(filter: Predicate, columns: readonly Column[]): FilterGrade {
  const isScalar = (name: string): boolean =>
    columns.some((column) => column.name === name && !isNested(column.type));
  return predicateColumns(filter).every(isScalar) ? 'exact' : 'unsupported';
}

/** All the filters as one SQL condition. `sqlOf` spells a column. */
export function filterSql(
  filters: readonly Predicate[],
  columns: readonly Column[],
  sqlOf: (column: string) => string,
): string {
  const constant = (value: Value, column: string): string =>
    literal(value, columns.find(({ name }) => name === column)!.type);
  const spell = (predicate: Predicate): string => {
    switch (predicate.kind) {
      case 'compare':
        return `${sqlOf(predicate.column)} ${predicate.operator} ${constant(predicate.value, predicate.column)}`;
      case 'in':
        return predicate.values.length === 0
          ? 'false'
          : `${sqlOf(predicate.column)} IN (${predicate.values.map((value) => constant(value, predicate.column)).join(', ')})`;
      case 'is-null':
        return `${sqlOf(predicate.column)} IS NULL`;
      case 'not':
        return `NOT (${spell(predicate.operand)})`;
      default:
        return predicate.operands.length === 0
          ? String(predicate.kind === 'and')
          : `(${predicate.operands.map(spell).join(` ${predicate.kind.toUpperCase()} `)})`;
    }
  };
  return spell({ kind: 'and', operands: filters });
}

/** Filters that every row with one of these keys passes: their values if they are few, else their range. */
export async function filtersOfKeys(keys: RowSource, runtime: SqlRuntime): Promise<Predicate[]> {
  const scalars = keys.columns.flatMap(({ name, type }, index) =>
    isNested(type) ? [] : [{ name, sql: `c${index}` }],
  );
  if (scalars.length === 0) return [];
  const summarise = (sql: string): string =>
    keys.rowCount <= MOST_LISTED_KEYS ? `list(DISTINCT ${sql})` : `[min(${sql}), max(${sql})]`;
  const summaries = scalars.map(
    ({ sql }) => `${summarise(sql)} AS ${sql}, count(*) > count(${sql}) AS ${sql}_null`,
  );
  const [summary] = await runtime.query(`SELECT ${summaries.join(', ')} FROM (${keys.sql})`);
  return scalars.flatMap(({ name: column, sql }): Predicate[] => {
    if (summary![`${sql}_null`]) return [];
    const values = (summary![sql] ?? []) as Exclude<Value, null>[];
    if (keys.rowCount <= MOST_LISTED_KEYS) return [{ kind: 'in', column, values }];
    return [
      { kind: 'compare', column, operator: '>=', value: values[0]! },
      { kind: 'compare', column, operator: '<=', value: values[1]! },
    ];
  });
}
