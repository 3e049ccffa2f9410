import {
  hasCode,
  mapConcurrently,
  NO_CHANGES,
  type Outcome,
  type Receipt,
  type ReceiptKey,
  type Receipts,
  type ReceiptSubject,
  type StatementContext,
  type StoredReceipt,
} from '@millrace/core';
import { alreadyApplied, ReceiptFiles, type KeptReceipt } from '../table/receipt-files.js';
import type { OpenTable, Warehouse } from './warehouse.js';

/** What is true once a change has been made. */
export interface Effect extends ReceiptSubject {
  readonly exists: boolean;
}

/**
 * The receipts that no table can hold: those of changes to the catalog itself, and those of tables that
 * were dropped or renamed.
 */
export class WarehouseReceipts implements Receipts {
  private readonly files: ReceiptFiles<KeptReceipt & { readonly pending?: Effect }>;

  constructor(private readonly warehouse: Warehouse) {
    this.files = new ReceiptFiles(warehouse.config.fileSystem, `${warehouse.config.root}/.millrace/receipts`);
  }

  async find(
    key: ReceiptKey,
    { schema, table }: ReceiptSubject,
    context: StatementContext,
  ): Promise<StoredReceipt | undefined> {
    const open = table === undefined ? undefined : await this.warehouse.open({ schema, table }, context);
    const found = (await open?.stored.findReceipt(key)) ?? (await this.findOwn(key));
    return found && { fingerprint: found.fingerprint, counts: found.counts };
  }

  /**
   * A directory cannot be made or removed together with a file. So the receipt is written first, and after
   * a crash it counts only if its effect can be seen.
   */
  async record(
    receipt: Receipt | undefined,
    effect: Effect | undefined,
    change: () => Promise<void>,
    counts = NO_CHANGES,
  ): Promise<Outcome> {
    const applied = { status: 'applied', counts } as const;
    if (!receipt) return change().then(() => applied);
    const kept = { ...receipt, counts };
    if (!(await this.files.add({ ...kept, pending: effect }))) {
      const earlier = await this.findOwn(receipt);
      if (earlier) return alreadyApplied(earlier);
    }
    try {
      await change();
    } catch (error) {
      // A change that may have been made keeps its pending receipt, as it would after a crash.
      if (!hasCode(error, 'COMMIT_OUTCOME_UNKNOWN')) await this.files.delete(receipt);
      throw error;
    }
    await this.files.replace(kept);
    return applied;
  }

  /** A table that is too damaged to give its receipts can still be dropped. */
  async inherit(table: OpenTable | undefined): Promise<void> {
    const receipts = await table?.stored.listReceipts().catch(() => undefined);
    await mapConcurrently(receipts ?? [], 8, ({ runId, step, fingerprint, counts }) =>
      this.files.add({ runId, step, fingerprint, counts }),
    );
  }

  private async findOwn(key: ReceiptKey): Promise<KeptReceipt | undefined> {
    const stored = await this.files.find(key);
    if (!stored?.pending) return stored;
    const { metastore } = this.warehouse;
    const { schema, table, exists } = stored.pending;
    const found =
      table === undefined
        ? (await metastore.listSchemas()).includes(schema)
        : !!(await metastore.find({ schema, table }));
    if (found !== exists) return undefined;
    await this.files.replace({ ...stored, pending: undefined });
    return stored;
  }
}
