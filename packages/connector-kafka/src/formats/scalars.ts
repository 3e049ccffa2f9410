import {
  formatDate,
  formatDecimal,
  formatTime,
  formatTimestamp,
  isUuid,
  parseDate,
  parseDecimal,
  parseTime,
  parseTimestamp,
} from '@millrace/avro';
import type { DataType, TemporalType, Value } from '@millrace/core';
import { isObject, numberText, printJson } from './exact-json.js';

/** Gives undefined for an input that is not exactly a value of the type. */
type TryConvert = (input: unknown) => Value | undefined;
type FromText = (text: string) => Value | undefined;

const INTEGER_BITS = { tinyint: 8, smallint: 16, integer: 32, bigint: 64 } as const;
const NUMBER = /^([+-]?)(\d+)(?:\.(\d+))?(?:[eE]([+-]?\d{1,4}))?$/;
const NOT_FINITE = /^(NaN|-?Infinity)$/;
const ZONED = /^(.*\d\d:\d\d(?::\d\d(?:\.\d+)?)?)(?:Z|([+-])(\d\d)(?::?([0-5]\d)(?::([0-5]\d))?)?)$/;

export function scalarConverter(type: DataType): TryConvert {
  if (type.kind === 'binary') return bytesOf;
  const fromText = textReader(type);
  const takesJson = type.kind === 'string';
  return (input) => {
    const text = numberText(input) ?? (typeof input === 'boolean' ? String(input) : input);
    if (typeof text === 'string') return fromText(text);
    return takesJson && (isObject(input) || Array.isArray(input)) ? fromText(printJson(input)) : undefined;
  };
}

/** Bytes as they are, or from Base64. */
export function bytesOf(input: unknown): Uint8Array | undefined {
  if (ArrayBuffer.isView(input)) return input as Uint8Array;
  if (typeof input !== 'string') return undefined;
  const bytes = Buffer.from(input, 'base64');
  return bytes.toString('base64') === input ? bytes : undefined;
}

export const isNumberText = (text: string): boolean => NUMBER.test(text) || NOT_FINITE.test(text);

function textReader(type: DataType): FromText {
  switch (type.kind) {
    case 'boolean':
      return (text) => (text === 'true' ? true : text === 'false' ? false : undefined);
    case 'tinyint':
    case 'smallint':
    case 'integer':
    case 'bigint': {
      const [bits, finish] = [INTEGER_BITS[type.kind], type.kind === 'bigint' ? BigInt : Number];
      return (text) => {
        const whole = unscaled(text, 0);
        return whole !== undefined && BigInt.asIntN(bits, whole) === whole ? finish(whole) : undefined;
      };
    }
    case 'real':
    case 'double':
      return (text) => {
        const value = type.kind === 'real' ? Math.fround(Number(text)) : Number(text);
        const inRange = Number.isFinite(value) && (value !== 0 || !/^[^eE]*[1-9]/.test(text));
        return NOT_FINITE.test(text) || (NUMBER.test(text) && inRange) ? value : undefined;
      };
    case 'decimal': {
      const limit = 10n ** BigInt(type.precision);
      return (text) => {
        const digits = unscaled(text, type.scale);
        return digits !== undefined && digits < limit && digits > -limit
          ? formatDecimal(digits, type.scale)
          : undefined;
      };
    }
    case 'numeric':
      return (text) => (NOT_FINITE.test(text) ? text : withoutExponent(text));
    case 'uuid':
      return (text) => (isUuid(text) ? text.toLowerCase() : undefined);
    case 'date':
      return orInfinity((text) => mapDefined(parseDate(withIsoYear(text)), formatDate));
    case 'time':
      return (text) => clock(text, type);
    case 'timetz':
      return (text) => {
        const [, local, sign = '+', hours = '00', minutes = '00', seconds] = ZONED.exec(text) ?? [];
        const offset = `${sign}${hours}:${minutes}${seconds ? `:${seconds}` : ''}`;
        return mapDefined(local && clock(local, type), (time) => time + offset);
      };
    case 'timestamp':
    case 'timestamptz':
      return orInfinity((text) => timestamp(text, type));
    default: {
      const length = type.kind === 'string' ? (type.length ?? Infinity) : Infinity;
      return (text) =>
        text.isWellFormed() && (text.length <= length || [...text].length <= length) ? text : undefined;
    }
  }
}

function mapDefined<From, To>(value: From | undefined, map: (value: From) => To): To | undefined {
  return value === undefined ? undefined : map(value);
}

function withoutExponent(text: string): string | undefined {
  const [, sign, whole, fraction = '', exponent = 0] = NUMBER.exec(text) ?? [];
  return whole && formatDecimal(BigInt(sign! + whole + fraction), fraction.length - Number(exponent));
}

function unscaled(text: string, scale: number): bigint | undefined {
  if (scale === 0 && /^-?\d+$/.test(text)) return BigInt(text);
  return mapDefined(withoutExponent(text), (plain) => parseDecimal(plain, scale));
}

const orInfinity =
  (read: FromText): FromText =>
  (text) =>
    /^-?infinity$/i.test(text) ? text.toLowerCase() : read(text);

/** Java gives a year outside 0 to 9999 a sign and as few as four digits. */
const withIsoYear = (text: string): string =>
  text.replace(/^([+-])(\d{4,5})-/, (_, sign: string, year: string) => `${sign}${year.padStart(6, '0')}-`);

const withSeconds = (text: string): string => text.replace(/(^|T)\d\d:\d\d$/, '$&:00');

function clock(text: string, { precision }: TemporalType): string | undefined {
  if (/^24:00:00(\.0+)?$/.test(text)) return '24:00:00';
  return mapDefined(parseTime(withSeconds(text), precision), (count) => formatTime(count, precision));
}

/** An instant with no offset is in UTC. A local time may have only the offset zero. */
function timestamp(given: string, { kind, precision }: TemporalType): string | undefined {
  const text = withIsoYear(given).replace(' ', 'T');
  const [, local = text, sign, hours = 0, minutes = 0, seconds = 0] = ZONED.exec(text) ?? [];
  const offset = (sign === '-' ? -1 : 1) * (Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds));
  const count = parseTimestamp(withSeconds(local), precision);
  if (count === undefined || (kind === 'timestamp' && offset !== 0)) return undefined;
  return (
    formatTimestamp(count - BigInt(offset * 10 ** precision), precision) + (kind === 'timestamp' ? '' : 'Z')
  );
}
