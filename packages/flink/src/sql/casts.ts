import {
  flinkRefusal,
  isFloat,
  isInteger,
  isNumber,
  typeName,
  types,
  type DataType,
  type DecimalType,
} from '@millrace/core';
import { typeSql } from './text.js';

/** Flink SQL for a value, with the type that Millrace gives it. A bare NULL has none. */
export interface Typed {
  readonly sql: string;
  readonly type: DataType | undefined;
}

const DIGITS: Readonly<Record<string, number>> = { tinyint: 3, smallint: 5, integer: 10, bigint: 19 };

export const cast = (sql: string, type: DataType): string => `CAST(${sql} AS ${typeSql(type)})`;

export function asDecimal(type: DataType): DecimalType {
  return type.kind === 'decimal' ? type : types.decimal(DIGITS[type.kind] ?? 38, 0);
}

export const isDateTime = ({ kind }: DataType): boolean =>
  kind === 'date' || kind === 'timestamp' || kind === 'timestamptz';

/** The value in another type, as Millrace's CAST gives it. */
export function convert({ sql, type: from }: Typed, to: DataType): string {
  if (!from) return cast('NULL', to);
  if (typeSql(from) === typeSql(to)) return sql;
  const isExact = isInteger(from) || from.kind === 'decimal';
  if (isInteger(to) && isExact) {
    const { precision, scale } = asDecimal(from);
    if (isInteger(from) && precision <= asDecimal(to).precision) return cast(sql, to);
    // Flink cuts a fraction off, and wraps a number that is too great. A text that is too great fails the job.
    return cast(cast(scale > 0 ? cast(sql, types.decimal(38, 0)) : sql, types.string), to);
  }
  const agrees =
    (isExact && isNumber(to)) ||
    (isFloat(from) && (isFloat(to) || to.kind === 'decimal')) ||
    (from.kind === 'boolean' && isInteger(to)) ||
    (isDateTime(from) && isDateTime(to) && !losesDigits(from, to)) ||
    (from.kind === 'string' && (isNumber(to) || to.kind === 'date' || to.kind === 'timestamp')) ||
    (to.kind === 'string' && (isExact || from.kind === 'date'));
  if (agrees) return cast(sql, to);
  if (from.kind === 'boolean' && to.kind === 'string') return `LOWER(${cast(sql, to)})`;
  throw flinkRefusal(`convert ${typeName(from)} to ${typeName(to)} as Millrace does`);
}

/** Whether digits after the point, of a number or of a second, have no room. */
export function losesDigits(from: DataType, to: DataType): boolean {
  if (isDateTime(from)) return 'precision' in from && 'precision' in to && from.precision > to.precision;
  if (!isNumber(from) || !isNumber(to)) return false;
  return isFloat(to)
    ? from.kind === 'double' && to.kind === 'real'
    : isFloat(from) || asDecimal(from).scale > asDecimal(to).scale;
}
