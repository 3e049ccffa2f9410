import { isNested, isNumber, types, valueToText, type DataType, type Row, type Value } from '@millrace/core';

const JSON_NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$/;
const STRING_OR_SPACE = /("[^"\\]*(?:\\.[^"\\]*)*")|\s+/g;

export function cellText(value: Exclude<Value, null>, type: DataType): string {
  if (typeof value === 'string') return value;
  return isNested(type) ? cellJson(value, type) : valueToText(value, type);
}

/** Numbers keep every digit. NaN and the infinities are strings, since JSON has no such numbers. */
export function cellJson(value: Value, type: DataType): string {
  if (value === null || typeof value === 'boolean') return String(value);
  if (type.kind === 'json') return (value as string).replace(STRING_OR_SPACE, '$1');
  if (!isNested(type) || typeof value === 'string') {
    const text = cellText(value, type);
    return isNumber(type) && JSON_NUMBER.test(text) ? text : JSON.stringify(text);
  }
  if (type.kind === 'array')
    return `[${(value as readonly Value[]).map((item) => cellJson(item, type.element)).join()}]`;
  const members =
    type.kind === 'row'
      ? type.fields.map((field) => member(field.name, (value as Row)[field.name] ?? null, field.type))
      : Array.from(value as ReadonlyMap<Value, Value>, ([key, item]) =>
          member(cellText(key!, type.key), item, type.value),
        );
  return `{${members.join()}}`;
}

function member(name: string, value: Value, type: DataType): string {
  return `${cellJson(name, types.string)}:${cellJson(value, type)}`;
}
