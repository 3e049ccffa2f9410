// Brings tables' rows to where DuckDB can read them.
import {
  mapConcurrently,
  throwIfCancelled,
  toMillraceError,
  type Page,
  type Scan,
  type ScanRequest,
  type Split,
  type WriteTransaction,
} from '@millrace/core';
import type { LoadOptions, StreamedRows } from '@millrace/duckdb';
import { columnsOf, emptyRows, type Compilation, type StoredRows } from '../query/compile/compilation.js';
import { filterOf } from '../query/pushdown/bounds.js';
import type { TableRead } from '../query/tree.js';
import { isTableChanged, withTaskRetries, type Attempt } from './attempts.js';
import type { Cleanups } from './cleanups.js';
import { MalformedRecords } from './malformed.js';
import type { Scanned } from './scan-log.js';
import { traced } from './tracing.js';

export interface Staging {
  /** Default: all of the plan's. Any table that one of their bounds reads is staged too. */
  readonly reads?: readonly TableRead[];
  /** The rows will meet a target's, which takes several queries. */
  readonly joined?: boolean;
  /** They are a write's sources, whose malformed records `errors.reject-to` takes. */
  readonly rejects?: boolean;
  /** The tables that are read through a write's transaction, for this attempt alone. */
  readonly within?: {
    readonly reads: readonly TableRead[];
    readonly transaction: WriteTransaction;
    readonly cleanups: Cleanups;
  };
}

interface Reading {
  readonly open: (reject: ScanRequest['reject']) => Promise<Scan>;
  /** As in `Staging`. */
  readonly rejects?: boolean;
  /** Releases what the scan leaves. */
  readonly cleanups: Pick<Cleanups, 'add'>;
  readonly readOnce?: boolean;
  /** Reads the splits in place of the usual way, which stores each whole. */
  readonly readSplits?: (scan: Scan, counted: Counter) => Promise<StoredRows[]>;
}

/** Hears of rows that have been read. */
export type Counter = (count: number) => void;

/** Stages tables. The rows of those that are read outside a write's transaction are kept, so a later attempt gets the same. */
export async function stageAll(
  attempt: Attempt,
  compilation: Compilation,
  { reads = [...compilation.plan.reads], joined = false, rejects, within }: Staging = {},
): Promise<void> {
  const { plan } = compilation;
  const done = new Set<TableRead>();
  const stageRead = async (read: TableRead): Promise<void> => {
    if (done.has(read)) return;
    done.add(read);
    let request = plan.requestFor(read);
    for (const pushed of plan.bounds.get(read) ?? []) {
      for (const other of pushed.reads) await stageRead(other);
      const filter = await filterOf(compilation, pushed);
      if (filter) request = { ...request, filters: [...request.filters, filter] };
    }
    const { bound } = read;
    const opener =
      (given: ScanRequest): Reading['open'] =>
      (reject) =>
        bound.table.scan({ ...given, ...(reject && { reject }) }, bound.context);
    if (within?.reads.includes(read)) {
      const open = opener({ ...request, within: within.transaction });
      return stage(attempt, compilation, read, { open, rejects, cleanups: within.cleanups });
    }
    const readOnce = !joined && plan.reads.size === 1;
    const reading: Reading = { open: opener(request), rejects, cleanups: attempt.cleanups, readOnce };
    const rows = await attempt.scans.once(bound, request, () => scan(attempt, compilation, read, reading));
    useRows(attempt, compilation, read, rows);
  };
  for (const read of reads) await stageRead(read);
  if (!within) await attempt.deadLetters.store(attempt);
}

/** Stages one scan for this attempt alone. */
export async function stage(
  attempt: Attempt,
  compilation: Compilation,
  read: TableRead,
  reading: Reading,
): Promise<void> {
  useRows(attempt, compilation, read, await scan(attempt, compilation, read, reading));
}

export function useRows(
  { scans }: Attempt,
  compilation: Compilation,
  read: TableRead,
  rows: StoredRows,
): void {
  const slots = compilation.plan.slotsOf(read);
  compilation.staged.set(read, { ...rows, slots });
  for (const slot of slots) scans.origins.set(slot.id, slot);
  scans.reports.set(read, { splits: 0, ...rows });
}

export function scan(
  attempt: Attempt,
  { plan }: Compilation,
  read: TableRead,
  reading: Reading,
): Promise<Scanned> {
  const { open, cleanups, readOnce } = reading;
  const { label } = read.bound;
  const slots = plan.slotsOf(read);
  const columns = columnsOf(slots);
  let rows = 0;
  const counted = (count: number): void =>
    attempt.progress({ phase: 'read', table: label, rows: (rows += count) });

  const readSplit = async (split: Split): Promise<StoredRows> => {
    throwIfCancelled(attempt.signal);
    const given = await split.read();
    if (given.form === 'relation') {
      cleanups.add(() => given.release?.());
      return { sql: given.sql, kind: given.kind };
    }
    return attempt.runtime.load(columns, ...loading(given, counted, { owner: label, readOnce }));
  };
  const {
    readSplits = ({ splits, parallelism = 1 }: Scan) =>
      mapConcurrently(splits, parallelism, (split) => withTaskRetries(attempt, () => readSplit(split))),
  } = reading;

  const readAll = async (): Promise<Scanned> => {
    const malformed = reading.rejects ? new MalformedRecords(attempt.settings) : undefined;
    const opened = await open(malformed?.reject);
    let closed: Promise<void> | undefined;
    const close = (): Promise<void> => (closed ??= Promise.resolve(opened.close?.()));
    cleanups.add(close);
    counted(0);
    const parts = await readSplits(opened, counted).catch(async (error: unknown) => {
      const closing = await close().catch((failure: unknown) => failure);
      throw isTableChanged(closing) ? closing : error;
    });
    const stored = combined(parts) ?? emptyRows(slots);
    const statistics = opened.statistics?.();
    // A relation is read later, so its scan stays open.
    if (stored.rowCount !== undefined) {
      await close();
      counted(Math.max(0, stored.rowCount - rows));
    }
    return { ...stored, splits: parts.length, statistics, malformed: malformed?.take() };
  };

  return traced('millrace read', { 'db.collection.name': label }, () =>
    readAll().catch((error: unknown) => {
      throw toMillraceError(error, 'EXTERNAL_ERROR', `Cannot read ${label}`);
    }),
  );
}

function combined(parts: readonly StoredRows[]): StoredRows | undefined {
  if (parts.length <= 1) return parts[0];
  const all = (...kinds: StoredRows['kind'][]): boolean => parts.every(({ kind }) => kinds.includes(kind));
  const counted = parts.every(({ rowCount }) => rowCount !== undefined);
  return {
    sql: parts.map(({ sql }) => `(${sql})`).join(' UNION ALL '),
    kind: all('inline') ? 'inline' : all('inline', 'table') ? 'table' : 'query',
    rowCount: counted ? parts.reduce((sum, part) => sum + part.rowCount!, 0) : undefined,
  };
}

/** The rows and the options for a load that counts them. */
export function loading(
  rows: StreamedRows,
  counted: Counter,
  { owner, readOnce }: LoadOptions,
): [StreamedRows, LoadOptions] {
  // Counting the lines of CSV would cost JavaScript for each row.
  if (rows.form === 'csv') return [rows, { owner, readOnce, onStored: counted }];
  const given = rows.pages;
  async function* pages(): AsyncGenerator<Page> {
    for await (const page of given) {
      counted(page.rowCount);
      yield page;
    }
  }
  return [{ form: rows.form, pages: pages() } as StreamedRows, { owner }];
}
