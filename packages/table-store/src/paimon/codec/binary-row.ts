import { bigintFromBytes, bigintToBytes } from '@millrace/avro';
import { MillraceError, type DataType } from '@millrace/core';
import { floorDivide, type Datum } from '../../data/datum.js';

/** Paimon's BinaryRow: a header with null flags, an 8-byte slot for each field, and a variable part. */

export const NANOS_PER_MILLI = 1_000_000n;
const COUNT_BYTES = 4;

export function headerBytes(fieldCount: number): number {
  return ((fieldCount + 71) >> 6) * 8;
}

/** The bytes of the variable part that a field of this type takes even when it is null. */
export function reservedBytes(type: DataType): number {
  if (type.kind === 'decimal') return type.precision > 18 ? 16 : 0;
  return (type.kind === 'timestamp' || type.kind === 'timestamptz') && type.precision > 3 ? 8 : 0;
}

/** The stored form, which starts with the number of fields. Equal rows have equal bytes. */
export function encodeRow(data: readonly (Datum | null)[], rowTypes: readonly DataType[]): Buffer {
  const header = headerBytes(data.length);
  const fixed = Buffer.alloc(header + 8 * data.length);
  const variable: Buffer[] = [];
  let end = fixed.length;

  data.forEach((datum, index) => {
    const type = rowTypes[index]!;
    const slot = header + 8 * index;
    const append = (bytes: Uint8Array, room: number, lowWord: number): void => {
      fixed.writeInt32LE(lowWord, slot);
      fixed.writeInt32LE(end, slot + 4);
      variable.push(Buffer.concat([bytes], room));
      end += room;
    };
    if (datum === null) {
      fixed[(index + 8) >> 3]! |= 1 << (index & 7);
      if (reservedBytes(type)) append(Buffer.alloc(1), reservedBytes(type), 0);
    } else if (type.kind === 'string' || type.kind === 'binary') {
      const bytes = typeof datum === 'string' ? Buffer.from(datum) : (datum as Uint8Array);
      if (bytes.length > 7) return append(bytes, (bytes.length + 7) & ~7, bytes.length);
      fixed.set(bytes, slot);
      fixed[slot + 7] = 0x80 | bytes.length;
    } else if (!reservedBytes(type)) {
      writeSlot(fixed, slot, datum, type);
    } else if (type.kind === 'decimal') {
      const bytes = bigintToBytes(datum as bigint);
      append(bytes, 16, bytes.length);
    } else {
      const millis = Buffer.alloc(8);
      writeSlot(millis, 0, datum, type);
      append(millis, 8, Number((datum as bigint) - millis.readBigInt64LE() * NANOS_PER_MILLI));
    }
  });
  const count = Buffer.alloc(COUNT_BYTES);
  count.writeInt32BE(data.length);
  return Buffer.concat([count, fixed, ...variable]);
}

/** The bytes that a bucket's hash covers. */
export function withoutCount(stored: Uint8Array): Uint8Array {
  return stored.subarray(COUNT_BYTES);
}

export function decodeRow(stored: Uint8Array, rowTypes: readonly DataType[]): (Datum | null)[] {
  return rowTypes.map((type, index) => decodeField(stored, index, type));
}

/** A field that the row does not have is null. */
export function decodeField(stored: Uint8Array, index: number, type: DataType): Datum | null {
  try {
    return readField(stored, index, type);
  } catch (cause) {
    throw new MillraceError('CORRUPT_DATA', "A key, partition or bound in the table's manifests is damaged", {
      cause,
    });
  }
}

function readField(stored: Uint8Array, index: number, type: DataType): Datum | null {
  const whole = Buffer.from(stored.buffer, stored.byteOffset, stored.length);
  const count = whole.readInt32BE(0);
  const row = whole.subarray(COUNT_BYTES);
  if (index >= count || row[(index + 8) >> 3]! & (1 << (index & 7))) return null;
  const slot = headerBytes(count) + 8 * index;
  const [lowWord, offset] = [row.readInt32LE(slot), row.readInt32LE(slot + 4)];
  switch (type.kind) {
    case 'boolean':
      return row[slot] !== 0;
    case 'tinyint':
      return row.readInt8(slot);
    case 'smallint':
      return row.readInt16LE(slot);
    case 'integer':
    case 'date':
      return lowWord;
    case 'time':
      return BigInt(lowWord) * NANOS_PER_MILLI;
    case 'real':
      return row.readFloatLE(slot);
    case 'double':
      return row.readDoubleLE(slot);
    case 'bigint':
    case 'decimal':
      return reservedBytes(type)
        ? bigintFromBytes(row.subarray(offset, offset + lowWord))
        : row.readBigInt64LE(slot);
    case 'timestamp':
    case 'timestamptz':
      if (!reservedBytes(type)) return row.readBigInt64LE(slot) * NANOS_PER_MILLI;
      return row.readBigInt64LE(offset) * NANOS_PER_MILLI + BigInt(lowWord);
    case 'string':
    case 'binary': {
      const mark = row[slot + 7]!;
      const bytes =
        mark & 0x80 ? row.subarray(slot, slot + (mark & 0x7f)) : row.subarray(offset, offset + lowWord);
      return type.kind === 'string' ? bytes.toString() : bytes;
    }
    default:
      return null;
  }
}

function writeSlot(row: Buffer, slot: number, datum: Datum, type: DataType): number {
  switch (type.kind) {
    case 'boolean':
    case 'tinyint':
      return row.writeInt8(Number(datum), slot);
    case 'smallint':
      return row.writeInt16LE(datum as number, slot);
    case 'integer':
    case 'date':
      return row.writeInt32LE(datum as number, slot);
    case 'time':
      return row.writeInt32LE(Number((datum as bigint) / NANOS_PER_MILLI), slot);
    case 'real':
      return row.writeFloatLE(datum as number, slot);
    case 'double':
      return row.writeDoubleLE(datum as number, slot);
    case 'timestamp':
    case 'timestamptz':
      return row.writeBigInt64LE(floorDivide(datum as bigint, NANOS_PER_MILLI), slot);
    default:
      return row.writeBigInt64LE(datum as bigint, slot);
  }
}
