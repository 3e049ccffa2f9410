import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { DataType } from '@millrace/core';
import { createEngine } from '@millrace/engine';
import { tableStore } from '@millrace/table-store';
import { sorted } from './peer.js';

export type Columns = readonly { name: string; type: DataType }[];

/** Our side: a fresh warehouse with the schema `db`. */
export async function openLake(name: string) {
  const warehouse = mkdtempSync(join(tmpdir(), `millrace-${name}-`));
  const engine = await createEngine({ catalogs: { lake: tableStore({ warehouse }) } });
  await engine.execute('CREATE SCHEMA lake.db; USE lake.db');
  return {
    warehouse,
    run: (sql: string) => engine.execute(sql),
    engine,

    insert: (table: string, columns: Columns, rows: readonly object[]) =>
      engine.execute(`INSERT INTO ${table} (${columns.map(({ name }) => `"${name}"`)}) SELECT * FROM given`, {
        tables: { given: { columns, rows } },
      }),

    async query(sql: string, params?: Record<string, unknown>) {
      const rows = [];
      for await (const row of engine.query(sql, { params })) rows.push(row);
      return sorted(rows);
    },

    async close() {
      await engine.close();
      rmSync(warehouse, { recursive: true, force: true });
    },
  };
}

export type Lake = Awaited<ReturnType<typeof openLake>>;
