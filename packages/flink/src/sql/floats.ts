import { isFloat, type DataType } from '@millrace/core';
import { checked } from './checks.js';
import { cast } from './text.js';

const CONSTANT = /^CAST\('?[-\d.]+'? AS \w+\)$/;

/** A value to group or join by. Flink hashes a float's bits, which tells -0 from 0. */
export function asKey(sql: string, type: DataType | undefined): string {
  if (!type || !isFloat(type) || CONSTANT.test(sql)) return sql;
  return `CASE WHEN ${sql} = 0 THEN ${cast('0', type)} ELSE ${sql} END`;
}

/** A value to compare. In Millrace NaN is the greatest number, and on Flink no comparison with it holds. */
export function asOrdered(sql: string, type: DataType | undefined): string {
  if (!type || !isFloat(type) || CONSTANT.test(sql)) return sql;
  return checked(asKey(sql, type), `CAST(${sql} AS STRING) = 'NaN'`, {
    code: 'NOT_SUPPORTED',
    message: 'A Flink job cannot compare NaN',
  });
}
