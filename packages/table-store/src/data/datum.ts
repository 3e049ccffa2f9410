import {
  formatDate,
  formatDecimal,
  formatTime,
  formatTimestamp,
  type DataType,
  type Value,
} from '@millrace/core';

/**
 * A scalar in the form that statistics, keys and hashes use. Booleans, small integers, floats, strings and
 * binaries are as in `Value`. A date is a `number` of days since 1970. These are a `bigint`: a bigint, a
 * decimal's unscaled value, and the nanoseconds of a time since midnight or of a timestamp since 1970.
 */
export type Datum = boolean | number | bigint | string | Uint8Array;

const NANOS_PER_SECOND = 1_000_000_000n;
const NANOS_PER_DAY = 86_400n * NANOS_PER_SECOND;
const DAYS_PER_ERA = 146_097;
const MILLIS_PER_DAY = 86_400_000;

const CLOCK = /^(\d\d):(\d\d):(\d\d)(?:\.(\d{1,9}))?$/;
const MOMENT = /^([+-]?\d{4,})-(\d\d)-(\d\d)( \(BC\))?(?:[T ]([\d:.]+)(?:Z|\+00)?)?$/;

/** Gives undefined for a value that has no datum: an infinite date, or one of a nested type. */
export function toDatum(value: Exclude<Value, null>, type: DataType): Datum | undefined {
  switch (type.kind) {
    case 'decimal': {
      const [whole = '', fraction = ''] = (value as string).split('.');
      return BigInt(whole + fraction.padEnd(type.scale, '0').slice(0, type.scale));
    }
    case 'time':
      return nanosOfClock(value as string);
    case 'date':
    case 'timestamp':
    case 'timestamptz': {
      const [, year, month, day, beforeChrist, clock = '00:00:00'] = MOMENT.exec(value as string) ?? [];
      const nanos = nanosOfClock(clock);
      if (year === undefined || nanos === undefined) return undefined;
      const days = daysOf(beforeChrist ? 1 - Number(year) : Number(year), Number(month), Number(day));
      return type.kind === 'date' ? days : BigInt(days) * NANOS_PER_DAY + nanos;
    }
    case 'real':
      return Math.fround(value as number);
    case 'array':
    case 'map':
    case 'row':
    case 'timetz':
      return undefined;
    default:
      return value as Datum;
  }
}

export function fromDatum(datum: Datum, type: DataType): Exclude<Value, null> {
  switch (type.kind) {
    case 'decimal':
      return formatDecimal(datum as bigint, type.scale);
    case 'date':
      return formatDate(datum as number);
    case 'time':
      return formatTime(Number(datum), 9);
    case 'timestamp':
    case 'timestamptz':
      return formatTimestamp(datum as bigint, 9) + (type.kind === 'timestamptz' ? 'Z' : '');
    default:
      return datum;
  }
}

/** SQL's order: strings by code point, NaN last, and the two zeros equal. */
export function compareData(left: Datum, right: Datum): number {
  if (typeof left === 'string') return compareCodePoints(left, right as string);
  if (typeof left === 'object') return Buffer.compare(left, right as Uint8Array);
  if (left < right) return -1;
  if (left > right) return 1;
  return Number(Number.isNaN(left)) - Number(Number.isNaN(right));
}

export function compareKeys(left: readonly Datum[], right: readonly Datum[]): number {
  for (let index = 0; index < left.length; index++) {
    const order = compareData(left[index]!, right[index]!);
    if (order !== 0) return order;
  }
  return 0;
}

export function floorDivide(dividend: bigint, divisor: bigint): bigint {
  return dividend / divisor - (dividend % divisor < 0n ? 1n : 0n);
}

function compareCodePoints(left: string, right: string): number {
  const shared = Math.min(left.length, right.length);
  for (let index = 0; index < shared; index++) {
    if (left[index] !== right[index]) return left.codePointAt(index)! - right.codePointAt(index)!;
  }
  return left.length - right.length;
}

function nanosOfClock(text: string): bigint | undefined {
  const [, hours, minutes, seconds, fraction = ''] = CLOCK.exec(text) ?? [];
  if (hours === undefined) return undefined;
  const whole = Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds);
  return BigInt(whole) * NANOS_PER_SECOND + BigInt(fraction.padEnd(9, '0'));
}

// The calendar repeats every 400 years, which brings any day within the range of Date.
function daysOf(year: number, month: number, day: number): number {
  const eras = Math.floor((year - 2000) / 400);
  return Date.UTC(year - eras * 400, month - 1, day) / MILLIS_PER_DAY + eras * DAYS_PER_ERA;
}
