import { asBuffer } from './input.js';

export function formatDecimal(unscaled: number | bigint, scale: number): string {
  if (scale <= 0) return unscaled == 0 ? '0' : String(unscaled) + '0'.repeat(-scale);
  const digits = String(unscaled < 0 ? -unscaled : unscaled).padStart(scale + 1, '0');
  return `${unscaled < 0 ? '-' : ''}${digits.slice(0, -scale)}.${digits.slice(-scale)}`;
}

/** The unscaled value, or undefined for a text that is no decimal or that has digits beyond the scale. */
export function parseDecimal(text: string, scale: number): bigint | undefined {
  const [, whole, fraction = ''] = /^(-?\d+)(?:\.(\d+))?$/.exec(text) ?? [];
  if (whole === undefined || /[^0]/.test(fraction.slice(scale))) return undefined;
  return BigInt(whole + fraction.slice(0, scale).padEnd(scale, '0'));
}

/** Reads big-endian two's complement. */
export function bigintFromBytes(bytes: Uint8Array): bigint {
  if (bytes.length === 0) return 0n;
  return BigInt.asIntN(8 * bytes.length, BigInt(`0x${asBuffer(bytes).toString('hex')}`));
}

/** Writes big-endian two's complement, in as few bytes as hold the value and at least `leastSize`. */
export function bigintToBytes(value: bigint, leastSize = 1): Buffer {
  const magnitude = value < 0n ? ~value : value;
  const size = Math.max(leastSize, (magnitude.toString(2).length >> 3) + 1);
  const hex = BigInt.asUintN(8 * size, value).toString(16);
  return Buffer.from(hex.padStart(2 * size, '0'), 'hex');
}
