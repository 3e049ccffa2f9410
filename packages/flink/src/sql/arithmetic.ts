import { flinkRefusal, types, type DataType } from '@millrace/core';
import { asDecimal, cast, convert, type Typed } from './casts.js';

/** Flink keeps no more digits after the point than this, once a result would have over 38 in all. */
const SURE_SCALE = 6;

/** `+ - * / %` on numbers, in the type that Millrace computes in. */
export function arithmetic(operator: string, left: Typed, right: Typed, type: DataType): string {
  const apply = (first: string, second: string): string =>
    operator === '%' ? `MOD(${first}, ${second})` : `(${first} ${operator} ${second})`;
  if (type.kind !== 'decimal') return apply(convert(left, type), convert(right, type));
  const [first, second] = [asDecimal(left.type!), asDecimal(right.type!)];
  if (operator === '/') return quotient(left.sql, first.precision - first.scale, right.sql, type);
  if (operator === '%') return cast(apply(cast(left.sql, type), cast(right.sql, type)), type);
  const digits =
    operator === '*'
      ? first.precision + second.precision + 1
      : Math.max(first.precision - first.scale, second.precision - second.scale) + type.scale + 1;
  if (digits > 38 && type.scale > SURE_SCALE)
    throw flinkRefusal(
      `keep ${type.scale} digits after the point in this '${operator}'. CAST an operand to a narrower DECIMAL.`,
    );
  return cast(apply(left.sql, right.sql), type);
}

/** A quotient on Flink has as many digits after the point as its dividend leaves room for, so that is given them all. */
export function quotient(dividend: string, wholeDigits: number, divisor: string, type: DataType): string {
  return cast(`${cast(dividend, types.decimal(38, 38 - wholeDigits))} / ${divisor}`, type);
}
