import { expect, test } from '@jest/globals';
import { engines, rowsOf, scratch } from './support.js';

const file = scratch();
const db = await engines()();
await db.execute(`CREATE TABLE t (ts TIMESTAMP(3), n INT);
  INSERT INTO t VALUES ('1970-01-01 00:07:00', 1), ('1970-01-01 00:13:59.999', 2), ('1969-12-31 23:59:59.5', 4), (NULL, 8)`);

const tumble = (args: string) => `TABLE(TUMBLE(${args}))`;
const WINDOWS = tumble("TABLE m.default.t, DESCRIPTOR(ts), INTERVAL '7' MINUTE");

test('windows are counted from 1970, and hold their start but not their end', async () => {
  expect(
    await rowsOf(
      db,
      `SELECT w.window_start, window_end, sum(n) FROM ${WINDOWS} w GROUP BY window_start, window_end ORDER BY 1`,
    ),
  ).toEqual([
    ['1969-12-31T23:53:00', '1970-01-01T00:00:00', 4n],
    ['1970-01-01T00:07:00', '1970-01-01T00:14:00', 3n],
    [null, null, 8n],
  ]);
});

test("the bounds follow a file's own columns, and can be filtered on", async () => {
  const path = file('clicks.csv', 'seen,n\n2024-01-31 10:01:00,1\n2024-01-31 10:09:00,2\n');
  const windows = tumble(`TABLE '${path}', DESCRIPTOR(seen), INTERVAL '5' MINUTES`);
  expect(await rowsOf(db, `SELECT * FROM ${windows} WHERE window_end > '2024-01-31 10:05:00'`)).toEqual([
    ['2024-01-31T10:09:00', 2, '2024-01-31T10:05:00', '2024-01-31T10:10:00'],
  ]);
});

test('it can be the source of a MERGE', async () => {
  await db.execute('CREATE TABLE totals (window_start TIMESTAMP(3) PRIMARY KEY, n BIGINT)');
  const { inserted } = await db.execute(`MERGE INTO totals
    USING (SELECT window_start, sum(n) AS n FROM ${WINDOWS} WHERE n < 8 GROUP BY window_start) s
    ON totals.window_start = s.window_start WHEN NOT MATCHED THEN INSERT *`);
  expect(inserted).toBe(2);
});

test.each([
  [tumble("t, DESCRIPTOR(ts), INTERVAL '1' HOUR"), 'Expected TABLE'],
  [tumble("TABLE t, ts, INTERVAL '1' HOUR"), 'Expected DESCRIPTOR'],
  [tumble("TABLE t, DESCRIPTOR(tz), INTERVAL '1' HOUR"), 'Did you mean ts'],
  [tumble('TABLE t, DESCRIPTOR(ts), INTERVAL (n) HOUR'), 'a constant interval'],
  [tumble("TABLE t, DESCRIPTOR(ts), INTERVAL '1' HOUR, INTERVAL '1' MINUTE"), 'An offset'],
  ["TABLE(HOP(TABLE t, DESCRIPTOR(ts), INTERVAL '1' HOUR, INTERVAL '2' HOUR))", 'only TUMBLE'],
  [
    `(WITH w AS (FROM ${WINDOWS}) FROM ${tumble("TABLE w, DESCRIPTOR(ts), INTERVAL '1' HOUR")})`,
    'adds the column window_start',
  ],
])('refuses %s', async (from, words) => {
  await expect(rowsOf(db, `SELECT * FROM ${from}`)).rejects.toThrow(words);
});
