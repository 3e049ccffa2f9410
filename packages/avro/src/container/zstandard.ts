import { messageOf } from '@millrace/core';
import { limitExceeded, MAX_BLOCK_BYTES } from '../limits.js';
import { asBuffer } from '../values/input.js';

type Library = typeof import('@bokuweb/zstd-wasm');

const MAGIC = 0xfd2fb528;
/** libzstd's code for an output buffer that is too small. */
const OUTPUT_TOO_SMALL = /code -70$/;

let loading: Promise<Library> | undefined;

/** Node 20 has no zstd, so this is libzstd as WebAssembly, loaded on first use. */
function library(): Promise<Library> {
  return (loading ??= import('@bokuweb/zstd-wasm').then(async (zstd) => {
    await zstd.init();
    return zstd;
  }));
}

export async function compressZstandard(bytes: Uint8Array): Promise<Uint8Array> {
  return (await library()).compress(bytes, 3);
}

export async function decompressZstandard(bytes: Uint8Array): Promise<Uint8Array> {
  const zstd = await library();
  const declared = declaredSize(asBuffer(bytes));
  if (declared !== undefined) {
    if (declared > MAX_BLOCK_BYTES) throw tooLarge();
    return zstd.decompress(bytes);
  }
  // Java compresses as a stream, so its frames do not say how large they are.
  for (let room = Math.max(2 ** 18, 8 * bytes.length); ; room *= 4) {
    try {
      return zstd.decompress(bytes, { defaultHeapSize: Math.min(room, MAX_BLOCK_BYTES) });
    } catch (error) {
      if (!OUTPUT_TOO_SMALL.test(messageOf(error))) throw error;
      if (room >= MAX_BLOCK_BYTES) throw tooLarge();
    }
  }
}

export function tooLarge(): Error {
  return limitExceeded(`A compressed block holds more than ${MAX_BLOCK_BYTES} bytes`);
}

/** The library allocates whatever a frame's header claims, so the claim is read first (RFC 8878, 3.1.1.1). */
function declaredSize(frame: Buffer): number | undefined {
  const descriptor = frame.readUInt8(4);
  const isReserved = (descriptor & 0x08) !== 0;
  if (frame.readUInt32LE(0) !== MAGIC || isReserved) throw new Error('not a zstd frame');
  const singleSegment = (descriptor & 0x20) !== 0;
  const at = 5 + (singleSegment ? 0 : 1) + [0, 1, 2, 4][descriptor & 3]!;
  switch (descriptor >> 6) {
    case 0:
      return singleSegment ? frame.readUInt8(at) : undefined;
    case 1:
      return frame.readUInt16LE(at) + 256;
    case 2:
      return frame.readUInt32LE(at);
    default:
      return Number(frame.readBigUInt64LE(at));
  }
}
