const HEADER_BYTES = 5;
const COPY_DATA = 'd'.charCodeAt(0);
/** Up to this length a loop is quicker than a call of `copyWithin`. */
const SHORT = 48;

export interface Sifted {
  /** The bodies of the CopyData messages, joined. */
  readonly data: Buffer;
  /** The bytes of all other messages. */
  readonly others: readonly Buffer[];
}

/**
 * The server wraps each row of a COPY in a message. This strips the wrappers off a socket's chunks in place,
 * and makes no object for a row, which takes a fraction of the time that `pg`'s parser needs.
 */
export class CopyDataSieve {
  /** The start of a header that a chunk ended in. */
  private held: Buffer | undefined;
  private unread = 0;
  private inData = false;

  sift(chunk: Buffer): Sifted {
    const bytes = this.held ? Buffer.concat([this.held, chunk]) : chunk;
    const others: Buffer[] = [];
    let { unread, inData } = this;
    let from = 0;
    let to = 0;
    while (from < bytes.length) {
      if (unread === 0) {
        if (from + HEADER_BYTES > bytes.length) break;
        inData = bytes[from] === COPY_DATA;
        // The length counts itself, but not the byte before it.
        unread = 1 + bytes.readInt32BE(from + 1);
        if (inData) {
          from += HEADER_BYTES;
          unread -= HEADER_BYTES;
        }
      }
      const length = Math.min(unread, bytes.length - from);
      if (!inData) others.push(Buffer.from(bytes.subarray(from, from + length)));
      else if (length > SHORT) bytes.copyWithin(to, from, from + length);
      else for (let index = 0; index < length; index++) bytes[to + index] = bytes[from + index]!;
      if (inData) to += length;
      from += length;
      unread -= length;
    }
    this.held = from < bytes.length ? bytes.subarray(from) : undefined;
    this.unread = unread;
    this.inData = inData;
    return { data: bytes.subarray(0, to), others };
  }

  /** What it has kept back, for whoever reads the socket next. */
  get rest(): Buffer | undefined {
    return this.held;
  }
}
