import { beforeAll, expect, test } from '@jest/globals';
import { tableStore } from '@millrace/table-store';
import { unique, useFlink } from '../../support/flink.js';

const { locally, onFlink, rows } = useFlink((warehouse) => ({
  catalogs: { lake: tableStore({ warehouse }) },
}));
const ICEBERG = "WITH ('table-format' = 'iceberg')";

/** The columns of the one row of `edge`, each a value on which the two dialects part. */
const EDGES = {
  top: '2147483647',
  bottom: 'CAST(-2147483648 AS INTEGER)',
  minus: 'CAST(-1 AS INTEGER)',
  nothing: 'CAST(NULL AS INTEGER)',
  long: 'CAST(9223372036854775807 AS BIGINT)',
  least_long: "CAST('-9223372036854775808' AS BIGINT)",
  odd: '16777217',
  money: 'CAST(99.995 AS DECIMAL(10, 3))',
  wide: `CAST('${'9'.repeat(36)}.99' AS DECIMAL(38, 2))`,
  small: 'CAST(0.01 AS DECIMAL(38, 2))',
  zero: 'CAST(0 AS DOUBLE)',
  huge: 'CAST(1e300 AS DOUBLE)',
  tenth: 'CAST(0.1 AS REAL)',
  even: 'CAST(16777216 AS REAL)',
  fraction: "'1.505'",
  padded: "' 12.0 '",
  word: "'Straße İΑΣ'",
  ligature: "'ﬁ'",
  spaced: "'\u00a0 a😀b\t\u2003'",
  month_only: "'2024-02'",
  no_day: "'2023-02-30 10:00:00'",
  iso: "'2024-01-31T10:00:00.5'",
  early: "TIMESTAMP '1969-12-31 22:58:57.999600'",
  late: "TIMESTAMP '2024-01-31 23:59:59.999600'",
  instant: "CAST('1969-12-31 22:58:57.9996Z' AS TIMESTAMP(6) WITH TIME ZONE)",
  today: "DATE '2024-01-31'",
  long_ago: "DATE '1500-01-31'",
};

beforeAll(() =>
  locally(`CREATE TABLE edge ${ICEBERG} AS SELECT ${Object.entries(EDGES).map(([name, sql]) => `${sql} AS ${name}`)};
    CREATE TABLE pair ${ICEBERG} AS SELECT * FROM (VALUES (1, 'a'), (1, 'b'), (NULL, 'c')) v (id, name);
    CREATE TABLE narrow (id INTEGER, amount DECIMAL(5, 2), ratio REAL) ${ICEBERG};
    CREATE TABLE keyed (id INTEGER, name VARCHAR(3), PRIMARY KEY (id) NOT ENFORCED);
    INSERT INTO keyed VALUES (1, 'old')`),
);

const AGREEING = {
  numbers: [
    'top + minus',
    'bottom - minus',
    'top * minus',
    'top / minus',
    'nothing + top',
    'money * 0.5 + 0.25',
    'CASE WHEN minus > 0 THEN top + 1 ELSE 0 END',
    'long + minus',
    'long / minus',
    'least_long / 2',
    'least_long % 10',
    'long - top * CAST(2 AS BIGINT)',
    'abs(minus)',
    'money - small * 100',
    'small * 3 + nothing',
    'small / 3',
    'money / 7',
    'money / 0.3',
    'round(money, 2)',
    'round(-money)',
    'floor(-money)',
    'money % 0.7',
    'huge / top',
    'nothing / zero',
    'odd = even',
    'tenth = 0.1',
    'small = 0.011',
    'small < 0.0100000000000000000001',
    'small IN (0.011, 2)',
    'wide > long',
    'greatest(huge, zero, NULL)',
    'nullif(odd, even)',
  ],
  casts: [
    'CAST(money AS DECIMAL(5, 2))',
    'CAST(-money AS INTEGER)',
    'CAST(tenth AS DECIMAL(20, 15))',
    'CAST(padded AS INTEGER)',
    'CAST(padded AS DOUBLE)',
    'CAST(fraction AS DECIMAL(5, 2))',
    "CAST('1.505' AS DECIMAL(5, 2))",
    'CAST(small / 100000000 AS VARCHAR)',
    'CAST(iso AS TIMESTAMP)',
    'CAST(iso AS DATE)',
    'CAST(early AS DATE)',
    'CAST(instant AS DATE)',
    'CAST(long_ago AS VARCHAR)',
    'CAST(long_ago AS TIMESTAMP)',
  ],
  strings: [
    'upper(word)',
    'lower(word)',
    'trim(spaced)',
    'ltrim(spaced)',
    'rtrim(spaced)',
    "word ILIKE '%ας'",
    "word ILIKE '%iασ'",
    "spaced LIKE '%a_b%'",
    "strpos(spaced, 'b')",
    "strpos(spaced, '')",
    "starts_with(word, '')",
    "fraction = '1.505 '",
    "fraction IN ('1.505 ', 'a longer one')",
    "'a' = 'a '",
    "coalesce(nullif(word, word), 'a', 'long')",
    "greatest('b', 'a long one')",
    "concat_ws('', word, NULL, '', 'x')",
  ],
  times: [
    ...['year', 'day', 'hour', 'minute', 'second'].map((unit) => `${unit}(early)`),
    ...['year', 'month', 'day', 'hour', 'second'].map((unit) => `date_trunc('${unit}', early)`),
    'hour(instant)',
    "time_bucket(INTERVAL '5 minutes', early)",
    "time_bucket(INTERVAL '5 minutes', instant)",
    "early + INTERVAL '2 months'",
    "early - INTERVAL '1 second'",
    "late + INTERVAL '1 month'",
    "today + INTERVAL '100 months'",
    "late + INTERVAL '20000 days'",
    'today + 40000',
    'today - long_ago',
    'month(long_ago)',
    "date_trunc('quarter', long_ago)",
    "today < '2024-01-31 10:00:00'",
    "late > '2024-01-31 23:59:59.9995'",
    'today < late',
  ],
  'rounded times': [
    'CAST(late AS TIMESTAMP(3))',
    'CAST(late AS TIMESTAMP(0))',
    'CAST(early AS TIMESTAMP(3))',
    "CAST(TIMESTAMP '2024-01-31 10:00:00.1234' AS TIMESTAMP(3))",
    'CAST(instant AS TIMESTAMP(3) WITH TIME ZONE)',
  ],
};

test.each(Object.entries(AGREEING))('%s at their edges are the same on Flink', async (name, expressions) => {
  const table = name.replace(' ', '_');
  const query = `SELECT ${expressions.map((sql, index) => `${sql} AS c${index}`)} FROM edge`;
  await locally(`CREATE TABLE ${table} ${ICEBERG} AS ${query} WITH NO DATA`);
  await onFlink(`INSERT INTO ${table} ${query}`);
  const byExpression = async (sql: string) =>
    JSON.parse((await rows(sql))[0]).map((value, index) => `${expressions[index]}: ${JSON.stringify(value)}`);
  expect(await byExpression(`SELECT * FROM ${table}`)).toEqual(await byExpression(query));
});

test.each([
  'SELECT name, id NOT IN (SELECT nothing FROM edge) AS absent, id IN (SELECT minus FROM edge) AS present FROM pair',
  'SELECT name, (SELECT count(*) FROM edge WHERE minus = pair.id) AS n FROM pair',
  'SELECT id FROM pair EXCEPT ALL SELECT -minus FROM edge',
  'SELECT id FROM pair INTERSECT SELECT nothing FROM edge',
  'SELECT count(*) AS n, sum(id) AS total, avg(id) AS mean FROM pair WHERE id > 5',
  'SELECT name, rank() OVER (ORDER BY id DESC) AS a, dense_rank() OVER (ORDER BY id NULLS FIRST) AS b FROM pair',
  'SELECT count(DISTINCT x) AS n, min(x) = 0 AS least FROM (SELECT zero AS x FROM edge UNION ALL SELECT -zero FROM edge)',
  'SELECT abs(x) AS x, count(*) AS n FROM (SELECT zero AS x FROM edge UNION ALL SELECT -zero FROM edge) v GROUP BY v.x',
  'SELECT count(*) AS n FROM (SELECT zero FROM edge UNION SELECT -zero FROM edge) a JOIN edge b ON a.zero = -b.zero',
  "SELECT max(x) AS most FROM (SELECT ligature AS x FROM edge UNION ALL SELECT '😀' FROM edge)",
  'SELECT name FROM pair, edge WHERE id IN (1.5, 2) OR id > 0.5 AND id < 1.4 AND money <> 100',
])('%s gives the same rows on Flink', async (query) => {
  const table = unique('rows');
  await locally(`CREATE TABLE ${table} ${ICEBERG} AS ${query} WITH NO DATA`);
  await onFlink(`INSERT INTO ${table} ${query}`);
  expect(await rows(`SELECT * FROM ${table}`)).toEqual(await rows(query));
});

const select = (expression: string) => `SELECT ${expression} AS x FROM edge`;

test.each([
  [select('top + 1'), "'2147483648'. Overflow"],
  [select('long * 2'), "'18446744073709551614'. Overflow"],
  [select('-bottom'), 'Overflow'],
  [select('abs(least_long)'), 'Overflow'],
  [select('least_long / minus'), 'Overflow'],
  [select('CAST(long AS INTEGER)'), 'Overflow'],
  [select('wide + small'), "Overflow in '+'"],
  [select('wide * 2'), "Overflow in '*'"],
  [select('wide / small'), "Overflow in '/'"],
  ['SELECT sum(wide) AS x FROM edge, pair', 'Overflow in a sum'],
  [select('CAST(money AS DECIMAL(4, 2))'), "'99.995' does not fit DECIMAL(4, 2)"],
  [select('CAST(huge AS DECIMAL(10, 2))'), "'1.0E300'. Overflow"],
  [select('CAST(huge AS REAL)'), 'does not fit REAL'],
  [select('CAST(fraction AS INTEGER)'), "'1.505' does not fit INTEGER"],
  [select('CAST(padded AS DECIMAL(2, 1))'), "'12.0'. Overflow"],
  [select("CAST(fraction || 'd' AS DOUBLE)"), "'1.505d' does not fit DOUBLE"],
  [select("CAST(fraction || 'e999' AS DOUBLE)"), 'does not fit DOUBLE'],
  [select('CAST(month_only AS DATE)'), "'2024-02' does not fit DATE"],
  [select('CAST(no_day AS TIMESTAMP)'), '2023-02-30'],
  [select('(SELECT name FROM pair)'), 'more than one'],
  [select('huge / zero'), 'Division by zero'],
  [select('sqrt(minus)'), 'sqrt'],
  [select('ln(zero)'), 'ln'],
  [select('power(zero, minus)'), 'power'],
  ['INSERT INTO narrow (amount) SELECT fraction FROM edge', "'1.505' does not fit DECIMAL(5, 2)"],
  ['INSERT INTO narrow (ratio) SELECT odd FROM edge', "'16777217' does not fit REAL"],
  ['INSERT INTO keyed SELECT 1, word FROM edge', "'Straße İΑΣ' does not fit VARCHAR(3)"],
  [
    `MERGE INTO keyed t USING (FROM pair WHERE id = 1) s ON t.id = s.id WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *`,
    'have one key',
  ],
])('%s fails on Flink as it does in Millrace', async (sql, words) => {
  await expect(sql.startsWith('SELECT') ? rows(sql) : locally(sql)).rejects.toThrow();
  await expect(onFlink(sql)).rejects.toThrow(words);
});

test.each([
  ['upper(ligature)', "upper of 'ﬁ'"],
  ['power(minus, 0.5) > 1', 'compare NaN'],
])('%s, which Flink would give another value, fails the job', async (expression, words) => {
  await expect(onFlink(select(expression))).rejects.toMatchObject({
    code: 'NOT_SUPPORTED',
    message: expect.stringContaining(words),
  });
});
