import type { ReceiptKey, StoredReceipt } from '@millrace/core';
import type { Catalog } from '../catalog.js';

export const receiptKey = ({ runId, step }: ReceiptKey): string => JSON.stringify([runId, step]);

export async function findReceipt(
  { receipts }: Catalog,
  key: ReceiptKey,
  signal: AbortSignal,
): Promise<StoredReceipt | undefined> {
  await receipts.refresh(signal);
  const stored = receipts.get<StoredReceipt>(receiptKey(key));
  return stored && { fingerprint: stored.fingerprint, counts: stored.counts };
}
