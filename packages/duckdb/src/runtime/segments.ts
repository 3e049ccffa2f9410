const QUOTE = 0x22;
const LINE_FEED = 0x0a;
const NO_BYTES = new Uint8Array();

/**
 * Cuts a CSV stream into pieces of whole rows, each of about `size` bytes. A piece is good until the next is asked
 * for: fresh buffers of this size would keep the garbage collector busy for longer than the copying takes.
 * The pieces start at `firstSize` and double. A `null` among the chunks ends a piece early.
 */
export async function* segments(
  bytes: AsyncIterable<Uint8Array | null>,
  fullSize: number,
  firstSize = fullSize,
): AsyncGenerator<Buffer> {
  let buffer = Buffer.alloc(0);
  let length = 0;
  let size = firstSize;
  let wanted = size;
  for await (const given of bytes) {
    const chunk = given ?? NO_BYTES;
    if (length + chunk.length > buffer.length) {
      const needed = length + chunk.length;
      const larger = Buffer.allocUnsafe(Math.min(4 * needed, Math.max(needed, wanted) + size / 8));
      buffer.copy(larger, 0, 0, length);
      buffer = larger;
    }
    buffer.set(chunk, length);
    length += chunk.length;
    if (given && length < wanted) continue;
    const end = endOfLastRow(buffer.subarray(0, length));
    if (end > 0) yield buffer.subarray(0, end);
    buffer.copyWithin(0, end, length);
    length -= end;
    if (given) size = Math.min(fullSize, size * 2);
    wanted = Math.max(size, length * 2);
  }
  if (length > 0) yield buffer.subarray(0, length);
}

/** The chunks, with a `null` each time that the source has kept its rows waiting for `patience` milliseconds in all. */
export async function* withCuts(
  bytes: AsyncGenerator<Uint8Array>,
  patience: number,
): AsyncGenerator<Uint8Array | null> {
  let left = Infinity;
  try {
    for (let next = bytes.next(); ;) {
      const started = performance.now();
      const step = left === Infinity ? await next : await within(next, left);
      if (step?.done) return;
      left = step ? Math.min(patience, left - (performance.now() - started)) : Infinity;
      yield step && step.value;
      if (step && left <= 0) {
        left = Infinity;
        yield null;
      }
      if (step) next = bytes.next();
    }
  } finally {
    await bytes.return(undefined);
  }
}

function within<T>(work: Promise<T>, milliseconds: number): Promise<T | null> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(resolve, milliseconds, null);
    void work.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}

function endOfLastRow(csv: Buffer): number {
  if (!csv.includes(QUOTE)) return csv.lastIndexOf(LINE_FEED) + 1;
  return countRows(csv).end;
}

/**
 * The rows of a segment, the bytes of the longest, and where the last line feed ends one. The buffer starts with a
 * row, so a line feed does that if an even number of quotes comes before it.
 */
export function countRows(csv: Buffer): { count: number; longest: number; end: number } {
  let count = 0;
  let longest = 0;
  let start = 0;
  let quoted = false;
  for (let index = 0, { length } = csv; index < length; index++) {
    const byte = csv[index]!;
    if (byte > QUOTE) continue;
    if (byte === QUOTE) quoted = !quoted;
    if (byte !== LINE_FEED || quoted) continue;
    count++;
    longest = Math.max(longest, index + 1 - start);
    start = index + 1;
  }
  return start < csv.length
    ? { count: count + 1, longest: Math.max(longest, csv.length - start), end: start }
    : { count, longest, end: start };
}

/** True if a line has `length` bytes or more, and false if none has a quarter of that. */
export function mayHaveLongLine(csv: Buffer, length: number): boolean {
  for (let start = 0, step = length / 4; start + step <= csv.length; start += step)
    if (!csv.subarray(start, start + step).includes(LINE_FEED)) return true;
  return false;
}

/** Looks at the first segment, and at whether another follows a short one. `all` starts with the first. */
export async function peek(
  source: AsyncGenerator<Buffer>,
  shortBytes: number,
): Promise<{ first: Buffer | undefined; isOnly: boolean; all: AsyncIterable<Buffer> }> {
  const seen: Buffer[] = [];
  let next = await source.next();
  if (!next.done && next.value.length <= shortBytes) {
    seen.push(Buffer.from(next.value));
    next = await source.next();
  }
  if (!next.done) seen.push(next.value);
  async function* all(): AsyncGenerator<Buffer> {
    try {
      yield* seen.splice(0);
      yield* source;
    } finally {
      await source.return(undefined);
    }
  }
  return { first: seen[0], isOnly: next.done === true, all: all() };
}
