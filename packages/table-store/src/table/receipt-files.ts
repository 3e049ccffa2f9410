import { createHash } from 'node:crypto';
import {
  mapConcurrently,
  MillraceError,
  type Outcome,
  type ReceiptKey,
  type StoredReceipt,
} from '@millrace/core';
import { listSuffixes, type FileSystem } from '../io/file-system.js';
import { jsonFile, readJson } from '../io/json.js';

export type KeptReceipt = ReceiptKey & StoredReceipt;

/** A key may be used again once a rollback has undone its write. `reuse` counts those times. */
export type ReusedKey = ReceiptKey & { readonly reuse?: number };

/** A file name for any text. */
export function digest(text: string): string {
  return createHash('sha256').update(text).digest('hex').slice(0, 40);
}

/** Each stored format of our own has a version, so that an older release never misreads a newer one. */
export function checkVersion(stored: { readonly version?: unknown }, path: string): void {
  if (stored.version === 1) return;
  throw new MillraceError(
    'NOT_SUPPORTED',
    `${path} is in the format of a later release of Millrace. Upgrade to read it`,
  );
}

/** Reads a JSON file of our own. Gives undefined if there is none. */
export async function readVersioned<Stored extends object>(
  fileSystem: FileSystem,
  path: string,
): Promise<Stored | undefined> {
  const stored = await readJson<Stored>(fileSystem, path);
  if (stored) checkVersion(stored, path);
  return stored;
}

export function sameReceiptKey(left: ReceiptKey, right: ReceiptKey): boolean {
  return left.runId === right.runId && left.step === right.step;
}

export function alreadyApplied({ fingerprint, counts }: StoredReceipt): Outcome {
  return { status: 'already-applied', receipt: { fingerprint, counts } };
}

/** A directory of receipts, one file each, so that finding one costs the same however many there are. */
export class ReceiptFiles<Stored extends KeptReceipt = KeptReceipt> {
  constructor(
    private readonly fileSystem: FileSystem,
    private readonly directory: string,
  ) {}

  find(key: ReusedKey): Promise<Stored | undefined> {
    return readVersioned(this.fileSystem, this.pathOf(key));
  }

  /** Gives false, and changes nothing, if one with this key is there. */
  add(receipt: Stored): Promise<boolean> {
    return this.fileSystem.createIfAbsent(this.pathOf(receipt), jsonFile({ ...receipt, version: 1 }));
  }

  replace(receipt: Stored): Promise<void> {
    return this.fileSystem.replace(this.pathOf(receipt), jsonFile({ ...receipt, version: 1 }), {
      durable: true,
    });
  }

  delete(key: ReceiptKey): Promise<void> {
    return this.fileSystem.delete(this.pathOf(key));
  }

  async list(): Promise<Stored[]> {
    const names = await listSuffixes(this.fileSystem, this.directory, 'receipt-');
    const receipts = await mapConcurrently(names, 16, (name) =>
      readVersioned<Stored>(this.fileSystem, `${this.directory}/receipt-${name}`),
    );
    return receipts.filter((receipt) => receipt !== undefined);
  }

  private pathOf({ runId, step, reuse }: ReusedKey): string {
    return `${this.directory}/receipt-${digest(JSON.stringify([runId, step, ...(reuse ? [reuse] : [])]))}`;
  }
}
