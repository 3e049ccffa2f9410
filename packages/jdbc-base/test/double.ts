import { messageOf, MillraceError, OptionReader, types, type Column, type DataType } from '@millrace/core';
import { readSqlOptions, sqlConnector, type Dialect, type SqlColumn } from '@millrace/jdbc-base';
import { DatabaseSync } from '@photostructure/sqlite';

const KINDS: Record<string, DataType> = { INT: types.integer, BIGINT: types.bigint, TEXT: types.string };

function columnFor({ name, type, notNull }: Column): SqlColumn {
  const own = Object.keys(KINDS).find((key) => KINDS[key].kind === type.kind) ?? 'TEXT';
  const exact = { grade: 'exact' } as const;
  const literal = (text: string) => (text.includes('\0') ? undefined : `'${text.replaceAll("'", "''")}'`);
  return { name, type, notNull, sql: { name: own, literal, equality: exact, order: exact } };
}

/**
 * A test double on an in-memory SQLite, for the kinds of database that the base serves and that PostgreSQL is
 * not. It enforces what they refuse. `fault` sees each statement before and after it runs, and may throw.
 */
export function double(
  kind: 'DDL commits' | 'no transactions',
  options = {},
  changes: Partial<Dialect> = {},
) {
  const database = new DatabaseSync(':memory:', { readBigInts: true, returnArrays: true });
  const sent: string[] = [];
  const hooks: { fault(sql: string, ran: boolean): void } = { fault() {} };

  function run(sql: string, texts: (string | null)[] = []) {
    if (/^(CREATE|DROP|ALTER) /.test(sql) && database.isTransaction) database.exec('COMMIT');
    if (/^(COMMIT|ROLLBACK)$/.test(sql) && !database.isTransaction) return { rows: [], count: 0 };
    const statement = database.prepare(sql);
    const cells = texts.map((text) => (text === null ? null : Buffer.from(text)));
    if (statement.columns().length === 0) return { rows: [], count: Number(statement.run(...cells).changes) };
    const rows = (statement.all(...cells) as unknown[][]).map((row) =>
      row.map((cell) => (cell === null ? null : String(cell))),
    );
    return { rows, count: 0 };
  }
  const first = (sql: string, ...texts: string[]) => run(sql, texts).rows.map(([text]) => text!);

  const connect = async () => ({
    usable: true,
    async query(sql, parameters = []) {
      sent.push(sql);
      if (kind === 'no transactions' && /^UPDATE \S+ SET (?:(?!WHERE).)*"id" =/.test(sql))
        throw new Error('A key cannot be updated');
      if (kind === 'DDL commits' && /"millrace_[^"]{22,}"/.test(sql))
        throw new Error('A name has more than 30 bytes');
      hooks.fault(sql, false);
      const result = run(
        sql,
        parameters.map(({ text }) => text),
      );
      hooks.fault(sql, true);
      return result;
    },
    async close() {
      this.usable = false;
      run('ROLLBACK');
    },
  });

  const dialect: Dialect = {
    name: 'double',
    driver: {
      connect,
      translateError(cause) {
        const message = messageOf(cause);
        if (message === 'lost') return new MillraceError('CONNECTION_FAILED', message, { retryable: true });
        return new MillraceError(
          /constraint/.test(message) ? 'CONSTRAINT_VIOLATION' : 'EXTERNAL_ERROR',
          message,
          { cause },
        );
      },
    },
    metadata: {
      defaultSchema: async () => 'main',
      listSchemas: async () => ['main'],
      listTables: async () => first("SELECT name FROM sqlite_schema WHERE type = 'table'"),
      async describe(_, name) {
        const { rows } = run('SELECT name, type, "notnull", pk FROM pragma_table_info(CAST(? AS TEXT))', [
          name.table,
        ]);
        if (rows.length === 0) return undefined;
        const columns = rows.map(([name, type, notNull]) =>
          dialect.columnFor({ name: name!, type: KINDS[type!], notNull: notNull === '1' }),
        );
        return { name, columns, primaryKey: rows.filter((row) => row[3] !== '0').map(([name]) => name!) };
      },
    },
    columnFor(definition) {
      const column = columnFor(definition);
      return { ...column, sql: { ...column.sql, bind: (placeholder) => `CAST(${placeholder} AS TEXT)` } };
    },
    syntax: { maxInList: 3 },
    ddl: {},
    ...(kind === 'no transactions'
      ? { merging: { immutableKeys: true } }
      : {
          merging: {},
          transactions: {
            ddlCommits: true,
            begin: async (connection) => void (await connection.query('BEGIN')),
            commit: async (connection) => void (await connection.query('COMMIT')),
            rollback: async (connection) => void (await connection.query('ROLLBACK')),
          },
        }),
    ...changes,
  };
  const connector = sqlConnector(
    dialect,
    readSqlOptions(new OptionReader({ 'pool-size': 1, 'batch-size': 10, ...options }, 'the double')),
  );
  return { connector, sent, hooks, rows: (sql: string) => run(sql).rows.map((row) => row.join('|')) };
}
