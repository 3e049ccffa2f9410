import { isDeepStrictEqual } from 'node:util';
import {
  displayName,
  hasCode,
  MillraceError,
  type StatementContext,
  type StreamBatch,
  type StreamReader,
} from '@millrace/core';
import { unionAll } from '@millrace/duckdb';
import { stageSteps, type StagedSteps } from '../../data/staged-steps.js';
import { positionLost } from '../../table/stream-options.js';
import { isFileFault } from '../../table/table-guard.js';
import { schemaById, type Snapshot } from '../format/metadata.js';
import { columnOf, type NestedField } from '../format/schema.js';
import { nullOf } from '../read/file-schema.js';
import { Consumers } from '../table/consumers.js';
import type { TableHandle } from '../table/table-handle.js';
import type { TableState } from '../table/table-state.js';
import { partsBetween, type Part } from './changes.js';
import {
  expired,
  idOf,
  parentOf,
  parsePosition,
  snapshotOf,
  snapshotsAfter,
  type Position,
} from './position.js';

/** Each one is a table of its own until the batch has been read. */
const MOST_PARTS_IN_BATCH = 50;

export interface Following {
  readonly table: TableHandle;
  /** The table as the job's statement found it. */
  readonly planned: TableState;
  /** The table's own columns that are read. */
  readonly fields: readonly NestedField[];
  /** The SQL of each column to give, from those of `fields` and from the commit that the change belongs to. */
  readonly select: (commit: Commit) => readonly string[];
  readonly consumer: string | undefined;
  readonly context: StatementContext;
}

export interface Commit {
  readonly snapshot: string;
  readonly time: number;
}

export class Follower implements StreamReader {
  readonly start: string;
  /** What is left of the changes that lead to `position.to`. */
  private parts?: Part[];
  private staged?: StagedSteps;
  private readonly finished: StagedSteps[] = [];
  private held?: number;

  constructor(
    private readonly following: Following,
    private state: TableState,
    private position: Position,
  ) {
    this.start = JSON.stringify(position);
  }

  async next(maxRows: number): Promise<StreamBatch> {
    await this.releaseFinished();
    const state = (this.state = await headOf(this.following.table, this.position));
    const queries: string[] = [];
    let ahead: Snapshot[] | undefined;
    let caughtUp = false;
    for (let room = maxRows; queries.length < MOST_PARTS_IN_BATCH;) {
      const { version, table, done = 0 } = this.position;
      const to =
        this.position.to === undefined
          ? (ahead ??= snapshotsAfter(state, this.position)).shift()
          : this.required(state, this.position.to);
      caughtUp = !to;
      if (!to || room <= 0) break;
      const staged = (this.staged ??= await this.stage(to));
      const until = Math.min(staged?.lastStep ?? 0, done + room);
      if (staged && until > done) {
        const columns = [...this.following.select(this.commitOf(to)), 'row_kind'];
        queries.push(
          `SELECT ${columns.join(', ')} FROM ${staged.table} WHERE step > ${done} AND step <= ${until}`,
        );
        room -= until - done;
      }
      this.position = { ...this.position, to: idOf(to), done: Math.max(done, until) };
      if (staged && until < staged.lastStep) break;
      if (staged) this.finished.push(staged);
      this.staged = undefined;
      if (this.parts!.length > 0) continue;
      this.parts = undefined;
      this.position = { version, table, snapshot: idOf(to) };
    }
    const progress = { position: JSON.stringify(this.position), caughtUp };
    return {
      rows: { form: 'relation', sql: queries.length > 0 ? unionAll(queries) : this.noRows() },
      end: () => progress,
    };
  }

  /** The snapshot that was reached is held too, since it has the old rows of the next. */
  async committed(text: string): Promise<void> {
    const { state, following } = this;
    if (following.consumer === undefined) return;
    const { snapshot, to } = parsePosition(state, text);
    const times = [snapshot, to].flatMap((id) => snapshotOf(state, id)?.['timestamp-ms'] ?? []);
    const holds = times.length > 0 ? Math.min(...times) : 0;
    if (holds === this.held) return;
    await new Consumers(state.site).hold({ id: following.consumer, holds });
    this.held = holds;
  }

  async close(): Promise<void> {
    await this.staged?.release();
    await this.releaseFinished();
  }

  /** Gives undefined if no part is left. */
  private async stage(to: Snapshot): Promise<StagedSteps | undefined> {
    const { table, fields, context } = this.following;
    const { snapshot: from, done = 0 } = this.position;
    try {
      this.checkSchema(to);
      this.parts ??= (await partsBetween(this.state, from, to, fields, context)).filter(
        ({ lastStep }) => lastStep > done,
      );
      const part = this.parts.shift();
      if (!part) return undefined;
      return await stageSteps(
        context.runtime,
        async (inputs) => `FROM (${await part.query(inputs)}) ORDER BY step, row_kind[1] = '+'`,
      );
    } catch (error) {
      if (!isFileFault(error)) throw error;
      // The file may have gone with its snapshot, or with its table.
      const head = await headOf(table, this.position);
      for (const id of [from, idOf(to)]) if (snapshotOf(this.state, id)) this.required(head, id!);
      throw error;
    }
  }

  private required(state: TableState, id: string): Snapshot {
    const snapshot = snapshotOf(state, id);
    if (snapshot) return snapshot;
    throw expired(state, `its snapshot ${id}`);
  }

  /** A rollback makes no snapshot, so only the log has its time. */
  private commitOf(to: Snapshot): Commit {
    const { snapshot: from } = this.position;
    const isRollback = from !== undefined && from !== parentOf(to);
    const logged = this.state.metadata['snapshot-log'].findLast(
      (entry) => isRollback && entry['snapshot-id'] === to['snapshot-id'],
    );
    return { snapshot: idOf(to), time: (logged ?? to)['timestamp-ms'] };
  }

  /** A column that is dropped or changed under a running job would otherwise read as NULL, or be cut. */
  private checkSchema(to: Snapshot): void {
    const { planned, fields } = this.following;
    // It was committed before the statement was planned.
    if (snapshotOf(planned, idOf(to))) return;
    const schema = schemaById(this.state.metadata, to['schema-id']) ?? this.state.schema;
    const changed = fields.find((field) => {
      const now = schema.fields.find(({ id }) => id === field.id);
      return (
        !now ||
        !isDeepStrictEqual(columnOf(now).type, columnOf(field).type) ||
        (field.required && !now.required)
      );
    });
    if (!changed) return;
    const message = `The column ${displayName(changed.name)} of ${planned.site.label} was dropped or changed while the job ran. Start the job again`;
    throw new MillraceError('NOT_SUPPORTED', message);
  }

  private noRows(): string {
    const { fields, select } = this.following;
    const nulls = [...fields.map(({ type }, index) => `${nullOf(type)} AS v${index}`), "'+I' AS row_kind"];
    return `SELECT ${[...select({ snapshot: '', time: 0 }), 'row_kind'].join(', ')} FROM (SELECT ${nulls.join(', ')}) WHERE false`;
  }

  private async releaseFinished(): Promise<void> {
    for (const staged of this.finished.splice(0)) await staged.release();
  }
}

/** The table's newest version, once it is sure to be the table that the position belongs to. */
export async function headOf(table: TableHandle, position?: Position): Promise<TableState> {
  const another = (): MillraceError =>
    positionLost(table.site.label, 'the table was dropped and created again');
  const head = await table.head().catch((error: unknown) => {
    throw hasCode(error, 'WRITE_CONFLICT') ? another() : error;
  });
  // A table of format version 1 may have no UUID yet.
  if (position?.table !== undefined && position.table !== head.metadata['table-uuid']) throw another();
  return head;
}
