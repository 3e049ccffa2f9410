import { types, type DataType } from '@millrace/core';
import { limitExceeded, MAX_DECIMAL_DIGITS } from '../limits.js';
import type { LogicalType, SchemaObject } from './model.js';

export const DECLARED_TYPE = 'millrace.type';

const DIGITS: Readonly<Record<string, number>> = { millis: 3, micros: 6, nanos: 9 };

/** As the specification asks, a logical type that is unknown or does not suit its base type is ignored. */
export function logicalTypeOf(base: string, attributes: SchemaObject): LogicalType | undefined {
  const { logicalType: name, size } = attributes;
  switch (name) {
    case 'decimal':
      return base === 'bytes' || base === 'fixed' ? decimalOf(attributes) : undefined;
    case 'big-decimal':
      return base === 'bytes' ? { name } : undefined;
    case 'uuid':
      return base === 'string' || (base === 'fixed' && size === 16) ? { name } : undefined;
    case 'date':
      return base === 'int' ? { name } : undefined;
    case 'duration':
      return base === 'fixed' && size === 12 ? { name } : undefined;
    case 'time-millis':
      return base === 'int' ? { name: 'time', digits: 3 } : undefined;
    case 'time-micros':
      return base === 'long' ? { name: 'time', digits: 6 } : undefined;
  }
  if (typeof name !== 'string' || base !== 'long') return undefined;
  const [, local, unit] = /^(local-)?timestamp-(millis|micros|nanos)$/.exec(name) ?? [];
  if (unit === undefined) return undefined;
  // `adjust-to-utc` is how Iceberg marks a local timestamp.
  return { name: 'timestamp', digits: DIGITS[unit]!, utc: !local && attributes['adjust-to-utc'] !== false };
}

function decimalOf({ precision, scale = 0 }: SchemaObject): LogicalType | undefined {
  if (typeof precision !== 'number' || typeof scale !== 'number') return undefined;
  if (!Number.isInteger(precision) || !Number.isInteger(scale)) return undefined;
  if (precision < 1 || scale < 0 || scale > precision) return undefined;
  if (scale > MAX_DECIMAL_DIGITS) throw limitExceeded(`An Avro decimal has the scale ${scale}`);
  return { name: 'decimal', precision, scale };
}

/** Reads `millrace.type`, where the values of the base type are values of the type that it names. */
export function declaredTypeOf(
  base: string,
  logical: LogicalType | undefined,
  attributes: SchemaObject,
): DataType | undefined {
  const text = attributes[DECLARED_TYPE];
  if (typeof text !== 'string') return undefined;
  const [, name, argument, zoned] = /^([A-Z]+)(?:\((\d+)\))?( WITH TIME ZONE)?$/.exec(text) ?? [];
  const size = Number(argument);
  if (logical) {
    if (!('digits' in logical) || !(size <= logical.digits)) return undefined;
    if (logical.name === 'time') return types.time(size);
    return logical.utc ? types.timestamptz(size) : types.timestamp(size);
  }
  if (base === 'int' && name === 'TINYINT') return types.tinyint;
  if (base === 'int' && name === 'SMALLINT') return types.smallint;
  if (base !== 'string') return undefined;
  if (name === 'JSON') return types.json;
  if (name === 'NUMERIC') return types.numeric;
  if (name === 'VARCHAR' && size > 0) return types.varchar(size);
  if (name === 'TIME' && size <= 9) return zoned ? types.timetz(size) : types.time(size);
  return undefined;
}
