import { existsSync, utimesSync, writeFileSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import { expect, test } from '@jest/globals';
import { failure, ICEBERG, useLake } from './lake.js';

const lake = useLake();
const ids = (from: string) => lake.column(`SELECT id FROM ${from} ORDER BY id`);
const create = (table: string, more = '') =>
  lake.run(`CREATE TABLE ${table} (id INTEGER, note STRING) WITH (${ICEBERG} ${more})`);

test('time travel by id, tag and time gives the rows and the schema of then', async () => {
  await create('past');
  await lake.run("INSERT INTO past VALUES (1, 'a'); CALL lake.sys.create_tag('db.past', 'one')");
  const id = 2n ** 63n - 1n;
  const [[own, time]] = await lake.rows('SELECT snapshot_id, commit_time FROM past$snapshots');
  lake.edit('past', (metadata) => {
    for (const holder of [
      metadata.snapshots[0],
      metadata['snapshot-log'][0],
      ...Object.values<any>(metadata.refs),
    ])
      holder['snapshot-id'] = id;
    metadata['current-snapshot-id'] = id;
  });
  await setTimeout(2);
  await lake.run('ALTER TABLE past DROP COLUMN note; INSERT INTO past VALUES (2)');

  for (const from of [
    `past$snapshot$${id}`,
    `past FOR VERSION AS OF ${id}`,
    "past FOR VERSION AS OF 'one'",
    `past FOR TIMESTAMP AS OF TIMESTAMPTZ '${time}'`,
  ]) {
    expect(await lake.rows(`SELECT * FROM ${from}`)).toEqual([[1, 'a']]);
  }
  expect(await lake.column('SELECT parent_id FROM past$snapshots WHERE is_current')).toEqual([id]);
  expect(await lake.rows('SELECT tag_name, snapshot_id FROM past$tags')).toEqual([['one', id]]);
  await expect(ids(`past FOR VERSION AS OF ${own}`)).rejects.toThrow(/has no snapshot/);
  await expect(ids("past FOR VERSION AS OF 'ona'")).rejects.toThrow(/Did you mean one/);
  await expect(ids("past FOR TIMESTAMP AS OF TIMESTAMP '2000-01-01 00:00:00'")).rejects.toThrow(
    /no snapshot as old as/,
  );
  await expect(lake.run("CALL lake.sys.create_tag('db.past', 'main')")).rejects.toMatchObject({
    code: 'ALREADY_EXISTS',
  });
});

test('the system tables describe files, manifests and partitions of each spec', async () => {
  await create('described');
  await lake.run(`INSERT INTO described VALUES (1, 'a'), (2, NULL); ALTER TABLE described ADD PARTITION FIELD note;
    UPDATE described SET note = 'b' WHERE id = 2`);
  expect(
    await lake.rows(
      "SELECT content, spec_id, partition, record_count, upper_bounds['id'] FROM described$files ORDER BY 1, 2",
    ),
  ).toEqual([
    ['data', 0, '', 2n, '2'],
    ['data', 1, 'note=b', 1n, '2'],
    ['position-deletes', 0, '', 1n, null],
  ]);
  expect(
    await lake.rows('SELECT spec_id, record_count, delete_record_count FROM described$partitions ORDER BY 1'),
  ).toEqual([
    [0, 2n, 1n],
    [1, 1n, 0n],
  ]);
  expect(await lake.rows('SELECT content, spec_id FROM described$manifests ORDER BY 1, 2')).toEqual([
    ['data', 0],
    ['data', 1],
    ['deletes', 0],
  ]);
  expect(await lake.column('SELECT operation FROM described$snapshots')).toEqual(['append', 'overwrite']);
  expect(await lake.column('SELECT schema_id FROM described$schemas')).toEqual([0n]);
  expect(await lake.rows('SELECT key, value FROM described$options')).toContainEqual(['format-version', '2']);

  await lake.run("CALL lake.sys.compact('db.described')");
  expect(await lake.rows('SELECT content, partition FROM described$files ORDER BY 2')).toEqual([
    ['data', 'note=a'],
    ['data', 'note=b'],
  ]);
});

test('expiry deletes only what no snapshot or tag needs, and run ids outlive it', async () => {
  await create('aged');
  const insert = (id: number) =>
    lake.run(`INSERT OVERWRITE aged (id) VALUES (${id})`, { runId: `run ${id}` });
  for (const id of [1, 2, 3]) {
    await insert(id);
    if (id === 1) await lake.run("CALL lake.sys.create_tag('db.aged', 'kept')");
  }
  await lake.run("CALL lake.sys.expire_snapshots('db.aged')");
  expect(lake.files('aged', /parquet$/)).toHaveLength(3);
  await lake.run("CALL lake.sys.expire_snapshots('db.aged', retain_max => 1)");
  expect(lake.files('aged', /parquet$/)).toHaveLength(2);
  expect(await ids("aged FOR VERSION AS OF 'kept'")).toEqual([1]);
  for (const id of [1, 2, 3]) expect(await insert(id)).toMatchObject({ alreadyApplied: true, inserted: 1 });

  await lake.run(
    "CALL lake.sys.delete_tag('db.aged', 'kept'); CALL lake.sys.expire_snapshots('db.aged', retain_max => 1)",
  );
  expect(lake.files('aged', /parquet$|snap-/)).toHaveLength(2);
  expect(await ids('aged')).toEqual([3]);
  await lake.run("ALTER TABLE aged SET ('gc.enabled' = 'false')");
  await expect(lake.run("CALL lake.sys.expire_snapshots('db.aged')")).rejects.toMatchObject(
    failure('NOT_SUPPORTED', /gc.enabled/),
  );
});

test('orphan removal takes old strangers, and nothing else', async () => {
  await create('littered');
  await lake.run("INSERT INTO littered VALUES (1, 'a'), (2, 'b'); DELETE FROM littered WHERE id = 1", {
    runId: 'litter',
  });
  const needed = lake.files('littered', /\.\w+$|receipt-/);
  const [old, recent] = ['old', 'recent'].map((name) => `${lake.directory('littered')}/data/${name}.parquet`);
  for (const path of [old, recent]) writeFileSync(path, 'litter');
  for (const path of [...needed, old]) utimesSync(path, 0, 0);
  await lake.run("CALL lake.sys.remove_orphan_files('db.littered')");
  expect([old, recent, ...needed].filter((path) => !existsSync(path))).toEqual([old]);
});

test('old metadata files are deleted on request', async () => {
  await create(
    'tidy',
    ", 'write.metadata.delete-after-commit.enabled' = 'true', 'write.metadata.previous-versions-max' = '2'",
  );
  for (let id = 0; id < 5; id++) await lake.run(`INSERT INTO tidy (id) VALUES (${id})`);
  expect(lake.files('tidy', /json$/).map((path) => path.split('/').at(-1))).toEqual(
    [4, 5, 6].map((n) => `v${n}.metadata.json`),
  );
  expect(await ids('tidy')).toEqual([0, 1, 2, 3, 4]);
});

test('rival increments, compactions and expiries lose no update', async () => {
  await lake.run(`CREATE TABLE counter WITH (${ICEBERG}) AS SELECT * FROM (VALUES (1, 0), (2, 0)) t(id, n)`);
  const [first, second, third] = await Promise.all([lake.open(), lake.open(), lake.open()]);
  const repeat = async (engine: typeof first, sql: string) => {
    for (let round = 0; round < 5; round++) await engine.execute(sql);
  };
  await Promise.all([
    repeat(first, 'UPDATE counter SET n = n + 1 WHERE id = 1'),
    repeat(second, 'UPDATE counter SET n = n + 1'),
    repeat(
      third,
      "CALL lake.sys.compact('db.counter'); CALL lake.sys.expire_snapshots('db.counter', retain_max => 1)",
    ),
  ]);
  expect(await lake.rows('SELECT * FROM counter ORDER BY id')).toEqual([
    [1, 10],
    [2, 5],
  ]);
});

test('both formats share a schema, and an Iceberg table stays where it is', async () => {
  await lake.run(
    `CREATE SCHEMA shared; CREATE TABLE shared.p AS SELECT 1 AS id; CREATE TABLE shared.i WITH (${ICEBERG}) AS SELECT * FROM shared.p`,
  );
  expect(await lake.column('SHOW TABLES FROM lake.shared')).toEqual(['i', 'p']);
  expect(existsSync(`${lake.warehouse}/shared/i/metadata/v1.metadata.json`)).toBe(true);
  await expect(lake.run('ALTER TABLE shared.i RENAME TO shared.j')).rejects.toMatchObject({
    code: 'NOT_SUPPORTED',
  });
  await lake.run('DROP TABLE shared.i');
  expect(existsSync(`${lake.warehouse}/shared/i`)).toBe(false);
});
