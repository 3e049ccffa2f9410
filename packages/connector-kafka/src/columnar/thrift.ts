/** A field of a Thrift struct. A number is an i32, a bigint an i64, and an object a struct, by field id. */
export type Thrift = boolean | number | bigint | string | readonly Thrift[] | ThriftStruct;

export interface ThriftStruct {
  readonly [id: number]: Thrift | undefined;
}

const TYPES = { true: 1, false: 2, number: 5, bigint: 6, string: 8, list: 9, object: 12 } as const;

/** The compact protocol, as far as Parquet's headers need it: no negative numbers, and field ids at most 15 apart. */
export function encodeThrift(struct: ThriftStruct): Buffer {
  return Buffer.from(encode(struct));
}

export function varint(value: number): number[] {
  return value < 0x80 ? [value] : [(value % 0x80) | 0x80, ...varint(Math.floor(value / 0x80))];
}

const isList = (value: Thrift): value is readonly Thrift[] => Array.isArray(value);

function typeOf(value: Thrift): number {
  if (typeof value === 'boolean') return TYPES[`${value}`];
  return isList(value) ? TYPES.list : TYPES[typeof value as keyof typeof TYPES];
}

function encode(value: Thrift): number[] {
  if (typeof value === 'boolean') return [];
  if (typeof value === 'string') return [...varint(Buffer.byteLength(value)), ...Buffer.from(value)];
  if (typeof value !== 'object') return varint(2 * Number(value));
  if (isList(value)) {
    const [length, type] = [value.length, typeOf(value[0] ?? {})];
    return [
      ...(length < 15 ? [(length << 4) | type] : [0xf0 | type, ...varint(length)]),
      ...value.flatMap(encode),
    ];
  }
  let previous = 0;
  const fields = Object.keys(value).flatMap((id) => {
    const field = value[Number(id)];
    if (field === undefined) return [];
    const delta = Number(id) - previous;
    previous += delta;
    return [(delta << 4) | typeOf(field), ...encode(field)];
  });
  return [...fields, 0];
}
