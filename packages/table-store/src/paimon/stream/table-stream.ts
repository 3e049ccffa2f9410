import {
  displayName,
  flinkRefusal,
  MillraceError,
  sameType,
  type StreamBatch,
  type StreamReader,
  type TableStream,
} from '@millrace/core';
import { unionAll } from '@millrace/duckdb';
import { stageSteps, type StagedSteps } from '../../data/staged-steps.js';
import { checkName } from '../../table/names.js';
import { CONSUMER_ID } from '../../table/stream-options.js';
import { CommitNotes } from '../metadata/commit-notes.js';
import type { Snapshot } from '../metadata/snapshots.js';
import { withDefaultValues } from '../read/default-values.js';
import { mayDeleteByVector } from '../read/deletions.js';
import { noRows } from '../read/file-records.js';
import { sqlOf, type Field } from '../schema/layout.js';
import { checkReadable } from '../schema/support.js';
import type { TableView } from '../table-view.js';
import { commitOf, snapshotChanges, wholeSnapshot } from './changes.js';
import {
  cannotGoOn,
  endOfTable,
  parsePosition,
  startPosition,
  streamOption,
  type Position,
} from './position.js';

/** Each one is a table of its own until the batch has been read. */
const MOST_SNAPSHOTS_IN_BATCH = 50;

export function tableStream(table: TableView): TableStream {
  return {
    identity: `table-store:${table.metadata.site.location}`,
    changes: 'retract',
    columnIds: new Map(table.layout.fields.map(({ name, id }) => [name, String(id)])),
    async open({ columns, position }, context) {
      const view = { ...table, context };
      const { layout } = view;
      checkReadable(layout);
      if (layout.buckets === -2) {
        throw new MillraceError(
          'NOT_SUPPORTED',
          `Following ${layout.label} is not supported: it has postponed buckets`,
        );
      }
      const consumer = streamOption(view, CONSUMER_ID);
      if (consumer !== undefined) checkName('consumer', consumer);
      if (consumer && CommitNotes.isPin(consumer))
        throw new MillraceError('INVALID_CONFIG', `The '${CONSUMER_ID.key}' ${consumer} is reserved`);
      const start = await startPosition(view, position);
      await endOfTable(view, start);
      const follower = new Follower(
        view,
        columns.map((name) => layout.field(name)),
        start,
        consumer,
      );
      await follower.committed(follower.start);
      return follower;
    },
    async verify(stored, context) {
      const view = { ...table, context };
      const position = await startPosition(view, stored);
      const isRead = position.snapshot > (await endOfTable(view, position));
      if (!isRead && !(await view.metadata.snapshots.exists(position.snapshot)))
        throw cannotGoOn(view, `its snapshot ${position.snapshot} has expired`);
      if (!isRead && !view.layout.keyed) await refuseOverwrites(view, position);
    },
  };
}

/** Paimon's streaming reader (`DataTableStreamScan`) passes over an OVERWRITE, even over the rows that it adds. */
async function refuseOverwrites(
  { metadata, layout }: TableView,
  { snapshot: next }: Position,
): Promise<void> {
  const snapshots = await metadata.snapshots.all();
  const skipped = snapshots.find(({ id, commitKind }) => id >= next && commitKind === 'OVERWRITE');
  if (skipped)
    throw flinkRefusal(
      `read snapshot ${skipped.id} of ${layout.label}, which changes or deletes rows. ` +
        "Let the local job catch up, with 'execution.stop-when-idle'",
    );
}

class Follower implements StreamReader {
  readonly start: string;
  private staged?: StagedSteps;
  private readonly finished: StagedSteps[] = [];
  private held?: number;

  constructor(
    private readonly view: TableView,
    private readonly fields: readonly Field[],
    private position: Position,
    private readonly consumer: string | undefined,
  ) {
    this.start = JSON.stringify(position);
  }

  async next(maxRows: number): Promise<StreamBatch> {
    await this.releaseFinished();
    const latest = await endOfTable(this.view, this.position);
    const columns = [...sqlOf(this.fields), 'row_kind'].join(', ');
    const queries: string[] = [];
    for (
      let room = maxRows;
      room > 0 && this.position.snapshot <= latest && queries.length < MOST_SNAPSHOTS_IN_BATCH;
    ) {
      const staged = (this.staged ??= await this.view.metadata.guard.conflictIfLost(this.stage()));
      const { version, table, snapshot, done = 0 } = this.position;
      const until = Math.min(staged?.lastStep ?? 0, done + room);
      if (staged && until > done) {
        queries.push(`SELECT ${columns} FROM ${staged.table} WHERE step > ${done} AND step <= ${until}`);
        room -= until - done;
      }
      if (staged && until < staged.lastStep) {
        this.position = { ...this.position, done: until };
      } else {
        if (staged) this.finished.push(staged);
        this.staged = undefined;
        this.position = { version, table, snapshot: snapshot + 1 };
      }
    }
    // The snapshots were read by their ids, which the next table of this name has too.
    if (queries.length > 0) await this.view.metadata.guard.confirm();
    const progress = { position: JSON.stringify(this.position), caughtUp: this.position.snapshot > latest };
    const sql = queries.length > 0 ? unionAll(queries) : noRows(this.fields, ["'+I'"]);
    return { rows: { form: 'relation', sql }, end: () => progress };
  }

  /** The snapshot before the next one is held too, since it has the old values. */
  async committed(text: string): Promise<void> {
    const { snapshot, whole } = parsePosition(text)!;
    const oldest = Math.max(1, whole ? snapshot : snapshot - 1);
    if (this.consumer === undefined || oldest === this.held) return;
    await this.view.metadata.consumers.hold(this.consumer, oldest);
    this.held = oldest;
  }

  async close(): Promise<void> {
    await this.staged?.release();
    await this.releaseFinished();
  }

  private async stage(): Promise<StagedSteps | undefined> {
    const { view, fields } = this;
    const { snapshots, manifests } = view.metadata;
    const { snapshot: id, whole } = this.position;
    const expired = (missing: number): Error =>
      cannotGoOn(
        view,
        `its snapshot ${missing} has expired, which a '${CONSUMER_ID.key}' would have prevented`,
      );
    const snapshot = await snapshots.find(id);
    if (!snapshot) throw expired(id);
    await this.checkSchema(snapshot);
    // Another engine may have turned vectors on since the job started.
    const hasVectors =
      view.layout.hasVectors || (await manifests.indexes(snapshot)).some(({ vectors }) => vectors.length > 0);
    const previous = hasVectors && !whole ? await snapshots.find(id - 1) : undefined;
    const commit = whole ? undefined : await commitOf(view, snapshot, previous);
    if (commit && hasVectors && id > 1 && !previous && (await mayDeleteByVector(view, snapshot)))
      throw expired(id - 1);
    if (commit?.entries.length === 0) return undefined;
    if (commit?.entries.some(({ kind }) => kind === 'delete') && !(await snapshots.exists(id - 1)))
      throw expired(id - 1);

    return stageSteps(view.context.runtime, async (inputs) => {
      const changes = commit
        ? snapshotChanges(view, commit, fields, inputs)
        : wholeSnapshot(view, snapshot, fields, inputs);
      return withDefaultValues(await changes, fields, view.layout);
    });
  }

  /** A column that is dropped or changed under a running job would otherwise read as NULL, or be cut. */
  private async checkSchema(snapshot: Snapshot): Promise<void> {
    const { view } = this;
    const { schemas } = view.metadata;
    const { schema, fields } = await schemas.layout(snapshot.schemaId);
    const founds = schema.millrace?.founding?.deltaManifestList === snapshot.deltaManifestList;
    const [older, newer] = [snapshot.schemaId, view.layout.id].sort((left, right) => left - right);
    if (
      (founds && !this.position.whole && snapshot.id > 1) ||
      (await schemas.replacedBetween(older!, newer!))
    ) {
      throw cannotGoOn(view, 'the table was replaced');
    }
    if (snapshot.schemaId <= view.layout.id) return;
    const changed = this.fields.find(
      (field) => !fields.some(({ id, type }) => id === field.id && sameType(type, field.type)),
    );
    if (!changed) return;
    const message = `The column ${displayName(changed.name)} of ${view.layout.label} was dropped or changed while the job ran. Start the job again`;
    throw new MillraceError('NOT_SUPPORTED', message);
  }

  private async releaseFinished(): Promise<void> {
    for (const staged of this.finished.splice(0)) await staged.release();
  }
}
