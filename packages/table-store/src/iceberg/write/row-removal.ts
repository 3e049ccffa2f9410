import {
  displayName,
  MillraceError,
  type Predicate,
  type RowSource,
  type Value,
  type WriteRequest,
} from '@millrace/core';
import { unionAll } from '@millrace/duckdb';
import { compareData, toDatum } from '../../data/datum.js';
import type { Scratch } from '../../data/scratch.js';
import { matching } from '../../data/sql.js';
import { DATA, fileKey, type FileInSpec, type ManifestEntry } from '../format/manifest.js';
import { fieldNamed } from '../format/schema.js';
import { deletedPositions } from '../read/deleted-positions.js';
import { valueColumns, type FileNumbers } from '../read/live-rows.js';
import { currentView, onlyDataFile, planDeletes } from '../read/plan.js';
import { ADDRESS, planScan, type PlannedScan } from '../read/scan.js';
import { WRITE_MODES } from '../table/properties.js';
import type { TableState } from '../table/table-state.js';
import { writePositionDeletes, type Writing } from './content-files.js';
import { writeDeletionVectors } from './deletion-vectors.js';
import type { FileChanges } from './new-snapshot.js';
import { rewriteFiles } from './rewrite-files.js';

export type NamedPartition = Readonly<Record<string, Value>>;

export type RemovalMethod = 'copy-on-write' | 'position delete files' | 'deletion vectors';

/** How a statement removes some of a file's rows. Format version 1 has no delete files. */
export function removalMethod({ statement, overwrite }: WriteRequest, state: TableState): RemovalMethod {
  const version = state.metadata['format-version'];
  const mode = WRITE_MODES[statement !== 'insert' ? statement : overwrite ? 'delete' : 'merge'];
  if (version === 1 || state.property(mode) === 'copy-on-write') return 'copy-on-write';
  return version === 2 ? 'position delete files' : 'deletion vectors';
}

/** A column that was a partition column under any spec can name a partition. */
export function checkNamedPartition(partition: NamedPartition, state: TableState): void {
  const fields = state.metadata['partition-specs'].flatMap((spec) => spec.fields);
  for (const column of Object.keys(partition)) {
    const { id } = fieldNamed(column, state.schema);
    if (fields.some((field) => field['source-id'] === id && field.transform === 'identity')) continue;
    throw new MillraceError(
      'INVALID_STATEMENT',
      `${displayName(column)} is not a partition column of ${state.site.label}`,
    );
  }
}

/** Plans a scan for the key and the address of at least the stored rows that have one of these keys. */
export function planKeyScan({ state, context }: Writing, keys: RowSource): Promise<PlannedScan> {
  const columns = [...keys.columns, ...ADDRESS].map(({ name }) => name);
  return planScan(currentView(state), { columns, filters: [], keys }, context);
}

/** Of the rows of such a scan, just those that have one of the keys. */
export function withKeys(rows: string, keys: RowSource): string {
  const names = valueColumns(keys.columns);
  return matching(rows, 'SEMI', `FROM (${keys.sql}) AS k(${names.join(', ')})`, names);
}

/** Gathers the rows that one attempt at a commit removes, as whole files where it can, else by position. */
export class RowRemoval {
  private readonly wholeFiles: ManifestEntry[] = [];
  private readonly positions: string[] = [];

  constructor(
    private readonly writing: Writing,
    private readonly numbers: FileNumbers,
    private readonly scratch: Scratch,
  ) {}

  /** A query of the columns `file` and `pos`. */
  addPositions(sql: string): void {
    this.positions.push(sql);
  }

  /** The rows that have one of these keys. */
  async addKeys(keys: RowSource): Promise<void> {
    const scan = await planKeyScan(this.writing, keys);
    this.addPositions(
      `SELECT file, pos FROM (${withKeys(await scan.query(this.scratch, this.numbers), keys)})`,
    );
  }

  /** A file of an older spec may hold other rows too, and then only those of the partition go. */
  async addPartition(partition: NamedPartition): Promise<void> {
    const { state, context } = this.writing;
    const filters = Object.entries(partition).map(([column, value]): Predicate =>
      value === null ? { kind: 'is-null', column } : { kind: 'compare', column, operator: '=', value },
    );
    const isInside = ({ specId, file }: ManifestEntry): boolean =>
      Object.entries(partition).every(([column, value]) =>
        state.spec(specId).fields.some(({ sourceId, source, type }, index) => {
          if (sourceId !== fieldNamed(column, state.schema).id || source?.transform.name !== 'identity')
            return false;
          const [stored = null, named = null] = [
            file.partition[index],
            value === null ? null : toDatum(value, type),
          ];
          return stored === null || named === null ? stored === value : compareData(stored, named) === 0;
        }),
      );
    const scan = await planScan(
      currentView(state),
      { columns: ADDRESS.map(({ name }) => name), filters },
      context,
    );
    const { tasks, deleteFiles } = scan.plan;
    for (const entry of [...tasks.map(({ data }) => data), ...deleteFiles]) {
      if (isInside(entry)) this.wholeFiles.push(entry);
    }
    const mixed = tasks.filter(({ data }) => !isInside(data));
    if (mixed.length > 0) this.addPositions(await scan.query(this.scratch, this.numbers, mixed));
  }

  async finish(method: RemovalMethod): Promise<Pick<FileChanges, 'added' | 'removed'>> {
    const { writing, scratch, numbers } = this;
    if (this.positions.length === 0 && this.wholeFiles.length === 0) return { added: [], removed: [] };
    const taskOf = await planDeletes(currentView(writing.state));
    const removed = new Map<string, ManifestEntry>();
    const remove = (entries: readonly ManifestEntry[]): void => {
      for (const entry of entries) removed.set(fileKey(entry.file), entry);
    };
    const ownDeletes = (data: ManifestEntry): ManifestEntry[] =>
      data.file.content === DATA ? taskOf(data).deletes.filter(onlyDataFile) : [];
    const removeWhole = (entry: ManifestEntry): void => remove([entry, ...ownDeletes(entry)]);
    this.wholeFiles.forEach(removeWhole);
    if (this.positions.length === 0) return { added: [], removed: [...removed.values()] };

    let deleted = await this.gather(this.positions);
    if (method === 'deletion vectors') {
      // A data file has one vector at most, so the new one also holds what was deleted before.
      const tasks = [...deleted.counts.keys()].map((number) => taskOf(numbers.entry(number)));
      const earlier = await deletedPositions(tasks, { ...writing, scratch }, (data) =>
        numbers.numberOf(data),
      );
      if (earlier) deleted = await this.gather([deleted.positions, earlier]);
    }
    const { positions, counts } = deleted;
    const partly = new Map<number, ManifestEntry>();
    for (const [number, count] of counts) {
      const data = numbers.entry(number);
      if (count === data.file.record_count) removeWhole(data);
      if (!removed.has(fileKey(data.file))) partly.set(number, data);
    }
    if (partly.size === 0) return { added: [], removed: [...removed.values()] };

    const files = [...partly.values()];
    let added: FileInSpec[];
    if (method === 'copy-on-write') {
      added = await rewriteFiles(files.map(taskOf), writing, scratch, { positions, numbers });
      files.forEach(removeWhole);
    } else if (method === 'deletion vectors') {
      added = await writeDeletionVectors(positions, partly, writing);
      remove(files.flatMap(ownDeletes));
    } else added = await writePositionDeletes(positions, partly, writing, scratch);
    return { added, removed: [...removed.values()] };
  }

  /** Stores the distinct positions of these queries, and counts them by file. */
  private async gather(
    queries: readonly string[],
  ): Promise<{ positions: string; counts: Map<number, bigint> }> {
    const distinct = queries.length > 1 ? 'DISTINCT' : '';
    const { name } = await this.scratch.store(`SELECT ${distinct} file, pos FROM (${unionAll(queries)})`);
    const rows = await this.scratch.runtime.query(
      `SELECT file, count(*) AS count FROM ${name} GROUP BY file`,
    );
    return {
      positions: `SELECT * FROM ${name}`,
      counts: new Map(rows.map(({ file, count }) => [Number(file), count as bigint])),
    };
  }
}
