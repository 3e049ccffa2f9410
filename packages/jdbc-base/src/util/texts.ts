import type { DataType } from '@millrace/core';

/** A number as `digits` times ten to the `exponent`. The digits have no zero at either end, and zero has none. */
export interface DecimalParts {
  readonly negative: boolean;
  readonly digits: string;
  readonly exponent: number;
}

/** Undefined for a text that is not a finite number. */
export function decimalParts(text: string): DecimalParts | undefined {
  const [, sign, whole, fraction = '', power = '0'] =
    /^([+-]?)(?=\.?\d)(\d*)(?:\.(\d*))?(?:e([+-]?\d{1,6}))?$/i.exec(text) ?? [];
  if (whole === undefined) return undefined;
  const all = (whole + fraction).replace(/^0+/, '');
  let length = all.length;
  while (all[length - 1] === '0') length--;
  const exponent = length === 0 ? 0 : Number(power) - fraction.length + all.length - length;
  return { negative: sign === '-' && length > 0, digits: all.slice(0, length), exponent };
}

/** A date or timestamp in the years 1 to 9999. The fraction has no trailing zeros. */
export interface TimestampParts {
  readonly date: string;
  readonly time: string;
  readonly fraction: string;
}

export function timestampParts(text: string): TimestampParts | undefined {
  const [, date, time = '00:00:00', fraction = ''] =
    /^(?!0000)(\d{4}-\d\d-\d\d)(?:[ T](\d\d:\d\d:\d\d)(?:\.(\d{1,9}))?)?$/.exec(text) ?? [];
  return date === undefined ? undefined : { date, time, fraction: fraction.replace(/0+$/, '') };
}

/** `SqlType.refuses` for a server that keeps time in `java.util.Date`, to `precision` digits of a second. */
export function javaCalendarRefuses(text: string, precision: number): string | undefined {
  const parts = timestampParts(text);
  if (!parts) return 'it is not a date of the years 1 to 9999';
  if (parts.date > '1582-10-04' && parts.date < '1582-10-15') return "the server's calendar skips that day";
  return parts.fraction.length > precision ? `it keeps ${precision} digits after the seconds` : undefined;
}

/** `SqlType.refuses` for a server that measures strings as Java does. */
export function javaLengthRefuses(text: string, length: number): string | undefined {
  return text.length > length ? `it takes ${length} UTF-16 units, and an emoji is two` : undefined;
}

/** The same for any two texts of one value, such as `1.5` and `1.50`. */
export function identityOf(text: string, { kind }: DataType): unknown {
  if (kind === 'timestamp') return timestampParts(text) ?? text;
  if (kind === 'decimal' || kind === 'numeric') return decimalParts(text) ?? text;
  return kind === 'real' || kind === 'double' ? String(Number(text)) : text;
}
