import { describe, expect, test } from '@jest/globals';
import { excerpt } from '../src/log/position.js';
import { maskSecrets } from '../src/secrets.js';
import { History } from '../src/shell/history.js';

describe.each([
  "CREATE CATALOG c WITH ('connector' = 'x', 'odd-name' = 'hunter2')",
  "CREATE TABLE t WITH ('sasl.password' = 'it''s hunter2')",
  "CREATE TABLE t WITH ('password' 'hunter2')",
  "CREATE TABLE t WITH ('password' = 'hunter2",
  "CREATE TABLE t WITH ('password' = hunter2)",
  'CREATE TABLE t WITH ("s3.secret-key" = "hunter2")',
  "CREATE TABLE t WITH ('url' = 'postgres://me:a@hunter2@localhost/db')",
  "CREATE TABLE t WITH ('url' = 'host=localhost password=hunter2')",
  "UPDATE users SET api_key = 'hunter2'",
  "CALL c.sys.login(token => 'hunter2')",
])('%s', (sql) => {
  test('is masked in an excerpt, and left out of the history', () => {
    expect(excerpt({ sql, offset: sql.indexOf('hunter2') })).not.toMatch(/hunter|ter2/);
    const history = new History(undefined);
    history.add(sql);
    expect(history.entries).toEqual([]);
  });
});

test.each([
  "SELECT password, 'a' FROM t WHERE name = 'x'",
  "SET 'csv.date-order' = 'day-first'",
  "FROM 'tokens.csv' WHERE a = 'b'",
])('%s has no secret', (sql) => expect(maskSecrets(sql)).toBe(sql));

test('a statement is remembered on one line, without its comments', () => {
  const history = new History(undefined);
  history.add("SELECT 1, -- it's one\n  '--  x' /* two */\nFROM t;");
  expect(history.entries).toEqual(["SELECT 1, '--  x' FROM t;"]);
});

test('a caret stands under its character, after tabs and wide characters', () => {
  const sql = "SELECT 1;\r\n\tSELECT '日本' oops";
  expect(excerpt({ sql, offset: sql.indexOf('oops') })).toBe(
    `  2 |   SELECT '日本' oops\n${' '.repeat(22)}^`,
  );
});
