import { crc32, deflateRawSync, inflateRawSync } from 'node:zlib';
import { displayValue, MillraceError } from '@millrace/core';
import { createRequire } from 'node:module';
import { corrupt, MAX_BLOCK_BYTES } from '../limits.js';
import { asBuffer } from '../values/input.js';
import { compressZstandard, decompressZstandard, tooLarge } from './zstandard.js';

export type CodecName = 'null' | 'deflate' | 'snappy' | 'zstandard';

export interface Codec {
  compress(bytes: Uint8Array): Promise<Uint8Array>;
  decompress(bytes: Uint8Array): Promise<Uint8Array>;
}

// The package has no types.
const snappy = createRequire(import.meta.url)('snappyjs') as {
  compress(bytes: Uint8Array): Uint8Array;
  uncompress(bytes: Uint8Array, maxLength: number): Uint8Array;
};

/** Snappy's longest copy is 64 bytes from a tag of 3. */
const SNAPPY_MOST_GROWTH = 22;

const CODECS: Readonly<Record<CodecName, Codec>> = {
  null: { compress: async (bytes) => bytes, decompress: async (bytes) => bytes },
  deflate: {
    compress: async (bytes) => deflateRawSync(bytes),
    async decompress(bytes) {
      try {
        return inflateRawSync(bytes, { maxOutputLength: MAX_BLOCK_BYTES });
      } catch (error) {
        throw (error as { code?: string }).code === 'ERR_BUFFER_TOO_LARGE' ? tooLarge() : error;
      }
    },
  },
  snappy: {
    async compress(bytes) {
      const checksum = Buffer.alloc(4);
      checksum.writeUInt32BE(crc32(bytes));
      return Buffer.concat([snappy.compress(asBuffer(bytes)), checksum]);
    },
    async decompress(bytes) {
      const block = asBuffer(bytes);
      const room = Math.min(MAX_BLOCK_BYTES, SNAPPY_MOST_GROWTH * block.length);
      const data = snappy.uncompress(block.subarray(0, -4), room);
      if (crc32(data) !== block.readUInt32BE(block.length - 4)) throw corrupt('A block fails its checksum');
      return data;
    },
  },
  zstandard: { compress: compressZstandard, decompress: decompressZstandard },
};

export function codecNamed(name: string): Codec {
  if (Object.hasOwn(CODECS, name)) return CODECS[name as CodecName];
  throw new MillraceError(
    'NOT_SUPPORTED',
    `The Avro codec ${displayValue(name)} is not supported. Use one of ${Object.keys(CODECS).join(', ')}`,
  );
}
