import { createHash } from 'node:crypto';
import type { Outcome, Receipt, WriteCounts } from '@millrace/core';
import type { Catalog } from '../catalog.js';
import type { Transaction } from '../client/transaction.js';
import { toEntry } from './key-value-topic.js';
import { findReceipt, knownReceipt, receiptKey } from './receipts.js';

/** The transactional id's suffix for writers of this key. They share it, so each fences the one before. */
export const fencingIdOf = (key: string): string =>
  createHash('sha256').update(key).digest('hex').slice(0, 32);

/** Commits what `work` sends, or aborts it if `work` throws. */
export async function transact<T>(
  catalog: Catalog,
  fencingId: string | undefined,
  bytes: number,
  signal: AbortSignal,
  work: (transaction: Transaction) => Promise<T>,
): Promise<T> {
  const transaction = await catalog.begin(fencingId, bytes, signal);
  let result: T;
  try {
    result = await work(transaction);
  } catch (error) {
    await transaction.abort();
    throw error;
  }
  await transaction.commit();
  return result;
}

export interface CommitPlan {
  readonly receipt: Receipt | undefined;
  readonly counts: WriteCounts;
  /** Default: that of the receipt's key. */
  readonly fencingId?: string;
  readonly bytes?: number;
}

/** Runs `work` and stores the receipt in one transaction, unless the receipt is there already. */
export function applyOnce(
  catalog: Catalog,
  { receipt, counts, fencingId = receipt && fencingIdOf(receiptKey(receipt)), bytes = 0 }: CommitPlan,
  signal: AbortSignal,
  work: (transaction: Transaction) => Promise<void>,
): Promise<Outcome> {
  return transact(catalog, fencingId, bytes, signal, async (transaction): Promise<Outcome> => {
    if (receipt) {
      const stored = await findReceipt(catalog, receipt, signal);
      if (stored) return { status: 'already-applied', receipt: stored };
      const entry = toEntry(receiptKey(receipt), { fingerprint: receipt.fingerprint, counts });
      await catalog.receipts.writeAndRefresh(transaction, [entry], signal);
      const missed = knownReceipt(catalog, receipt);
      if (missed) {
        await transaction.abort();
        return { status: 'already-applied', receipt: missed };
      }
    }
    await work(transaction);
    return { status: 'applied', counts };
  });
}
