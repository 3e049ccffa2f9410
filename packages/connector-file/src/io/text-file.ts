import { isUtf8 } from 'node:buffer';
import { createReadStream, createWriteStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { Readable } from 'node:stream';
import { text as joined } from 'node:stream/consumers';
import { finished, pipeline } from 'node:stream/promises';
import { createGunzip } from 'node:zlib';
import { MillraceError, throwIfCancelled, type StatementContext } from '@millrace/core';
import type { SourceFile } from '../format.js';
import { decode, encodingOfBom, inspectNonUtf8, isDecodingError, utf16WithoutBom } from './encoding.js';
import { withFileErrors, place } from './errors.js';
import { readHead } from './paths.js';

const HEAD_BYTES = 256 * 1024;
const CHUNK_BYTES = 2 ** 20;

const NOT_TEXT: readonly [start: string, what: string][] = [
  ['PK\x03\x04', 'a zip archive or an Excel workbook. Name it .zip or .xlsx, outside any other archive'],
  ['\xd0\xcf\x11\xe0', 'an Excel workbook of the old kind. Save it as .xlsx'],
  ['\x28\xb5\x2f\xfd', 'compressed with zstd. End its name in .zst, outside any other archive'],
  ['\xfd7zXZ', 'compressed with xz. Unpack it, or use gzip'],
  ['\xff\xfe\0\0', 'in UTF-32. Save it as UTF-8'],
  ['PAR1\x15', "a Parquet file. Name it .parquet, or give the option 'format'"],
];

/** A file's text as plain UTF-8: the file itself if it is that already, and otherwise a spooled copy. */
export class TextFile {
  gzip = false;
  byteOrderMark = false;
  encoding = 'utf-8';
  /** The start of the text. */
  head = '';
  headIsWhole = false;
  private encodingIsKnown = false;
  private asUtf8: Promise<void> | undefined;

  private constructor(
    public path: string,
    readonly label: string,
    private readonly context: StatementContext,
  ) {}

  static async open(
    file: SourceFile,
    encoding: string | undefined,
    context: StatementContext,
  ): Promise<TextFile> {
    const text = new TextFile(file.path, file.label, context);
    await text.reading(() => text.prepare(encoding));
    return text;
  }

  async *chunks(): AsyncGenerator<string> {
    if (this.headIsWhole) return void (yield this.head);
    await this.ensureUtf8();
    yield* decode(this.bytes(), 'utf-8');
  }

  /**
   * Looks through about the first `length` bytes for short patterns of ASCII, and stops at a match. `longestLine` counts
   * only the lines that span two chunks, so it is exact only for long ones.
   */
  search(patterns: readonly RegExp[], length: number): Promise<{ found: boolean; longestLine: number }> {
    return this.reading(async () => {
      let [overlap, read, lineStart, longestLine] = ['', 0, 0, 0];
      for await (const bytes of this.bytes()) {
        const text = bytes.toString('latin1');
        overlap += text.slice(0, 64);
        if (patterns.some((pattern) => pattern.test(overlap) || pattern.test(text)))
          return { found: true, longestLine };
        const lineEnd = text.indexOf('\n');
        longestLine = Math.max(longestLine, read + (lineEnd < 0 ? text.length : lineEnd) - lineStart);
        if (lineEnd >= 0) lineStart = read + text.lastIndexOf('\n') + 1;
        if ((read += bytes.length) >= length) break;
        overlap = text.slice(-64);
      }
      return { found: false, longestLine };
    });
  }

  size(): Promise<number> {
    return this.reading(async () => (await stat(this.path)).size);
  }

  /** The last few characters. */
  tail(): Promise<string> {
    return this.reading(async () => {
      const start = Math.max(0, (await stat(this.path)).size - 64);
      return joined(createReadStream(this.path, { start }));
    });
  }

  /** The path of the text with no byte-order mark, for a reader that would refuse one. */
  async pathWithoutBom(): Promise<string> {
    if (this.byteOrderMark && this.encoding === 'utf-8') {
      await (this.asUtf8 ??= this.reading(() => this.transcode('utf-8')));
    }
    return this.path;
  }

  /** Changing a file must not change its encoding behind the user's back. */
  refuseRewriteUnlessUtf8(): void {
    if (this.encoding !== 'utf-8')
      throw cannotRewrite(this.label, `is in ${this.encoding}, and Millrace writes UTF-8`);
  }

  private reading<T>(work: () => Promise<T>): Promise<T> {
    return withFileErrors(`Cannot read ${this.label}`, this.context.signal, work);
  }

  private async *bytes(): AsyncGenerator<Buffer> {
    for await (const bytes of createReadStream(this.path, { highWaterMark: CHUNK_BYTES })) {
      throwIfCancelled(this.context.signal);
      yield bytes as Buffer;
    }
  }

  private async prepare(given: string | undefined): Promise<void> {
    let head = await readHead(this.path, HEAD_BYTES);
    if (head[0] === 0x1f && head[1] === 0x8b) {
      // zlib checks the length and the checksum, so a download that was cut short fails here.
      const plain = await this.context.runtime.spoolPath('.txt');
      await pipeline(this.bytes(), createGunzip({ chunkSize: CHUNK_BYTES }), createWriteStream(plain));
      [this.path, this.gzip] = [plain, true];
      head = await readHead(plain, HEAD_BYTES);
    }
    const [, what] = NOT_TEXT.find(([start]) => head.toString('latin1', 0, start.length) === start) ?? [];
    if (what) throw new MillraceError('NOT_SUPPORTED', `${this.label} is ${what}`);

    const marked = encodingOfBom(head);
    this.byteOrderMark = marked !== undefined;
    const known = marked ?? given ?? utf16WithoutBom(head);
    this.encodingIsKnown = known !== undefined;
    if (known && known !== 'utf-8') this.asUtf8 = this.transcode(known);
    if (this.asUtf8 || !isUtf8(wholeLines(head))) {
      await this.ensureUtf8();
      head = await readHead(this.path, HEAD_BYTES);
    }
    this.headIsWhole = head.length < HEAD_BYTES;
    this.head = new TextDecoder().decode(head, { stream: true });
  }

  /** Checks every byte. Opening checks only the head, since DuckDB checks the rest of a file that it reads. */
  private ensureUtf8(): Promise<void> {
    return (this.asUtf8 ??= this.reading(() =>
      finished(Readable.from(decode(this.bytes(), 'utf-8')).resume()).catch((error: unknown) => {
        if (!isDecodingError(error)) throw error;
        return this.readAsWindows1252();
      }),
    ));
  }

  private async readAsWindows1252(): Promise<void> {
    const { line, mixed, western, word } = await inspectNonUtf8(this.bytes());
    const problem = `The text at ${place(this.label, line)} is not UTF-8`;
    if (mixed || this.encodingIsKnown || !western) {
      throw new MillraceError(
        'INVALID_VALUE',
        `${problem}${mixed && western ? ', though other lines are' : ''}. Save the file as UTF-8, or name its encoding with 'file.encoding'`,
      );
    }
    // Five bytes decode to control characters, which a terminal would obey.
    const shown = (await joined(decode([word], 'windows-1252'))).replace(
      /\p{C}/gu,
      (control) => `\\x${control.charCodeAt(0).toString(16)}`,
    );
    this.context.warn(
      `${problem}, so the file was read as Windows-1252, which gives words such as '${shown}'. Set 'file.encoding' to confirm or change that`,
    );
    await this.transcode('windows-1252');
  }

  private async transcode(encoding: string): Promise<void> {
    const copy = await this.context.runtime.spoolPath('.txt');
    await pipeline(decode(this.bytes(), encoding), createWriteStream(copy)).catch((cause: unknown) => {
      if (!isDecodingError(cause)) throw cause;
      const message = `${this.label} is not valid ${encoding}. Name its encoding with 'file.encoding'`;
      throw new MillraceError('INVALID_VALUE', message, { cause });
    });
    [this.path, this.encoding] = [copy, encoding];
  }
}

export function cannotRewrite(label: string, reason: string): MillraceError {
  return new MillraceError(
    'NOT_SUPPORTED',
    `${label} cannot be changed in place: it ${reason}. Write a new file with CREATE TABLE … AS`,
  );
}

/** The head may end in the middle of a character. */
function wholeLines(head: Buffer): Buffer {
  return head.length < HEAD_BYTES ? head : head.subarray(0, head.lastIndexOf('\n') + 1);
}
