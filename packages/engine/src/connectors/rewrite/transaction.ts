import {
  MillraceError,
  throwIfCancelled,
  types,
  type Branch,
  type Changes,
  type Column,
  type CommitRequest,
  type Outcome,
  type Scan,
  type ScanRequest,
  type SinkId,
  type StatementContext,
  type WritePlan,
  type WriteRequest,
  type WriteTransaction,
} from '@millrace/core';
import { indexOfColumn, noRows, once, project, scanOfQuery, unionAll } from '../relations.js';
import { insertedRows, numbered, survivingRows, type StagedChanges } from './apply.js';
import { checkNotNull, checkPrimaryKey } from './constraints.js';
import type { Content, RewriteTarget, Snapshot, Unlock } from './target.js';

export function writeConflict(label: string): MillraceError {
  return new MillraceError('WRITE_CONFLICT', `Another writer changed ${label} while this statement ran`, {
    retryable: true,
  });
}

/** Plans any write to a table that is replaced whole. A row's id is its position in the version read. */
export function planRewrite<State extends Snapshot>(
  target: RewriteTarget<State>,
  request: WriteRequest,
  context: StatementContext,
): WritePlan {
  if (Object.keys(request.overwrite?.partition ?? {}).length > 0) {
    throw new MillraceError('NOT_SUPPORTED', `${target.label} has no partitions to overwrite`);
  }
  let name = '$position';
  while (indexOfColumn(target.columns, name) >= 0) name += '_';
  const position: Column = { name, type: types.bigint, hidden: true };
  return {
    rowId: request.branches.some(({ action }) => action !== 'insert') ? [position] : [],
    async begin({ contended }) {
      const unlock = contended ? await target.lock() : undefined;
      return new RewriteTransaction(target, request, position, context, unlock);
    },
  };
}

/** The request of a CREATE TABLE AS. */
export function insertOf(columns: readonly Column[]): WriteRequest {
  return { statement: 'insert', branches: [{ action: 'insert', columns }] };
}

class RewriteTransaction<State extends Snapshot> implements WriteTransaction {
  readonly retriesTasks = true;
  private readonly sinks = new Map<SinkId, StagedChanges[]>();
  private scanned: State | undefined;

  constructor(
    private readonly target: RewriteTarget<State>,
    private readonly request: WriteRequest,
    private readonly position: Column,
    private readonly context: StatementContext,
    private unlock: Unlock | undefined,
  ) {}

  async scan({ columns }: ScanRequest): Promise<Scan> {
    const snapshot = (this.scanned ??= await this.target.current());
    const all = [...this.target.columns, this.position];
    return scanOfQuery(async () => project(numbered(await snapshot.rows()), all, columns));
  }

  async write(sink: SinkId, { branch, rows }: Changes): Promise<void> {
    const { sql, rowCount } = await this.context.runtime.load(rows.columns, {
      form: 'relation',
      sql: rows.sql,
    });
    const staged = { branch: this.request.branches[branch]!, sql, rowCount };
    this.sinks.set(sink, [...(this.sinks.get(sink) ?? []), staged]);
  }

  async commit(request: CommitRequest): Promise<Outcome> {
    this.unlock ??= await this.target.lock();
    const outcome = this.target.admit?.(request) ?? (await this.apply(request));
    await this.release();
    return outcome;
  }

  async rollback(): Promise<void> {
    await this.release();
  }

  private async apply(request: CommitRequest): Promise<Outcome> {
    const { target, context } = this;
    const from = await target.current();
    if (this.scanned && this.scanned.version !== from.version) throw writeConflict(target.label);

    const changes = request.accepted.flatMap((sink) => this.sinks.get(sink) ?? []);
    const count = (action: Branch['action']): number =>
      changes.reduce((sum, { branch, rowCount }) => sum + (branch.action === action ? rowCount : 0), 0);
    const counts = { inserted: count('insert'), updated: count('update'), deleted: count('delete') };
    const content = this.contentAfter(this.scanned ?? from, changes);
    if (content && counts.inserted + counts.updated > 0) {
      await checkNotNull(target, content.appended ?? (await content.all()), context.runtime);
      if (target.primaryKey.length > 0) await checkPrimaryKey(target, await content.all(), context.runtime);
    }
    throwIfCancelled(context.signal);
    return target.store({ from, content, counts, request });
  }

  private contentAfter(old: Snapshot, changes: readonly StagedChanges[]): Content | undefined {
    const { columns } = this.target;
    const inserts = changes.filter(({ branch }) => branch.action === 'insert');
    const others = changes.filter(({ branch }) => branch.action !== 'insert');
    const inserted = inserts.length > 0 ? insertedRows(columns, inserts) : noRows(columns);
    if (this.request.overwrite) return { all: async () => inserted };
    if (changes.length === 0) return undefined;
    if (others.length === 0) {
      return { appended: inserted, all: async () => unionAll([await old.rows(), inserted]) };
    }
    return {
      all: once(async () => {
        const sql = unionAll([survivingRows(columns, await old.rows(), others), inserted]);
        return (await this.context.runtime.load(columns, { form: 'relation', sql })).sql;
      }),
    };
  }

  private async release(): Promise<void> {
    const { unlock } = this;
    this.unlock = undefined;
    await unlock?.();
  }
}
