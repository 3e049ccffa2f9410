import {
  types,
  type Receipt,
  type ReceiptKey,
  type ReceiptSubject,
  type StatementContext,
  type StoredReceipt,
  type WriteCounts,
} from '@millrace/core';
import { purposeOf, type Database } from '../connection/database.js';
import type { Session } from '../connection/session.js';
import { KEY, keyOf, LABEL, labelOf, LedgerTable, timestampOf } from './ledger-table.js';

const COLUMNS = {
  run_key: KEY,
  step: types.integer,
  run_id: LABEL,
  target: LABEL,
  fingerprint: KEY,
  inserted: types.bigint,
  updated: types.bigint,
  deleted: types.bigint,
  commit_id: KEY,
  applied_at: types.timestamp(3),
};

export interface Run {
  readonly receipt: Receipt;
  readonly subject: ReceiptSubject;
  readonly counts: WriteCounts;
  /** Names the transaction, so that it can tell its own row from a rival's. */
  readonly commit: string;
}

export type StoredRun = StoredReceipt & Pick<Run, 'commit'>;

/** The statements that were applied under a run id. The primary key lets only one of two rivals commit. */
export class Runs {
  readonly table: LedgerTable<keyof typeof COLUMNS>;

  constructor(private readonly database: Database) {
    this.table = new LedgerTable(database, {
      table: 'millrace_runs',
      columns: COLUMNS,
      primaryKey: ['run_key', 'step'],
      privileges: 'SELECT, INSERT',
    });
  }

  find(key: ReceiptKey, context: StatementContext): Promise<StoredRun | undefined> {
    return this.database
      .use(purposeOf('read the ledger of', context), async (session) =>
        (await this.table.exists(session)) ? this.read(session, key) : undefined,
      )
      .catch((error: unknown) => {
        throw this.table.explained(error, context);
      });
  }

  async read(session: Session, { runId, step }: ReceiptKey): Promise<StoredRun | undefined> {
    const asked = ['fingerprint', 'inserted', 'updated', 'deleted', 'commit_id'] as const;
    const [row] = await this.table.select(session, asked, { run_key: keyOf(runId), step: String(step) });
    if (!row) return undefined;
    const counts = {
      inserted: Number(row.inserted),
      updated: Number(row.updated),
      deleted: Number(row.deleted),
    };
    return { fingerprint: row.fingerprint ?? '', counts, commit: row.commit_id ?? '' };
  }

  store(session: Session, { receipt, subject, counts, commit }: Run): Promise<void> {
    return this.table.insert(session, {
      run_key: keyOf(receipt.runId),
      step: String(receipt.step),
      run_id: labelOf(receipt.runId),
      target: labelOf([subject.schema, subject.table].filter(Boolean).join('.')),
      fingerprint: receipt.fingerprint,
      inserted: String(counts.inserted),
      updated: String(counts.updated),
      deleted: String(counts.deleted),
      commit_id: commit,
      applied_at: timestampOf(Date.now()),
    });
  }

  async prune(session: Session, before: number): Promise<number> {
    if (!(await this.table.exists(session))) return 0;
    return this.table.delete(session, { applied_at: timestampOf(Math.max(0, before)) }, '<');
  }
}
