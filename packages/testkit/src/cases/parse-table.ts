import { isNumber, types, type ColumnDefinition, type DataType, type Value } from '@millrace/core';
import type { TableShape, TestRows } from '../harness/tables.js';

export interface CaseTable {
  /** A `table` is made in the connector under test, and a `source` in another catalog. */
  readonly kind: 'table' | 'source';
  readonly name: string;
  readonly shape: TableShape;
  readonly rows: TestRows;
}

const HEADING = /^(table|source) (\w+) \((.*?)\)(?: key \((.*?)\))?(?: partition \((.*?)\))?$/;
const COLUMN = /^(\w+|"(?:[^"]|"")+") (\w+)(?:\((\d+)(?:, (\d+))?\))?( NOT NULL)?(?: DEFAULT (.+))?$/;

/** Splits at the commas that are outside quotes and parentheses. */
function items(list = ''): string[] {
  return (list.match(/(?:'[^']*'|"[^"]*"|\([^)]*\)|[^,])+/g) ?? []).map((item) => item.trim());
}

function unquote(text: string): string {
  const [quote = ''] = /^['"]/.exec(text) ?? [];
  return quote ? text.slice(1, -1).replaceAll(quote + quote, quote) : text;
}

function parseValue(text: string, type: DataType): Value {
  if (text === 'NULL') return null;
  if (type.kind === 'bigint') return BigInt(text);
  return isNumber(type) && type.kind !== 'decimal' ? Number(text) : unquote(text);
}

function parseType(name: string, size: number, scale: number): DataType {
  if (name === 'decimal') return types.decimal(size, scale);
  if (name === 'varchar') return types.varchar(size);
  const type = types[name as keyof typeof types];
  if (typeof type !== 'object') throw new Error(`Unknown type ${name}`);
  return type;
}

function parseColumn(text: string): ColumnDefinition {
  const [, name, typeName, size, scale, notNull, fallback] = COLUMN.exec(text) ?? [];
  if (!name || !typeName) throw new Error(`Not a column: ${text}`);
  const type = parseType(typeName.toLowerCase(), Number(size), Number(scale));
  const defaultValue = parseValue(fallback ?? 'NULL', type) ?? undefined;
  return { name: unquote(name), type, notNull: notNull !== undefined, defaultValue };
}

export function parseTable(heading: string, lines: readonly string[]): CaseTable {
  const [, kind, name, list, key, partition] = HEADING.exec(heading) ?? [];
  if (!name) throw new Error(`Not a table: ${heading}`);
  const columns = items(list).map(parseColumn);
  const rows = lines.map((line) => {
    const cells = items(line);
    if (cells.length !== columns.length) throw new Error(`Not a row of ${name}: ${line}`);
    return columns.map(({ type }, index) => parseValue(cells[index]!, type));
  });
  const shape = { columns, primaryKey: items(key).map(unquote), partitionedBy: items(partition) };
  return { kind: kind as CaseTable['kind'], name, shape, rows };
}
