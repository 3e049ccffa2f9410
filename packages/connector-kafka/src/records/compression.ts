import { promisify } from 'node:util';
import zlib from 'node:zlib';
import { compressZstandard, decompressZstandard } from '@millrace/avro';

/** In the order of their ids in a batch's attributes. */
export const COMPRESSIONS = ['none', 'gzip', 'snappy', 'lz4', 'zstd'] as const;
export type Compression = (typeof COMPRESSIONS)[number];

interface Codec {
  compress(bytes: Buffer): Promise<Uint8Array> | Uint8Array;
  decompress(bytes: Buffer): Promise<Uint8Array> | Uint8Array;
}

/** Java wraps Snappy blocks in this header, and librdkafka writes one bare block. */
const XERIAL_HEADER = Buffer.from('\x82SNAPPY\0\0\0\0\x01\0\0\0\x01', 'latin1');
const XERIAL_MAGIC = XERIAL_HEADER.subarray(0, 8);

/** Each is loaded on first use. */
const LOADERS: Readonly<Record<Compression, () => Promise<Codec>>> = {
  none: async () => ({ compress: (bytes) => bytes, decompress: (bytes) => bytes }),
  gzip: async () => ({ compress: promisify(zlib.gzip), decompress: (bytes) => zlib.gunzipSync(bytes) }),
  async snappy() {
    const { compressSync, uncompressSync } = await import('snappy');
    const uncompress = (block: Buffer): Buffer => uncompressSync(block, { asBuffer: true }) as Buffer;
    return {
      compress(bytes) {
        const [length, block] = [Buffer.alloc(4), compressSync(bytes)];
        length.writeUInt32BE(block.length);
        return Buffer.concat([XERIAL_HEADER, length, block]);
      },
      decompress(bytes) {
        if (!bytes.subarray(0, XERIAL_MAGIC.length).equals(XERIAL_MAGIC)) return uncompress(bytes);
        const blocks: Buffer[] = [];
        for (let start = XERIAL_HEADER.length; start < bytes.length;) {
          const end = start + 4 + bytes.readUInt32BE(start);
          blocks.push(uncompress(bytes.subarray(start + 4, end)));
          start = end;
        }
        return Buffer.concat(blocks);
      },
    };
  },
  async lz4() {
    const { compressFrameSync, decompressFrameSync } = await import('lz4-napi');
    return { compress: (bytes) => compressFrameSync(bytes), decompress: decompressFrameSync };
  },
  zstd: async () => ({ compress: compressZstandard, decompress: decompressZstandard }),
};

const loaded: Partial<Record<Compression, Promise<Codec>>> = {};
const codec = (name: Compression): Promise<Codec> => (loaded[name] ??= LOADERS[name]());

export const codecId = (name: Compression): number => COMPRESSIONS.indexOf(name);

export async function compress(name: Compression, bytes: Buffer): Promise<Uint8Array> {
  return (await codec(name)).compress(bytes);
}

export async function decompress(id: number, bytes: Buffer): Promise<Buffer> {
  const name = COMPRESSIONS[id];
  if (name === undefined) throw new Error(`the codec ${id} is unknown`);
  const plain = await (await codec(name)).decompress(bytes);
  return Buffer.from(plain.buffer, plain.byteOffset, plain.byteLength);
}
