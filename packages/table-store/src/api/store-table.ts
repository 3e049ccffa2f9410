import { didYouMean, displayName, indexOfColumn, MillraceError, predicateColumns, rowsOfPage, type Alteration, type Column, type Page, type Predicate, type Row, type StatementContext, type Table, type TableName, type TableVersion } from '@millrace/core';
import { positional } from '@millrace/duckdb';
import type { WarehouseConnector } from '../connector/connector.js';
import { checkExpiry, ORPHAN_AGE } from '../connector/procedures.js';
import { filterSql } from '../data/filters.js';
import type { ExpiryRequest, StoredTable } from '../table/table-format.js';
import { tableNotFound, type Warehouse } from '../warehouse/warehouse.js';
import type { InputRows } from './input-rows.js';
import type { CallOptions, Runner } from './runner.js';
import { TableWrite, type CommitOptions, type CommitResult } from './table-write.js';

/** A snapshot's id, a tag, or an instant. */
export type AsOf = number | bigint | string | Date;

export interface ScanOptions extends CallOptions {
  /** Default: all of them. */
  readonly columns?: readonly string[];
  /** All must hold. Each value is exactly of its column's type. */
  readonly filters?: readonly Predicate[];
  readonly asOf?: AsOf;
  /** Called after the last row, with the counts that EXPLAIN ANALYZE shows. */
  readonly onStatistics?: (statistics: Readonly<Record<string, number>>) => void;
}

export type TableDescription = Pick<
  Table,
  'columns' | 'primaryKey' | 'partitioning' | 'properties' | 'comment'
>;

/** A table by its name. Each call sees the table as it is then. */
export class StoreTable {
  constructor(
    readonly name: TableName,
    private readonly warehouse: Warehouse,
    private readonly connector: WarehouseConnector,
    private readonly runner: Runner,
  ) {}

  async describe(asOf?: AsOf): Promise<TableDescription> {
    const { columns, primaryKey, partitioning, properties, comment } = await this.runner.run((context) =>
      this.at(asOf, context),
    );
    return { columns, primaryKey, partitioning, properties, comment };
  }

  /** The rows of one snapshot, in no promised order. */
  async *scan(options: ScanOptions = {}): AsyncGenerator<Row> {
    for await (const { names, page } of this.read(options)) {
      for (const values of rowsOfPage(page))
        yield Object.fromEntries(names.map((name, index) => [name, values[index]!]));
    }
  }

  /** The same, column by column, which is faster. */
  async *pages(options: ScanOptions = {}): AsyncGenerator<Page> {
    for await (const { page } of this.read(options)) yield page;
  }

  newWrite(options?: CallOptions): TableWrite {
    return new TableWrite(this.warehouse, this.name, this.runner.begin(options));
  }

  /** Adds rows and commits them. On a keyed table they merge with the stored rows. */
  async write(rows: InputRows, options: CommitOptions & CallOptions = {}): Promise<CommitResult> {
    const write = this.newWrite(options);
    try {
      await write.add(rows);
      return await write.commit(options);
    } finally {
      await write.abort();
    }
  }

  async alter(alteration: Alteration): Promise<void> {
    await this.runner.run((context) =>
      this.connector.ddl.apply({ kind: 'alter-table', name: this.name, alteration }, context),
    );
  }

  compact(options?: CallOptions): ReturnType<StoredTable['compact']> {
    return this.upkeep((table) => table.compact({ full: true }), options);
  }

  expireSnapshots(
    request: Omit<ExpiryRequest, 'olderThan'> & { readonly olderThan?: Date } = {},
  ): Promise<number> {
    return this.upkeep((table) =>
      table.expireSnapshots(checkExpiry({ ...request, olderThan: request.olderThan?.getTime() })),
    );
  }

  removeOrphanFiles({
    olderThan,
    dryRun = false,
  }: { readonly olderThan?: Date; readonly dryRun?: boolean } = {}): Promise<readonly string[]> {
    return this.upkeep((table) =>
      table.removeOrphanFiles({ olderThan: olderThan?.getTime() ?? Date.now() - ORPHAN_AGE, dryRun }),
    );
  }

  createTag(tag: string, snapshot?: number | bigint): Promise<void> {
    return this.upkeep((table) =>
      table.createTag(tag, snapshot === undefined ? undefined : BigInt(snapshot)),
    );
  }

  deleteTag(tag: string): Promise<void> {
    return this.upkeep((table) => table.deleteTag(tag));
  }

  rollbackTo(version: number | bigint | string): Promise<void> {
    return this.upkeep((table) => table.rollbackTo(typeof version === 'number' ? BigInt(version) : version));
  }

  private upkeep<T>(work: (table: StoredTable) => Promise<T>, options?: CallOptions): Promise<T> {
    return this.runner.run(
      async (context) => work((await this.warehouse.require(this.name, context)).stored),
      options,
    );
  }

  private async at(asOf: AsOf | undefined, context: StatementContext): Promise<Table> {
    const table = await this.connector.getTable(this.name, context, versionOf(asOf));
    if (table) return table;
    throw tableNotFound(this.name, context);
  }

  private async *read(options: ScanOptions): AsyncGenerator<{ names: readonly string[]; page: Page }> {
    const call = this.runner.begin(options);
    const { context } = call;
    try {
      const table = await this.at(options.asOf, context);
      const {
        filters = [],
        columns: names = table.columns.flatMap(({ name, hidden }) => (hidden ? [] : [name])),
      } = options;
      const checked = filters.filter((filter) => table.gradeFilter?.(filter) !== 'exact');
      const read = columnsNamed(table, [...names, ...checked.flatMap(predicateColumns)]);
      const pushed = filters.filter(
        (filter) => (table.gradeFilter?.(filter) ?? 'unsupported') !== 'unsupported',
      );
      const scan = await table.scan({ columns: read.map(({ name }) => name), filters: pushed }, context);
      context.defer(() => scan.close?.());
      const sqlOf = (name: string): string => `c${indexOfColumn(read, name)}`;
      for (const split of scan.splits) {
        const rows = await split.read();
        const relation = rows.form === 'relation' ? rows : await context.runtime.load(read, rows);
        context.defer(() => relation.release?.());
        const from = positional(relation.sql, read.length, 'r');
        for await (const page of context.runtime.pages(
          `SELECT ${names.map(sqlOf).join(', ')} FROM ${from} WHERE ${filterSql(checked, read, sqlOf)}`,
        )) {
          yield { names, page };
        }
      }
      options.onStatistics?.(scan.statistics?.() ?? {});
    } finally {
      await call.end();
    }
  }
}

function columnsNamed({ columns }: Table, names: readonly string[]): Column[] {
  return [...new Set(names)].map((name) => {
    const column = columns.find((each) => each.name === name);
    if (column) return column;
    throw new MillraceError(
      'COLUMN_NOT_FOUND',
      `The table has no column ${displayName(name)}.${didYouMean(
        name,
        columns.map((each) => each.name),
      )}`,
    );
  });
}

function versionOf(asOf: AsOf | undefined): TableVersion | undefined {
  if (asOf instanceof Date) return { kind: 'timestamp', epochMilliseconds: asOf.getTime() };
  return asOf === undefined
    ? undefined
    : { kind: 'version', version: typeof asOf === 'number' ? BigInt(asOf) : asOf };
}
