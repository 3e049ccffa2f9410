import type { DataType, Value } from '@millrace/core';
import { toDatum, type Datum } from './datum.js';

/** What is known of one column in a file, a manifest or a partition. An absent member is unknown. */
export interface ColumnStatistics {
  /** No value is less. It need not be a value that occurs. */
  readonly min?: Datum;
  /** No value is greater, NaN aside. */
  readonly max?: Datum;
  readonly mayHaveNaN?: boolean;
  readonly nullCount?: number;
  readonly allNull?: boolean;
}

export interface WrittenStatistics extends ColumnStatistics {
  /** Both bounds are values that occur. */
  readonly exact: boolean;
  readonly nanCount?: number;
  readonly bytes?: number;
}

/** The statistics of a column that has one value throughout, such as a partition column. */
export function constantStatistics(datum: Datum | null): ColumnStatistics {
  return datum === null ? { allNull: true } : { min: datum, max: datum, nullCount: 0 };
}

/** Reads one column's part of what DuckDB's `COPY … (RETURN_STATS)` gives. */
export function parseWrittenStatistics(
  texts: ReadonlyMap<Value, Value> | undefined,
  type: DataType,
  rowCount: number,
): WrittenStatistics {
  const count = (key: string): number | undefined => (texts?.has(key) ? Number(texts.get(key)) : undefined);
  const bound = (key: string): Datum | undefined =>
    texts?.has(key) ? parseBound(texts.get(key) as string, type) : undefined;
  const [min, max, mayHaveNaN] = [bound('min'), bound('max'), texts?.get('has_nan') === 'true'];
  const bounded = min !== undefined && max !== undefined;
  return {
    ...(bounded && { min, max }),
    mayHaveNaN,
    nullCount: count('null_count'),
    allNull: count('null_count') === rowCount,
    exact:
      bounded && !mayHaveNaN && texts?.get('min_is_exact') === 'true' && texts.get('max_is_exact') === 'true',
    nanCount: count('nan_count'),
    bytes: count('column_size_bytes'),
  };
}

function parseBound(text: string, type: DataType): Datum | undefined {
  switch (type.kind) {
    case 'boolean':
      return text === '1' || text === 'true';
    case 'tinyint':
    case 'smallint':
    case 'integer':
      return Number(text);
    case 'bigint':
      return BigInt(text);
    case 'real':
    case 'double': {
      const number = Number(text.replace('inf', 'Infinity'));
      return Number.isNaN(number) ? undefined : toDatum(number, type);
    }
    case 'binary':
      return Buffer.from(text, 'hex');
    default:
      return toDatum(text, type);
  }
}

/** Cuts a string or a binary to `length` code points or bytes, so that it stays a lower bound. */
export function truncateLower(datum: Datum, length: number): Datum {
  if (typeof datum === 'string') return [...datum].slice(0, length).join('');
  return typeof datum === 'object' ? datum.subarray(0, length) : datum;
}

/** The same for an upper bound, which is rounded up. Gives undefined if nothing that short is greater. */
export function truncateUpper(datum: Datum, length: number): Datum | undefined {
  if (typeof datum !== 'string' && typeof datum !== 'object') return datum;
  const isText = typeof datum === 'string';
  const units = isText ? Array.from(datum, (character) => character.codePointAt(0)!) : [...datum];
  if (units.length <= length) return datum;
  const last = units.slice(0, length).findLastIndex((unit) => unit < (isText ? 0x10ffff : 0xff));
  if (last < 0) return undefined;
  // Surrogates are no characters.
  const rounded = [...units.slice(0, last), units[last] === 0xd7ff ? 0xe000 : units[last]! + 1];
  return isText ? String.fromCodePoint(...rounded) : Uint8Array.from(rounded);
}

/** Carries a datum over to a column's wider type. Gives undefined if order would not be kept. */
export function widenDatum(datum: Datum, from: DataType, to: DataType): Datum | undefined {
  const integers = ['tinyint', 'smallint', 'integer', 'bigint'];
  if (from.kind === 'decimal' && to.kind === 'decimal') {
    return to.scale >= from.scale ? (datum as bigint) * 10n ** BigInt(to.scale - from.scale) : undefined;
  }
  if ('precision' in from && 'precision' in to && to.precision < from.precision) return undefined;
  if (from.kind === 'string' && to.kind === 'string' && (to.length ?? Infinity) < (from.length ?? Infinity))
    return undefined;
  if (from.kind === to.kind || (from.kind === 'real' && to.kind === 'double')) return datum;
  if (!integers.includes(from.kind)) return undefined;
  if (to.kind === 'decimal') return BigInt(datum as number) * 10n ** BigInt(to.scale);
  if (to.kind === 'bigint') return BigInt(datum as number);
  return to.kind === 'double' || integers.indexOf(to.kind) > integers.indexOf(from.kind)
    ? Number(datum)
    : undefined;
}
