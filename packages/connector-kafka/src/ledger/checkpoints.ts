import { MillraceError, type Checkpoint, type Checkpoints } from '@millrace/core';
import type { Catalog } from '../catalog.js';
import type { Topic } from '../client/cluster.js';
import type { Transaction } from '../client/transaction.js';
import { BATCH_BYTES } from '../records/batch-builder.js';
import { toEntry, type KeyValueEntry } from './key-value-topic.js';
import { fencingIdOf, transact } from './transact.js';

interface StoredCheckpoint extends Omit<Checkpoint, 'state'> {
  /** The state can outgrow a record, so it is cut into this many entries of its own. */
  readonly stateParts?: number;
}

/** The checkpoints of the jobs that write to one topic. A new topic of the same name has none of them. */
export class TopicCheckpoints implements Checkpoints {
  private readonly prefix: string;

  constructor(
    private readonly catalog: Catalog,
    private readonly topic: Topic,
  ) {
    this.prefix = `${topic.name}/${topic.id}/`;
  }

  key(job: string): string {
    return `${this.prefix}job/${job}`;
  }

  async claim(job: string, { signal }: { signal: AbortSignal }): Promise<Checkpoint | undefined> {
    await this.catalog.begin(fencingIdOf(this.key(job)), 0, signal);
    await this.catalog.jobs.refresh(signal);
    const stored = this.stored(job);
    if (stored?.stateParts === undefined) return stored && withoutState(stored);
    const parts = this.stateKeys(job, stored.stateParts).map((key) => this.catalog.jobs.bytes(key));
    if (parts.every((part) => part !== undefined))
      return { ...withoutState(stored), state: Buffer.concat(parts) };
    throw new MillraceError(
      'CORRUPT_DATA',
      `The topic ${this.catalog.jobs.name} lacks a part of the state of the job ${job}`,
    );
  }

  async list({ signal }: { signal: AbortSignal }): Promise<Checkpoint[]> {
    const { jobs } = this.catalog;
    await jobs.refresh(signal);
    const keys = jobs.keys().filter((key) => key.startsWith(this.key('')));
    return keys.map((key) => withoutState(jobs.get<StoredCheckpoint>(key)!));
  }

  reset(job: string, { signal }: { signal: AbortSignal }): Promise<boolean> {
    const { jobs } = this.catalog;
    return transact(this.catalog, fencingIdOf(this.key(job)), 0, signal, async (transaction) => {
      await jobs.refresh(signal);
      const stored = this.stored(job);
      const keys = [this.key(job), ...this.stateKeys(job, stored?.stateParts)];
      if (stored) await jobs.write(transaction, removals(keys), signal);
      return stored !== undefined;
    });
  }

  /** Stores a checkpoint in a transaction that has fenced the job, so that no rival can slip in. */
  async advance(
    transaction: Transaction,
    { state, ...checkpoint }: Checkpoint,
    signal: AbortSignal,
  ): Promise<void> {
    const { job } = checkpoint;
    await this.catalog.jobs.refresh(signal);
    const stored = this.requirePrevious(checkpoint);
    const stateParts = state && Math.ceil(state.length / BATCH_BYTES);
    const parts = this.stateKeys(job, stateParts).map((key, index): KeyValueEntry => [
      key,
      Buffer.from(state!.subarray(index * BATCH_BYTES, (index + 1) * BATCH_BYTES)),
    ]);
    const entries = [
      toEntry(this.key(job), { ...checkpoint, stateParts }),
      ...parts.filter(([key, part]) => !this.catalog.jobs.bytes(key)?.equals(part!)),
      ...removals(this.stateKeys(job, stored?.stateParts).slice(parts.length)),
    ];
    await this.catalog.jobs.writeAndRefresh(transaction, entries, signal);
    this.requirePrevious(checkpoint);
  }

  /** The entries that forget every job. */
  async removeAll(signal: AbortSignal): Promise<KeyValueEntry[]> {
    await this.catalog.jobs.refresh(signal);
    return removals(this.catalog.jobs.keys().filter((key) => key.startsWith(this.prefix)));
  }

  private stored(job: string): StoredCheckpoint | undefined {
    return this.catalog.jobs.get(this.key(job));
  }

  private requirePrevious({ job, sequence }: Checkpoint): StoredCheckpoint | undefined {
    const stored = this.stored(job);
    if ((stored?.sequence ?? 0) === sequence - 1) return stored;
    throw new MillraceError(
      'POSITION_CONFLICT',
      `The position of the job ${job} in the topic ${this.topic.name} has changed. Another copy of the job is running, or it was reset.`,
    );
  }

  private stateKeys(job: string, count = 0): string[] {
    return Array.from({ length: count }, (_, index) => `${this.prefix}state/${index}/${job}`);
  }
}

const removals = (keys: readonly string[]): KeyValueEntry[] => keys.map((key) => [key, null]);

function withoutState({ job, sequence, source, position, committedAt }: StoredCheckpoint): Checkpoint {
  return { job, sequence, source, position, committedAt };
}
