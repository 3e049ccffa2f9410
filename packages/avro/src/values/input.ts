import { isUtf8 } from 'node:buffer';
import type { MillraceError } from '@millrace/core';
import { corrupt, limitExceeded, MAX_EMPTY_ITEMS } from '../limits.js';

/** Seven bytes of a varint hold 49 bits, which a number holds exactly. */
const EXACT_VARINT_BYTES = 7;

export function asBuffer(bytes: Uint8Array): Buffer {
  return Buffer.isBuffer(bytes) ? bytes : Buffer.from(bytes.buffer, bytes.byteOffset, bytes.byteLength);
}

export function endedEarly(): MillraceError {
  return corrupt('The Avro data ends in the middle of a value');
}

/** Reads Avro's binary encoding. No read passes the end of the input, whatever a length in it claims. */
export class Input {
  /** How deep the value being read is within recursive types. */
  depth = 0;
  private emptyItems = 0;

  constructor(
    readonly buffer: Buffer,
    public position = 0,
  ) {}

  get remaining(): number {
    return this.buffer.length - this.position;
  }

  boolean(): boolean {
    const byte = this.buffer[this.advance(1)]!;
    if (byte > 1) throw corrupt(`The Avro data has the byte ${byte} for a boolean`);
    return byte === 1;
  }

  int(): number {
    const value = this.long();
    if (typeof value === 'number' && (value | 0) === value) return value;
    throw corrupt(`The Avro data has ${value} for a 32-bit int`);
  }

  /** A number where that is exact, since most longs are small and a bigint is slow to make. */
  long(): number | bigint {
    const first = this.buffer[this.position++];
    if (first === undefined) throw endedEarly();
    return first < 0x80 ? (first >>> 1) ^ -(first & 1) : this.wideLong(first);
  }

  private wideLong(first: number): number | bigint {
    const negative = (first & 1) === 1;
    let magnitude = (first & 0x7f) >>> 1;
    let weight = 64;
    for (let count = 1; count < EXACT_VARINT_BYTES; count++) {
      const byte = this.buffer[this.position++];
      if (byte === undefined) throw endedEarly();
      magnitude += (byte & 0x7f) * weight;
      if (byte < 0x80) return negative ? -magnitude - 1 : magnitude;
      weight *= 128;
    }
    let high = 0;
    for (let shift = 0; shift <= 14; shift += 7) {
      const byte = this.buffer[this.advance(1)]!;
      high |= (byte & 0x7f) << shift;
      if (byte >= 0x80) continue;
      if (high >= 2 ** 15) break;
      if (high < 2 ** 4) return negative ? -(magnitude + high * weight) - 1 : magnitude + high * weight;
      const wide = (BigInt(high) << 48n) | BigInt(magnitude);
      return negative ? ~wide : wide;
    }
    throw corrupt('The Avro data has a number of more than 64 bits');
  }

  float(): number {
    return this.buffer.readFloatLE(this.advance(4));
  }

  double(): number {
    return this.buffer.readDoubleLE(this.advance(8));
  }

  length(): number {
    const length = this.long();
    if (length < 0) throw corrupt(`The Avro data has the negative length ${length}`);
    return Number(length);
  }

  /** The next bytes, not copied. */
  view(length: number): Buffer {
    return this.buffer.subarray(this.advance(length), this.position);
  }

  string(): string {
    const start = this.advance(this.length());
    const text = this.buffer.toString(undefined, start, this.position);
    if (text.includes('\ufffd') && !isUtf8(this.buffer.subarray(start, this.position))) {
      throw corrupt('The Avro data has a string that is not UTF-8');
    }
    return text;
  }

  /** The number of items in the next block of an array or map, which is 0 after the last. */
  blockCount(itemsAreEmpty: boolean): number {
    let count = Number(this.long());
    if (count < 0) {
      count = -count;
      this.length();
    }
    this.expect(count, itemsAreEmpty);
    return count;
  }

  /** Refuses a count that the input cannot hold, before anything is allocated for it. */
  expect(count: number, itemsAreEmpty: boolean): void {
    if (!itemsAreEmpty) {
      if (count > this.remaining)
        throw corrupt(`The Avro data claims ${count} items in ${this.remaining} bytes`);
    } else if ((this.emptyItems += count) > MAX_EMPTY_ITEMS) {
      throw limitExceeded(`The Avro data claims more than ${MAX_EMPTY_ITEMS} empty items`);
    }
  }

  expectEnd(): void {
    if (this.remaining > 0) throw corrupt(`The Avro data has ${this.remaining} bytes after its last value`);
  }

  /** Moves on, and gives the position before. */
  advance(length: number): number {
    const start = this.position;
    this.position += length;
    if (this.position > this.buffer.length) throw endedEarly();
    return start;
  }
}
