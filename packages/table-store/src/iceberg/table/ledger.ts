import { MillraceError, type Checkpoint, type ReceiptKey, type StoredReceipt } from '@millrace/core';
import { checkVersion, ReceiptFiles, sameReceiptKey, type KeptReceipt } from '../../catalog/receipt-files.js';
import type { RunningWrite } from '../../catalog/running-write.js';
import { corrupt } from '../../io/file-system.js';
import type { TableMetadata } from '../format/metadata.js';
import { RESERVED_PREFIX, withoutKeys } from './properties.js';
import type { TableState } from './table-state.js';

const RECEIPT = `${RESERVED_PREFIX}receipt`;
export const CHECKPOINT_PREFIX = `${RESERVED_PREFIX}job.`;
/** Every commit repeats the properties, so a larger state gets a file. */
const MOST_INLINE_BYTES = 1024;

export interface StoredCheckpoint extends Omit<Checkpoint, 'state'> {
  /** In Base64. */
  readonly state?: string;
  /** From the table's directory. */
  readonly stateFile?: string;
  readonly stateSize?: number;
}

/** Iceberg's own orphan removal spares only names that start with `_` or a dot. */
export function stateDirectory(location: string): string {
  return `${location}/_millrace/state`;
}

/**
 * Receipts and job positions. They are table properties, so they commit with the data, and no engine's expiry
 * of snapshots removes them. Only the newest receipt is one: it moves to a file before the next replaces it.
 */
export class Ledger {
  private readonly files: ReceiptFiles;

  constructor(private readonly state: TableState) {
    this.files = new ReceiptFiles(state.site.fileSystem, `${state.site.location}/_millrace/receipts`);
  }

  async findReceipt(key: ReceiptKey): Promise<StoredReceipt | undefined> {
    const newest = this.read<KeptReceipt>(RECEIPT);
    const found = newest && sameReceiptKey(newest, key) ? newest : await this.files.find(key);
    return found && { fingerprint: found.fingerprint, counts: found.counts };
  }

  async listReceipts(): Promise<KeptReceipt[]> {
    const newest = this.read<KeptReceipt>(RECEIPT);
    const older = (await this.files.list()).filter((receipt) => !newest || !sameReceiptKey(receipt, newest));
    return newest ? [...older, newest] : older;
  }

  async withReceipt(next: TableMetadata, receipt: KeptReceipt): Promise<TableMetadata> {
    const newest = this.read<KeptReceipt>(RECEIPT);
    if (newest) await this.files.add(newest);
    return withEntry(next, RECEIPT, receipt);
  }

  checkpoint(job: string): StoredCheckpoint | undefined {
    return this.read(CHECKPOINT_PREFIX + job);
  }

  checkpoints(): StoredCheckpoint[] {
    const keys = Object.keys(this.state.metadata.properties).filter((key) =>
      key.startsWith(CHECKPOINT_PREFIX),
    );
    return keys.map((key) => this.read<StoredCheckpoint>(key)!);
  }

  statePath(checkpoint: StoredCheckpoint | undefined): string | undefined {
    const path = checkpoint?.stateFile && `${this.state.site.location}/${checkpoint.stateFile}`;
    return path && this.state.paths.owns(path) ? path : undefined;
  }

  statePaths(): string[] {
    return this.checkpoints().flatMap((checkpoint) => this.statePath(checkpoint) ?? []);
  }

  checkSequence({ job, sequence }: Checkpoint): void {
    const stored = this.checkpoint(job)?.sequence ?? 0;
    if (stored === sequence - 1) return;
    throw new MillraceError(
      'POSITION_CONFLICT',
      `${this.state.site.label} is at checkpoint ${stored} of the job '${job}', not at ${sequence - 1}. Another run of the job has written to it, or its position was reset`,
    );
  }

  async withCheckpoint(
    next: TableMetadata,
    { state, ...checkpoint }: Checkpoint,
    running: RunningWrite,
  ): Promise<TableMetadata> {
    const { fileSystem, location } = this.state.site;
    let stored: StoredCheckpoint = checkpoint;
    if (state && state.length <= MOST_INLINE_BYTES) {
      stored = { ...checkpoint, state: Buffer.from(state).toString('base64') };
    } else if (state) {
      const path = running.newPath(stateDirectory(location), 'state-');
      await fileSystem.create(path, state);
      stored = { ...checkpoint, stateFile: path.slice(location.length + 1), stateSize: state.length };
    }
    return withEntry(next, CHECKPOINT_PREFIX + checkpoint.job, stored);
  }

  withoutCheckpoint(job: string): TableMetadata {
    const { metadata } = this.state;
    return {
      ...metadata,
      properties: withoutKeys(metadata.properties, (key) => key === CHECKPOINT_PREFIX + job),
    };
  }

  private read<T extends object>(key: string): T | undefined {
    const text = this.state.metadata.properties[key];
    if (text === undefined) return undefined;
    const path = this.state.stored?.path ?? this.state.site.location;
    let entry: T & { version?: unknown };
    try {
      entry = { ...(JSON.parse(text) as T) };
    } catch (cause) {
      throw corrupt(path, `has a damaged property '${key}'`, cause);
    }
    checkVersion(entry, path);
    return entry;
  }
}

function withEntry(metadata: TableMetadata, key: string, entry: object): TableMetadata {
  return {
    ...metadata,
    properties: { ...metadata.properties, [key]: JSON.stringify({ ...entry, version: 1 }) },
  };
}
