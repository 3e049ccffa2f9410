import {
  predicateColumns,
  types,
  type Column,
  type Predicate,
  type RowSource,
  type Scan,
  type ScanRequest,
} from '@millrace/core';
import { enoughOf, unique } from '../../data/collections.js';
import { filtersOfKeys } from '../../data/filters.js';
import { possibleData, toCondition } from '../../data/pruning.js';
import { Scratch } from '../../data/scratch.js';
import { matching } from '../../data/sql.js';
import { packSplits } from '../../table/splits.js';
import type { DataFile } from '../codec/manifest.js';
import type { Region } from '../merge-tree/runs.js';
import type { Snapshot } from '../metadata/snapshots.js';
import { sqlOf, type Field, type SchemaLayout } from '../schema/layout.js';
import type { TableView } from '../table-view.js';
import { withDefaultValues } from './default-values.js';
import { readDeletions, type Deletions } from './deletions.js';
import { filtered, readFiles, selectAsStored } from './file-records.js';
import { FileSelector } from './file-selector.js';
import { readRegions } from './merged-regions.js';
import { planScan, type ScanPlan, type Visibility } from './scan-plan.js';

/** The row id of an append table. The first is a number that means something to one transaction only. */
export const FILE_COLUMN: Column = { name: '$file', type: types.integer };
export const POSITION_COLUMN: Column = { name: '$pos', type: types.bigint };

/** Some primary keys, and the filters that pick the files which may hold them. */
export interface KeySet {
  /** Its columns are named after the primary key's fields. */
  readonly sql: string;
  readonly filters: readonly Predicate[];
}

export interface ReaderOptions extends Visibility {
  /** Each scan adds its selector, for a write that must know whether what it read has changed. */
  readonly reads?: FileSelector[];
}

/** Reads one snapshot. */
export class TableReader {
  /** The files that `FILE_COLUMN` counts. */
  readonly numberedFiles: DataFile[] = [];
  private readonly numbers = new Map<string, number>();

  constructor(
    private readonly view: TableView,
    readonly snapshot: Snapshot | undefined,
    private readonly options: ReaderOptions = {},
  ) {}

  async scan(request: ScanRequest): Promise<Scan> {
    const scratch = new Scratch(this.view.context.runtime);
    try {
      const advice = request.keys ? await filtersOfKeys(request.keys, scratch.runtime) : [];
      const filters = [...request.filters, ...advice];
      const plan = await this.plan(filters);
      const indexes = await this.view.metadata.manifests.indexes(this.snapshot);
      const isLimited =
        request.limit !== undefined &&
        filters.length === 0 &&
        indexes.every(({ vectors }) => vectors.length === 0);
      const queries: string[] = [];
      for (const regions of packSplits(
        isLimited ? enoughFor(request.limit, plan.regions, this.view.layout) : plan.regions,
        (region) => region.map(({ size }) => Number(size)),
        this.view.layout.options.texts,
      ))
        queries.push(await this.select({ ...plan, regions }, request.columns, filters, scratch));
      return {
        splits: queries.map((sql) => ({ read: () => ({ form: 'relation', sql }) })),
        statistics: () => plan.statistics,
        close: () => scratch.release(),
      };
    } catch (error) {
      await scratch.release();
      throw error;
    }
  }

  plan(filters: readonly Predicate[]): Promise<ScanPlan> {
    const selector = new FileSelector(this.view.layout, filters);
    this.options.reads?.push(selector);
    return planScan(this.view, this.snapshot, selector, this.options);
  }

  deletionsOf(files: readonly DataFile[]): Promise<Deletions> {
    return readDeletions(this.view, this.snapshot, files);
  }

  /** `sql` gives the same rows each time, and has the primary key's fields among its columns. */
  async keySet(sql: string, rowCount: number): Promise<KeySet> {
    const { layout, context } = this.view;
    const keys = `SELECT ${sqlOf(layout.primaryKey).join(', ')} FROM (${sql})`;
    const source: RowSource = context.runtime.rowSource(layout.primaryKey, keys, rowCount);
    return { sql: keys, filters: await filtersOfKeys(source, context.runtime) };
  }

  /** The rows that have these keys, with the columns of `fields`, `kind` and `seq`. */
  async lookUp(keys: KeySet, fields: readonly Field[], scratch: Scratch): Promise<string> {
    const { regions } = await this.plan(keys.filters);
    const key = sqlOf(this.view.layout.primaryKey);
    const narrow = (records: string): string =>
      matching(filtered(records, keys.filters, this.view.layout), 'SEMI', keys.sql, key);
    const deletions = await this.deletionsOf(regions.flat());
    return readRegions(
      this.view,
      regions,
      { fields, narrow, deletions, few: this.listsKeys(keys.filters) },
      scratch,
    );
  }

  private async select(
    plan: ScanPlan,
    columns: readonly string[],
    filters: readonly Predicate[],
    scratch: Scratch,
  ): Promise<string> {
    const { layout } = this.view;
    const isPlace = (name: string): boolean =>
      [FILE_COLUMN.name, POSITION_COLUMN.name].includes(name) &&
      !layout.fields.some((field) => field.name === name);
    const names = unique([...columns.filter((name) => !isPlace(name)), ...filters.flatMap(predicateColumns)]);
    const fields = names.map((name) => layout.field(name));
    const files = plan.regions.flat();
    const deletions = await this.deletionsOf(files);
    const selected = columns
      .map((name) => (isPlace(name) ? name.slice(1) : layout.field(name).sql))
      .join(', ');

    const needsMerge =
      layout.keyed && plan.regions.some((region) => region.length > 1 || region[0]!.mayRetract);
    const isAsStored =
      !needsMerge && deletions.size === 0 && fields.every((field) => layout.valueOfNull(field) === undefined);
    if (isAsStored && filters.length === 0 && fields.length === columns.length) {
      const plain = await selectAsStored(this.view, files, fields, scratch);
      if (plain) return plain;
    }
    if (!layout.keyed) {
      const numberOf = columns.some(isPlace) ? (file: DataFile): number => this.numberOf(file) : undefined;
      const stored = await readFiles(this.view, files, { fields, deletions, numberOf }, scratch);
      return `SELECT ${selected} FROM (${filtered(withDefaultValues(stored, fields, layout), filters, layout)})`;
    }
    // A merge can change a value, so only a filter on the key may run before it.
    const early = filters.filter((filter) =>
      predicateColumns(filter).every((name) => layout.primaryKey.includes(layout.field(name))),
    );
    const narrow = (records: string): string => filtered(records, early, layout);
    const rows = await readRegions(
      this.view,
      plan.regions,
      { fields, deletions, narrow, few: this.listsKeys(early) },
      scratch,
    );
    const late = filters.filter((filter) => !early.includes(filter));
    return `SELECT ${selected} FROM (${filtered(withDefaultValues(rows, fields, layout), late, layout)})`;
  }

  private listsKeys(filters: readonly Predicate[]): boolean {
    const { key, fields } = this.view.layout;
    const condition = toCondition(filters, fields);
    return key.every(({ name }) => possibleData(condition, name));
  }

  private numberOf(file: DataFile): number {
    if (!this.numbers.has(file.id)) this.numbers.set(file.id, this.numberedFiles.push(file) - 1);
    return this.numbers.get(file.id)!;
  }
}

/** The first regions that are sure to have so many rows. The others' files need not be fetched or checked. */
function enoughFor(limit: number, regions: readonly Region[], { keyed }: SchemaLayout): readonly Region[] {
  return enoughOf(regions, limit, (region) =>
    keyed && region.some(({ mayRetract }) => mayRetract)
      ? 0
      : Math.max(...region.map((file) => file.rowCount)),
  );
}
