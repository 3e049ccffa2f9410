import { MillraceError, typeName, type DataType, type Value } from '@millrace/core';
import { converter } from './convert.js';
import { corrupt, utf8, type Format } from './format.js';

type Accessor = 'Int8' | 'Int16BE' | 'Int32BE' | 'BigInt64BE' | 'FloatBE' | 'DoubleBE';

/** Big-endian, as Kafka's own serialisers write numbers. */
const NUMBERS: Partial<Record<DataType['kind'], readonly [Accessor, size: number]>> = {
  tinyint: ['Int8', 1],
  smallint: ['Int16BE', 2],
  integer: ['Int32BE', 4],
  bigint: ['BigInt64BE', 8],
  real: ['FloatBE', 4],
  double: ['DoubleBE', 8],
};

/** The bytes are the one column's value. */
export function rawFormat(type: DataType): Format {
  const of = (decode: Format['decode'], encode: (value: Value) => Uint8Array): Format => ({
    type,
    decode,
    encoder: async () => encode,
    ...((type.kind === 'binary' || (type.kind === 'string' && type.length === undefined)) && {
      binary: { body: type.kind, prefixLength: () => 0, rewrite: (bytes) => bytes },
    }),
  });
  if (type.kind === 'binary') {
    return of(
      (bytes) => bytes,
      (value) => value as Uint8Array,
    );
  }
  if (type.kind === 'string' || type.kind === 'json' || type.kind === 'uuid') {
    const convert = converter(type, 'text');
    return of(
      (bytes) => convert(utf8(bytes)),
      (value) => Buffer.from(value as string),
    );
  }
  const [accessor, size] = NUMBERS[type.kind] ?? [];
  if (accessor === undefined || size === undefined) {
    const message = `The format 'raw' holds one string, byte string or number, and not ${typeName(type)}`;
    throw new MillraceError('NOT_SUPPORTED', message);
  }
  return of(
    (bytes) => {
      if (bytes.length !== size)
        throw corrupt(`A raw ${typeName(type)} has ${size} bytes, not ${bytes.length}`);
      return bytes[`read${accessor}`]();
    },
    (value) => {
      const bytes = Buffer.alloc(size);
      bytes[`write${accessor}`](value as never);
      return bytes;
    },
  );
}
