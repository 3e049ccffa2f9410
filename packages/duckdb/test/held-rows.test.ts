import { afterAll, expect, test } from '@jest/globals';
import { pageOfRows, types, type Column } from '@millrace/core';
import { Database, holdsRows, quoteString } from '@millrace/duckdb';
import fc from 'fast-check';

const database = await Database.open();
const scope = database.scope();
afterAll(() => scope.close().then(() => database.close()));

const columns: Column[] = [
  { name: 'n', type: types.bigint },
  { name: 's', type: types.string },
];
const load = (rows: any[][]) => scope.load(columns, { form: 'pages', pages: [pageOfRows(rows, 2)] });
const csv = (text: string | Buffer) =>
  scope.load(columns, {
    form: 'csv',
    bytes: (async function* () {
      yield Buffer.from(text);
    })(),
  });

const AWKWARD = [
  "'",
  '"',
  '\\',
  '\n',
  '\r',
  '\0',
  '--',
  '*/',
  '/*',
  ';',
  '$&',
  '$1',
  '\u00a0',
  '\u2028',
  '\ufeff',
  '😀',
  'a',
];
const text = fc.option(fc.string({ unit: fc.constantFrom(...AWKWARD), maxLength: 6 }));
const rows = fc.array(fc.tuple(fc.option(fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n)), text), { minLength: 1 });

test('a query that comes again gives the rows that it holds this time', async () => {
  await fc.assert(
    fc.asyncProperty(rows, rows, async (first, second) => {
      const [a, b] = [await load(first), await load(second)];
      expect(holdsRows(a.sql)).toBe(true);
      const found = await scope.query(`FROM (${a.sql}) UNION ALL FROM (${b.sql}) UNION ALL FROM (${a.sql})`);
      expect(found.map(Object.values)).toEqual([...first, ...second, ...first]);
    }),
    { seed: 11, numRuns: 60 },
  );
  const [{ count }] = (await scope.query(
    'SELECT count(*) AS count FROM duckdb_prepared_statements()',
  )) as any;
  expect(count).toBeGreaterThan(0n);
});

test('a kept plan sees a table as it is now', async () => {
  const table = await scope.tableName();
  await scope.run(`CREATE TABLE ${table} AS SELECT 1 AS c0`);
  for (const n of [2n, 3n, 4n, 5n]) {
    await scope.run(`INSERT INTO ${table} VALUES (${n})`);
    const { sql } = await load([[n, 'x']]);
    expect(await scope.query(`SELECT c0 FROM (${sql}) SEMI JOIN ${table} USING (c0)`)).toEqual([{ c0: n }]);
  }
});

test('only so many plans are kept', async () => {
  const { sql } = await load([[1n, 'x']]);
  for (let n = 0; n < 200; n++)
    expect(await scope.query(`SELECT ${n >> 1} AS n FROM (${sql})`)).toEqual([{ n: n >> 1 }]);
  const [{ count }] = (await scope.query(
    'SELECT count(*) AS count FROM duckdb_prepared_statements()',
  )) as any;
  expect(count).toBeLessThanOrEqual(64n);
});

test('the text of such a query stays text inside another', async () => {
  const { sql } = await load([[1n, 'x']]);
  for (let run = 0; run < 3; run++)
    expect(await scope.query(`SELECT ${quoteString(sql)} AS t FROM (${sql})`)).toEqual([{ t: sql }]);
});

test('a result is held in its order, or not at all', async () => {
  const held = await scope.hold('SELECT i FROM range(5) r(i) ORDER BY i DESC');
  expect((await scope.query(held!.sql)).map(({ i }) => i)).toEqual([4n, 3n, 2n, 1n, 0n]);
  for (const query of ['FROM range(501)', 'SELECT [1] AS a', "SELECT repeat('x', 100000) AS a"])
    expect(await scope.hold(query)).toBeUndefined();
});

test.each<[string | Buffer, RegExp]>([
  ['x,a\n', /column n .* does not fit/],
  ['9223372036854775808,a\n', /column n .* does not fit/],
  ['1\n', /malformed/],
  ['1,a,b\n', /malformed/],
  [Buffer.from([0x31, 0x2c, 0xff, 0x0a]), /malformed/],
])('a few faulty rows fail the load: %j', async (bytes, message) => {
  await expect(csv(bytes)).rejects.toThrow(message);
});
