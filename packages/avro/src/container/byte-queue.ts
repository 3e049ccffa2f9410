import { corrupt, limitExceeded, MAX_BLOCK_BYTES } from '../limits.js';
import { asBuffer, Input } from '../values/input.js';

const LONGEST_VARINT = 10;

/** Takes exact lengths from chunks of any size. */
export class ByteQueue {
  private buffer: Buffer = Buffer.alloc(0);

  constructor(private readonly chunks: AsyncIterator<Uint8Array> | Iterator<Uint8Array>) {}

  async isAtEnd(): Promise<boolean> {
    await this.fill(1);
    return this.buffer.length === 0;
  }

  async long(): Promise<number> {
    await this.fill(LONGEST_VARINT);
    const input = new Input(this.buffer);
    const value = Number(input.long());
    this.buffer = this.buffer.subarray(input.position);
    return value;
  }

  /** A length, and then that many bytes. */
  async bytes(): Promise<Buffer> {
    const length = await this.long();
    if (length < 0) throw corrupt(`It has the negative length ${length}`);
    if (length > MAX_BLOCK_BYTES) throw limitExceeded(`It claims a block of ${length} bytes`);
    return this.take(length);
  }

  async take(length: number): Promise<Buffer> {
    await this.fill(length);
    if (this.buffer.length < length) throw corrupt('It is cut short');
    const taken = this.buffer.subarray(0, length);
    this.buffer = this.buffer.subarray(length);
    return taken;
  }

  async close(): Promise<void> {
    await this.chunks.return?.();
  }

  private async fill(length: number): Promise<void> {
    const parts: Uint8Array[] = this.buffer.length > 0 ? [this.buffer] : [];
    for (let held = this.buffer.length; held < length;) {
      const next = await this.chunks.next();
      if (next.done) break;
      parts.push(next.value);
      held += next.value.length;
    }
    this.buffer = parts.length === 1 ? asBuffer(parts[0]!) : Buffer.concat(parts);
  }
}
