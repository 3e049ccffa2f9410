import { MillraceError, type Column, type Page, type Rows, type StatementContext } from '@millrace/core';
import { errorTypeOf } from '../client/errors.js';
import { fetchRange, type Range } from '../client/fetch.js';
import { ParquetCollector } from '../columnar/parquet-collector.js';
import { isBadRecord, FetchNeeded } from '../formats/format.js';
import type { RecordCursor } from '../records/batch.js';
import type { MappedTopic } from '../table/mapped-topic.js';
import { PageCollector, type Collector } from './collector.js';
import type { RecordTest } from './filters.js';

export interface ReadOptions extends Pick<StatementContext, 'signal' | 'runtime' | 'deadLetter'> {
  readonly accepts?: RecordTest;
  /** It stops once it has this many rows, or has read this many bytes. */
  readonly maxRows?: number;
  readonly maxBytes?: number;
  /** Is called for each record, with the number of its rows and its time. */
  readonly onRows?: (count: number, partition: number, time: number) => void;
  /** It throws if what was fetched must not be used. */
  readonly afterFetching?: () => Promise<void>;
  /** The error for an offset that the partition no longer has. */
  removed(partition: number, offset: number): MillraceError;
}

/** Reads ranges of a topic once, one after another. */
export class RowReader {
  /** The next offset in each partition that was read: its range's end, unless a limit was reached first. */
  readonly positions: Map<number, number> = new Map();
  recordsRead = 0;
  deadLetters = 0;
  private rowsLeft: number;
  private bytesLeft: number;
  private bytesCollected = 0;

  constructor(
    private readonly table: MappedTopic,
    private readonly ranges: readonly Range[],
    private readonly options: ReadOptions,
  ) {
    this.rowsLeft = options.maxRows ?? Infinity;
    this.bytesLeft = options.maxBytes ?? Infinity;
  }

  async rows(columns: readonly Column[]): Promise<Rows> {
    if (this.ranges.length === 0) return { form: 'pages', pages: [] };
    const { mapping } = this.table;
    const path = await this.options.runtime.spoolPath('.parquet');
    const parquet = ParquetCollector.create(mapping, columns, path);
    const decoding = { hasDeadLetterTable: this.options.deadLetter !== undefined };
    if (!parquet) return { form: 'pages', pages: this.pages(new PageCollector(mapping, columns, decoding)) };
    for await (const full of this.fill(parquet)) await full.flush();
    return { form: 'relation', ...(await parquet.finish()) };
  }

  private async *pages(collector: PageCollector): AsyncGenerator<Page> {
    for await (const full of this.fill(collector)) yield full.take();
    collector.finish();
  }

  private get isAtLimit(): boolean {
    return this.rowsLeft <= 0 || this.bytesLeft <= 0;
  }

  /** Yields the collector whenever it must be emptied. */
  private async *fill<C extends Collector>(collector: C): AsyncGenerator<C> {
    const { cluster } = this.table.catalog;
    for (const range of this.ranges) {
      if (this.isAtLimit) break;
      this.positions.set(range.partition, range.start);
      try {
        for await (const batch of fetchRange(cluster, range, 'committed', this.options.signal)) {
          const record = await batch.records();
          for (let pause; (pause = this.collect(record, range, collector));) {
            if (pause instanceof FetchNeeded) await pause.load();
            else yield collector;
          }
          if (this.isAtLimit) break;
        }
      } catch (error) {
        if (errorTypeOf(error) !== 'OFFSET_OUT_OF_RANGE') throw error;
        throw this.options.removed(range.partition, this.positions.get(range.partition)!);
      }
      if (!this.isAtLimit) this.positions.set(range.partition, range.end);
    }
    await this.options.afterFetching?.();
    if (collector.rowCount > 0) yield collector;
  }

  /** Goes through a batch until its end, or until it must pause. It is synchronous, since it runs for every record. */
  private collect(
    record: RecordCursor,
    range: Range,
    collector: Collector,
  ): FetchNeeded | 'full' | undefined {
    const [{ accepts }, { capacity }, { partition }] = [this.options, collector, range];
    let position = this.positions.get(partition)!;
    try {
      while (!this.isAtLimit && record.next() && record.offset < range.end) {
        if (record.offset < range.start || (accepts && !accepts(record, partition))) continue;
        const { rowCount } = collector;
        try {
          const time = collector.add(record, partition) ?? record.timestamp;
          this.options.onRows?.(collector.rowCount - rowCount, partition, time);
        } catch (error) {
          if (!(error instanceof FetchNeeded)) this.reject(record, partition, error);
          else {
            record.repeat();
            return error;
          }
        }
        const size = record.keyLength + record.valueLength + 2;
        position = record.offset + 1;
        this.recordsRead++;
        this.rowsLeft -= collector.rowCount - rowCount;
        this.bytesLeft -= size;
        this.bytesCollected = rowCount === 0 ? size : this.bytesCollected + size;
        if (
          collector.rowCount >= capacity.rows ||
          (collector.rowCount > 0 && this.bytesCollected >= capacity.bytes)
        )
          return 'full';
      }
      return undefined;
    } finally {
      this.positions.set(partition, position);
    }
  }

  private reject(record: RecordCursor, partition: number, cause: unknown): void {
    if (!(cause instanceof MillraceError)) throw cause;
    const { name } = this.table.topic;
    const place = `partition ${partition}, offset ${record.offset}`;
    const { deadLetter } = this.options;
    if (deadLetter && isBadRecord(cause)) {
      // Copies, or each letter would keep a whole fetch in memory.
      const [key, value] = [record.key && Buffer.from(record.key), record.value && Buffer.from(record.value)];
      deadLetter({ source: name, place, reason: cause.message, key, value });
      this.deadLetters++;
      return;
    }
    const advice = isBadRecord(cause) ? " SET 'errors.dead-letter-table' puts such records aside." : '';
    const message = `Cannot read the record at topic ${name}, ${place}. ${cause.message.replace(/\.$/, '')}.${advice}`;
    throw new MillraceError(cause.code, message, { cause });
  }
}
