import type { ReceiptKey, StoredReceipt } from '@millrace/core';
import type { Catalog } from '../catalog.js';

export const receiptKey = ({ runId, step }: ReceiptKey): string => JSON.stringify([runId, step]);

export async function findReceipt(
  catalog: Catalog,
  key: ReceiptKey,
  signal: AbortSignal,
): Promise<StoredReceipt | undefined> {
  await catalog.receipts.refresh(signal);
  return knownReceipt(catalog, key);
}

/** As of the last refresh. */
export function knownReceipt({ receipts }: Catalog, key: ReceiptKey): StoredReceipt | undefined {
  const stored = receipts.get<StoredReceipt>(receiptKey(key));
  return stored && { fingerprint: stored.fingerprint, counts: stored.counts };
}
