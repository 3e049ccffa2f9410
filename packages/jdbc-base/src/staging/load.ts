import { MillraceError, type RowSource, type StatementContext } from '@millrace/core';
import type { Database } from '../connection/database.js';
import type { Session } from '../connection/session.js';
import type { TextRow } from '../dialect/driver.js';
import type { Load } from '../dialect/merging.js';
import type { SqlColumn } from '../dialect/table.js';
import { Parameters } from '../sql/sql-writer.js';
import { textBatches } from '../util/chunks.js';
import { stagedName } from './layout.js';

export function stagingLoad(
  database: Database,
  table: string,
  columns: readonly SqlColumn[],
  rows: RowSource,
): Load {
  return { table, names: columns.map((_, index) => stagedName(database, index)), columns, rows };
}

/** Fills a table in the fastest way that the dialect has, and gives the count that the database reports. */
export async function load(
  database: Database,
  session: Session,
  job: Load,
  context: StatementContext,
): Promise<number> {
  const { staging } = database.dialect;
  const loaded = await session.run(async (connection) => staging?.load?.(connection, job, context));
  if (loaded !== undefined) return loaded;
  let count = 0;
  for await (const rows of textBatches(job.rows, batchRows(database, job.columns.length))) {
    count += await insertRows(database, session, job, rows);
  }
  return count;
}

export async function stage(
  database: Database,
  session: Session,
  job: Load,
  context: StatementContext,
): Promise<void> {
  const count = await load(database, session, job, context);
  if (count === job.rows.rowCount) return;
  throw new MillraceError('INTERNAL_ERROR', `${count} of ${job.rows.rowCount} rows arrived in ${job.table}`);
}

export function batchRows({ options, sql }: Database, width: number): number {
  return Math.max(1, Math.min(options.batchSize, Math.floor(sql.syntax.maxParameters / width)));
}

export async function insertRows(
  { sql, dialect }: Database,
  session: Session,
  { table, names, columns }: Omit<Load, 'rows'>,
  rows: readonly TextRow[],
): Promise<number> {
  const insert = `INSERT INTO ${table} (${sql.names(names)})`;
  if (dialect.merging?.inline) {
    const parameters = new Parameters(sql);
    const values = rows.map(
      (row) => `(${columns.map((column, i) => parameters.add(column, row[i] ?? null)).join(', ')})`,
    );
    return (await session.query(`${insert} VALUES ${values.join(', ')}`, parameters.list)).count;
  }
  const values = columns.map((column, index) => sql.bound(column, index + 1));
  return session.executeMany(`${insert} VALUES (${values.join(', ')})`, columns, rows);
}

/** The same rows with one more column at their end. DuckDB adds it, so no JavaScript runs for each row. */
export function withConstant(
  rows: RowSource,
  column: SqlColumn,
  value: number,
  { runtime }: StatementContext,
): RowSource {
  const added = `${value}::INTEGER AS c${rows.columns.length}`;
  const sql =
    rows.columns.length > 0
      ? `SELECT *, ${added} FROM (${rows.sql})`
      : `SELECT ${added} FROM range(${rows.rowCount})`;
  return runtime.rowSource([...rows.columns, { name: column.name, type: column.type }], sql, rows.rowCount);
}
