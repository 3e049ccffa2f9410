import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { DuckDBConnection, DuckDBResult } from '@duckdb/node-api';
import {
  cancelled,
  MillraceError,
  throwIfCancelled,
  type Column,
  type Page,
  type Row,
  type Rows,
  type RowSource,
  type SqlRuntime,
} from '@millrace/core';
import type { HeldRows } from '../sql/held-rows.js';
import { columnOf } from '../values/columns.js';
import { pageReader } from '../values/readers.js';
import { duckErrorOf, translateError } from './errors.js';
import { fullDiskError, isSpillLimit } from './full-disk.js';
import { throughGate } from './gate.js';
import { hold } from './hold.js';
import type { Instance } from './instance.js';
import {
  load,
  loadInParts,
  type Loaded,
  type LoadedPart,
  type LoadOptions,
  type StreamedRows,
} from './load.js';
import { inSlices, sliceCount, storeInOrder } from './long-rows.js';
import { rowSource } from './row-source.js';
import { isRepeatable, NEVER, openStream, wholeResult } from './running.js';

export interface RuntimeOptions {
  readonly name: string;
  /** The database's private directory. */
  readonly root: string;
  readonly signal: AbortSignal;
  instance(): Promise<Instance>;
  /** Makes a directory under `root`, and `root` too, where they are missing. */
  ensure(directory: string): void;
  /** In bytes. A limit that grows counts as it starts. */
  readonly memoryLimit: number;
  /** Other runtimes whose rows the statement may read. */
  readonly sources: readonly StatementRuntime[];
}

/** Milliseconds between a statement's checks that DuckDB's spill directory is still there. */
const CHECK_INTERVAL = 1000;

/** @deprecated Its name is `StatementRuntime`. */
export type Scope = StatementRuntime;

/** One statement's share of the database: a schema and a directory, both made on first use. */
export class StatementRuntime implements SqlRuntime {
  private instance?: Promise<Instance>;
  private schema?: Promise<unknown>;
  private directory?: string;
  private names = 0;
  private checkedAt = -Infinity;
  private ownLongBytes = 0;
  private readonly openStreams = new Set<() => Promise<void>>();

  constructor(private readonly options: RuntimeOptions) {}

  get signal(): AbortSignal {
    return this.options.signal;
  }

  get memoryLimit(): number {
    return this.options.memoryLimit;
  }

  /** It has loaded so many long rows that a query must not take them 2,048 at a time, as a sort does. */
  get hasLongRows(): boolean {
    return this.slicesFor(Infinity) > 1;
  }

  /** Notes long rows that it has loaded. Any table that is computed later may hold them too. */
  noteLongRows(bytes: number): void {
    this.ownLongBytes += bytes;
  }

  /** Without `longBytes`, the table may hold any long rows that the statement has loaded. */
  slicesFor(rowCount: number, longBytes?: number): number {
    const { sources, memoryLimit } = this.options;
    const loaded = sources.reduce((sum, each) => sum + each.ownLongBytes, this.ownLongBytes);
    return sliceCount(longBytes ?? loaded, rowCount, memoryLimit);
  }

  /** A query on all rows of one of its tables, which stays within the memory limit even if they are long. */
  selectFrom(table: string, rowCount: number, list = '*'): string {
    return inSlices(table, rowCount, this.slicesFor(rowCount), list);
  }

  storeInOrder(table: string, query: string, key: string): Promise<number> {
    return storeInOrder(this, table, query, key);
  }

  /** Starts DuckDB now, so that it is up by the first query. That query hears of a failure. */
  warmUp(): void {
    (this.instance ??= this.options.instance()).catch(() => undefined);
  }

  run(sql: string): Promise<number> {
    return this.runUnder(this.signal, sql);
  }

  async query(sql: string): Promise<Row[]> {
    const { names, pages } = await this.whole(sql);
    return pages.flatMap(({ rowCount, columns }) =>
      Array.from({ length: rowCount }, (_, row) =>
        Object.fromEntries(names.map((name, index) => [name, columns[index]![row]!])),
      ),
    );
  }

  /** A small result, all at once. */
  whole(sql: string): Promise<{ names: string[]; pages: Page[] }> {
    return this.withConnection(this.signal, async (connection) => {
      const result = await wholeResult(connection, sql, this.signal);
      const read = pageReader(result.columnTypes());
      const pages: Page[] = [];
      for (let index = 0; index < result.chunkCount; index++) pages.push(await read(result.getChunk(index)));
      result.closeSync();
      return { names: result.columnNames(), pages };
    });
  }

  /** Runs a query, and gives its rows if they are few. Undefined if they need a table. */
  hold(sql: string): Promise<HeldRows | undefined> {
    return this.withConnection(this.signal, (connection) => hold(connection, sql, this.signal));
  }

  async *pages(sql: string): AsyncGenerator<Page> {
    const { signal } = this;
    const instance = await (this.instance ??= this.options.instance());
    const connection = await instance.take();
    let result: DuckDBResult | undefined;
    let underWay: Promise<unknown> | undefined;
    const step = <T>(work: () => Promise<T>, mayRepeat?: boolean): Promise<T> =>
      (underWay = this.call(instance, connection, signal, work, mayRepeat));
    const finish = async (): Promise<void> => {
      if (!this.openStreams.delete(finish)) return;
      // The statement may be closed from outside, while a thread still uses the result.
      await underWay?.catch(() => undefined);
      result?.closeSync();
      instance.give(connection, !signal.aborted);
    };
    this.openStreams.add(finish);
    try {
      let { first: chunk } = await step(async () => {
        const opened = await openStream(connection, sql, signal);
        result = opened.result;
        return opened;
      });
      const read = pageReader(result!.columnTypes());
      while (chunk && chunk.rowCount > 0) {
        yield await (underWay = read(chunk));
        throwIfCancelled(signal);
        if (!this.openStreams.has(finish))
          throw new MillraceError(
            'INVALID_CONFIG',
            'These rows can no longer be read: their statement has ended',
          );
        chunk = await step(() => throughGate(signal, () => result!.fetchChunk()), false);
      }
    } finally {
      await finish();
    }
  }

  describe(sql: string): Promise<Column[]> {
    return this.withConnection(this.signal, async (connection) => {
      const prepared = await throughGate(this.signal, () => connection.prepare(sql));
      try {
        return Array.from({ length: prepared.columnCount }, (_, index) =>
          columnOf(prepared.columnName(index), prepared.columnType(index)),
        );
      } finally {
        prepared.destroySync();
      }
    });
  }

  load(columns: readonly Column[], rows: Rows, options?: LoadOptions): Promise<Loaded> {
    return load(this, columns, rows, options);
  }

  loadInParts(
    columns: readonly Column[],
    rows: StreamedRows,
    options: LoadOptions,
    partsBefore: number,
  ): AsyncGenerator<LoadedPart> {
    return loadInParts(this, columns, rows, options, partsBefore);
  }

  rowSource(columns: readonly Column[], sql: string, rowCount: number): RowSource {
    return rowSource(this, columns, sql, rowCount);
  }

  heldSource(columns: readonly Column[], held: HeldRows): RowSource {
    return rowSource(this, columns, held.sql, held.rows.length, held.rows);
  }

  async tableName(): Promise<string> {
    await (this.schema ??= this.run(`CREATE SCHEMA ${this.options.name}`));
    return `${this.options.name}.t${++this.names}`;
  }

  async spoolPath(suffix: string): Promise<string> {
    this.options.ensure((this.directory ??= join(this.options.root, this.options.name)));
    return join(this.directory, `f${++this.names}${suffix}`);
  }

  /** The same error, or one that names the disk if the spool directory's is full. */
  withDiskNamed(error: MillraceError): MillraceError {
    return fullDiskError(error, this.options.root) ?? error;
  }

  /** Frees a table before the statement ends. */
  async drop(table: string): Promise<void> {
    await this.runUnder(NEVER, `DROP TABLE IF EXISTS ${table}`);
  }

  async close(): Promise<void> {
    for (const finish of this.openStreams) await finish();
    const { name } = this.options;
    await Promise.allSettled([this.schema]);
    await Promise.allSettled([
      this.schema && this.runUnder(NEVER, `DROP SCHEMA IF EXISTS ${name} CASCADE`),
      this.directory && rm(this.directory, { recursive: true, force: true }),
    ]);
    this.schema = this.directory = undefined;
  }

  private runUnder(signal: AbortSignal, sql: string): Promise<number> {
    const run = async (connection: DuckDBConnection): Promise<number> => {
      const result = await wholeResult(connection, sql, signal, { keepsPlan: false });
      // CREATE TABLE AS gives its count as a row.
      const counted = result.rowsChanged === 0 && result.rowCount === 1 && result.columnName(0) === 'Count';
      const count = counted ? Number(result.getChunk(0).getColumnValues(0)[0]) : result.rowsChanged;
      result.closeSync();
      return count;
    };
    return this.withConnection(signal, run, isRepeatable(sql));
  }

  private async withConnection<T>(
    signal: AbortSignal,
    work: (connection: DuckDBConnection) => Promise<T>,
    mayRepeat?: boolean,
  ): Promise<T> {
    const instance = await (this.instance ??= this.options.instance());
    const connection = await instance.take();
    try {
      return await this.call(instance, connection, signal, () => work(connection), mayRepeat);
    } finally {
      instance.give(connection, !signal.aborted);
    }
  }

  private async call<T>(
    instance: Instance,
    connection: DuckDBConnection,
    signal: AbortSignal,
    work: () => Promise<T>,
    mayRepeat = true,
  ): Promise<T> {
    const limit = instance.growingLimit?.bytes;
    let timer: NodeJS.Timeout | undefined;
    // An interrupt is lost on a query that has not started yet, so it is repeated.
    const interrupt = (): void => void (timer = setInterval(() => connection.interrupt(), 10));
    signal.addEventListener('abort', interrupt, { once: true });
    try {
      if (signal !== NEVER && performance.now() - this.checkedAt > CHECK_INTERVAL) {
        this.options.ensure(instance.spillDirectory);
        this.checkedAt = performance.now();
        if (instance.hitSpillLimit) await instance.measureDiskAgain();
      }
      return await work();
    } catch (cause) {
      if (signal.aborted) throw cancelled(signal);
      const error = translateError(cause);
      if (/^(INTERNAL|FATAL)$/.test(duckErrorOf(error)?.type ?? '')) instance.broken = true;
      instance.hitSpillLimit ||= isSpillLimit(error);
      const hasGrown =
        limit && duckErrorOf(error)?.type === 'Out of Memory' && (await instance.growPast(limit));
      if (!hasGrown) throw this.withDiskNamed(error);
      if (!mayRepeat) throw new MillraceError(error.code, error.message, { cause, retryable: true });
    } finally {
      signal.removeEventListener('abort', interrupt);
      clearInterval(timer);
    }
    return this.call(instance, connection, signal, work);
  }
}
