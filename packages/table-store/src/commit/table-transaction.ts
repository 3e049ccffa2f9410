import {
  hasCode,
  type Branch,
  type Changes,
  type CommitRequest,
  type Outcome,
  type Scan,
  type ScanRequest,
  type SinkId,
  type WriteAttempt,
  type WriteCounts,
  type WritePlan,
  type WriteTransaction,
} from '@millrace/core';
import { sumOf } from '../data/collections.js';
import { Scratch } from '../data/scratch.js';
import type { TableSite } from '../table/table-format.js';
import { alteredMeanwhile, conflict } from '../table/table-guard.js';
import type { RunningWrite } from './running-write.js';

/**
 * A write to a table of any format. It reads one version of its target, notes each `Read`, and may commit on top of a
 * later `Head` only if that would give the same rows.
 */
export abstract class TableTransaction<Head, Read> implements WriteTransaction {
  protected readonly scratch: Scratch;
  protected readonly reads: Read[] = [];

  /** `schemaKey` identifies the target's schema. A write that creates or replaces its table has none. */
  constructor(
    private readonly running: RunningWrite,
    private readonly schemaKey: string | undefined,
  ) {
    this.scratch = new Scratch(running.context.runtime);
  }

  /** Serves a scan of a table's current rows if it is `within` a write to that table, so that the commit checks it. */
  static scanIfTarget(request: ScanRequest, site: TableSite, schemaKey: string): Promise<Scan> | undefined {
    const { within } = request;
    if (!(within instanceof TableTransaction) || within.schemaKey === undefined) return undefined;
    if (within.running.guard.site.location !== site.location) return undefined;
    // The write cannot read by another schema, and a scan outside it would go unchecked.
    if (within.schemaKey !== schemaKey) throw alteredMeanwhile(site);
    return within.scan(request);
  }

  scan(request: ScanRequest): Promise<Scan> {
    return this.running.conflictIfLost(this.scanTarget(request));
  }

  abstract write(sink: SinkId, changes: Changes): Promise<void>;

  async commit(request: CommitRequest): Promise<Outcome> {
    const outcome = await this.running.conflictIfLost(this.apply(request)).catch(async (error: unknown) => {
      // The unsupported files may belong to a new table of this name, which is a conflict instead.
      if (hasCode(error, 'NOT_SUPPORTED')) await this.running.guard.confirm();
      throw error;
    });
    await this.end();
    return outcome;
  }

  rollback(): Promise<void> {
    return this.end();
  }

  /** Reads the version that the write began on, and adds to `reads`. */
  protected abstract scanTarget(request: ScanRequest): Promise<Scan>;

  /** Commits by `commitVersion`, and calls `checkReads` in each attempt. */
  protected abstract apply(request: CommitRequest): Promise<Outcome>;

  /** Whether one of `reads` may give other rows at `head`. */
  protected abstract haveReadsChanged(head: Head): Promise<boolean>;

  protected async checkReads(head: Head): Promise<void> {
    if (this.reads.length > 0 && (await this.haveReadsChanged(head)))
      throw conflict(this.running.guard.site, 'another commit changed rows that this statement had read');
  }

  private async end(): Promise<void> {
    await Promise.all([this.scratch.release(), this.running.end()]);
  }
}

/** `open` chooses the version to read. By then the lease holds expiry back, and a rival with the turn has committed. */
export async function beginTransaction(
  write: RunningWrite,
  { contended }: WriteAttempt,
  open: () => Promise<WriteTransaction>,
): Promise<WriteTransaction> {
  try {
    if (contended) await write.takeTurn();
    return await write.conflictIfLost(open());
  } catch (error) {
    await write.end();
    throw error;
  }
}

/** Adds a step to each commit of a plan. Its transactions are patched, since `scanIfTarget` would not know a wrapper. */
export function withAfterCommit<Plan extends WritePlan>(
  plan: Plan,
  after: (outcome: Outcome, request: CommitRequest) => Promise<Outcome>,
): Plan {
  const begin: WritePlan['begin'] = async (attempt) => {
    const transaction = await plan.begin(attempt);
    const commit = transaction.commit.bind(transaction);
    transaction.commit = async (request) => after(await commit(request), request);
    return transaction;
  };
  return { ...plan, begin };
}

/** One attempt at a write whose changes are all in hand. */
export async function writeChanges(
  plan: WritePlan,
  changes: readonly Changes[],
  request: Omit<CommitRequest, 'accepted'>,
  number = 1,
): Promise<Outcome> {
  const transaction = await plan.begin({ number, contended: number > 1, receipt: request.receipt });
  try {
    for (const [index, each] of changes.entries()) await transaction.write(index + 1, each);
    return await transaction.commit({ ...request, accepted: changes.map((_, index) => index + 1) });
  } catch (error) {
    await transaction.rollback();
    throw error;
  }
}

export function countRows(
  parts: readonly { readonly action: Branch['action']; readonly count: number }[],
): WriteCounts {
  const count = (action: string): number => sumOf(parts, (part) => (part.action === action ? part.count : 0));
  return { inserted: count('insert'), updated: count('update'), deleted: count('delete') };
}
