import { expect, test } from '@jest/globals';
import { mysql } from '@millrace/connector-mysql';
import { createEngine } from '@millrace/engine';
import { compareStrategies } from '../../support/strategies.js';
import { CELLS, compareCells } from '../../support/usual-cells.js';
import { useMysql } from './server.js';

const { url, sql, engine } = useMysql();

const strings = ["'a'", "'A'", "'a  '", "''", "'é'", "'e'"];
const KINDS = [
  ['tiny', 'tinyint unsigned', 'number', ['0', '7', '255']],
  ['whole', 'int', 'number', ['1', '-7', '12', '2000000000']],
  ['big', 'bigint', 'number', ['0', '12', '-9000000000']],
  ['huge', 'bigint unsigned', 'number', ['0', '3', '18446744073709551615']],
  ['price', 'decimal(6, 2)', 'number', ['0.05', '-2.50', '12', '9999.99']],
  ['rate', 'decimal(20, 5)', 'number', ['0.00500', '-2.5', '1.23456']],
  ['yr', 'year', 'number', ['1999', '2020']],
  ['ratio', 'float', 'float', ['0.5', '0', '16777216']],
  ['short', 'varchar(3)', 'string', strings],
  ['body', 'longtext', 'string', [...strings, "'abc   '"]],
  ['latin', 'varchar(9) CHARACTER SET latin1', 'string', strings],
  ['mood', "enum('a', 'e', '1')", 'string', ["'a'", "'e'", "'1'"]],
  ['padded', 'char(3)', 'padded', ["'a'", "'A'", "'b '"]],
  ['flag', 'tinyint(1)', 'flag', ['true', 'false']],
  ['onebit', 'bit(1)', 'flag', ['true', 'false']],
  ['coarse', 'datetime', 'time', ["'2020-01-01 00:00:00'", "'2020-01-01 10:00:01'"]],
  ['fine', 'datetime(3)', 'time', ["'2020-01-01 00:00:00'", "'2020-01-01 00:00:00.5'"]],
].map(([name, type, family, values]) => ({ name, type, family, values }));

test('random writes over awkward types end the same under both strategies', async () => {
  const db = await createEngine({ catalogs: { own: mysql({ url }), other: mysql({ url }) } });
  const contents = 'SELECT *, CAST(ratio AS DOUBLE) FROM t ORDER BY id';
  await compareStrategies({ db, kinds: KINDS, sql, contents }).finally(() => db.close());
}, 3_600_000);

test('a table that is named like an alias, a boolean of 2, and NULL for a TIMESTAMP do no harm', async () => {
  await sql(`CREATE TABLE r2 (id int PRIMARY KEY, active tinyint(1), paid timestamp NOT NULL DEFAULT '2020-01-01', due timestamp NULL);
    INSERT INTO r2 (id, active) VALUES (1, 0), (2, 1), (3, 2), (4, 1); CREATE TABLE picked (id int PRIMARY KEY); INSERT INTO picked VALUES (4)`);
  const db = await engine();
  expect(await db.execute('DELETE FROM r2 WHERE id IN (SELECT id FROM picked)')).toMatchObject({
    deleted: 1,
  });
  await expect(db.execute('UPDATE r2 SET paid = due')).rejects.toMatchObject({
    code: 'CONSTRAINT_VIOLATION',
  });
  await expect(db.execute('UPDATE r2 SET active = NOT active')).rejects.toMatchObject({
    code: 'INVALID_VALUE',
  });
  await db.execute('DELETE FROM r2 WHERE NOT active');
  expect(await sql('SELECT id, active FROM r2')).toEqual(['2|1', '3|2']);
});

test('a key in another character set is not looked up row by row', async () => {
  await sql(
    'CREATE TABLE latin (k varchar(9) CHARACTER SET latin1 PRIMARY KEY, n int); CREATE TABLE wide (k varchar(9), n int)',
  );
  const merge = 'MERGE INTO latin t USING wide s ON t.k = s.k WHEN MATCHED THEN UPDATE SET n = s.n';
  const plan = await (await engine()).query(`EXPLAIN ${merge}`).toArray();
  expect(plan.map((row) => row.plan).join()).toContain('strategy: engine');
});

test.each([
  ['UPDATE pairs SET a = b, b = a', 'server', ['1|2|1']],
  [
    'MERGE INTO pairs t USING twins s ON t.id = s.a WHEN MATCHED THEN UPDATE SET a = s.b + 1',
    'server',
    ['1|3|2'],
  ],
  [
    'MERGE INTO pairs t USING pairs s ON t.a = s.a WHEN MATCHED THEN UPDATE SET b = 0',
    'engine, because the server joins quickly only by a primary key',
    ['1|1|0'],
  ],
])('%s is joined by the %s', async (statement, who, rows) => {
  await sql(
    'DROP TABLE IF EXISTS pairs; CREATE TABLE pairs (id int PRIMARY KEY, a int, b int); INSERT INTO pairs VALUES (1, 1, 2); CREATE OR REPLACE VIEW twins AS SELECT 1 AS a, 2 AS b',
  );
  const plan = await (await engine()).query(`EXPLAIN ANALYZE ${statement}`).toArray();
  expect(plan.map((row) => row.plan)).toContain(`  joined by the ${who}`);
  expect(await sql('SELECT * FROM pairs')).toEqual(rows);
});

test('a cell that is sent as it is gives what its conversion gives', async () => {
  const db = await createEngine({ catalogs: { own: mysql({ url }) } });
  const { number, whole, day, moment, instant, flag } = CELLS;
  await compareCells(db, sql, [
    ['tinyint unsigned', whole],
    ['year', whole],
    ['bigint unsigned', whole],
    ['decimal(6, 2)', number],
    ['double', number],
    ['date', day],
    ['datetime(3)', moment],
    ['timestamp(3) NULL', instant],
    ['tinyint(1)', flag],
    ['bit(1)', flag],
  ]).finally(() => db.close());
}, 600_000);
