const C1 = 0xcc9e2d51;
const C2 = 0x1b873593;
const STEP = 0xe6546b64;
const FINAL = [0x85ebca6b, 0xc2b2ae35] as const;

const rotate = (word: number, bits: number): number => (word << bits) | (word >>> (32 - bits));
const scramble = (word: number): number => Math.imul(rotate(Math.imul(word, C1), 15), C2);

/** MurmurHash3, x86, 32 bits, as a signed integer. */
export function murmur3(bytes: Uint8Array, seed: number): number {
  const view = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  const whole = bytes.length & ~3;
  let hash = seed;
  for (let at = 0; at < whole; at += 4) {
    hash = (Math.imul(rotate(hash ^ scramble(view.readInt32LE(at)), 13), 5) + STEP) | 0;
  }
  if (whole < bytes.length) hash ^= scramble(view.readUIntLE(whole, bytes.length - whole));
  hash ^= bytes.length;
  hash = Math.imul(hash ^ (hash >>> 16), FINAL[0]);
  hash = Math.imul(hash ^ (hash >>> 13), FINAL[1]);
  return hash ^ (hash >>> 16);
}

const unsigned = (number: number): string => `${number}::UBIGINT`;
const low = (sql: string): string => `((${sql}) & ${unsigned(2 ** 32 - 1)})`;
// A product with 2^32 + 1 holds the word twice, so the word's expression need not be spelled twice.
const rotated = (sql: string, bits: number): string =>
  low(`(${sql} * ${unsigned(2 ** 32 + 1)}) >> ${unsigned(32 - bits)}`);
const times = (sql: string, factor: number): string => low(`${sql} * ${unsigned(factor)}`);
const scrambled = (word: string): string => times(rotated(times(word, C1), 15), C2);
const shifted = (sql: string, bits: number): string => `xor(${sql}, ${sql} >> ${unsigned(bits)})`;

/** The same hash in SQL, where it runs on vectors. Words and hashes are UBIGINTs below 2^32. */
export const murmurSql = {
  unsigned,
  /** The low and the high word of a BIGINT. */
  wordsOfLong: (sql: string): [string, string] => [
    `CAST((${sql}) & 4294967295 AS UBIGINT)`,
    `CAST(((${sql}) >> 32) & 4294967295 AS UBIGINT)`,
  ],
  /** The list of little-endian words in hexadecimal text whose length is a multiple of 8. */
  wordsOfHex: (hex: string): string =>
    `list_transform(list_transform(regexp_extract_all(${hex}, '.{8}'), lambda digits: CAST('0x' || digits AS UBIGINT)), ` +
    'lambda w: (w >> 24) | ((w >> 8) & 65280) | ((w & 65280) << 8) | ((w & 255) << 24))',
  mix: (hash: string, word: string): string =>
    low(`${rotated(`xor(${hash}, ${scrambled(word)})`, 13)} * ${unsigned(5)} + ${unsigned(STEP)}`),
  /** Mixes in the last one to three bytes. A word of 0 changes nothing. */
  mixTail: (hash: string, word: string): string => `xor(${hash}, ${scrambled(word)})`,
  /** It spells its arguments eight times, so give it names. */
  finish: (hash: string, length: string): string =>
    shifted(
      times(shifted(times(shifted(`xor(${hash}, CAST(${length} AS UBIGINT))`, 16), FINAL[0]), 13), FINAL[1]),
      16,
    ),
};
