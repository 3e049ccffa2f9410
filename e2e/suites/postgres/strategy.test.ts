import { describe, expect, test } from '@jest/globals';
import { postgres } from '@millrace/connector-postgres';
import { createEngine } from '@millrace/engine';
import { compareStrategies } from '../../support/strategies.js';
import { counts, failure, useEngines } from './engine.js';

const { engine, sql, options, schema } = useEngines('strategy');

const strings = ["'a'", "'A'", "'a  '", "''", "'é'", "'it''s \\'"];
const KINDS = [
  ['small', 'smallint', 'number', ['0', '-7', '30000']],
  ['whole', 'int', 'number', ['1', '-7', '12', '2000000000']],
  ['big', 'bigint', 'number', ['0', '12', '-9000000000']],
  ['price', 'numeric(6, 2)', 'number', ['0.05', '-2.50', '12', '9999.99']],
  ['rate', 'numeric(20, 5)', 'number', ['0.00500', '-2.5', '1.23456']],
  ['free', 'numeric', 'free', ['1.0', '1.00', '-2.5']],
  ['ratio', 'float8', 'float', ['0.1', '0', '1e300']],
  ['short', 'varchar(3)', 'string', strings.slice(0, -1)],
  ['body', 'text', 'string', [...strings, "'abc   '"]],
  ['loose', 'text COLLATE loose', 'string', strings],
  ['padded', 'char(3)', 'padded', ["'a'", "'A'", "'b '"]],
  ['mood', 'mood', 'mood', ["'sad'", "'fine'", "'glad'"]],
  ['flag', 'boolean', 'flag', ['true', 'false']],
  ['day', 'date', 'time', ["'2020-01-01'", "'1999-12-31'"]],
  ['coarse', 'timestamptz(0)', 'time', ["'2020-01-01 00:00:00+00'", "'2020-01-01 10:00:01+02'"]],
  ['fine', 'timestamptz', 'time', ["'2020-01-01 00:00:00+00'", "'2020-01-01 00:00:00.5+00'"]],
  ['doc', 'jsonb', 'doc', [`'{"a": 1}'`, `'{"a": 1.0}'`, "'null'"]],
].map(([name, type, family, values]) => ({ name, type, family, values }));

test.each([0, 1000])(
  'random writes over awkward types, and %i more rows, end the same under both strategies',
  async (padding) => {
    await sql(`CREATE TYPE mood AS ENUM ('sad', 'fine', 'glad');
    CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level2', deterministic = false)`);
    const db = await createEngine({ catalogs: { own: postgres(options), other: postgres(options) } });
    const site = { db, kinds: KINDS, sql, contents: 'SELECT t::text FROM t ORDER BY id', padding };
    await compareStrategies(site).finally(() => db.close());
  },
  3_600_000,
);

describe('within one database', () => {
  const SETUP = `CREATE TABLE t (id int PRIMARY KEY, n int, tag text); INSERT INTO t SELECT i, 10 FROM generate_series(1, 6) i;
    CREATE TABLE s (id int, n int); INSERT INTO s VALUES (1, 1), (1, 2), (2, 5), (9, 9)`;
  test.each([
    ['UPDATE t SET n = n + 1 WHERE id % 3 = 0', counts(0, 2), '62'],
    ['DELETE FROM t USING s WHERE t.id = s.id', counts(0, 0, 2), '40'],
    ['DELETE FROM t WHERE id IN (SELECT id FROM s WHERE n > 2)', counts(0, 0, 1), '50'],
    ['INSERT INTO t (id, n) SELECT id + 10, n * 2 FROM t', counts(6), '180'],
    ['INSERT OVERWRITE t SELECT id, n - 1, tag FROM t', counts(6), '54'],
    [
      `WITH totals AS (SELECT id, sum(n) AS n, count(*) AS c FROM s GROUP BY id)
       MERGE INTO t USING totals x ON t.id = x.id WHEN MATCHED THEN UPDATE SET n = t.n + x.n + x.c
       WHEN NOT MATCHED THEN INSERT VALUES (x.id, x.n, 'new') WHEN NOT MATCHED BY SOURCE AND t.id > 4 THEN DELETE`,
      counts(1, 2, 2),
      '60',
    ],
    [
      `MERGE INTO t USING (SELECT a.id, b.n, 'x' AS tag FROM t a LEFT JOIN s b ON a.id = b.id AND b.n > 1) x ON t.id = x.id
       WHEN MATCHED THEN UPDATE SET n = coalesce(x.n, 0), tag = x.tag`,
      counts(0, 6),
      '7',
    ],
  ])('no row leaves it: %s', async (statement, expected, sum) => {
    await sql(SETUP);
    const plan = await (await engine()).query(`EXPLAIN ANALYZE ${statement}`).toArray();
    const text = plan.map((row) => row.plan).join('\n');
    expect(text).toContain('strategy: server');
    expect(text).toMatch(
      new RegExp(
        `${expected.inserted} inserted, ${expected.updated} updated, ${expected.deleted} deleted\n +joined by the server$`,
      ),
    );
    expect(await sql('SELECT sum(n) FROM t')).toEqual([sum]);
  });

  test.each([
    ['UPDATE t SET tag = upper(tag)', {}, 'engine, because only the engine can compute upper'],
    [
      'UPDATE t SET n = n + 1',
      { 'merge.strategy': 'engine' },
      "engine, because 'merge.strategy' asks for that",
    ],
    [
      'MERGE INTO t USING range(9) s(id) ON t.id = s.id WHEN MATCHED THEN UPDATE SET tag = upper(s.id::STRING)',
      {},
      'server, because it can join the converted source, if it has more than 1000 rows',
    ],
  ])('EXPLAIN says which strategy and why: %s', async (statement, settings, line) => {
    await sql(SETUP);
    const plan = await (await engine({ settings })).query(`EXPLAIN ${statement}`).toArray();
    expect(plan.map((row) => row.plan)).toContain(`  strategy: ${line}`);
  });

  test.each([
    [
      'MERGE INTO v USING s ON v.id = s.id WHEN NOT MATCHED THEN INSERT (id) VALUES (s.id)',
      'its rows have no id',
    ],
    [
      'MERGE INTO t USING s ON t.id IS NOT DISTINCT FROM s.id WHEN NOT MATCHED THEN INSERT (id) VALUES (s.id)',
      'a join has no equality',
    ],
  ])('the engine takes what the server cannot do, or not quickly: %s', async (statement, reason) => {
    await sql(`${SETUP}; CREATE VIEW v AS TABLE t`);
    const plan = await (await engine()).query(`EXPLAIN ANALYZE ${statement}`).toArray();
    expect(plan.map((row) => row.plan)).toContain(`  joined by the engine, because ${reason}`);
    expect(await sql('SELECT max(id) FROM t')).toEqual(['9']);
  });

  test('the guards hold, and the engine names the fault', async () => {
    await sql(SETUP);
    const db = await engine();
    await expect(
      db.execute('MERGE INTO t USING s ON t.id = s.id WHEN MATCHED THEN UPDATE SET n = s.n'),
    ).rejects.toMatchObject(failure('MERGE_TARGET_ROW_MULTIPLE_MATCHES', 'id = 1'));
    await expect(
      db.execute('DELETE FROM t WHERE id % 2 = 0', { settings: { 'merge.max-deletes': '40%' } }),
    ).rejects.toMatchObject(failure('LIMIT_EXCEEDED', 'would delete 3 rows'));
    await expect(db.execute('UPDATE t SET n = n * 2000000000')).rejects.toMatchObject({
      code: 'INVALID_VALUE',
    });
    expect(await sql('SELECT sum(n) FROM t')).toEqual(['60']);
  });

  test('ids that are ahead of their counter are still warned of', async () => {
    await sql(`${SETUP}; CREATE TABLE u (id serial, n int)`);
    const { warnings } = await (await engine()).execute('INSERT INTO u SELECT id, n FROM t');
    expect(warnings).toEqual([expect.stringContaining(`id of pg.${schema}.u are ahead of its counter`)]);
  });
});

test('a large source is joined by the server, in its own order, and keeps the values that its rows lack', async () => {
  await sql(
    `CREATE TABLE t (id serial, code int PRIMARY KEY, n int, tag text DEFAULT 'none'); INSERT INTO t (code, n, tag) VALUES (1, 1, 'old')`,
  );
  const rows = Array.from({ length: 1500 }, (_, i) => ({
    code: 1500 - i,
    n: i,
    ...(i % 2 === 0 && { tag: 'given' }),
  }));
  const merge =
    'MERGE INTO t USING r ON t.code = r.code WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *';
  const plan = await (await engine()).query(`EXPLAIN ANALYZE ${merge}`, { tables: { r: rows } }).toArray();
  expect(plan.map((row) => row.plan)).toContain('  joined by the server');
  expect(await sql('SELECT tag, count(*) FROM t GROUP BY 1 ORDER BY 1')).toEqual([
    'given|750',
    'none|749',
    'old|1',
  ]);
  expect(
    await sql('SELECT count(*) FROM t a JOIN t b ON b.id = a.id + 1 AND a.tag = b.tag AND b.code > a.code'),
  ).toEqual(['0']);
});

test('SET * writes a jsonb key that is equal but spelled otherwise', async () => {
  await sql(
    `CREATE TABLE t (k jsonb, n int); INSERT INTO t VALUES ('1.0', 1); CREATE TABLE s AS SELECT '1'::jsonb AS k, 2 AS n`,
  );
  await (await engine()).execute('MERGE INTO t USING s ON t.k = s.k WHEN MATCHED THEN UPDATE SET *');
  expect(await sql('SELECT k::text, n FROM t')).toEqual(['1|2']);
});
