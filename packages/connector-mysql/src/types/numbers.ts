import { MAX_DECIMAL_PRECISION, types, type DataType } from '@millrace/core';
import type { Comparison } from '@millrace/jdbc-base';
import { EXACT, Misfit, mysqlType, NOT_COMPARED, type Typed } from './mysql-type.js';
import { checked, type Whereabouts } from './whereabouts.js';

const WHOLE = /^-?\d+$/;
const NUMERAL = /^([+-]?)(?=\.?\d)(\d*)\.?(\d*)(?:e([+-]?\d{1,3}))?$/i;

const whole = (text: string): string | Misfit =>
  WHOLE.test(text) ? text : new Misfit('it is no whole number');

/** For each of MySQL's types, the one that holds it when it is signed, and when it is not. */
export const INTEGERS: Readonly<Record<string, readonly [DataType, DataType]>> = {
  tinyint: [types.tinyint, types.smallint],
  smallint: [types.smallint, types.integer],
  mediumint: [types.integer, types.integer],
  int: [types.integer, types.bigint],
  bigint: [types.bigint, types.decimal(20, 0)],
};

export const INTEGER_BITS: Readonly<Partial<Record<string, number>>> = {
  tinyint: 8,
  smallint: 16,
  mediumint: 24,
  int: 32,
  bigint: 64,
};

export function integer(name: string, type: DataType): Typed {
  const bits = BigInt(INTEGER_BITS[/^[a-z]+/i.exec(name)![0].toLowerCase()] ?? 64);
  const least = /unsigned/i.test(name) ? 0n : -(2n ** (bits - 1n));
  const most = least + 2n ** bits - 1n;
  const refuses = (text: string): string | undefined =>
    BigInt(text) < least || BigInt(text) > most ? `it takes ${least} to ${most}` : undefined;
  return { type, sql: mysqlType(name, whole, { refuses, suspects: `c0 NOT BETWEEN ${least} AND ${most}` }) };
}

/** The server takes 1 to 99 for a year of two digits. */
export function year(name: string): Typed {
  const constant = (text: string): string | Misfit =>
    /^(0|\d{4})$/.test(text) ? text : new Misfit('a YEAR is from 1901 to 2155');
  return { type: types.smallint, sql: mysqlType(name, constant, NOT_COMPARED) };
}

export function boolean(name: string, whereabouts?: Whereabouts): Typed {
  const isBit = name.startsWith('bit');
  const advice = "Set the catalog's option 'tinyint1' to 'integer' to read such columns as numbers";
  const read = (column: string): string => {
    if (isBit) return `${column} + 0`;
    const complaint = { when: `${column} NOT IN (0, 1)`, expected: 'a boolean', advice };
    return whereabouts ? checked(column, whereabouts, complaint) : column;
  };
  // A TINYINT(1) may hold 2, which the server takes for true, but not for equal to TRUE.
  const truth: Comparison = isBit ? EXACT : { grade: 'exact', operand: (column) => `(${column} <> 0)` };
  return {
    type: types.boolean,
    sql: mysqlType(name, (text) => (text.startsWith('t') ? '1' : '0'), {
      read,
      equality: truth,
      order: truth,
    }),
  };
}

export function bits(name: string, width: number): Typed {
  if (width === 1) return boolean(name);
  const constant = (text: string): string | Misfit =>
    text.startsWith('-') ? new Misfit('it is negative') : whole(text);
  return {
    type: width < 64 ? types.bigint : types.decimal(20, 0),
    sql: mysqlType(name, constant, { ...NOT_COMPARED, read: (column) => `CAST(${column} AS UNSIGNED)` }),
  };
}

export function decimal(name: string, precision: number, scale: number): Typed {
  const usual = new RegExp(`^-?(0|\\d{0,${precision - scale}})(?<=\\d)(\\.\\d{0,${scale}})?$`);
  const constant = (text: string): string | Misfit => {
    if (usual.test(text)) return text;
    const [, sign, digits, fraction = '', exponent = '0'] = NUMERAL.exec(text) ?? [];
    if (digits === undefined) return new Misfit('it is no finite number');
    // With an exponent, the server would read it as a double.
    const point = digits.length + Number(exponent);
    const all = '0'.repeat(Math.max(0, -point)) + (digits + fraction).padEnd(point, '0');
    const before = all.slice(0, Math.max(0, point)).replace(/^0+/, '');
    const after = all.slice(Math.max(0, point)).replace(/0+$/, '');
    if (before.length > precision - scale) return new Misfit(`it is out of the range of ${name}`);
    return after.length > scale
      ? new Misfit(`${name} would round it`)
      : `${sign}${before || 0}${after && `.${after}`}`;
  };
  const type = precision > MAX_DECIMAL_PRECISION ? types.numeric : types.decimal(precision, scale);
  return { type, sql: mysqlType(name, constant) };
}

/** `scale` is that of FLOAT(m, d) and DOUBLE(m, d), which round what they store and compare only that far. */
export function float(name: string, single: boolean, scale?: number): Typed {
  const nearest = (text: string): number => (single ? Math.fround(Number(text)) : Number(text));
  const constant = (text: string): string | Misfit => {
    const value = nearest(text);
    if (!Number.isFinite(value)) return new Misfit('MySQL has no NaN or infinity');
    const rounds = scale !== undefined && nearest(value.toFixed(scale)) !== value;
    return rounds ? new Misfit(`${name} would round it`) : value.toExponential();
  };
  return {
    type: single ? types.real : types.double,
    dropsSignOfZero: true,
    sql: mysqlType(name, constant, {
      // A FLOAT is printed with only six digits.
      read: (column) => `CONCAT(CAST(${column} AS DOUBLE))`,
      ...(scale !== undefined && NOT_COMPARED),
    }),
  };
}
