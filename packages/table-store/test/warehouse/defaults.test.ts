import { existsSync, utimesSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import { createEngine } from '@millrace/engine';
import { tableStore } from '@millrace/table-store';
import { failure, filesUnder, KEYED, KEYLESS, useLake } from '../support.js';

describe.each(['paimon', 'iceberg'])('%s', (format) => {
  const lake = useLake({ 'table.table-format': format });
  const options = (catalog: typeof lake.rows, table: string, keys: string) =>
    catalog(`FROM ${table}$options WHERE regexp_matches(key, '${keys}')`);

  test('a storage default stays with the table, and a service default follows the catalog', async () => {
    const before = lake.open({ 'table.log-store.address': 'old:9092', 'table.self-optimizing.quota': 1 });
    await before.run(`CREATE TABLE first ${KEYED}`);
    const after = lake.open({
      'table.log-store.address': 'new:9092',
      'table.self-optimizing.quota': 2,
      'table.log-store.topic': 'x',
    });
    await after.run(`CREATE TABLE second ${KEYED} WITH ('self-optimizing.quota' = '3')`);
    const shown = (table: string) => options(after.rows, table, 'log-store|quota');
    expect(await shown('first')).toEqual([
      ['log-store.address', 'old:9092', 'table'],
      ['self-optimizing.quota', '2', 'catalog'],
    ]);
    expect(await shown('second')).toEqual([
      ['log-store.address', 'new:9092', 'table'],
      ['log-store.topic', 'x', 'table'],
      ['self-optimizing.quota', '3', 'table'],
    ]);
    await after.run("ALTER TABLE second RESET ('self-optimizing.quota'); ALTER TABLE first SET ('a' = 'b')");
    expect(await options(after.rows, 'second', 'quota')).toEqual([['self-optimizing.quota', '2', 'catalog']]);
    expect(await options(lake.rows, 'first', 'quota')).toEqual([]);
  });

  test('a later default changes no layout, and one that does not suit is left out', async () => {
    const old = await lake.create(KEYED);
    const later = lake.open({
      'table.bucket': 4,
      'table.merge-engine': 'first-row',
      'table.fields.absent.aggregate-function': 'sum',
      'table-properties.non-persisted.additional': 'bucket; merge-engine',
    });
    await later.run(`INSERT INTO ${old} VALUES (1, 1); INSERT INTO ${old} VALUES (1, 2);
      CREATE TABLE plain ${KEYLESS}; CREATE TABLE keyed ${KEYED}`);
    expect(await later.rows(`FROM ${old}`)).toEqual([[1, 2]]);
    expect(await options(later.rows, 'plain', 'bucket|merge|fields')).toEqual([]);
    const stored = [
      ['bucket', '4', 'table'],
      ['merge-engine', 'first-row', 'table'],
    ];
    expect(await options(later.rows, 'keyed', 'bucket|merge|fields')).toEqual(
      format === 'paimon' ? stored : [],
    );
  });

  test('read.split.* steers the splits, and not the rows', async () => {
    const table = await lake.create(`${KEYED} PARTITIONED BY (id)`.replace('KEY (id)', 'KEY (id, n)'));
    await lake.run(`INSERT INTO ${table} SELECT i, i FROM range(4) r(i)`);
    for (const [size, splits] of [
      ['1 MB', 4],
      ['2 MB', 2],
      ['1 GB', 1],
    ]) {
      const { rows } = lake.open({
        'table.read.split.target-size': size,
        'table.read.split.open-file-cost': '1 MB',
      });
      expect((await rows(`EXPLAIN ANALYZE SELECT * FROM ${table}`)).join()).toContain(`splits: ${splits}`);
      expect(await rows(`SELECT n FROM ${table}`)).toEqual([[0], [1], [2], [3]]);
    }
  });

  test("under allowedPaths, only the catalog chooses the log store's address", async () => {
    const catalog = {
      warehouse: lake.warehouse,
      'table.table-format': format,
      'table.log-store.address': 'ours:9092',
    };
    const engine = await createEngine({ catalogs: { lake: tableStore(catalog) }, allowedPaths: [] });
    const address = (brokers: string) => `('log-store.address' = '${brokers}')`;
    try {
      await engine.execute(`CREATE TABLE confined ${KEYED} WITH ${address('ours:9092')}`);
      for (const sql of [
        `CREATE TABLE other ${KEYED} WITH ${address('theirs:9092')}`,
        `CREATE OR REPLACE TABLE confined WITH ${address('theirs:9092')} AS SELECT 1 AS id`,
        `ALTER TABLE confined SET ${address('ours:9092,theirs:9092')}`,
      ])
        await expect(engine.execute(sql)).rejects.toMatchObject(
          failure('PERMISSION_DENIED', 'table.log-store.address'),
        );
    } finally {
      await engine.close();
    }
    expect(await options(lake.rows, 'confined', 'log-store')).toEqual([
      ['log-store.address', 'ours:9092', 'table'],
    ]);
  });

  test('bad values are refused', async () => {
    await expect(lake.create(KEYED, { 'table-expire.enabled': 'maybe' })).rejects.toMatchObject(
      failure('INVALID_CONFIG', 'true or false'),
    );
    await expect(lake.create(KEYED, { 'log-store.enabled': 'true' })).rejects.toMatchObject(
      failure('INVALID_CONFIG', 'log-store.address'),
    );
    await expect(lake.create(KEYLESS, { 'log-store.enabled': 'true' })).rejects.toMatchObject(
      failure('INVALID_CONFIG', 'primary key'),
    );
    expect(() => tableStore({ warehouse: lake.warehouse, 'table.read.split.target-size': 'big' })).toThrow(
      'a size',
    );
  });
});

describe.each(['paimon', 'iceberg'])('maintain() on %s', (format) => {
  const lake = useLake({ 'table.table-format': format });

  test('does what is due and turned on', async () => {
    const idle = {
      'self-optimizing.enabled': 'false',
      'table-expire.enabled': 'false',
      'clean-orphan-file.enabled': 'false',
    };
    const tables = [
      await lake.create(KEYLESS, { 'write-only': 'true' }),
      await lake.create(KEYLESS, { 'write-only': 'true', ...idle }),
    ];
    for (const table of tables)
      for (let id = 0; id < 6; id++) await lake.run(`INSERT INTO ${table} VALUES (${id}, 0)`);
    const data = dirname(filesUnder(lake.warehouse, /\/t1\/.*parquet$/)[0]!);
    const [stale, fresh] = ['data-stale.parquet', 'data-fresh.parquet'].map((name) => join(data, name));
    for (const path of [stale, fresh]) writeFileSync(path, '');
    utimesSync(stale, 0, 0);

    const { rows } = lake.open({
      'table.table-expire.keep-duration': '0 s',
      'table.table-expire.keep-min-count': 2,
      'table.clean-orphan-file.enabled': true,
    });
    expect(await rows('CALL lake.sys.maintain()')).toEqual([
      ['default', 't1', 6n, 5n, 1n],
      ['default', 't2', null, null, null],
    ]);
    expect([stale, fresh].map(existsSync)).toEqual([false, true]);
    expect(await rows('SELECT count(*) FROM t1')).toEqual([[6n]]);
    expect((await rows('CALL lake.sys.maintain()'))[0]).toEqual(['default', 't1', 0n, 0n, 0n]);
  });
});
