import { MillraceError, throwIfCancelled } from '@millrace/core';
import { createTopic } from '../client/admin.js';
import { waitUntil, type Cluster, type Topic } from '../client/cluster.js';
import { errorTypeOf } from '../client/errors.js';
import { fetchRange } from '../client/fetch.js';
import { listOffsets } from '../client/offsets.js';
import type { Transaction } from '../client/transaction.js';
import { BatchBuilder } from '../records/batch-builder.js';
import type { RecordBatch } from '../records/batch.js';

/** A null value removes the key. */
export type KeyValueEntry = readonly [key: string, value: Buffer | null];

const FORMAT_VERSION = 1;
/** Compaction drops tombstones and markers after a day, so a copy not refreshed for this long is read anew. */
const RELOAD_AFTER = 3_600_000;
const CONFIGS = { 'cleanup.policy': 'compact', 'segment.bytes': String(16 * 2 ** 20) };

export const toEntry = (key: string, value: object): KeyValueEntry => [
  key,
  Buffer.from(JSON.stringify({ version: FORMAT_VERSION, ...value })),
];

/**
 * A key-value store in a compacted topic of one partition, written in the transactions of the data.
 *
 * It reads uncommitted records and follows the markers itself. A reader of committed records would stop at
 * anyone's open transaction, and miss what others have committed since.
 */
export class KeyValueTopic {
  private committed = new Map<string, Buffer>();
  private pending = new Map<bigint, { entry: KeyValueEntry; offset: number }[]>();
  private topic: Topic | undefined;
  private position = 0;
  private refreshedAt = 0;
  private queue: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly cluster: Cluster,
    readonly name: string,
  ) {}

  /** Catches up with everything that was committed before the call. */
  refresh(signal: AbortSignal): Promise<void> {
    const refreshed = this.queue.then(() => this.catchUp(signal));
    this.queue = refreshed.catch(() => {});
    return refreshed;
  }

  keys(): string[] {
    return [...this.committed.keys()];
  }

  bytes(key: string): Buffer | undefined {
    return this.committed.get(key);
  }

  get<T>(key: string): T | undefined {
    const bytes = this.committed.get(key);
    if (!bytes) return undefined;
    const subject = `The entry ${key} of the topic ${this.name}`;
    let value: T & { version: unknown };
    try {
      value = JSON.parse(bytes.toString()) as typeof value;
    } catch (cause) {
      throw new MillraceError('CORRUPT_DATA', `${subject} is not JSON`, { cause });
    }
    if (value?.version === FORMAT_VERSION) return value;
    throw new MillraceError('NOT_SUPPORTED', `${subject} was written by a later release of Millrace`);
  }

  /** Creates the topic if need be, and gives the offset of the first entry. */
  async write(
    transaction: Transaction,
    entries: readonly KeyValueEntry[],
    signal: AbortSignal,
  ): Promise<number> {
    if (!this.topic) await this.create(signal);
    await transaction.join(this.name, [0]);
    const offsets: number[] = [];
    for (const [key, value] of entries) {
      const builder = new BatchBuilder('none');
      builder.add({ key: Buffer.from(key), value });
      offsets.push(await transaction.send(this.name, 0, await builder.finish()));
    }
    return offsets[0]!;
  }

  /**
   * Writes, and catches up with all that came before. What was read earlier may be from a leader that had been
   * replaced, but only the true one can take a write. So check again whatever the write depends on.
   */
  async writeAndRefresh(
    transaction: Transaction,
    entries: readonly KeyValueEntry[],
    signal: AbortSignal,
  ): Promise<void> {
    const offset = await this.write(transaction, entries, signal);
    if (this.position < offset) await this.refresh(signal);
  }

  /** Waits until no open transaction has written the key before `offset`. Gives false if time runs out. */
  awaitWriters(key: string, offset: number, timeout: number, signal: AbortSignal): Promise<boolean> {
    const isFree = (): boolean =>
      ![...this.pending.values()].flat().some((each) => each.entry[0] === key && each.offset < offset);
    return waitUntil(() => this.refresh(signal).then(isFree), timeout, signal);
  }

  private async create(signal: AbortSignal): Promise<void> {
    if (await this.cluster.findTopic(this.name, signal)) return;
    await createTopic(this.cluster, this.name, { partitions: 1, configs: CONFIGS }, signal).catch(
      (error: unknown) => {
        if (errorTypeOf(error) !== 'TOPIC_ALREADY_EXISTS') throw error;
        return this.cluster.topic(this.name, signal);
      },
    );
  }

  private async catchUp(signal: AbortSignal): Promise<void> {
    throwIfCancelled(signal);
    const topic = await this.cluster.findTopic(this.name, signal);
    const [end = 0] = topic ? await listOffsets(this.cluster, topic, 'end', signal) : [];
    if (topic?.id !== this.topic?.id || end < this.position || Date.now() - this.refreshedAt > RELOAD_AFTER) {
      // Into a copy, so that other statements never see half of the entries.
      const copy = new KeyValueTopic(this.cluster, this.name);
      await copy.readUpTo(end, signal);
      ({ committed: this.committed, pending: this.pending, position: this.position } = copy);
    } else await this.readUpTo(end, signal);
    this.topic = topic;
    this.refreshedAt = Date.now();
  }

  private async readUpTo(end: number, signal: AbortSignal): Promise<void> {
    const range = { topic: this.name, partition: 0, start: this.position, end };
    try {
      for await (const batch of fetchRange(this.cluster, range, 'uncommitted', signal)) {
        await this.take(batch);
        this.position = batch.lastOffset + 1;
      }
    } catch (cause) {
      if (errorTypeOf(cause) !== 'OFFSET_OUT_OF_RANGE') throw cause;
      const message = `Records of the topic ${this.name} have been deleted. It must have cleanup.policy=compact.`;
      throw new MillraceError('CORRUPT_DATA', message, { cause });
    }
  }

  private async take(batch: RecordBatch): Promise<void> {
    const written = (batch.isTransactional && this.pending.get(batch.producerId)) || [];
    if (batch.isControl) {
      this.pending.delete(batch.producerId);
      if (batch.marker() !== 'commit') return;
    } else {
      for (const record = await batch.records(); record.next();) {
        // A copy, or the entry would keep the whole fetch in memory.
        const value = record.value && Buffer.from(record.value);
        written.push({ entry: [String(record.key), value], offset: record.offset });
      }
      if (batch.isTransactional) return void this.pending.set(batch.producerId, written);
    }
    for (const [key, value] of written.map(({ entry }) => entry)) {
      if (value) this.committed.set(key, value);
      else this.committed.delete(key);
    }
  }
}
