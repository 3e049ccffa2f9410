import type { ScanAggregate, ScanRequest } from '@millrace/core';
import type { Database } from '../connection/database.js';
import type { Comparison, SqlColumn, SqlTable } from '../dialect/table.js';

/** The select list and the keys of a scan with aggregates. Undefined if one would mean something else in the database. */
export function aggregateSql(
  { sql, dialect }: Database,
  table: SqlTable,
  { columns, aggregates = [] }: Pick<ScanRequest, 'columns' | 'aggregates'>,
): { list: string[]; keys: string[] } | undefined {
  const find = (name: string): SqlColumn => table.columns.find((column) => column.name === name)!;
  const compared = (column: SqlColumn, by: Comparison | undefined): string | undefined => {
    const name = sql.column(column, 't.');
    return by?.grade === 'exact' && !column.sql.read ? (by.operand?.(name) ?? name) : undefined;
  };
  const operandOf = ({ name, column: given }: ScanAggregate): string | undefined => {
    if (given === undefined) return '*';
    const column = find(given);
    if (name !== 'count') return compared(column, column.sql.order);
    return column.sql.blursNull ? undefined : sql.column(column, 't.');
  };
  const keys = columns.map(find).map((column) => compared(column, column.sql.equality));
  const operands = aggregates.map(operandOf);
  if (!dialect.scanning?.aggregates || operands.includes(undefined)) return undefined;
  if (!keys.every((key) => key !== undefined)) return undefined;
  return { keys, list: [...keys, ...aggregates.map(({ name }, index) => `${name}(${operands[index]})`)] };
}

/** How many values each row of a scan has. */
export function widthOf({ columns, aggregates = [] }: ScanRequest): number {
  return columns.length + aggregates.length;
}
