import { describe, expect, test } from '@jest/globals';
import { types } from '@millrace/core';
import { Database } from '@millrace/duckdb';
import fc from 'fast-check';
import { AGGREGATES } from '../src/query/functions.js';
import { engines, rowsOf, scratch } from './support.js';

const file = scratch();
const db = await engines()();
const csv = `'${file('cells.csv', 'id,zip,price,day,flag,word\n1,00123,1.50,2024-01-31,true,b\n2,7,10,2024-02-01,false,a\n10,7,1.5,2024-02-01,,\n')}'`;
await db.execute(`
  CREATE TABLE t (id INT, "Name" STRING, n NUMERIC);
  INSERT INTO t VALUES (1, 'a', 1.0), (2, 'b', 1), (3, NULL, 123456789012345678901234567890123456789012.5)`);

test.each<[string, unknown[][]]>([
  ['SELECT 7 / 2, -7 / 2, 7 % 2, 7 / 2.0, 1e3', [[3, -3, 1, '3.500000000000', '1000']]],
  ['SELECT 100::TINYINT + 100::TINYINT', [[200]]],
  ['SELECT 9999999999999999.99 * 9999999999999999.99', [['99999999999999999800000000000000.0001']]],
  ['SELECT 2.000000000000000000::DECIMAL(38, 18) * 100 / 3.0::DECIMAL(38, 18)', [['66.666666666666666667']]],
  ['SELECT avg(x), sum(x) FROM (VALUES (1), (2)) v(x)', [['1.500000000000', 3n]]],
  ['SELECT avg(x) FROM (VALUES (1)) v(x) WHERE false', [[null]]],
  ['SELECT coalesce(0.123456789::DECIMAL(38, 9), 1.5::DECIMAL(38, 1))', [['0.123456789']]],
  [
    "SELECT CAST(1.23456 AS NUMERIC), CAST('1.005' AS DECIMAL(5, 2)), TRY_CAST('1.5' AS INT)",
    [['1.23456', '1.01', null]],
  ],
  [
    "SELECT CAST([1] AS ARRAY<BIGINT>), 'x'::BYTES, '10:00:00.126'::TIME(2)",
    [[[1n], new Uint8Array([120]), '10:00:00.13']],
  ],
  ["SELECT 1 = '1.4', DATE '2024-01-01' = '2024-01-01 10:00', 0.1::REAL = 0.1", [[false, false, false]]],
  ['SELECT now() = current_timestamp, current_date = now()::DATE', [[true, true]]],
  [
    "SELECT list_transform([1, 2], x -> x / 2.0)[1], [1, 2, 3][2:], MAP {'k': 1}['k'], {'a': 1}.a",
    [['0.500000000000', [2, 3], 1, 1]],
  ],
  [
    `SELECT to_json({'d': 12345678901234567890.10}), '{"a": 1}'::JSON ->> 'a'`,
    [['{"d":12345678901234567890.10}', '1']],
  ],
  [
    `SELECT j ->> 'a', j -> 'b', j['s'], j ->> '$.s', j ->> 'z' FROM (SELECT '{"a": 1.10, "b": [0.12345678901234567890], "s": "1", "z": null}'::JSON AS j)`,
    [['1.10', '[0.12345678901234567890]', '"1"', '1', null]],
  ],
  ["SELECT DATE '2024-01-31' + INTERVAL 1 MONTH, INTERVAL '1 day'", [['2024-02-29T00:00:00', '1 day']]],
  ['SELECT NAME, `id` FROM m.default.T WHERE id = 1', [['a', 1]]],
  ['SELECT n FROM t WHERE id = 3', [['123456789012345678901234567890123456789012.5']]],
  ['SELECT count(*) FROM (SELECT DISTINCT n FROM t WHERE id < 3)', [[1n]]],
  ['SELECT * EXCLUDE (n) REPLACE (id + 1 AS id) FROM t ORDER BY 1 DESC LIMIT 1 OFFSET 1', [[3, 'b']]],
  ['SELECT id + 1 AS a, a * 2 FROM t WHERE a = 2', [[2, 4]]],
  ['SELECT id FROM t FULL JOIN (VALUES (3), (4)) v(id) USING (id) ORDER BY ALL', [[1], [2], [3], [4]]],
  ['SELECT id FROM t ANTI JOIN (VALUES (1), (2)) v(x) ON x = id', [[3]]],
  [
    'SELECT id FROM t a WHERE EXISTS (SELECT 1 FROM t b WHERE b.id = a.id + 2) OR id > ALL (SELECT 2) ORDER BY id',
    [[1], [3]],
  ],
  [
    "SELECT id, (SELECT max(b.id) FROM t b WHERE b.id < t.id) FROM t WHERE (id, name) IN (SELECT 2, 'b')",
    [[2, 1]],
  ],
  [
    "SELECT sum(id) OVER (ORDER BY id ROWS 1 PRECEDING), lag(name, 1, '-') OVER (ORDER BY id) FROM t ORDER BY id",
    [
      [1n, '-'],
      [3n, 'a'],
      [5n, 'b'],
    ],
  ],
  ['SELECT (SELECT max(t) FROM (VALUES (1), (5)) v(t) WHERE t <= t.id) FROM t WHERE id = 2', [[1]]],
  ['SELECT id FROM t QUALIFY row_number() OVER (ORDER BY id DESC) = 1', [[3]]],
  [
    'SELECT id % 2 AS odd, count(*) FROM t GROUP BY ROLLUP (odd) ORDER BY 1',
    [
      [0, 1n],
      [1, 2n],
      [null, 3n],
    ],
  ],
  [
    "SELECT string_agg(name, ',' ORDER BY id DESC), percentile_cont(0.5) WITHIN GROUP (ORDER BY id) FROM t",
    [['b,a', 2]],
  ],
  [
    'WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 3) SELECT list(n) FROM r',
    [[[1, 2, 3]]],
  ],
  [
    'SELECT 1 AS a UNION ALL BY NAME SELECT 2.5 AS b, 2 AS a ORDER BY a',
    [
      [1, null],
      [2, '2.5'],
    ],
  ],
  [
    'SELECT id, x FROM t, unnest([id, 0]) u(x) WHERE id = 1 ORDER BY x',
    [
      [1, 0],
      [1, 1],
    ],
  ],
  ["SELECT COLUMNS('^i') FROM t LIMIT 1", [[1]]],
  [`SELECT * FROM ${csv} ORDER BY id DESC LIMIT 1`, [[10, '7', '1.50', '2024-02-01', null, null]]],
  [
    `SELECT price, count(*), sum(price) FROM ${csv} GROUP BY price ORDER BY price`,
    [
      ['1.50', 2n, '3.00'],
      ['10.00', 1n, '10.00'],
    ],
  ],
  [
    `SELECT price || '!', zip + 1, substr(day, 1, 4), day + 1, coalesce(word, '?') FROM ${csv} WHERE flag`,
    [['1.50!', 124n, '2024', '2024-02-01', 'b']],
  ],
  [`SELECT count(*) FROM ${csv} WHERE id = 'none' OR day > '2024-01-31' OR zip = '123'`, [[2n]]],
  [
    `SELECT id FROM ${csv} QUALIFY row_number() OVER (PARTITION BY day, zip::INT ORDER BY flag DESC, day) = 1 ORDER BY id`,
    [[1], [2]],
  ],
  [
    `SELECT zip::INT, year(day), count(*) FILTER (WHERE flag) FROM ${csv} GROUP BY zip::INT, 2 HAVING zip::INT > 7`,
    [[123, 2024n, 1n]],
  ],
  [
    `SELECT DISTINCT day, zip::INT FROM ${csv} ORDER BY zip::INT`,
    [
      ['2024-02-01', 7],
      ['2024-01-31', 123],
    ],
  ],
  [
    `SELECT a.id, b.id FROM ${csv} a ASOF JOIN ${csv} b ON a.zip::INT = b.zip::INT AND a.id > b.id`,
    [[10, 2]],
  ],
  [
    `SELECT id, (SELECT count(*) FROM ${csv} b WHERE b.day = a.day) FROM ${csv} a LEFT JOIN t USING (id) ORDER BY day, id`,
    [
      [1, 1n],
      [2, 2n],
      [10, 2n],
    ],
  ],
  [`SELECT max(id), min(price), count(DISTINCT price) FROM ${csv}`, [[10, '1.50', 2n]]],
  [`SELECT t.id FROM t JOIN ${csv} USING (id) WHERE cells.zip LIKE '00%'`, [[1]]],
])('%s', async (sql, rows) => {
  expect(await rowsOf(db, sql)).toEqual(rows);
});

test.each<[string, string, RegExp, string?]>([
  ['SELECT 1 / 0', 'INVALID_VALUE', /zero/],
  ['SELECT 1e400', 'INVALID_VALUE', /'1e400'/],
  [
    `SELECT count(*) OVER (PARTITION BY word::INT) FROM ${csv}`,
    'INVALID_VALUE',
    /line 2: The value 'b' of column word/,
  ],
  ['SELECT 1.5 / 0', 'INVALID_VALUE', /zero/],
  ["SELECT CAST('1.5' AS INT)", 'INVALID_VALUE', /'1.5'/],
  ['SELECT n + 1 FROM t', 'INVALID_VALUE', /column n of m.default.t.*numeric-mapping/],
  [`SELECT word + 1 FROM ${csv}`, 'INVALID_VALUE', /cells.csv, line \d.*column word/],
  ["SELECT 'é', nmae FROM t", 'COLUMN_NOT_FOUND', /Did you mean Name/, 'nmae'],
  ['SELECT id FROM t a, t b', 'INVALID_STATEMENT', /ambiguous/, 'id FROM'],
  ['SELECT * FROM tt', 'TABLE_NOT_FOUND', /Did you mean t/, 'tt'],
  ['SELECT * FROM other.y.z', 'CATALOG_NOT_FOUND', /catalogs are m/, 'other'],
  ['SELECT nothing(1)', 'INVALID_STATEMENT', /nothing/, 'nothing'],
  ["SELECT id FROM t WHERE id = DATE '2024-01-01'", 'INVALID_STATEMENT', /Cannot compare/],
  ['SELECT id, count(*) FROM t', 'INVALID_STATEMENT', /column id .*GROUP BY/],
  ["SELECT 'é' FROM t WHERE WHERE", 'SYNTAX_ERROR', /WHERE/],
  ["SELECT 'open", 'SYNTAX_ERROR', /never closed/, "'open"],
  ['SELEKT 1', 'SYNTAX_ERROR', /Did you mean SELECT/, 'SELEKT'],
  ['SELECT $missing', 'INVALID_STATEMENT', /\$missing/, '$missing'],
  ['SELECT * FROM duckdb_tables()', 'NOT_SUPPORTED', /not available/],
  ['SELECT * FROM t FOR VERSION AS OF 1', 'NOT_SUPPORTED', /versions/],
  [`SELECT ${'('.repeat(300)}1${')'.repeat(300)}`, 'LIMIT_EXCEEDED', /nest/],
  [`SELECT 1${' + 1'.repeat(5000)}`, 'LIMIT_EXCEEDED', /nest/],
  ["SET 'retry-polcy' = 'task'", 'INVALID_CONFIG', /Did you mean retry-policy/],
])('fails %#', async (...[sql, code, message, at]) => {
  const error: any = await rowsOf(db, sql).catch((thrown) => thrown);
  expect(error).toMatchObject({ code, message: expect.stringMatching(message) });
  if (at) expect(sql.slice(error.position.offset, error.position.offset + at.length)).toBe(at);
});

describe('parameters', () => {
  test('keep their values', async () => {
    const params = {
      s: "it's ? $1 \\ \n \0",
      b: 2n ** 63n - 1n,
      n: 0.1,
      z: -0,
      d: new Date(1),
      u: new Uint8Array([0]),
      o: { x: 2n ** 64n },
    };
    expect(await rowsOf(db, 'SELECT $s, $b, $n, $z, $d, $u, $o', { params })).toEqual([
      [params.s, params.b, '0.1', -0, '1970-01-01T00:00:00.001Z', params.u, '{"x":18446744073709551616}'],
    ]);
  });

  test('may be positional, lists, and strings that their use types', async () => {
    const sql = 'SELECT id + ? FROM t WHERE id = ANY (?) AND id > ? ORDER BY id LIMIT ?';
    expect(await rowsOf(db, sql, { params: ['10', [1, 2, 3], '1', '1'] })).toEqual([[12]]);
    expect(await rowsOf(db, 'SELECT id FROM t WHERE id = ANY ($ids)', { params: { ids: [] } })).toEqual([]);
  });
});

test('no column is lost to its name', async () => {
  const rows = [];
  for await (const row of db.query('SELECT 1 AS a, 2 AS a, 3 AS "__proto__"')) rows.push(Object.entries(row));
  expect(rows).toEqual([
    [
      ['a', 1],
      ['a_1', 2],
      ['__proto__', 3],
    ],
  ]);
});

test('decimal division agrees with exact arithmetic', async () => {
  const decimal = (digits: bigint, scale: number) =>
    `${digits < 0n ? '-' : ''}${String(digits < 0n ? -digits : digits)
      .padStart(scale + 1, '0')
      .replace(new RegExp(`(?=.{${scale}}$)`), scale ? '.' : '')}`;
  const operand = fc
    .tuple(fc.integer({ min: 1, max: 22 }), fc.integer({ min: 0, max: 8 }))
    .chain(([size, scale]) =>
      fc.record({
        digits: fc.bigInt({ min: 1n - 10n ** BigInt(size), max: 10n ** BigInt(size) - 1n }),
        type: fc.constantFrom(types.decimal(38, scale), types.decimal(Math.max(size, scale), scale)),
      }),
    );
  const property = fc.asyncProperty(
    operand,
    operand.filter(({ digits }) => digits !== 0n),
    async (a, b) => {
      const [left, right] = [a, b].map(
        ({ digits, type }) =>
          `CAST('${decimal(digits, type.scale)}' AS DECIMAL(${type.precision}, ${type.scale}))`,
      );
      const [[result]] = await rowsOf(db, `SELECT ${left} / ${right}`);
      const scale = result.split('.')[1].length;
      const twice =
        (2n * a.digits * 10n ** BigInt(scale + b.type.scale)) / (b.digits * 10n ** BigInt(a.type.scale));
      expect(result).toBe(decimal((twice + (twice < 0n ? -1n : 1n)) / 2n, scale));
    },
  );
  await fc.assert(property, { seed: 7, numRuns: 60 });
});

test("the list of aggregates has all of DuckDB's", async () => {
  const database = await Database.open();
  const scope = database.scope();
  const rows = await scope.query(
    "SELECT DISTINCT function_name AS name FROM duckdb_functions() WHERE function_type = 'aggregate'",
  );
  await database.close();
  expect(rows.length).toBeGreaterThan(50);
  expect(rows.filter(({ name }) => !AGGREGATES.has(name as string))).toEqual([]);
});
