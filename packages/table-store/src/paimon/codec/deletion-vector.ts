import { crc32 } from 'node:zlib';
import { corrupt } from '../../io/file-system.js';

const MAGIC_32 = 1581511376;
const MAGIC_64 = 1681511377;
const COOKIE = 12346;
const COOKIE_WITH_RUNS = 12347;
const MOST_IN_ARRAY = 4096;

/** The positions of a data file's deleted rows, from its vector at `offset` in an index file. */
export function decodeDeletionVector(file: Uint8Array, offset: number, path: string): number[] {
  const bytes = Buffer.from(file.buffer, file.byteOffset, file.length);
  const positions: number[] = [];
  try {
    const end = offset + 4 + bytes.readInt32BE(offset);
    const payload = bytes.subarray(offset + 4, end);
    if (crc32(payload) !== bytes.readUInt32BE(end)) throw new Error('The checksum differs');
    if (payload.readInt32BE(0) === MAGIC_32) {
      readRoaring(payload, 4, 0, positions);
    } else if (payload.readInt32LE(0) === MAGIC_64) {
      for (let left = payload.readBigInt64LE(4), at = 12; left > 0n; left--) {
        at = readRoaring(payload, at + 4, payload.readUInt32LE(at) * 2 ** 32, positions);
      }
    } else throw new Error('The magic number is unknown');
  } catch (cause) {
    throw corrupt(path, `has a damaged deletion vector at byte ${offset}`, cause);
  }
  return positions;
}

/** Reads a bitmap in Roaring's portable form, and gives the offset after it. */
function readRoaring(bytes: Buffer, start: number, base: number, positions: number[]): number {
  const cookie = bytes.readUInt16LE(start);
  if (cookie !== COOKIE && cookie !== COOKIE_WITH_RUNS) throw new Error('It is no Roaring bitmap');
  const hasRuns = cookie === COOKIE_WITH_RUNS;
  const containers = hasRuns ? bytes.readUInt16LE(start + 2) + 1 : bytes.readUInt32LE(start + 4);
  const headers = start + (hasRuns ? 4 + ((containers + 7) >> 3) : 8);
  const hasOffsets = !hasRuns || containers >= 4;
  let at = headers + containers * (hasOffsets ? 8 : 4);
  const next = (): number => bytes.readUInt16LE((at += 2) - 2);

  for (let index = 0; index < containers; index++) {
    const high = base + bytes.readUInt16LE(headers + 4 * index) * 2 ** 16;
    const cardinality = bytes.readUInt16LE(headers + 4 * index + 2) + 1;
    if (hasRuns && bytes[start + 4 + (index >> 3)]! & (1 << (index & 7))) {
      for (let runs = next(); runs > 0; runs--) {
        const [first, more] = [next(), next()];
        for (let low = first; low <= first + more; low++) positions.push(high + low);
      }
    } else if (cardinality <= MOST_IN_ARRAY) {
      for (let left = cardinality; left > 0; left--) positions.push(high + next());
    } else {
      for (let low = 0; low < 2 ** 16; low += 16) {
        for (let bits = next(), bit = 0; bits !== 0; bits >>= 1, bit++)
          if (bits & 1) positions.push(high + low + bit);
      }
    }
  }
  return at;
}
