const QUOTE = 0x22;
const LINE_FEED = 0x0a;

/** Cuts a CSV stream into pieces of whole rows, each of about `size` bytes. */
export async function* segments(bytes: AsyncIterable<Uint8Array>, size: number): AsyncGenerator<Buffer> {
  let parts: Uint8Array[] = [];
  let length = 0;
  let wanted = size;
  for await (const chunk of bytes) {
    // A copy, since a driver may use its buffer again.
    parts.push(Buffer.from(chunk));
    length += chunk.length;
    if (length < wanted) continue;
    const all = Buffer.concat(parts, length);
    const end = endOfLastRow(all);
    if (end > 0) yield all.subarray(0, end);
    parts = [Buffer.from(all.subarray(end))];
    length -= end;
    wanted = Math.max(size, length * 2);
  }
  if (length > 0) yield Buffer.concat(parts, length);
}

/** The buffer starts with a row, so a line feed ends one if an even number of quotes comes before it. */
function endOfLastRow(csv: Buffer): number {
  if (!csv.includes(QUOTE)) return csv.lastIndexOf(LINE_FEED) + 1;
  let end = 0;
  let quoted = false;
  for (let index = 0; index < csv.length; index++) {
    const byte = csv[index];
    if (byte === QUOTE) quoted = !quoted;
    else if (byte === LINE_FEED && !quoted) end = index + 1;
  }
  return end;
}

/** `only` is the first segment, if it is short and no other follows. */
export async function peek(
  source: AsyncGenerator<Buffer>,
  shortBytes: number,
): Promise<{ only: Buffer | undefined; all: AsyncIterable<Buffer> }> {
  const seen: Buffer[] = [];
  let next = await source.next();
  if (!next.done) seen.push(next.value);
  if (!next.done && next.value.length <= shortBytes) {
    next = await source.next();
    if (!next.done) seen.push(next.value);
  }
  async function* all(): AsyncGenerator<Buffer> {
    try {
      yield* seen.splice(0);
      yield* source;
    } finally {
      await source.return(undefined);
    }
  }
  return { only: next.done ? seen[0] : undefined, all: all() };
}
