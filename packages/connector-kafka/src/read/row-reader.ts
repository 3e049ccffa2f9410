import {
  MillraceError,
  type Column,
  type Page,
  type RowKind,
  type StatementContext,
  type Value,
} from '@millrace/core';
import { fetchRange, type Range } from '../client/fetch.js';
import { isBadRecord, SchemaNeeded } from '../formats/format.js';
import type { RecordCursor } from '../records/batch.js';
import type { MetadataColumn } from '../table/metadata-columns.js';
import type { Source } from '../table/source.js';
import type { RecordTest } from './filters.js';

/** How much more may be read. The reader counts it down. */
export interface Budget {
  rows: number;
  bytes: number;
}

export interface Reading extends Pick<StatementContext, 'signal' | 'deadLetter'> {
  readonly accepts?: RecordTest;
  readonly budget?: Budget;
}

const PAGE_ROWS = 2048;
const PAGE_BYTES = 4 * 2 ** 20;

/** Reads ranges of a topic as pages of the given columns, one range after another. */
export class RowReader {
  /** Where the range that was read last goes on. That is its end, unless the budget ran out. */
  position = 0;
  recordsRead = 0;
  deadLetters = 0;
  private readonly budget: Budget;
  private readonly decode: (record: RecordCursor) => void;
  private cells: Value[][];
  private rowCount = 0;
  private bytes = 0;
  private partition = 0;

  constructor(
    private readonly source: Source,
    columns: readonly (Column | MetadataColumn)[],
    private readonly reading: Reading,
  ) {
    const { layout } = source;
    this.budget = reading.budget ?? { rows: Infinity, bytes: Infinity };
    this.cells = columns.map(() => []);
    const decoder = layout.decoder(columns.map(({ name }) => name));
    const origins = columns.map((column) => ('read' in column ? column : layout.columns.indexOf(column)));
    let current: RecordCursor;
    const emit = (row: readonly Value[], kind: RowKind): void => {
      for (let index = 0; index < origins.length; index++) {
        const origin = origins[index]!;
        this.cells[index]!.push(
          typeof origin === 'number' ? row[origin]! : origin.read(current, this.partition, kind),
        );
      }
      this.rowCount++;
      this.budget.rows--;
    };
    this.decode = (record) => decoder((current = record), emit);
  }

  get isSpent(): boolean {
    return this.budget.rows <= 0 || this.budget.bytes <= 0;
  }

  async *pages(range: Range): AsyncGenerator<Page> {
    const { accepts, signal } = this.reading;
    [this.partition, this.position] = [range.partition, range.start];
    if (this.isSpent) return;
    batches: for await (const batch of fetchRange(this.source.catalog.cluster, range, 'committed', signal)) {
      for (const record = await batch.records(); record.next() && record.offset < range.end;) {
        if (record.offset < range.start || (accepts && !accepts(record, range.partition))) continue;
        for (let needed; (needed = this.take(record));) await needed.load();
        this.position = record.offset + 1;
        if (this.isSpent) break batches;
        if (this.rowCount >= PAGE_ROWS || this.bytes >= PAGE_BYTES) yield this.flush();
      }
    }
    if (!this.isSpent) this.position = Math.max(range.start, range.end);
    if (this.rowCount > 0) yield this.flush();
  }

  private take(record: RecordCursor): SchemaNeeded | undefined {
    try {
      this.decode(record);
    } catch (error) {
      if (error instanceof SchemaNeeded) return error;
      this.reject(record, error);
    }
    const size = record.keyLength + record.valueLength + 2;
    this.bytes += size;
    this.budget.bytes -= size;
    this.recordsRead++;
    return undefined;
  }

  private reject(record: RecordCursor, cause: unknown): void {
    if (!(cause instanceof MillraceError)) throw cause;
    const { name } = this.source.topic;
    const place = `partition ${this.partition}, offset ${record.offset}`;
    const { deadLetter } = this.reading;
    if (deadLetter && isBadRecord(cause)) {
      // Copies, or each letter would keep a whole fetch in memory.
      const [key, value] = [record.key && Buffer.from(record.key), record.value && Buffer.from(record.value)];
      deadLetter({ source: name, place, reason: cause.message, key, value });
      this.deadLetters++;
      return;
    }
    const advice = isBadRecord(cause) ? " SET 'errors.dead-letter-table' puts such records aside." : '';
    const message = `Cannot read the record at topic ${name}, ${place}. ${cause.message}.${advice}`;
    throw new MillraceError(cause.code, message, { cause });
  }

  private flush(): Page {
    const page = { rowCount: this.rowCount, columns: this.cells };
    this.cells = this.cells.map(() => []);
    this.rowCount = this.bytes = 0;
    return page;
  }
}
