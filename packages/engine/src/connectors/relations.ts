import type { Column, Rows, Scan } from '@millrace/core';
import { storageType } from '@millrace/duckdb';

/** `c0`, `c1` and so on: users' names differ in ways that DuckDB's do not, such as by case alone. */
export function slots(count: number): string[] {
  return Array.from({ length: count }, (_, index) => `c${index}`);
}

/** A query as a FROM item whose columns are named by position. */
export function positional(sql: string, count: number, alias = 't'): string {
  return `(${sql}) AS ${alias}(${slots(count).join(', ')})`;
}

export function indexOfColumn(columns: readonly Column[], name: string): number {
  return columns.findIndex((column) => column.name === name);
}

export function noRows(columns: readonly Column[]): string {
  return `SELECT ${columns.map((column) => `CAST(NULL AS ${storageType(column)})`).join(', ')} WHERE false`;
}

/** Keeps the order. The tree is balanced, since DuckDB limits how deep a query may nest. */
export function unionAll(queries: readonly string[]): string {
  if (queries.length === 1) return queries[0]!;
  const half = queries.length >> 1;
  return `(${unionAll(queries.slice(0, half))}) UNION ALL (${unionAll(queries.slice(half))})`;
}

export function scanOf(read: () => Promise<Rows> | Rows): Scan {
  return { splits: [{ read }] };
}

export function scanOfQuery(query: () => Promise<string> | string): Scan {
  return scanOf(async () => ({ form: 'relation', sql: await query() }));
}

/** The named columns of a query that gives all of `columns`. */
export function project(sql: string, columns: readonly Column[], names: readonly string[]): string {
  const picked = names.map((name) => `c${indexOfColumn(columns, name)}`);
  return `SELECT ${picked.join(', ')} FROM ${positional(sql, columns.length)}`;
}

/** Starts the work at the first call, and shares its result. A failure is not kept, so a retry works. */
export function once<T>(work: () => Promise<T>): () => Promise<T> {
  let result: Promise<T> | undefined;
  return () =>
    (result ??= work().catch((error: unknown) => {
      result = undefined;
      throw error;
    }));
}
