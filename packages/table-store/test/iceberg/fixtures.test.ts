import { cpSync, readFileSync } from 'node:fs';
import { execFileSync } from 'node:child_process';
import { describe, expect, test } from '@jest/globals';
import { useLake } from './lake.js';

const fixtures = process.env.MILLRACE_FIXTURES;

(fixtures ? describe : describe.skip)('a table that Spark wrote and that was moved', () => {
  const lake = useLake();
  const lines = async (sql: string) => (await lake.rows(sql)).map((row) => row.join(',')).sort();

  test.each([
    ['hive_partitioned_table', "event_type = 'view'", /,view$/],
    ['legacy_v1', "category = 'alpha'", /,alpha,/],
  ])('%s gives its rows, and takes more', async (table, filter, pattern) => {
    cpSync(`${fixtures}/iceberg/samples/${table}`, lake.directory(table), { recursive: true });
    execFileSync('chmod', ['-R', 'u+w', lake.directory(table)]);
    const [header, ...expected] = readFileSync(`${fixtures}/expected/${table}.csv`, 'utf8')
      .trim()
      .split(/\r?\n/);
    const select = `SELECT ${header} FROM ${table}`;
    expect(await lines(select)).toEqual(expected.sort());
    expect(await lines(`${select} WHERE ${filter}`)).toEqual(expected.filter((line) => pattern.test(line)));

    await lake.run(`INSERT INTO ${table} SELECT * FROM ${table}; CALL lake.sys.compact('db.${table}')`);
    expect(await lines(select)).toEqual([...expected, ...expected].sort());
  });
});
