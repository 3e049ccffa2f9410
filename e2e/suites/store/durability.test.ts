import { readFileSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import { MillraceError } from '@millrace/core';
import { LocalFileSystem } from '@millrace/table-store';
import { failure, filesUnder, KEYED, KEYLESS, useLake } from '../../../packages/table-store/test/support.js';

const lake = useLake();
const FUTURE = "older_than => TIMESTAMPTZ '2999-01-01 00:00:00+00'";

/** An engine whose file system calls `before` ahead of each change. */
function intercepted(before: (method: string, path: string) => unknown) {
  const fileSystem: any = new LocalFileSystem();
  for (const method of ['createIfAbsent', 'create', 'createFrom', 'replace', 'delete']) {
    const original = fileSystem[method].bind(fileSystem);
    fileSystem[method] = async (path: string, ...rest: unknown[]) => (
      await before(method, path),
      original(path, ...rest)
    );
  }
  return lake.open({ fileSystem });
}

/** An engine that lets `rival` run just before its first commit. */
function overtakenBy(rival: () => Promise<unknown>) {
  let raced = false;
  return intercepted(
    (method, path) =>
      method === 'createIfAbsent' && /snapshot-/.test(path) && !raced && ((raced = true), rival()),
  );
}

describe('damaged files', () => {
  test.each([
    ['data', /parquet$/],
    ['manifest', /manifest-(?!list)/],
    ['manifest list', /manifest-list/],
    ['schema', /schema-0/],
    ['snapshot', /snapshot-2/],
  ])('a truncated or missing %s file is named', async (_, pattern) => {
    const t = await lake.create(KEYED);
    await lake.run(
      `INSERT INTO ${t} VALUES (1, 1); ALTER TABLE ${t} ADD COLUMN m INT; INSERT INTO ${t} VALUES (2, 2, 2)`,
    );
    const paths = filesUnder(lake.directoryOf(t), pattern);
    const count = () => lake.open().rows(`SELECT count(*) FROM ${t}`);
    const named = { code: 'CORRUPT_DATA', message: expect.stringMatching(paths.join('|')) };
    for (const path of paths) truncateSync(path, readFileSync(path).length >> 1);
    await expect(count()).rejects.toMatchObject(named);

    for (const path of paths) rmSync(path);
    await expect(count()).rejects.toMatchObject(named);
  });

  test.each([
    ['all', 0, Infinity],
    ['the last bytes', -4, Infinity],
    ['the footer', -300, -200],
  ])('a data file is corrupt when %s of it were overwritten', async (_, from, to) => {
    const t = await lake.create(KEYED);
    await lake.run(`INSERT INTO ${t} VALUES (1, 1)`);
    const [path] = filesUnder(lake.directoryOf(t), /parquet$/);
    const bytes = readFileSync(path);
    bytes.subarray(from, to).fill(0);
    writeFileSync(path, bytes);
    await expect(lake.open().rows(`FROM ${t}`)).rejects.toMatchObject({ code: 'CORRUPT_DATA' });
  });

  test.each(['1', '99', '', 'two\n'])('the hint %j is survived', async (hint) => {
    const t = await lake.create(KEYLESS);
    await lake.run(`INSERT INTO ${t} VALUES (1, 1); INSERT INTO ${t} VALUES (2, 2)`);
    for (const name of ['LATEST', 'EARLIEST'])
      writeFileSync(join(lake.directoryOf(t), 'snapshot', name), hint);
    await lake.run(`INSERT INTO ${t} SELECT id + 2, n FROM ${t}`);
    expect(await lake.rows(`CALL lake.sys.expire_snapshots('${t}', retain_max => 1)`)).toEqual([[2n]]);
    expect(await lake.rows(`SELECT id FROM ${t}`)).toEqual([[1], [2], [3], [4]]);
  });
});

test('wherever the disk fills up, a run id applies its rows exactly once', async () => {
  const properties = {
    'merge-engine': 'aggregation',
    'fields.n.aggregate-function': 'sum',
    'num-sorted-run.compaction-trigger': '2',
  };
  const t = await lake.create(KEYED, {
    ...properties,
    'snapshot.num-retained.min': '1',
    'snapshot.num-retained.max': '1',
  });
  let room = 0;
  const full = intercepted(() => {
    if (room-- <= 0) throw new MillraceError('IO_ERROR', 'ENOSPC: no space left on device');
  });
  const outcomes = new Set<boolean>();
  for (let round = 1; round <= 20; round++) {
    room = round - 1;
    const [sql, runId] = [`INSERT INTO ${t} VALUES (1, 1)`, `load-${round}`];
    const applied = await full.run(sql, { runId }).then(
      () => true,
      (error) => (expect(error.code).toBe('IO_ERROR'), false),
    );
    outcomes.add(applied);
    expect(await lake.run(sql, { runId })).toMatchObject({ inserted: 1, alreadyApplied: applied });
    expect(await lake.rows(`SELECT n FROM ${t}`)).toEqual([[round]]);
  }
  expect(outcomes.size).toBe(2);
});

describe('rivals', () => {
  test('the later commit wins, though it wrote its files first', async () => {
    const t = await lake.create(KEYED);
    await overtakenBy(() => lake.run(`INSERT INTO ${t} VALUES (1, 1); INSERT INTO ${t} VALUES (1, 2)`)).run(
      `INSERT INTO ${t} VALUES (1, 3)`,
    );
    expect(await lake.rows(`FROM ${t}`)).toEqual([[1, 3]]);
    expect(await lake.rows(`CALL lake.sys.remove_orphan_files('${t}', ${FUTURE})`)).toEqual([]);
  });

  test.each([KEYED, KEYLESS])(
    'an update of %s runs again only if what it read has changed',
    async (definition) => {
      const t = await lake.create(definition);
      await lake.run(`INSERT INTO ${t} VALUES (1, 1); INSERT INTO ${t} VALUES (9, 1)`);
      const add = (id: number) => `UPDATE ${t} SET n = n + 1 WHERE id = ${id}`;
      const once = { settings: { 'retry-policy': 'none' } };
      await overtakenBy(() => lake.run(add(9))).run(add(1), once);
      await expect(overtakenBy(() => lake.run(add(1))).run(add(1), once)).rejects.toMatchObject(
        failure('WRITE_CONFLICT'),
      );
      await overtakenBy(() => lake.run(add(1))).run(add(1));
      await overtakenBy(() => lake.run(`CALL lake.sys.compact('${t}')`)).run(add(1));
      expect(await lake.rows(`FROM ${t}`)).toEqual([
        [1, 6],
        [9, 2],
      ]);
    },
  );

  test('upkeep leaves a running write its files and its snapshot', async () => {
    const t = await lake.create(KEYED);
    await lake.run(`INSERT INTO ${t} VALUES (1, 1); INSERT INTO ${t} VALUES (1, 2)`);
    const upkeep = `CALL lake.sys.compact('${t}'); CALL lake.sys.expire_snapshots('${t}', retain_max => 1); CALL lake.sys.remove_orphan_files('${t}', ${FUTURE})`;
    await overtakenBy(() => lake.run(upkeep)).run(`UPDATE ${t} SET n = n + 1`, {
      settings: { 'retry-policy': 'none' },
    });
    expect(await lake.open().rows(`FROM ${t}`)).toEqual([[1, 3]]);
  });
});

describe('upkeep', () => {
  test('keeps what a tag needs, and nothing else', async () => {
    const t = await lake.create(KEYED, { 'changelog-producer': 'input' });
    const call = (name: string, more = '') =>
      lake.rows(`CALL lake.sys.${name}('default.${t}'${more && `, ${more}`})`);
    for (const n of [1, 2, 3]) await lake.run(`INSERT INTO ${t} VALUES (1, ${n})`);
    await call('create_tag', "'kept', 1");
    await call('compact');
    expect(await call('expire_snapshots', 'retain_max => 1')).toEqual([[3n]]);
    expect(filesUnder(lake.directoryOf(t), /parquet$/)).toHaveLength(2);

    const stray = join(lake.directoryOf(t), 'bucket-0', 'data-stray.parquet');
    writeFileSync(stray, '');
    expect(await call('remove_orphan_files')).toEqual([]);
    expect(await call('remove_orphan_files', FUTURE)).toEqual([[stray]]);
    expect(await lake.open().rows(`FROM ${t} FOR VERSION AS OF 'kept'`)).toEqual([[1, 1]]);

    await call('rollback_to', "'kept'");
    await call('delete_tag', "'kept'");
    await call('expire_snapshots', 'retain_max => 1');
    await call('remove_orphan_files', FUTURE);
    expect(filesUnder(lake.directoryOf(t), /parquet$/)).toHaveLength(1);
    expect(await lake.open().rows(`FROM ${t}`)).toEqual([[1, 1]]);
  });

  test('a run id outlives its snapshot and its table, and not a rollback', async () => {
    const t = await lake.create(KEYLESS);
    const load = async (runId: string) =>
      (await lake.run(`INSERT INTO ${t} VALUES (1, 1)`, { runId })).alreadyApplied;
    expect([await load('a'), await load('b'), await load('c')]).toEqual([false, false, false]);
    await lake.run(
      `CALL lake.sys.expire_snapshots('${t}', retain_max => 2); CALL lake.sys.rollback_to('${t}', 2)`,
    );
    expect([await load('a'), await load('b'), await load('c')]).toEqual([true, true, false]);
    expect(await lake.rows(`SELECT count(*) FROM ${t}`)).toEqual([[3n]]);

    const script = `CREATE TABLE brief ${KEYED}; INSERT INTO brief VALUES (1, 1); ALTER TABLE brief ADD COLUMN m INT; DROP TABLE brief`;
    await lake.run(script, { runId: 'script' });
    expect(await lake.run(script, { runId: 'script' })).toMatchObject({ alreadyApplied: true });
  });

  test('a table that was created with rows has them, though its creator stopped half way', async () => {
    const dying = intercepted((_, path) => {
      if (path.endsWith('snapshot-1')) throw new MillraceError('IO_ERROR', 'The disk is gone');
    });
    await dying.run('CREATE TABLE founded AS SELECT 1 AS id');
    expect(await lake.rows('FROM founded')).toEqual([[1]]);
  });
});
