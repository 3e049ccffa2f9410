import { inspect } from 'node:util';
import { afterEach, expect, test } from '@jest/globals';
import { postgres } from '@millrace/connector-postgres';
import { freePort } from '@millrace/e2e';
import { all, failure, useEngines } from './engine.js';
import { PGBOUNCER_URL, POSTGRES_URL } from './server.js';

const { engine, sql, backends } = useEngines('connect');
const server = new URL(POSTGRES_URL);
const environment = { ...process.env };
afterEach(() => {
  for (const name of Object.keys(process.env)) if (!(name in environment)) delete process.env[name];
});

async function attempt(catalog: Record<string, unknown>) {
  return all((await engine({ catalog, settings: { 'retry-policy': 'none' } })).query('SHOW TABLES'));
}

test('the PG variables stand in for the url', async () => {
  const { hostname: PGHOST, port: PGPORT, username: PGUSER, password: PGPASSWORD, pathname } = server;
  Object.assign(process.env, { PGHOST, PGPORT, PGUSER, PGPASSWORD, PGDATABASE: pathname.slice(1) });
  expect(await attempt({ url: undefined })).toEqual([]);
});

test('a wrong password is named, not shown and not retried', async () => {
  const url = Object.assign(new URL(server), { password: 'hunter2' }).href;
  const error = await attempt({ url }).catch((error) => error);
  expect(error).toMatchObject({
    ...failure('CONNECTION_FAILED', /password authentication failed/),
    retryable: false,
  });
  expect(inspect([error, postgres({ url })], { depth: 10 })).not.toContain('hunter2');
});

test('a database that does not exist is named', async () => {
  await expect(attempt({ database: 'nowhere' })).rejects.toMatchObject({
    ...failure('CONNECTION_FAILED', 'nowhere'),
    retryable: false,
  });
});

test('a server that is down is named', async () => {
  const port = await freePort();
  await expect(attempt({ host: '127.0.0.1', port })).rejects.toMatchObject({
    ...failure('CONNECTION_FAILED', `127.0.0.1:${port}`),
    retryable: true,
  });
});

test('a pooled connection that has died is replaced', async () => {
  const db = await engine();
  await all(db.query('SHOW TABLES'));
  await sql(`SELECT pg_terminate_backend(pid, 5000) FROM ${backends}`);
  expect(await all(db.query('SHOW TABLES'))).toEqual([]);
});

test.each([
  ['the server', POSTGRES_URL, 1n],
  ['a pooler', PGBOUNCER_URL, 0n],
])(
  'a table’s look-up stays current, and is prepared only with no pooler between: %s',
  async (_, url, plans) => {
    await sql('CREATE TABLE t (a int); INSERT INTO t VALUES (1)');
    const db = await engine({ catalog: { url, 'pool-size': 1 } });
    for (let round = 0; round < 8; round++) expect(await all(db.query('FROM t'))).toEqual([{ a: 1 }]);
    await sql('DROP TABLE t; CREATE TABLE t AS SELECT 2 AS b');
    expect(await all(db.query('FROM t'))).toEqual([{ b: 2 }]);
    expect(await all(db.query('SELECT count(*) AS plans FROM pg.pg_catalog.pg_prepared_statements'))).toEqual(
      [{ plans }],
    );
  },
);
