// Thrift's binary protocol. Apache's library drops the fields that its generated code does not know, and
// to alter a table is to send all of it back, with whatever a newer metastore has added.

const TYPE = { stop: 0, bool: 2, i32: 8, i64: 10, string: 11, struct: 12, map: 13, set: 14, list: 15 };
const WIDTHS: Readonly<Record<number, number>> = { 2: 1, 3: 1, 4: 8, 6: 2, 8: 4, 10: 8, 16: 16 };
const UNKNOWN_FIELDS = Symbol('unknown fields');

export interface Codec<T> {
  readonly type: number;
  read(input: Input): T;
  write(value: T): Buffer;
}

/** The rest of the message has not arrived yet. */
export class Incomplete extends Error {}

export class Input {
  offset = 0;

  constructor(readonly bytes: Buffer) {}

  take(length: number): Buffer {
    if (length < 0) throw new Error('a length is negative');
    if (this.offset + length > this.bytes.length) throw new Incomplete();
    return this.bytes.subarray(this.offset, (this.offset += length));
  }

  byte(): number {
    return this.take(1)[0]!;
  }

  skip(type: number): void {
    if (type === TYPE.string) this.take(i32.read(this));
    else if (type === TYPE.struct) {
      for (let field; (field = this.byte()) !== TYPE.stop; this.skip(field)) this.take(2);
    } else if ([TYPE.map, TYPE.set, TYPE.list].includes(type)) {
      const parts = this.take(type === TYPE.map ? 2 : 1);
      for (let left = i32.read(this); left > 0; left--) for (const part of parts) this.skip(part);
    } else if (type in WIDTHS) this.take(WIDTHS[type]!);
    else throw new Error(`there is no type ${type}`);
  }
}

function fixed<T>(
  type: number,
  read: (bytes: Buffer) => T,
  write: (bytes: Buffer, value: T) => void,
): Codec<T> {
  return {
    type,
    read: (input) => read(input.take(WIDTHS[type]!)),
    write(value) {
      const bytes = Buffer.alloc(WIDTHS[type]!);
      write(bytes, value);
      return bytes;
    },
  };
}

export const bool: Codec<boolean> = fixed(
  TYPE.bool,
  (bytes) => bytes[0] !== 0,
  (bytes, value) => bytes.writeUInt8(Number(value)),
);
export const i32: Codec<number> = fixed(
  TYPE.i32,
  (bytes) => bytes.readInt32BE(),
  (bytes, value) => bytes.writeInt32BE(value),
);
export const i64: Codec<bigint> = fixed(
  TYPE.i64,
  (bytes) => bytes.readBigInt64BE(),
  (bytes, value) => bytes.writeBigInt64BE(value),
);

export const string: Codec<string> = {
  type: TYPE.string,
  read: (input) => input.take(i32.read(input)).toString(),
  write: (value) => Buffer.concat([i32.write(Buffer.byteLength(value)), Buffer.from(value)]),
};

function repeated<T>(input: Input, read: () => T): T[] {
  const items: T[] = [];
  for (let left = i32.read(input); left > 0; left--) items.push(read());
  return items;
}

export function list<T>(item: Codec<T>): Codec<readonly T[]> {
  return {
    type: TYPE.list,
    read: (input) => (input.take(1), repeated(input, () => item.read(input))),
    write: (items) =>
      Buffer.concat([
        Buffer.of(item.type),
        i32.write(items.length),
        ...items.map((each) => item.write(each)),
      ]),
  };
}

export const stringMap: Codec<Readonly<Record<string, string>>> = {
  type: TYPE.map,
  read(input) {
    input.take(2);
    return Object.fromEntries(repeated(input, () => [string.read(input), string.read(input)] as const));
  },
  write(map) {
    const entries = Object.entries(map);
    const texts = entries.flat().map((text) => string.write(text));
    return Buffer.concat([Buffer.of(TYPE.string, TYPE.string), i32.write(entries.length), ...texts]);
  },
};

/** Each field's id and codec, by its name. */
export type Fields<T> = { readonly [Name in keyof T]-?: readonly [number, Codec<NonNullable<T[Name]>>] };

/** A struct that was read keeps its other fields, also through a spread, and they are written with it. */
export function struct<T extends object>(fields: Fields<T>): Codec<T> {
  type Value = Record<string, unknown> & { [UNKNOWN_FIELDS]?: Buffer[] };
  const known = Object.entries<readonly [number, Codec<unknown>]>(fields);
  return {
    type: TYPE.struct,
    read(input) {
      const value: Value = {};
      for (let type; (type = input.byte()) !== TYPE.stop;) {
        const start = input.offset - 1;
        const id = input.take(2).readInt16BE();
        const field = known.find(([, [each, codec]]) => each === id && codec.type === type);
        if (field) value[field[0]] = field[1][1].read(input);
        else {
          input.skip(type);
          (value[UNKNOWN_FIELDS] ??= []).push(input.bytes.subarray(start, input.offset));
        }
      }
      return value as T;
    },
    write(given) {
      const value = given as Value;
      const parts = known.flatMap(([name, [id, codec]]) =>
        value[name] === undefined ? [] : [Buffer.of(codec.type, id >> 8, id), codec.write(value[name])],
      );
      return Buffer.concat([...parts, ...(value[UNKNOWN_FIELDS] ?? []), Buffer.of(TYPE.stop)]);
    },
  };
}
