import { isNumber, type DataType, type Row, type Value } from '@millrace/core';

const escape = (character: string): string => `\\u{${character.charCodeAt(0).toString(16)}}`;

/**
 * A value on one line, as the case files write it. A number is shown alike in every type, and a decimal without
 * trailing zeros, since a target may widen a column.
 */
export function showValue(value: Value, type: DataType): string {
  if (value === null) return 'NULL';
  if (typeof value !== 'string' && typeof value !== 'object') return String(value);
  if (typeof value === 'string') {
    if (isNumber(type)) return value.includes('.') ? value.replace(/\.?0*$/, '') : value;
    // A target may respell JSON.
    const text = type.kind === 'json' ? value.replace(/("(?:[^"\\]|\\.)*")|\s+/g, '$1') : value;
    return `'${text.replaceAll("'", "''").replace(/\p{Cc}/gu, escape)}'`;
  }
  if (ArrayBuffer.isView(value)) return `x'${Buffer.from(value).toString('hex')}'`;
  switch (type.kind) {
    case 'array':
      return `[${(value as readonly Value[]).map((element) => showValue(element, type.element)).join(', ')}]`;
    case 'map': {
      const entries = [...(value as ReadonlyMap<Value, Value>)];
      const shown = entries.map(
        ([key, entry]) => `${showValue(key, type.key)}: ${showValue(entry, type.value)}`,
      );
      return `{${shown.sort().join(', ')}}`;
    }
    case 'row':
      return `(${type.fields.map(({ name, type }) => showValue((value as Row)[name] ?? null, type)).join(', ')})`;
    default:
      return `an object in a column of type ${type.kind}`;
  }
}

export function showRow(row: readonly Value[], columns: readonly { readonly type: DataType }[]): string {
  return columns.map(({ type }, index) => showValue(row[index] as Value, type)).join(', ');
}
