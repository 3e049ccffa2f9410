// A SYNC has many commits, so its run id has two receipts. One is stored by the commit that completes its rows, after which
// no second run reads the source's rows. The statement's own is stored last, after which a second run does nothing at all.
import {
  messageOf,
  MillraceError,
  sumOfCounts,
  type PastRun,
  type Receipt,
  type StoredReceipt,
  type WriteCounts,
} from '@millrace/core';
import type { WriteResult } from '../api.js';
import { ddlOf } from '../plan/target.js';
import type { Attempt } from '../runtime/attempts.js';
import { orRollBack } from '../runtime/cleanups.js';
import { appliedBefore, findReceipt, ROWS_STEP } from '../runtime/receipts.js';
import type { End } from './ends.js';

export interface SyncedTable {
  readonly name: string;
  readonly result: WriteResult;
  readonly created: boolean;
}

/** What a run with the same id has done. */
export interface EarlierRun {
  readonly isFinished: boolean;
  readonly counts: WriteCounts;
  /** Undefined if the target has no record of them. */
  readonly tables?: readonly SyncedTable[];
  readonly record?: PastRun;
}

/** The last commit of a run's rows. */
export interface LastCommit {
  /** What it is about to write. */
  readonly tables: readonly SyncedTable[];
  /** Absent if it is a transaction across tables. */
  readonly own?: NonNullable<PastRun['unfinished']>;
}

export function rowsReceiptOf(receipt: Receipt): Receipt {
  return { ...receipt, step: receipt.step + ROWS_STEP };
}

/** The next attempt finds the rival's receipt. */
export function overtaken(): MillraceError {
  return new MillraceError('TABLE_CHANGED', 'Another run with this run id has committed first', {
    retryable: true,
  });
}

export async function findEarlierRun(target: End, receipt: Receipt): Promise<EarlierRun | undefined> {
  const { connector, context, schema } = target;
  const findRows = (table?: string): Promise<StoredReceipt | undefined> =>
    findReceipt(target, { schema, table }, rowsReceiptOf(receipt));
  const findRecord = async (): Promise<PastRun | undefined> => connector.history?.find?.(receipt, context);
  const finished = await findReceipt(target, { schema }, receipt);
  let record = await findRecord();
  const rows = finished && !record?.unfinished ? undefined : await findRows(record?.unfinished?.lastTable);
  const stored = finished ?? rows;
  if (!stored) return undefined;
  appliedBefore(stored, receipt);
  // A rival may have committed between the two questions.
  record ??= await findRecord();

  const { lastTable, awaitsCounts } = record?.unfinished ?? {};
  const tables = record?.tables.map(({ name: { table }, counts, created = false }): SyncedTable => {
    const exact = rows && awaitsCounts && table === lastTable ? asWritten(counts, rows.counts) : counts;
    return { name: table!, result: { ...exact, alreadyApplied: true }, created };
  });
  const counts =
    finished?.counts ?? (tables ? sumOfCounts(tables.map(({ result }) => result)) : stored.counts);
  return { isFinished: finished !== undefined, counts, tables, record };
}

/** A write counts a row that it marks as deleted among those that it updates. */
function asWritten({ deleted }: WriteCounts, written: WriteCounts): WriteCounts {
  return { inserted: written.inserted, updated: written.updated + written.deleted - deleted, deleted };
}

/** Says whether the target now has the record. One that is `unfinished` only serves a second run, so its loss is no news. */
export async function recordRun(
  attempt: Attempt,
  { connector: { history }, context, schema }: End,
  tables: readonly SyncedTable[],
  run: Omit<PastRun, 'tables' | 'endedAt'>,
): Promise<boolean> {
  if (!history?.record || (run.unfinished && !history.find)) return false;
  const counted = tables.map(({ name, result, created }) => ({
    name: { schema, table: name },
    counts: sumOfCounts([result]),
    created,
  }));
  try {
    await history.record({ ...run, endedAt: Date.now(), tables: counted }, context);
    return true;
  } catch (error) {
    if (!run.unfinished)
      attempt.warn(`The sync is done, but SHOW RUNS will not list it. ${messageOf(error)}`);
    return false;
  }
}

/** Stores a receipt by itself. False if a rival has done that. */
export async function storeReceipt(target: End, receipt: Receipt, total: WriteCounts): Promise<boolean> {
  const { connector, context, schema } = target;
  const counts = sumOfCounts([total]);
  const transaction = await connector.begin?.({ subject: { schema }, receipt }, context);
  const outcome = transaction
    ? await orRollBack(transaction, () => transaction.commit({ counts, receipt }))
    : await ddlOf(target).apply({ kind: 'nothing', schema, counts }, context, receipt);
  // A rival's receipt is a fault only if it is for another statement.
  if (outcome.status === 'already-applied') appliedBefore(outcome.receipt, receipt);
  return outcome.status === 'applied';
}
