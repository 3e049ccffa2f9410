import { isFloat, isInteger, types, type DataType } from '@millrace/core';
import { duckType, quoteString } from '@millrace/duckdb';
import { naturalType, numberType, profileOfText } from './profile.js';
import { decimalWith, type Typed } from './typed.js';

/** A number as it is written. One with an exponent is a decimal too, if a decimal holds it. */
export function numberLiteral(written: string): Typed | undefined {
  const text = written.trim();
  const profile = profileOfText(text);
  const literal = { kind: 'number', text } as const;
  const cells = [async () => profile];
  if (!/^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,4})?$/.test(text)) return undefined;
  if (naturalType(profile).kind === 'numeric')
    return { sql: quoteString(text), type: types.numeric, carried: true, literal, constant: true, cells };
  const type =
    /^[+-]?\d+$/.test(text) && Math.abs(Number(text)) < 2 ** 31 ? types.integer : numberType(profile);
  if (isFloat(type) && (!Number.isFinite(Number(text)) || Number(text) === 0)) return undefined;
  if (type.kind === 'integer')
    return {
      sql: Number(text) < 0 ? `(${Number(text)})` : String(Number(text)),
      type,
      literal,
      constant: true,
    };
  const exact =
    isFloat(type) || (isInteger(type) && profile.wholeDigits < 19) || profile.shapes.has('integer')
      ? type
      : decimalWith(profile.wholeDigits, profile.scale);
  return { sql: `CAST(${quoteString(text)} AS ${duckType(exact)})`, type: exact, literal, constant: true };
}

/** Whether DuckDB's plain cast of this text is exact. It spares a long VALUES list the checks in SQL. */
export function plainlyFits(text: string, type: DataType): boolean {
  switch (type.kind) {
    case 'string':
      return text.length <= (type.length ?? Infinity);
    case 'boolean':
      return text === 'true' || text === 'false';
    case 'integer':
      return /^-?\d{1,9}$/.test(text);
    case 'bigint':
      return /^-?\d{1,18}$/.test(text);
    case 'real':
    case 'double':
      return /^-?\d{1,7}(\.\d{1,20})?$/.test(text);
    case 'decimal': {
      const { wholeDigits, scale } = profileOfText(text);
      return (
        /^-?\d+(\.\d+)?$/.test(text) && scale <= type.scale && wholeDigits <= type.precision - type.scale
      );
    }
    case 'date':
      return isDay(text);
    case 'timestamp':
    case 'timestamptz': {
      const [, day = '', fraction = ''] =
        /^(.{10})(?:[ T](?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:\.(\d+))?Z?)?$/.exec(text) ?? [];
      return isDay(day) && fraction.length <= type.precision && type.precision <= 6;
    }
    default:
      return false;
  }
}

function isDay(text: string): boolean {
  const time = /^[1-9]\d{3}-\d\d-\d\d$/.test(text) ? Date.parse(text) : NaN;
  return !Number.isNaN(time) && new Date(time).toISOString().startsWith(text);
}
