import type { Metadata, SqlTable, TextRow } from '@millrace/jdbc-base';
import type { SqliteConnection } from './connection.js';
import { columnOf } from './types.js';

export interface SqliteTable extends SqlTable {
  /** `table`, `view`, `virtual` or `shadow`. */
  readonly kind: string;
  readonly withoutRowid: boolean;
}

const TABLES = "pragma_table_list WHERE schema = 'main' AND name NOT GLOB 'sqlite_*'";

async function ask(
  connection: SqliteConnection,
  sql: string,
  ...texts: string[]
): Promise<readonly TextRow[]> {
  const parameters = texts.map((text) => ({ text, column: columnOf('name', 'TEXT') }));
  return (await connection.query(sql, parameters)).rows;
}

export const metadata: Metadata<SqliteConnection, SqliteTable> = {
  defaultSchema: async () => 'main',
  listSchemas: async () => ['main'],

  async listTables(connection, schema) {
    return schema === 'main'
      ? (await ask(connection, `SELECT name FROM ${TABLES}`)).map(([name]) => name!)
      : [];
  },

  async describe(connection, name) {
    const [found] = await ask(
      connection,
      `SELECT type, wr FROM ${TABLES} AND name = CAST(? AS TEXT)`,
      name.table,
    );
    if (!found || name.schema !== 'main') return undefined;
    const rows = await ask(
      connection,
      `SELECT name, type, "notnull", dflt_value, hidden, pk FROM pragma_table_xinfo(CAST(? AS TEXT), 'main')
       WHERE hidden <> 1 ORDER BY cid`,
      name.table,
    );
    const key = rows
      .filter((row) => row[5] !== '0')
      .sort((left, right) => Number(left[5]) - Number(right[5]));
    return {
      name,
      kind: found[0]!,
      withoutRowid: found[1] === '1',
      primaryKey: key.map(([column]) => column!),
      columns: rows.map(([column, type, notNull, fallback, hidden]) => ({
        ...columnOf(column!, type ?? ''),
        notNull: notNull === '1',
        hasDefault: fallback !== null,
        generated: hidden !== '0',
      })),
    };
  },
};
