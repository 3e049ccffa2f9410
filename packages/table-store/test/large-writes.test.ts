import { expect, test } from '@jest/globals';
import { useLake } from './support.js';

const lake = useLake();

test.each([
  ['a number', 'BIGINT', 'i', 'deduplicate'],
  ['a text that few rows share', 'STRING', "'é' || (i / 7)", 'deduplicate'],
  ['a text that most rows share', 'STRING', "CASE WHEN i % 10 = 0 THEN 'a' ELSE 'b' END", 'partial-update'],
  ['a time', 'TIMESTAMP(3)', "TIMESTAMP '1969-12-31 23:00:00' + to_seconds(i)", 'first-row'],
])('compaction in ranges of %s keeps each row once, in disjoint files', async (_, type, key, engine) => {
  const t = await lake.create(
    `(k ${type}, id INT, n INT, PRIMARY KEY (k, id) NOT ENFORCED)
     WITH ('target-file-size' = '16 kb', 'merge-engine' = '${engine}', 'write-only' = 'true')`,
  );
  const insert = (range: string, n: string) =>
    lake.run(`INSERT INTO ${t} SELECT ${key}, i, ${n} FROM range(${range}) r(i)`);
  await insert('0, 12000', 'i * 7919 % 100003');
  await insert('3000, 15000, 3', '-i');
  if (engine === 'deduplicate') await lake.run(`DELETE FROM ${t} WHERE id % 11 = 0`);
  const all = `SELECT * FROM ${t} ORDER BY id`;
  const before = await lake.rows(all);
  expect(before.length).toBe(engine === 'deduplicate' ? 11_818 : 13_000);

  await lake.run(`CALL lake.sys.compact('${t}')`);
  expect(await lake.rows(all)).toEqual(before);
  const [[files, records]] = (await lake.rows(`SELECT count(*), sum(record_count) FROM ${t}$files`)) as any;
  expect([files > 2, Number(records)]).toEqual([true, before.length]);
  expect(String(await lake.rows(`EXPLAIN ANALYZE ${all}`))).toContain('regions merged: 0');
});

test.each(['', 'ALTER TABLE $ ADD COLUMN more INT'])(
  'files that share no keys are joined in order: %s',
  async (change) => {
    const t = await lake.create("(id INT, PRIMARY KEY (id) NOT ENFORCED) WITH ('write-only' = 'true')");
    for (const start of [300_000, 0, 200_000, 100_000]) {
      await lake.run(`INSERT INTO ${t} (id) FROM range(${start}, ${start + 50_000})`);
      if (start === 0 && change) await lake.run(change.replace('$', t));
    }
    await lake.run(`CALL lake.sys.compact('${t}')`);
    const disorder = `SELECT count(*), count(*) FILTER (WHERE id <= before) FROM (SELECT id, lag(id) OVER () AS before FROM ${t})`;
    expect(await lake.rows(`SELECT count(*) FROM ${t}$files`)).toEqual([[1n]]);
    expect(await lake.rows(disorder)).toEqual([[200_000n, 0n]]);
  },
);

test.each(['', ', PRIMARY KEY (id) NOT ENFORCED'])(
  'a load of millions of rows is cut into files%s',
  async (key) => {
    const t = await lake.create(
      `(id BIGINT${key}) WITH ('target-file-size' = '512 kb', 'write-only' = 'true')`,
    );
    await lake.run(`INSERT INTO ${t} FROM range(2100000)`);
    expect(await lake.rows(`SELECT count(DISTINCT id), max(id) FROM ${t}`)).toEqual([
      [2_100_000n, 2_099_999n],
    ]);
    expect(await lake.rows(`SELECT count(*) > 1, max(file_size_in_bytes) < 800000 FROM ${t}$files`)).toEqual([
      [true, true],
    ]);
  },
);
