import { createHash } from 'node:crypto';
import { displayName, displayValue, isRetryable, MillraceError, sameType, types, withRetries, type Column, type Outcome, type Receipt, type RowKind, type TableName, type Value, type WriteCounts, type WritePlan, type WriteRequest } from '@millrace/core';
import { writeChanges } from '../commit/table-transaction.js';
import type { OpenTable, Warehouse } from '../warehouse/warehouse.js';
import { textPages, type InputRows } from './input-rows.js';
import type { OpenCall } from './runner.js';

export interface CommitOptions {
  /** The table takes one commit with this id, however often it is repeated. */
  readonly runId?: string;
  /** The rows replace the table's, or those of the partitions that have these values. */
  readonly overwrite?: true | Readonly<Record<string, Value>>;
}

export interface CommitResult extends WriteCounts {
  readonly alreadyApplied: boolean;
}

interface Batch {
  readonly sql: string;
  readonly rowCount: number;
  readonly kind: RowKind;
  readonly columns: readonly Column[];
  /** The columns that any of its rows has. */
  readonly given: ReadonlySet<string>;
}

const ATTEMPTS = 5;
const FINGERPRINT = createHash('sha256').update('TableWrite').digest('hex');

/** Rows that one commit will make visible. End it with `commit` or `abort`. */
export class TableWrite {
  private readonly batches: Batch[] = [];
  private ended = false;

  constructor(
    private readonly warehouse: Warehouse,
    private readonly name: TableName,
    private readonly call: OpenCall,
  ) {}

  /** On a keyed table, `-D` and `-U` retract. If it rejects, none of these rows were added. */
  async add(rows: InputRows, kind: RowKind = '+I'): Promise<void> {
    if (!/^(\+[IU]|-[UD])$/.test(kind))
      throw new MillraceError('INVALID_VALUE', `${displayValue(kind)} is not +I, -U, +U or -D`);
    const { stored, site } = await this.open();
    const columns = (await stored.table()).columns.filter(({ hidden }) => !hidden);
    const given = new Set<string>();
    const { sql, rowCount } = await this.call.context.runtime.load(columns, {
      form: 'text',
      pages: textPages(rows, columns, given, site.label),
    });
    if (rowCount > 0) this.batches.push({ sql, rowCount, kind, columns, given });
  }

  async commit({ runId, overwrite }: CommitOptions = {}): Promise<CommitResult> {
    const receipt = runId === undefined ? undefined : { runId, step: 0, fingerprint: FINGERPRINT };
    const replaced = overwrite && { partition: overwrite === true ? {} : overwrite };
    try {
      const outcome = await withRetries({ signal: this.call.context.signal }, (number) => this.attempt(number, replaced, receipt), (error, number) => number < ATTEMPTS && isRetryable(error));
      return resultOf(outcome, runId);
    } finally {
      await this.abort();
    }
  }

  async abort(): Promise<void> {
    this.ended = true;
    await this.call.end();
  }

  private async attempt(
    number: number,
    overwrite: WriteRequest['overwrite'],
    receipt: Receipt | undefined,
  ): Promise<Outcome> {
    const { context } = this.call;
    const { stored, site } = await this.open();
    const table = await stored.table();
    const hasKinds = this.batches.some(({ kind }) => kind !== '+I');
    const columnsOf = (batch: Batch): readonly Column[] =>
      table.columns.filter(({ name, hasDefault, hidden }) => !hidden && (hasKinds || !hasDefault || batch.given.has(name)));
    const branches = this.batches.map((batch) => ({ action: 'insert' as const, columns: columnsOf(batch) }));
    let plan: WritePlan | undefined;
    if (!hasKinds) plan = await table.writer?.plan({ statement: 'insert', branches, overwrite }, context);
    else if (!overwrite) plan = await stored.planChangelog?.();
    if (!plan)
      throw new MillraceError(
        'NOT_SUPPORTED',
        `This write to ${site.label} can take only rows of the kind +I`,
      );

    const changes = this.batches.map((batch, index) => {
        const values = columnsOf(batch).map((column) => `c${placeIn(batch, column, site.label)}`);
        const columns = [...columnsOf(batch), ...(hasKinds ? [{ name: 'kind', type: types.string }] : [])];
        const sql = `SELECT ${[...values, ...(hasKinds ? [`'${batch.kind}'`] : [])].join(', ')} FROM (${batch.sql})`;
      return { branch: hasKinds ? 0 : index, rows: context.runtime.rowSource(columns, sql, batch.rowCount) };
    });
    return writeChanges(plan, changes, { receipt }, number);
  }

  private open(): Promise<OpenTable> {
    if (this.ended)
      throw new MillraceError('INVALID_STATEMENT', 'This write has ended. Start another with newWrite()');
    return this.warehouse.require(this.name, this.call.context);
  }
}

function placeIn(batch: Batch, column: Column, label: string): number {
  const index = batch.columns.findIndex(
    ({ name, type }) => name === column.name && sameType(type, column.type),
  );
  if (index >= 0) return index;
  throw new MillraceError(
    'WRITE_CONFLICT',
    `The column ${displayName(column.name)} of ${label} was added or changed after these rows were added`,
  );
}

function resultOf(outcome: Outcome, runId: string | undefined): CommitResult {
  if (outcome.status === 'applied') return { ...outcome.counts, alreadyApplied: false };
  if (outcome.receipt.fingerprint === FINGERPRINT) return { ...outcome.receipt.counts, alreadyApplied: true };
  throw new MillraceError(
    'RUN_ID_CONFLICT',
    `The run id ${displayValue(runId!)} was used before, for an SQL statement`,
  );
}
