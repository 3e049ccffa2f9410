import { isDeepStrictEqual } from 'node:util';
import type {
  Changes,
  Column,
  CommitRequest,
  Outcome,
  RowSource,
  Scan,
  ScanRequest,
  SinkId,
  WriteRequest,
} from '@millrace/core';
import { countRows, TableTransaction } from '../../commit/table-transaction.js';
import { refuseRepeatedKeys, warnOfReplacedRows } from '../../data/key-clashes.js';
import { Scratch } from '../../data/scratch.js';
import { matching, queryOf } from '../../data/sql.js';
import { jsonText } from '../../io/json.js';
import { alteredMeanwhile } from '../../table/table-guard.js';
import type { FileInSpec } from '../format/manifest.js';
import { specById, type TableMetadata } from '../format/metadata.js';
import { keyFieldsOf } from '../format/schema.js';
import { FileNumbers, valueColumns } from '../read/live-rows.js';
import { currentView, planFiles, taskKey, type Plan } from '../read/plan.js';
import { openScan, planScan, type PlannedScan } from '../read/scan.js';
import type { TableHandle } from '../table/table-handle.js';
import type { TableState } from '../table/table-state.js';
import { writeDataFiles, type Writing } from './content-files.js';
import { withNewSnapshot } from './new-snapshot.js';
import { planKeyScan, removalMethod, RowRemoval, withKeys } from './row-removal.js';
import { ChangeReader, stage, type StagedRows } from './staged-changes.js';

export interface WriteTarget {
  readonly table: TableHandle;
  readonly request: WriteRequest;
  readonly rowId: readonly Column[];
  /** CREATE OR REPLACE: the empty table that takes the place of `head`, and that the rows go into. */
  readonly redefine?: (head: TableState) => TableState;
}

/** What a sink wrote: `files` if nothing more had to be known for that, else rows that wait for the commit. */
interface Sink extends StagedRows {
  readonly files?: readonly FileInSpec[];
}

/**
 * Data files are written once. What they replace is worked out against the newest snapshot in each attempt
 * at the commit, so an append, an upsert or an overwrite never conflicts. A statement that scanned does, if
 * its scans would now read other files.
 */
export class IcebergTransaction extends TableTransaction<TableState, PlannedScan> {
  private readonly reader: ChangeReader;
  private readonly numbers = new FileNumbers();
  private readonly sinks = new Map<SinkId, Sink>();

  constructor(
    private readonly target: WriteTarget,
    private readonly writing: Writing,
  ) {
    super(writing.running, writing.state.stored && !target.redefine ? schemaKeyOf(writing.state) : undefined);
    this.reader = new ChangeReader(writing.state.schema, target.rowId);
  }

  async write(sink: SinkId, changes: Changes): Promise<void> {
    const { statement, branches } = this.target.request;
    const branch = branches[changes.branch]!;
    if (statement === 'insert' && keyFieldsOf(this.writing.state.schema).length === 0) {
      const rows = { branch, sql: queryOf(changes.rows), rowCount: changes.rows.rowCount };
      this.sinks.set(sink, {
        ...rows,
        files: await this.writing.running.conflictIfLost(
          this.writeRows(this.reader.wholeRows(rows), rows.rowCount),
        ),
      });
    } else {
      this.sinks.set(sink, await stage(branch, changes, this.scratch));
    }
  }

  override async rollback(): Promise<void> {
    await super.rollback();
    const { site, stored } = this.writing.state;
    if (!stored) await site.fileSystem.pruneTree?.(site.location);
  }

  protected async scanTarget(request: ScanRequest): Promise<Scan> {
    const { state, running, context } = this.writing;
    const planned = await planScan(currentView(state), request, context);
    this.reads.push(planned);
    return openScan(planned, context, running, this.numbers);
  }

  protected async haveReadsChanged(head: TableState): Promise<boolean> {
    if (head.snapshot?.['snapshot-id'] === this.writing.state.snapshot?.['snapshot-id']) return false;
    for (const { condition, plan } of this.reads) {
      const now = await planFiles(currentView(head), condition);
      if (!isDeepStrictEqual(filesOf(now), filesOf(plan))) return true;
      // The same files may be in other manifests now, and a removal must name those.
      for (const { data } of now.tasks) this.numbers.numberOf(data);
    }
    return false;
  }

  protected async apply({ accepted, receipt, checkpoint }: CommitRequest): Promise<Outcome> {
    const { state, running, context } = this.writing;
    const { table, request, redefine } = this.target;
    const sinks = accepted.map((sink) => this.sinks.get(sink)!);
    const staged = sinks.filter(({ files }) => !files);
    const rows = await this.reader.newRows(staged, this.scratch);
    // A continuous job has netted its changes by key.
    const upserts = request.statement === 'insert' || checkpoint !== undefined;
    if (rows?.keys && !upserts) await this.checkKeys(rows.keys, staged);
    const dataFiles = [
      ...sinks.flatMap(({ files = [] }) => files),
      ...(rows ? await this.writeRows(rows.sql, rows.rowCount) : []),
    ];
    const named = new Set(dataFiles.map(({ file }) => state.paths.actual(file.file_path)));
    await running.discard(running.pending().filter((path) => !named.has(path)));

    const change = async (newest: TableState): Promise<TableMetadata | undefined> => {
      const head = redefine?.(newest) ?? newest;
      checkSameShape(state, head);
      await this.checkReads(head);
      if (sinks.length === 0 && !request.overwrite && !redefine)
        return head.stored ? undefined : head.metadata;
      return Scratch.use(context.runtime, async (scratch) => {
        const removal = new RowRemoval({ ...this.writing, state: head }, this.numbers, scratch);
        const positions = this.reader.positions(staged);
        if (positions) removal.addPositions(positions);
        if (request.overwrite) await removal.addPartition(request.overwrite.partition);
        const replacesAll = request.overwrite && Object.keys(request.overwrite.partition).length === 0;
        if (rows?.keys && upserts && !replacesAll) await removal.addKeys(rows.keys);
        const { added, removed } = await removal.finish(removalMethod(request, head));
        const operation = request.overwrite || redefine ? 'overwrite' : undefined;
        return withNewSnapshot(head, { added: [...dataFiles, ...added], removed, operation }, running);
      });
    };
    const initial = state.stored ? undefined : state;
    const counts = countRows(
      sinks.map(({ branch, rowCount }) => ({ action: branch.action, count: rowCount })),
    );
    const outcome = await table.commit({ change, initial, counts, receipt, checkpoint }, running);
    if (rows && (initial ?? redefine) && outcome.status === 'applied')
      warnOfReplacedRows(state.site.label, counts.inserted, rows.rowCount, context);
    return outcome;
  }

  /** Refuses rows that come to one key, or to that of a stored row which stays, since all but one would be lost. */
  private async checkKeys(keys: RowSource, staged: readonly StagedRows[]): Promise<void> {
    const { state, context } = this.writing;
    const scan = await planKeyScan(this.writing, keys);
    this.reads.push(scan);
    const names = valueColumns(keys.columns);
    const stored = withKeys(await scan.query(this.scratch, this.numbers), keys);
    const leaving = this.reader.positions(staged);
    const staying = leaving ? matching(stored, 'ANTI', leaving, ['file', 'pos']) : stored;
    await refuseRepeatedKeys(
      `${this.reader.newKeys(staged)} UNION ALL SELECT ${names.join(', ')} FROM (${staying})`,
      { label: state.site.label, primaryKey: keys.columns },
      context.runtime,
    );
  }

  private writeRows(sql: string, rowCount: number): ReturnType<typeof writeDataFiles> {
    return writeDataFiles(sql, this.writing, { like: { sql, rowCount }, lineage: this.reader.lineage });
  }
}

/** Files that were written for `base` must suit `head`. A new default spec is no obstacle: they keep theirs. */
export function checkSameShape(base: TableState, head: TableState): void {
  const shapeOf = (state: TableState): string =>
    jsonText([
      schemaKeyOf(state),
      keyFieldsOf(state.schema),
      specById(state.metadata, base.metadata['default-spec-id']),
    ]);
  if (shapeOf(base) !== shapeOf(head)) throw alteredMeanwhile(head.site);
}

/** The same for two versions of a table if they have the same columns. */
export function schemaKeyOf({ metadata, schema }: TableState): string {
  return jsonText([metadata['table-uuid'], schema.fields]);
}

function filesOf({ tasks }: Plan): Set<string> {
  return new Set(tasks.map(taskKey));
}
