import { MillraceError, valueToText, type FilterGrade, type Predicate, type Value } from '@millrace/core';
import type { Comparison, SqlColumn, SqlTable } from '../dialect/table.js';
import { chunks } from '../util/chunks.js';
import type { SqlWriter } from './sql-writer.js';

interface Condition {
  readonly sql: string;
  readonly grade: Comparison['grade'];
}

/** Translates filters on one table. Grading is translating, so the two cannot disagree. */
export class Filters {
  constructor(
    private readonly sql: SqlWriter,
    private readonly table: SqlTable,
    private readonly prefix: string = 't.',
  ) {}

  grade(filter: Predicate): FilterGrade {
    return this.translate(filter)?.grade ?? 'unsupported';
  }

  conditions(filters: readonly Predicate[]): string[] {
    return filters.map((filter) => {
      const condition = this.translate(filter);
      if (condition) return condition.sql;
      throw new MillraceError('INTERNAL_ERROR', 'A filter that was graded unsupported was pushed down');
    });
  }

  private translate(filter: Predicate): Condition | undefined {
    if ('column' in filter) {
      const column = this.table.columns.find(({ name }) => name === filter.column);
      return column && this.onColumn(filter, column);
    }
    if (filter.kind === 'not') {
      // The negation of too many rows is too few.
      const operand = this.translate(filter.operand);
      return operand?.grade === 'exact' ? { sql: `NOT (${operand.sql})`, grade: 'exact' } : undefined;
    }
    const operands = filter.operands.map((operand) => this.translate(operand));
    if (operands.length === 0 || !operands.every((operand) => operand !== undefined)) return undefined;
    return {
      sql: `(${operands.map(({ sql }) => sql).join(` ${filter.kind.toUpperCase()} `)})`,
      grade: operands.every(({ grade }) => grade === 'exact') ? 'exact' : 'inexact',
    };
  }

  private onColumn(filter: Extract<Predicate, { column: string }>, column: SqlColumn): Condition | undefined {
    const name = this.sql.column(column, this.prefix);
    if (filter.kind === 'is-null') {
      return column.sql.blursNull ? undefined : { sql: `${name} IS NULL`, grade: 'exact' };
    }
    const operator = filter.kind === 'in' ? 'IN' : filter.operator;
    const comparison = ['IN', '=', '<>'].includes(operator) ? column.sql.equality : column.sql.order;
    if (!comparison || (operator === '<>' && comparison.grade !== 'exact')) return undefined;

    const literals = (filter.kind === 'in' ? filter.values : [filter.value]).map((value) =>
      literal(column, value),
    );
    if (literals.length === 0 || literals.includes(undefined)) return undefined;
    const { grade } = comparison;
    const operand = comparison.operand?.(name) ?? name;
    if (operator !== 'IN') return { sql: `${operand} ${operator} ${literals[0]}`, grade };
    const lists = chunks(literals, this.sql.syntax.maxInList).map(
      (list) => `${operand} IN (${list.join(', ')})`,
    );
    return { sql: lists.length === 1 ? lists[0]! : `(${lists.join(' OR ')})`, grade };
  }
}

export function literal(column: SqlColumn, value: Exclude<Value, null>): string | undefined {
  return column.sql.literal?.(valueToText(value, column.type));
}

export function where(conditions: readonly string[]): string {
  return conditions.length === 0 ? '' : ` WHERE ${conditions.join(' AND ')}`;
}
