const HEADER_BYTES = 5;
const WORD = 4;
const COPY_DATA = 'd'.charCodeAt(0);
/** Up to this length a loop is quicker than a call of `copyWithin`. */
const SHORT = 128;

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
    const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    const size = bytes.length;
    const others: Buffer[] = [];
    let { unread, inData } = this;
    let from = 0;
    let to = 0;
    while (from < size) {
      if (unread === 0) {
        if (from + HEADER_BYTES > size) break;
        inData = bytes[from] === COPY_DATA;
        // The length counts itself, but not the byte before it.
        unread = 1 + view.getInt32(from + 1);
        if (inData) {
          from += HEADER_BYTES;
          unread -= HEADER_BYTES;
        }
      }
      const length = Math.min(unread, size - from);
      if (!inData) others.push(Buffer.from(bytes.subarray(from, from + length)));
      else if (length > SHORT || from - to < WORD || from + length + WORD > size)
        bytes.copyWithin(to, from, from + length);
      // The last word may run over, into the gap that the wrappers have left.
      else
        for (let at = 0; at < length; at += WORD)
          view.setInt32(to + at, view.getInt32(from + at, true), true);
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
