// Aggregates and bounds that are sent to the server, beside the server's own answer and the engine's.
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { postgres } from '@millrace/connector-postgres';
import { createEngine } from '@millrace/engine';
import fc from 'fast-check';
import { scratchDatabase } from '../../support/scratch-database.js';
import { rounds, SEED } from '../../support/seed.js';

let database, engine;

beforeAll(async () => {
  database = await scratchDatabase();
  await database.client.query(`
    CREATE COLLATION loose (provider = icu, locale = 'und-u-ks-level1', deterministic = false);
    CREATE TYPE mood AS ENUM ('sad', 'ok'); CREATE DOMAIN feeling AS mood;
    CREATE TABLE sample (small int, big bigint, price numeric(12, 2), word text COLLATE loose, name text COLLATE "en-x-icu", mood feeling);
    CREATE TABLE odd (id int, price numeric(5, 2), seen timestamp, huge numeric(38, 0), bare numeric, ratio float8);
    INSERT INTO odd VALUES (1, 1, '0044-03-15 BC', 9e37, 1.0, 0.1), (2, 'NaN', '294270-01-01', 9e37, 1.00, 0.2), (3, 2, '-infinity', 1, 2, 0.3)`);
  engine = await createEngine({
    catalogs: { pg: postgres({ url: database.url }), other: postgres({ url: database.url }) },
  });
  await engine.execute('USE pg.public');
});

afterAll(async () => {
  await engine?.close();
  await database?.drop();
});

const texts = (rows: unknown[][]) => rows.map((row) => row.map(String).join('|')).sort();
const rowsOf = async (sql: string, options = {}, session = engine) =>
  texts((await session.query(sql, options).toArray()).map(Object.values));
const planOf = async (sql: string, options = {}): Promise<string> =>
  (await engine.query(`EXPLAIN ${sql}`, options).toArray()).map(({ plan }) => plan).join('\n');

test("on random rows, the totals are the server's own by code point", async () => {
  const words = fc.constantFrom('a', 'A', 'á', 'B', '', '😀', '～');
  const row = fc.tuple(
    ...[
      fc.integer(),
      fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n),
      fc.integer().map((cents) => (cents / 100).toFixed(2)),
      words,
      words,
      fc.constantFrom('sad', 'ok'),
    ].map((cell: fc.Arbitrary<unknown>) =>
      fc.option(
        cell.map((value) => `'${value}'`),
        { nil: 'NULL' },
      ),
    ),
  );
  await fc.assert(
    fc.asyncProperty(fc.array(row, { maxLength: 30 }), fc.subarray(['word', 'mood']), async (rows, keys) => {
      await database.client.query(
        `TRUNCATE sample; ${rows.length > 0 ? `INSERT INTO sample VALUES ${rows.map((cells) => `(${cells})`)}` : ''}`,
      );
      const list =
        'count(*), count(word), sum(small), sum(big), sum(price), min(price), min(name), max(word)';
      const sql = `SELECT ${[...keys, list]} FROM sample ${keys.length > 0 ? `GROUP BY ${keys}` : ''}`;
      expect(await planOf(sql)).toContain('pushed aggregates');
      expect(await rowsOf(sql)).toEqual(
        texts(await database.rows(sql.replace(/\b(word|name)\b/g, '$1 COLLATE "C"'))),
      );
    }),
    { seed: SEED, numRuns: rounds(20) },
  );
});

test.each([
  ['min(price)', true],
  ['max(price)', true],
  ['sum(price)', true],
  ['avg(price)', true],
  ['min(seen)', true],
  ['count(price), count(seen)', true],
  ['sum(huge)', false],
  ['min(bare)', false],
  ['sum(ratio)', false],
])(
  '%s of values at the edge of their types has the outcome that the engine gives',
  async (list, isPushed) => {
    for (const where of ['', 'WHERE id <> 2', 'WHERE id < 3']) {
      const sql = `SELECT ${list} FROM odd ${where}`;
      const outcome = (pushdown: boolean) =>
        rowsOf(sql, { settings: { pushdown } }).catch(({ code }) => code);
      expect(await outcome(true)).toEqual(await outcome(false));
      expect((await planOf(sql)).includes('pushed aggregates')).toBe(isPushed);
    }
  },
);

test('a total counts only what row security shows, and child tables unless ONLY', async () => {
  const role = `reader_${process.pid}`;
  await database.client.query(`CREATE TABLE guarded AS SELECT generate_series(1, 10) AS id;
    CREATE TABLE heir () INHERITS (guarded); INSERT INTO heir VALUES (2), (20);
    CREATE ROLE ${role} LOGIN PASSWORD 'test'; GRANT SELECT ON guarded TO ${role};
    ALTER TABLE guarded ENABLE ROW LEVEL SECURITY; CREATE POLICY few ON guarded USING (id < 4)`);
  const url = Object.assign(new URL(database.url), { username: role, password: 'test' }).href;
  const reader = await createEngine({ catalogs: { pg: postgres({ url }) } });
  try {
    expect(await rowsOf('SELECT count(*), max(id) FROM guarded', {}, reader)).toEqual(['4|3']);
    expect(await rowsOf('SELECT count(*), count(id), sum(id) FROM ONLY guarded', {}, reader)).toEqual([
      '3|3|6',
    ]);
  } finally {
    await reader.close();
    await database.client.query(`DROP OWNED BY ${role}; DROP ROLE ${role}`);
  }
});

const copyFrom = (catalog: string) => `INSERT INTO target SELECT * FROM ${catalog}.public.source
  WHERE seen > (SELECT coalesce(max(seen), TIMESTAMPTZ '1970-01-01') FROM target)`;
const startWith = (copied: number) =>
  database.client.query(`DROP TABLE IF EXISTS source, target;
    CREATE TABLE source AS SELECT id, to_timestamp(id) AS seen FROM generate_series(1, 100) id;
    CREATE TABLE target AS SELECT * FROM source WHERE id <= ${copied}`);

test.each([
  ['other', 90],
  ['pg', 90],
  ['other', 0],
])(
  'a copy from the catalog %s reads only what is newer than the %i rows of its target',
  async (catalog, copied) => {
    await startWith(copied);
    const plan = await planOf(`ANALYZE ${copyFrom(catalog)}`);
    expect(plan).toMatch(/Read pg\.public\.target\n\s*rows: 1\n/);
    expect(plan).toMatch(new RegExp(`Read ${catalog}\\.public\\.source\\n\\s*rows: ${100 - copied}\\n`));
    expect(await database.rows('SELECT count(*), count(DISTINCT id) FROM target')).toEqual([['100', '100']]);
  },
);

test('a source is read again if its bound has changed before the write begins', async () => {
  await startWith(90);
  const inner = postgres({ url: database.url });
  let scans = 0;
  const getTable: typeof inner.getTable = async (name, context) => {
    const table = (await inner.getTable(name, context))!;
    return {
      ...table,
      async scan(request, within) {
        if (scans++ === 0) await database.client.query('DELETE FROM target WHERE id > 50');
        return table.scan(request, within);
      },
    };
  };
  const racing = await createEngine({
    catalogs: { pg: postgres({ url: database.url }), other: { ...inner, getTable } },
  });
  try {
    await racing.execute('USE pg.public');
    expect(await racing.execute(copyFrom('other'))).toMatchObject({ inserted: 50 });
    expect(scans).toBe(2);
    // A wrapper with a scan of its own is not asked for aggregates.
    expect(await rowsOf('EXPLAIN SELECT count(*) FROM other.public.source', {}, racing)).not.toContainEqual(
      expect.stringContaining('pushed aggregates'),
    );
  } finally {
    await racing.close();
  }
});

test("in a transaction, a total and a bound see the transaction's own rows", async () => {
  await startWith(10);
  await engine.transaction(async (transaction) => {
    await transaction.execute('INSERT INTO target SELECT * FROM source WHERE id = 70');
    expect(await rowsOf('SELECT count(*), max(id) FROM target', {}, transaction)).toEqual(['11|70']);
    expect(await transaction.execute(copyFrom('other'))).toMatchObject({ inserted: 30 });
  });
});

test('a write may take its totals from another catalog or from its own', async () => {
  for (const catalog of ['other', 'pg']) {
    await startWith(3);
    await engine.execute(`MERGE INTO target t USING (SELECT id, max(seen) AS seen, count(*) AS n FROM ${catalog}.public.source
      WHERE id < 6 GROUP BY id) s ON t.id = s.id WHEN NOT MATCHED THEN INSERT VALUES (s.id + s.n, s.seen)`);
    await engine.execute(`DELETE FROM target WHERE id = (SELECT min(id) FROM ${catalog}.public.target)`);
    expect(await database.rows('SELECT id FROM target ORDER BY 1')).toEqual([[2], [3], [5], [6]]);
  }
});
