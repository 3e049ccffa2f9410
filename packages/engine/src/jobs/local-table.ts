import type { Column, Table } from '@millrace/core';
import { project, scanOf } from '@millrace/duckdb';
import type { BoundTable } from '../catalog/bound-table.js';
import type { Environment } from '../catalog/environment.js';
import { readTable } from '../query/resolve/relations.js';
import type { TableRead } from '../query/tree.js';

/** Rows that are already in DuckDB, as a table. `sql` gives the columns in order, the same each time. */
export function localTable(like: BoundTable, columns: readonly Column[], sql: () => string): BoundTable {
  const scan: Table['scan'] = async (request) =>
    scanOf(() => ({ form: 'relation', kind: 'table', sql: project(sql(), columns, request.columns) }));
  return { ...like, connector: undefined, table: { columns, scan } };
}

export async function store(env: Environment, query: string): Promise<string> {
  const table = await env.runtime.tableName();
  await env.runtime.run(`CREATE TABLE ${table} AS ${query}`);
  return table;
}

export function readLocal(
  env: Environment,
  like: BoundTable,
  columns: readonly Column[],
  sql: string,
): TableRead {
  return readTable(
    env,
    localTable(like, columns, () => sql),
  ).read;
}
