import type { ThriftStruct } from './thrift.js';

export const PHYSICAL = { boolean: 0, int32: 1, int64: 2, float: 4, double: 5, bytes: 6, fixed: 7 } as const;

/** A Parquet type, with the fields of its `SchemaElement` that say what the values mean. */
export interface LeafType {
  readonly physical: number;
  readonly annotations?: ThriftStruct;
}

/** Where a value lies: how many of the fields above it may be absent, and how many of them are lists. */
export interface Depth {
  readonly definition: number;
  readonly repetition: number;
}

const SHORT_COPY = 64;

/** One primitive column of a row group, with its values in Parquet's plain encoding. */
export class Leaf {
  definitions: Uint8Array = new Uint8Array(64);
  repetitions: Uint8Array = new Uint8Array(64);
  count = 0;
  values: Uint8Array = new Uint8Array(256);
  size = 0;
  private view = new DataView(this.values.buffer);
  private markedCount = 0;
  private markedSize = 0;

  /** `depth` is that of a value that is there. */
  constructor(
    readonly type: LeafType,
    readonly depth: Depth,
  ) {}

  /** Every entry has levels. One whose definition level is the leaf's own has a value too. */
  level(definition: number, repetition: number): void {
    if (this.count === this.definitions.length) {
      this.definitions = grown(this.definitions, 0);
      this.repetitions = grown(this.repetitions, 0);
    }
    this.definitions[this.count] = definition;
    this.repetitions[this.count++] = repetition;
  }

  int32(value: number): void {
    const at = this.claim(4);
    this.view.setInt32(at, value, true);
  }

  /** Takes a safe integer. */
  int64(value: number): void {
    this.int32(value | 0);
    this.int32(Math.floor(value / 2 ** 32));
  }

  /** Gives the bytes' bits or-ed together, which tells whether they are ASCII. */
  copy(source: Uint8Array, start: number, length: number): number {
    const at = this.claim(length);
    const { values } = this;
    if (length > SHORT_COPY) {
      values.set(source.subarray(start, start + length), at);
      return 0xff;
    }
    let bits = 0;
    for (let index = 0; index < length; index++) bits |= values[at + index] = source[start + index]!;
    return bits;
  }

  /** `undo` goes back to here. */
  mark(): void {
    this.markedCount = this.count;
    this.markedSize = this.size;
  }

  undo(): void {
    this.count = this.markedCount;
    this.size = this.markedSize;
  }

  clear(): void {
    this.count = this.size = 0;
  }

  private claim(length: number): number {
    const at = this.size;
    this.size += length;
    if (this.size > this.values.length) {
      this.values = grown(this.values, this.size);
      this.view = new DataView(this.values.buffer);
    }
    return at;
  }
}

function grown(bytes: Uint8Array, least: number): Uint8Array {
  const larger = new Uint8Array(Math.max(2 * bytes.length, least));
  larger.set(bytes);
  return larger;
}
