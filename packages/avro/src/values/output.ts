const EXACT_LONG = 2n ** 52n;

/** Writes Avro's binary encoding into a buffer that grows. */
export class Output {
  length = 0;
  /** How deep the value being written is within recursive types. */
  depth = 0;
  private buffer = Buffer.allocUnsafe(1024);

  byte(value: number): void {
    this.reserve(1);
    this.buffer[this.length++] = value;
  }

  /** A number must be a whole one, less than 2^52 in size. */
  long(value: number | bigint): void {
    if (typeof value === 'bigint' && (value >= EXACT_LONG || value <= -EXACT_LONG)) {
      let rest = (value << 1n) ^ (value >> 63n);
      for (; rest > 127n; rest >>= 7n) this.byte(Number(rest & 127n) | 128);
      this.byte(Number(rest));
      return;
    }
    const number = Number(value);
    let rest = number < 0 ? -2 * number - 1 : 2 * number;
    for (; rest > 127; rest = Math.floor(rest / 128)) this.byte((rest & 127) | 128);
    this.byte(rest);
  }

  float(value: number): void {
    this.reserve(4);
    this.length = this.buffer.writeFloatLE(value, this.length);
  }

  double(value: number): void {
    this.reserve(8);
    this.length = this.buffer.writeDoubleLE(value, this.length);
  }

  fixed(bytes: Uint8Array): void {
    this.reserve(bytes.length);
    this.buffer.set(bytes, this.length);
    this.length += bytes.length;
  }

  bytes(bytes: Uint8Array): void {
    this.long(bytes.length);
    this.fixed(bytes);
  }

  string(text: string): void {
    const length = Buffer.byteLength(text);
    this.long(length);
    this.reserve(length);
    this.length += this.buffer.write(text, this.length);
  }

  /** Gives a copy of what was written, and starts afresh. */
  take(): Buffer {
    const written = Buffer.from(this.buffer.subarray(0, this.length));
    this.length = 0;
    return written;
  }

  private reserve(length: number): void {
    if (this.length + length <= this.buffer.length) return;
    const grown = Buffer.allocUnsafe(2 * (this.length + length));
    this.buffer.copy(grown, 0, 0, this.length);
    this.buffer = grown;
  }
}
