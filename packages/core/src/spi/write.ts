import type { Predicate } from '../predicate.js';
import type { Column } from '../types/column.js';
import type { Value } from '../types/value.js';
import type { StatementContext } from './context.js';
import type { Outcome, Receipt } from './receipts.js';
import type { Rows, RowSource } from './rows.js';
import type { RowRule } from './rules.js';
import type { Scan, ScanRequest } from './scan.js';
import type { Declined, Joined, ServerMerge } from './server-merge.js';
import type { Checkpoint, Checkpoints } from './stream.js';

/**
 * The one write path: INSERT, UPDATE and DELETE are MERGEs with one branch.
 *
 *     plan → begin → scan* → write* → commit | rollback
 *
 * After a retryable failure the engine rolls back, looks the table up again and starts over.
 *
 * @example
 * const writer: TableWriter = {
 *   plan: async (request) => ({ rowId: [idColumn], begin: async () => transactionFor(request) }),
 * };
 */
export interface TableWriter {
  /** Changes nothing. Throws `NOT_SUPPORTED`, with the reason, for a request that it cannot carry out. */
  plan(request: WriteRequest, context: StatementContext): Promise<WritePlan>;
  /** Offers to run a whole UPDATE or DELETE remotely. On undefined the engine uses `plan`. */
  planDirect?(change: DirectChange, context: StatementContext): Promise<DirectWrite | undefined>;
  /**
   * What an INSERT does with a primary key that is already there, unless it fails: the new row replaces the
   * old one, or the table combines the two by its own rule. A continuous job then need not read the target.
   */
  readonly repeatedKeys?: 'replace' | 'combine';
  /** No reader, also of its changes, can tell a row that an INSERT has replaced from one that was updated. */
  readonly replacesAsUpdate?: boolean;
  /** Without it the table cannot be the target of a continuous job. */
  readonly checkpoints?: Checkpoints;
}

export interface WriteRequest {
  /** An `insert` never scans its target. A `merge` does, even if all its branches insert. */
  readonly statement: 'insert' | 'update' | 'delete' | 'merge';
  readonly branches: readonly Branch[];
  /** The target's columns whose old values decide what happens to a row. A rival's change to another does no harm. */
  readonly reads?: readonly string[];
  /** It only deletes surplus copies from a table without a key. Equal rows may then share a row id, which deletes them all. */
  readonly deletesCopies?: boolean;
  /**
   * The columns whose new values RETURNING uses. `required` says that the target supplies one of them, so the statement
   * is refused unless the plan `returns`.
   */
  readonly returning?: { readonly columns: readonly Column[]; readonly required: boolean };
  /** INSERT OVERWRITE: the inserted rows replace the table's, or those of the partitions that it names. */
  readonly overwrite?: { readonly partition: Readonly<Record<string, Value>> };
}

/** One way in which rows change, such as a WHEN clause. */
export interface Branch {
  readonly action: 'insert' | 'update' | 'delete';
  /** The columns that get values. An insert's other columns get their defaults. An update's stay. */
  readonly columns: readonly Column[];
  /** The columns that an update sets to DEFAULT. */
  readonly defaults?: readonly Column[];
  /**
   * An insert's OVERRIDING SYSTEM VALUE: the given values are stored in identity columns that are `generated` too.
   * Under OVERRIDING USER VALUE the engine has left the `Table.identityColumns` out of `columns` already.
   */
  readonly overriding?: 'system' | 'user';
}

export interface WritePlan {
  /**
   * What the connector wants handed back with each updated or deleted row, as it was scanned: a key, a
   * physical address, a version, or the whole old row. A name that is not one of the table's columns
   * must be understood by the transaction's `scan`. Empty when no branch updates or deletes.
   */
  readonly rowId: readonly Column[];
  /** Lines for EXPLAIN, such as the SQL that applies the changes. */
  readonly explain?: readonly string[];
  /** Its commit reads the request's `returning` back, and hands that to `receive`. */
  readonly returns?: boolean;
  /** Offers to have the database work out the changes, through `WriteTransaction.join`. Gives lines for EXPLAIN. */
  planJoin?(merge: ServerMerge): readonly string[] | Declined;
  /** What the target demands of each row. It is asked while no transaction of this plan is open. */
  rules?(): Promise<readonly RowRule[]>;
  begin(attempt: WriteAttempt): Promise<WriteTransaction>;
}

export interface WriteAttempt {
  /** Counted from 1. */
  readonly number: number;
  /** An earlier attempt ended in `WRITE_CONFLICT`. Take locks this time, so that the statement finishes. */
  readonly contended: boolean;
  /** The same receipt that `commit` will be given. */
  readonly receipt?: Receipt;
}

/**
 * Nothing is visible to others before `commit`. Scans come one after another, and each has been read to
 * its end before the first `write`. The transaction ends with a `commit` that resolves, or else with one
 * `rollback`, which also follows a `commit` that rejects.
 *
 * @example
 * const staged = new Map<SinkId, Changes>();
 * const transaction: WriteTransaction = {
 *   scan: (request) => table.scan(request, context),
 *   write: async (sink, changes) => void staged.set(sink, changes),
 *   commit: async ({ accepted }) => ({ status: 'applied', counts: await apply(accepted.map((sink) => staged.get(sink))) }),
 *   rollback: async () => staged.clear(),
 * };
 */
export interface WriteTransaction {
  /** Reads the target. If a row that was read and is changed has since changed, `commit` must notice. */
  scan(request: ScanRequest): Promise<Scan>;
  /**
   * In place of `scan` and `write`: works out the changes in the database, and keeps them for a `commit` that accepts no
   * sink. `rows` are those of a loaded source. On any fault in the data, and for a target row that two source rows act
   * on, it undoes its work and declines. The engine then does the join in the same transaction, and reports the fault.
   */
  join?(merge: ServerMerge, rows?: RowSource): Promise<Joined | Declined>;
  /**
   * In place of `write`, to find the rows that an earlier commit has failed on: applies the changes at once. If it rejects,
   * they are undone and earlier ones stay. A repeated key is a `duplicateKey`. The transaction then ends with `rollback`.
   */
  tryOut?(changes: Changes): Promise<void>;
  /** How many writes may be under way at once. Default: 1. */
  readonly parallelism?: number;
  /**
   * A failed `write` leaves the transaction usable, so under `retry-policy` `task` the engine cuts the
   * changes into tasks and runs a failed one again through a new sink.
   */
  readonly retriesTasks?: boolean;
  /** One attempt at one task. Its rows have no effect unless `commit` accepts its sink. */
  write(sink: SinkId, changes: Changes): Promise<void>;
  /**
   * Applies deletes, then updates, then inserts, and stores the receipt, all or nothing. It rejects with a
   * retryable error only when it knows that nothing was committed: `WRITE_CONFLICT` after a rival's change.
   * If the receipt is already stored it applies nothing and says so.
   */
  commit(request: CommitRequest): Promise<Outcome>;
  /** Undoes everything and removes what was staged, also after the signal has aborted. */
  rollback(): Promise<void>;
}

/** A positive 32-bit integer that is never used twice in a transaction. */
export type SinkId = number;

export interface Changes {
  /** An index into the request's `branches`. */
  readonly branch: number;
  /**
   * Never empty. The row id's columns come first, except in an insert; then the branch's `columns`. If the plan
   * `returns`, a BIGINT follows the row id, which is the row's tag.
   * They can be read until the transaction has ended.
   */
  readonly rows: RowSource;
}

export interface CommitRequest {
  /** One sink for each task, in the order of the statement's rows. It is empty when nothing changes. */
  readonly accepted: readonly SinkId[];
  readonly receipt?: Receipt;
  /** Given only to a writer that has `checkpoints`. */
  readonly checkpoint?: Checkpoint;
  /**
   * Given if the plan `returns`, to be called once the changes are made. If it rejects, nothing is committed. Each row that
   * changed has its branch as an INTEGER, its tag, and its `returning` columns. Inserted rows have no tag, and keep their order.
   */
  readonly receive?: (rows: Rows) => Promise<void>;
}

/** An UPDATE that assigns only constants, or a DELETE, whose whole condition was graded exact. */
export interface DirectChange {
  readonly action: 'update' | 'delete';
  readonly filters: readonly Predicate[];
  /** The value of a column that is carried as text is that text. */
  readonly assignments: readonly { readonly column: Column; readonly value: Value }[];
}

export interface DirectWrite {
  readonly explain?: readonly string[];
  /** As atomic as `WriteTransaction.commit`, and with the same rules for failures and receipts. */
  run(attempt: WriteAttempt): Promise<Outcome>;
}
