import { isCarriedAsText, type StatementContext } from '@millrace/core';
import type { Load, Staging, TemporaryTables } from '@millrace/jdbc-base';
import type { PostgresTable } from './catalog/metadata.js';
import type { PostgresConnection } from './driver/connection.js';
import { blameLoadedColumn, isServerError } from './driver/errors.js';
import { lockKey, quoteName } from './sql.js';

const BAD_CHARACTER = '22021';

const TEMPORARY: TemporaryTables = {
  qualify: (name) => `pg_temp.${name}`,
  create: (table, columns) => `CREATE TEMPORARY TABLE ${table} (${columns}) ON COMMIT DROP`,
};

export function staging(copy: boolean): Staging<PostgresConnection, PostgresTable> {
  return {
    temporary: ({ facts }) => (facts?.mayCreateTemporary === false ? undefined : TEMPORARY),
    // A crash empties such a table, but also ends the transaction that would have applied it.
    create: (table, columns) =>
      `CREATE UNLOGGED TABLE ${table} (${columns}) WITH (autovacuum_enabled = false)`,
    load: copy ? load : undefined,
    // COPY knows no rules or row security, and would fill an identity column that INSERT refuses.
    loadsDirectly: ({ facts }, columns) =>
      !facts ||
      (copy &&
        facts.kind !== 'view' &&
        !facts.hasRules &&
        !facts.rowSecurity &&
        !columns.some(({ generated }) => generated)),
    async hold(connection, run) {
      await connection.send(`SELECT pg_advisory_xact_lock(${lockKey('run', run)})`);
    },
    async isHeld(connection, run) {
      const { rows } = await connection.send(
        `SELECT pg_try_advisory_xact_lock_shared(${lockKey('run', run)})`,
      );
      return rows[0]?.[0] !== 't';
    },
  };
}

async function load(
  connection: PostgresConnection,
  job: Load,
  context: StatementContext,
): Promise<number | undefined> {
  if (await holdsEndMarker(job, context)) return undefined;
  try {
    return await connection.copyIn(job.table, job.names.map(quoteName).join(', '), job.rows.csv());
  } catch (error) {
    if (isServerError(error) && error.code === BAD_CHARACTER)
      error.column = await columnWithNul(job, context);
    throw blameLoadedColumn(error, job);
  }
}

/** The server checks the encoding of a line before it cuts the line into columns. */
async function columnWithNul({ rows }: Load, { runtime }: StatementContext): Promise<string | undefined> {
  const tests = rows.columns.map((_, index) => `bool_or(contains(c${index}::VARCHAR, chr(0))) AS c${index}`);
  const [found] = await runtime.query(`SELECT ${tests.join(', ')} FROM (${rows.sql})`);
  return rows.columns.find((_, index) => found?.[`c${index}`] === true)?.name;
}

/** Before version 18, COPY takes a line of just `\.` for the end of its data. */
async function holdsEndMarker({ rows }: Load, { runtime }: StatementContext): Promise<boolean> {
  const [only, second] = rows.columns;
  if (!only || second || !(only.type.kind === 'string' || isCarriedAsText(only))) return false;
  return (await runtime.query(`SELECT 1 AS found FROM (${rows.sql}) WHERE c0 = '\\.' LIMIT 1`)).length > 0;
}
