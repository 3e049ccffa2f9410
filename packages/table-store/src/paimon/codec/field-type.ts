import { typeName, types, type DataType } from '@millrace/core';

export interface FieldJson {
  readonly id: number;
  readonly name: string;
  readonly type: TypeJson;
  readonly description?: string;
  readonly defaultValue?: string;
}

/** A type as a schema file spells it. Only this form has nested fields' ids and nullability. */
export type TypeJson = string | NestedJson;

export interface NestedJson {
  readonly type: string;
  readonly element?: TypeJson;
  readonly key?: TypeJson;
  readonly value?: TypeJson;
  readonly fields?: readonly FieldJson[];
  readonly nullable?: boolean;
}

const NOT_NULL = / NOT NULL$/;
const LONGEST_STRING = 2 ** 31 - 1;

const PLAIN: Readonly<Record<string, DataType>> = {
  BOOLEAN: types.boolean,
  TINYINT: types.tinyint,
  SMALLINT: types.smallint,
  INT: types.integer,
  BIGINT: types.bigint,
  FLOAT: types.real,
  DOUBLE: types.double,
  DATE: types.date,
  STRING: types.string,
  BYTES: types.binary,
  INTEGER: types.integer,
  BINARY: types.binary,
  VARBINARY: types.binary,
};

export function isFieldJson(json: unknown): boolean {
  const { id, name, type } = (json ?? {}) as Record<string, unknown>;
  return Number.isInteger(id) && typeof name === 'string' && isTypeJson(type);
}

function isTypeJson(json: unknown): boolean {
  const { type = json, fields, element, key, value } = (json ?? {}) as Record<string, unknown>;
  if (typeof type !== 'string') return false;
  if (/^ROW\b/.test(type)) return Array.isArray(fields) && fields.every(isFieldJson);
  if (/^MAP\b/.test(type)) return isTypeJson(key) && isTypeJson(value);
  return !/^(ARRAY|MULTISET)\b/.test(type) || isTypeJson(element);
}

export function isNotNull(json: TypeJson): boolean {
  return typeof json === 'string' ? NOT_NULL.test(json) : NOT_NULL.test(json.type) || json.nullable === false;
}

export function withNotNull(json: TypeJson, notNull: boolean): TypeJson {
  const respell = (text: string): string => text.replace(NOT_NULL, '') + (notNull ? ' NOT NULL' : '');
  return typeof json === 'string'
    ? respell(json)
    : { ...json, nullable: undefined, type: respell(json.type) };
}

/** An array's element, a map's key and value, or a row's fields. Only a row's have ids. */
export function partsOf(
  json: TypeJson,
): readonly { readonly name: string; readonly type: TypeJson; readonly id?: number }[] {
  if (typeof json === 'string') return [];
  if (json.fields) return json.fields;
  if (json.type.startsWith('ARRAY')) return [{ name: 'element', type: json.element! }];
  // A multiset maps each element to its count.
  return [
    { name: 'key', type: json.key ?? json.element! },
    { name: 'value', type: json.value ?? 'INT' },
  ];
}

/** A type that we lack is opaque, so that its table can still be described and dropped. */
export function toDataType(json: TypeJson): DataType {
  const text = (typeof json === 'string' ? json : json.type).replace(NOT_NULL, '').replace(/ NULL$/, '');
  const [, name = '', first, second, zoned] =
    /^([A-Z_]+)(?:\((\d+)(?:, *(\d+))?\))?( WITH LOCAL TIME ZONE)?$/.exec(text) ?? [];
  const size = first === undefined ? undefined : Number(first);
  const part = (index: number): DataType => toDataType(partsOf(json)[index]!.type);
  switch (name) {
    case 'ARRAY':
      return types.array(part(0));
    case 'MAP':
    case 'MULTISET':
      return types.map(part(0), part(1));
    case 'ROW':
      return types.row(partsOf(json).map(({ name }, index) => ({ name, type: part(index) })));
    case 'CHAR':
    case 'VARCHAR':
      return size === LONGEST_STRING ? types.string : types.varchar(size ?? 1);
    case 'DECIMAL':
      return types.decimal(size ?? 10, Number(second ?? 0));
    case 'TIME':
      return types.time(size ?? 0);
    case 'TIMESTAMP':
      return zoned ? types.timestamptz(size) : types.timestamp(size);
    case 'TIMESTAMP_LTZ':
      return types.timestamptz(size);
  }
  return PLAIN[name] ?? { kind: 'opaque', name: text };
}

/** A row's fields take their ids from `nextId`. */
export function toTypeJson(type: DataType, nextId: () => number): TypeJson {
  switch (type.kind) {
    case 'array':
      return { type: 'ARRAY', element: toTypeJson(type.element, nextId) };
    case 'map':
      return {
        type: 'MAP',
        key: withNotNull(toTypeJson(type.key, nextId), true),
        value: toTypeJson(type.value, nextId),
      };
    case 'row':
      return {
        type: 'ROW',
        fields: type.fields.map(({ name, type }) => ({ id: nextId(), name, type: toTypeJson(type, nextId) })),
      };
    case 'integer':
      return 'INT';
    case 'real':
      return 'FLOAT';
    case 'timestamptz':
      return `TIMESTAMP(${type.precision}) WITH LOCAL TIME ZONE`;
    default:
      return typeName(type);
  }
}

/** Puts a type of the same shape in the place of `json`, and keeps its ids and nullability. */
export function retype(json: TypeJson, type: DataType): TypeJson {
  if (typeof json === 'string')
    return withNotNull(
      toTypeJson(type, () => 0),
      isNotNull(json),
    );
  if (type.kind === 'row') {
    return {
      ...json,
      fields: json.fields!.map((field, index) => ({
        ...field,
        type: retype(field.type, type.fields[index]!.type),
      })),
    };
  }
  if (type.kind === 'array') return { ...json, element: retype(json.element!, type.element) };
  if (type.kind !== 'map') return json;
  if (json.element) return { ...json, element: retype(json.element, type.key) };
  return { ...json, key: retype(json.key!, type.key), value: retype(json.value!, type.value) };
}
