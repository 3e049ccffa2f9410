/** A struct's members by their field ids. Integers of any width are numbers, which is exact for sizes and offsets. */
export type Struct = readonly unknown[];

const [STOP, TRUE, FALSE, BYTE, I16, I32, I64, DOUBLE, BINARY, LIST, SET, MAP, STRUCT, UUID] =
  Array(14).keys();
const MOST_DEPTH = 32;

/** Reads Thrift's compact protocol, in which Parquet has its footer and page headers. Damage makes it throw. */
export class CompactReader {
  offset = 0;

  constructor(private readonly bytes: Buffer) {}

  struct(depth = 0): Struct {
    const members: unknown[] = [];
    for (let id = 0, header; (header = this.byte()) !== STOP;) {
      id = header >> 4 ? id + (header >> 4) : this.integer();
      const type = header & 15;
      members[id] = type === TRUE || type === FALSE ? type === TRUE : this.value(type, depth + 1);
    }
    return members;
  }

  private value(type: number, depth: number): unknown {
    if (depth > MOST_DEPTH) throw new Error('it is nested too deep');
    switch (type) {
      case TRUE:
      case FALSE:
      case BYTE:
        return this.byte();
      case I16:
      case I32:
      case I64:
        return this.integer();
      case DOUBLE:
        return this.take(8);
      case UUID:
        return this.take(16);
      case BINARY:
        return this.take(this.varint());
      case LIST:
      case SET: {
        const header = this.byte();
        return this.items(header >> 4 === 15 ? this.varint() : header >> 4, [header & 15], depth);
      }
      case MAP: {
        const count = this.varint();
        const types = count > 0 ? this.byte() : 0;
        return this.items(2 * count, [types >> 4, types & 15], depth);
      }
      case STRUCT:
        return this.struct(depth);
      default:
        throw new Error(`it has the unknown type ${type}`);
    }
  }

  private items(count: number, types: readonly number[], depth: number): unknown[] {
    const items: unknown[] = [];
    while (items.length < count) items.push(this.value(types[items.length % types.length]!, depth + 1));
    return items;
  }

  private integer(): number {
    const zigzag = this.varint();
    return zigzag % 2 === 0 ? zigzag / 2 : -(zigzag + 1) / 2;
  }

  private varint(): number {
    for (let value = 0, scale = 1; ; scale *= 128) {
      const byte = this.byte();
      value += (byte & 127) * scale;
      if (byte < 128) return value;
    }
  }

  private byte(): number {
    const byte = this.bytes[this.offset++];
    if (byte === undefined) throw new Error('it ends too early');
    return byte;
  }

  private take(length: number): Buffer {
    if (!(this.offset + length <= this.bytes.length)) throw new Error('it ends too early');
    return this.bytes.subarray(this.offset, (this.offset += length));
  }
}
