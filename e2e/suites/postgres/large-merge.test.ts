// A source of more than 1,000 rows from elsewhere, which the server's own MERGE applies.
import { afterEach, beforeEach, expect, test } from '@jest/globals';
import { postgres } from '@millrace/connector-postgres';
import { createEngine } from '@millrace/engine';
import pg from 'pg';
import { CELLS, compareCells } from '../../support/usual-cells.js';
import { counts, failure, useEngines } from './engine.js';
import { Client } from './server.js';

const { engine, sql, schema, options, until, backends } = useEngines('large_merge');

let rival: Client;
beforeEach(async () => void (rival = await Client.connect(schema)));
afterEach(() => rival.close());

const FILL = 'INSERT INTO t SELECT i, 10 FROM generate_series(1, 1500) i';
const TABLE = `CREATE TABLE t (id int PRIMARY KEY, n int); ${FILL}`;
const merge = (clauses: string, source = 'range(1, 2001)') =>
  `MERGE INTO t USING ${source} s(id) ON t.id = s.id ${clauses}`;
const MIXED = merge(`WHEN MATCHED AND s.id % 100 = 0 THEN DELETE WHEN MATCHED AND s.id = 7 THEN DO NOTHING
  WHEN MATCHED AND t.n > 5 THEN UPDATE SET n = t.n + 1 WHEN NOT MATCHED AND s.id < 1601 THEN INSERT VALUES (s.id, 1)`);

/** The rival commits while the server's MERGE waits for one of its rows. */
async function beside(work: string, statement: string) {
  await rival.rows(`BEGIN; ${work}`);
  const running = (await engine()).execute(statement);
  await until(`SELECT FROM ${backends} AND wait_event_type = 'Lock' AND query ~ 'MERGE INTO'`);
  await rival.rows('COMMIT');
  return running;
}

test.each([
  ['a plain table', TABLE],
  [
    'partitions',
    `CREATE TABLE t (id int, n int) PARTITION BY LIST (n); CREATE TABLE ten PARTITION OF t FOR VALUES IN (10);
     CREATE TABLE other PARTITION OF t DEFAULT; ${FILL}`,
  ],
])('it counts each action, in %s', async (_, ddl) => {
  await sql(ddl);
  await rival.rows('BEGIN; SELECT FROM t WHERE id = 9 FOR UPDATE');
  const running = (await engine()).execute(MIXED);
  await until(`SELECT FROM ${backends} AND wait_event_type = 'Lock' AND query ~ 'MERGE INTO'`);
  await rival.rows('COMMIT');
  expect(await running).toEqual(counts(100, 1484, 15));
  expect(await sql('SELECT n, count(*) FROM t GROUP BY n ORDER BY n')).toEqual(['1|100', '10|1', '11|1484']);
});

test('all of a rival’s transaction is seen, also on a row that the MERGE had passed over', async () => {
  await sql(`${TABLE}; UPDATE t SET n = 0 WHERE id = 2`);
  const result = await beside('UPDATE t SET n = 100 WHERE id IN (2, 900)', MIXED.replace('% 100', '% 1000'));
  expect(result).toEqual(counts(100, 1498, 1));
  expect(await sql('SELECT n FROM t WHERE id IN (2, 900)')).toEqual(['101', '101']);
});

test.each([
  ['DELETE FROM t WHERE id = 901', counts(101, 1483, 15), '1'],
  ['UPDATE t SET n = 0 WHERE id = 901', counts(100, 1483, 15), '0'],
  ['UPDATE t SET id = 1550 WHERE id = 901', counts(100, 1484, 15), '1'],
  ['DELETE FROM t WHERE id = 900; INSERT INTO t VALUES (1550, 6)', counts(100, 1485, 14), '11'],
])('it acts as if it came after %s', async (work, expected, n) => {
  await sql(TABLE);
  expect(await beside(work, MIXED)).toEqual(expected);
  expect(await sql('SELECT n FROM t WHERE id = 901')).toEqual([n]);
});

test('a row may take a unique value that a later row gives up', async () => {
  await sql('CREATE TABLE t (id int PRIMARY KEY, n int UNIQUE); INSERT INTO t VALUES (2000, 1)');
  const statement = merge('WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT VALUES (s.id, s.id)');
  expect(await (await engine()).execute(statement)).toEqual(counts(1999, 0, 1));
});

test('a source row may match several rows, but two may not act on one', async () => {
  await sql(`CREATE TABLE t (id int, n int); ${FILL}; ${FILL}`);
  const db = await engine();
  const add = 'WHEN MATCHED THEN UPDATE SET n = t.n + 1';
  expect(await db.execute(merge(add))).toEqual(counts(0, 3000));
  await expect(db.execute(merge(add, '(FROM range(1, 2001) UNION ALL SELECT 5)'))).rejects.toMatchObject(
    failure('MERGE_TARGET_ROW_MULTIPLE_MATCHES'),
  );
  expect(await sql('SELECT DISTINCT n FROM t')).toEqual(['11']);
});

test('a trigger sees the deletes, then the updates, and then the inserts', async () => {
  await sql(`${TABLE}; CREATE TABLE seen (place serial, action text);
    CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql
      AS 'BEGIN INSERT INTO ${schema}.seen (action) VALUES (TG_OP); RETURN coalesce(NEW, OLD); END';
    CREATE TRIGGER note BEFORE INSERT OR UPDATE OR DELETE ON t FOR EACH ROW EXECUTE FUNCTION note()`);
  await (await engine()).execute(MIXED);
  expect(await sql('SELECT action, max(place) FROM seen GROUP BY 1 ORDER BY 2')).toEqual([
    'DELETE|15',
    'UPDATE|1499',
    'INSERT|1599',
  ]);
});

test('ids that are ahead of their counter are warned of, and a limit on deletes holds', async () => {
  await sql(`CREATE TABLE t (id serial PRIMARY KEY, n int); ${FILL}; SELECT setval('t_id_seq', 1500)`);
  const db = await engine();
  await expect(db.execute(MIXED, { settings: { 'merge.max-deletes': 3 } })).rejects.toMatchObject(
    failure('LIMIT_EXCEEDED', 'would delete 15 rows'),
  );
  const { warnings } = await db.execute(MIXED);
  expect(warnings).toEqual([expect.stringContaining('are ahead of its counter')]);
});

test.each(['serial', 'ticket', 'bigint DEFAULT next_ticket()'])(
  'a column of %s numbers new rows in the source’s order',
  async (type) => {
    await sql(`CREATE SEQUENCE tickets; CREATE DOMAIN ticket AS bigint DEFAULT nextval('tickets');
    CREATE FUNCTION next_ticket() RETURNS bigint LANGUAGE sql RETURN nextval('tickets');
    CREATE TABLE t (id int PRIMARY KEY, n ${type})`);
    const statement = merge('WHEN NOT MATCHED THEN INSERT (id) VALUES (s.id)', 'range(1100, 0, -1)');
    await (await engine()).execute(statement);
    expect(await sql('SELECT DISTINCT id + n FROM t')).toEqual(['1101']);
  },
);

test('the application’s lastval() outlives it', async () => {
  await sql(`${TABLE}; CREATE SEQUENCE tickets START 7`);
  const client = new pg.Client({ connectionString: options.url });
  await client.connect();
  try {
    await client.query(`BEGIN; SELECT nextval('${schema}.tickets')`);
    const result = await (await engine()).execute(MIXED, { connections: { pg: client } });
    expect(result).toEqual(counts(100, 1484, 15));
    expect((await client.query('SELECT lastval()')).rows).toEqual([{ lastval: '7' }]);
  } finally {
    await client.end();
  }
});

test('a cell that is sent as it is gives what its conversion gives', async () => {
  const db = await createEngine({ catalogs: { own: postgres(options) } });
  const { number, whole, day, moment, instant, flag, uuid } = CELLS;
  await compareCells(db, sql, [
    ['smallint', whole],
    ['bigint', whole],
    ['numeric(6, 2)', number],
    ['numeric(2, 2)', number],
    ['float8', number],
    ['date', day],
    ['timestamp(3)', moment],
    ['timestamptz', instant],
    ['timestamptz(0)', instant],
    ['boolean', flag],
    ['uuid', uuid],
  ]).finally(() => db.close());
}, 600_000);
