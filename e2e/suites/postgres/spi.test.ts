import { afterAll, afterEach, beforeAll, describe, expect, test } from '@jest/globals';
import { postgres } from '@millrace/connector-postgres';
import { pageOfRows, rowsOfPage, Settings, types } from '@millrace/core';
import { Database } from '@millrace/duckdb';
import { useSchema } from './server.js';

// What SQL cannot reach: sinks that are not accepted, single splits, and checkpoints.
const { schema, options, sql, until, backends, leftovers } = useSchema('spi');

let duck: Database;
const open: { close(): Promise<void> }[] = [];
beforeAll(async () => void (duck = await Database.open()));
afterEach(async () => {
  for (const each of open.splice(0)) await each.close();
  expect(await leftovers()).toEqual([]);
});
afterAll(() => duck.close());

async function setUp(table: string, catalog = {}, settings = {}) {
  const connector = postgres({ ...options, ...catalog });
  const { signal } = new AbortController();
  const runtime = duck.scope(signal);
  open.push(connector as any, runtime);
  const context = {
    catalog: 'pg',
    settings: new Settings(new Map(Object.entries(settings))),
    signal,
    runtime,
    defer() {},
    warn() {},
  } as any;
  const source = async (columns, rows: unknown[][]) => {
    const { sql } = await runtime.load(columns, {
      form: 'pages',
      pages: [pageOfRows(rows as any, columns.length)],
    });
    return runtime.rowSource(columns, sql, rows.length);
  };
  const read = async (columns, split) => {
    const { sql } = await runtime.load(columns, await split.read());
    const rows: any[][] = [];
    for await (const page of runtime.pages(sql)) rows.push(...rowsOfPage(page));
    return rows;
  };
  return { context, source, read, table: (await connector.getTable({ schema, table }, context))! };
}

describe.each([
  ['temporary staging', {}, {}],
  ['sink ids', {}, { 'retry-policy': 'task' }],
  ['sink ids on one connection', { 'pool-size': 1, copy: false }, { 'retry-policy': 'task' }],
  ['no staging', { staging: 'none', 'batch-size': 70 }, {}],
])('with %s', (_, catalog, settings) => {
  test('only accepted sinks count', async () => {
    await sql(
      'DROP TABLE IF EXISTS t; CREATE TABLE t AS SELECT i AS id, 0 AS n FROM generate_series(1, 600) i',
    );
    const { table, context, source, read } = await setUp('t', catalog, settings);
    const [id, n] = table.columns;
    const branches = [
      { action: 'insert', columns: [id, n] },
      { action: 'update', columns: [n] },
      { action: 'delete', columns: [] },
    ] as const;
    const plan = await table.writer!.plan({ statement: 'merge', branches }, context);
    const transaction = await plan.begin({ number: 1, contended: false });
    const scan = await transaction.scan({ columns: plan.rowId.map(({ name }) => name), filters: [] });
    const ids = await read(plan.rowId, scan.splits[0]);
    await scan.close?.();

    const updates = (value: number) =>
      source(
        [...plan.rowId, n],
        ids.slice(0, 300).map((rowId) => [...rowId, value]),
      );
    await transaction.write(1, { branch: 1, rows: await updates(-1) });
    await transaction.write(2, { branch: 1, rows: await updates(5) });
    await transaction.write(3, { branch: 2, rows: await source(plan.rowId, ids.slice(300, 400)) });
    await transaction.write(4, { branch: 0, rows: await source([id, n], [[700, 1]]) });
    await transaction.write(5, { branch: 0, rows: await source([id, n], [[700, 1]]) });
    expect(await transaction.commit({ accepted: [2, 3, 5] })).toEqual({
      status: 'applied',
      counts: { inserted: 1, updated: 300, deleted: 100 },
    });
    expect(await sql('SELECT count(*), sum(n) FROM t')).toEqual(['501|1501']);
  });

  test('a checkpoint commits with its rows, and only after the one before it', async () => {
    await sql('DROP TABLE IF EXISTS t; CREATE TABLE t (id int)');
    const { table, context, source } = await setUp('t', catalog, settings);
    const checkpoints = table.writer!.checkpoints!;
    const job = "it's a job é";
    const at = (sequence: number) => ({
      job,
      sequence,
      source: 'kafka:t',
      position: `{"0":${sequence}}`,
      state: Uint8Array.of(0, sequence),
    });
    const commit = async (sequence: number) => {
      const plan = await table.writer!.plan(
        { statement: 'insert', branches: [{ action: 'insert', columns: table.columns }] },
        context,
      );
      const transaction = await plan.begin({ number: 1, contended: false });
      await transaction.write(1, { branch: 0, rows: await source(table.columns, [[sequence]]) });
      return transaction.commit({ accepted: [1], checkpoint: at(sequence) });
    };

    expect(await checkpoints.claim(job, context)).toBeUndefined();
    await commit(1);
    await commit(2);
    for (const stale of [1, 2, 4])
      await expect(commit(stale)).rejects.toMatchObject({ code: 'POSITION_CONFLICT' });
    expect(await sql('SELECT id FROM t ORDER BY id')).toEqual(['1', '2']);
    expect(await checkpoints.claim(job, context)).toEqual(at(2));
    expect(await checkpoints.list(context)).toMatchObject([{ job, sequence: 2 }]);
    expect([await checkpoints.reset(job, context), await checkpoints.reset(job, context)]).toEqual([
      true,
      false,
    ]);
  });
});

test('splits share one snapshot, and a killed one is read again', async () => {
  await sql(`CREATE TABLE parted (id int, pad text) PARTITION BY HASH (id);
             CREATE TABLE parted0 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 0);
             CREATE TABLE parted1 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 1);
             INSERT INTO parted SELECT i, repeat('x', 1000) FROM generate_series(1, 40000) i`);
  const { table, context, read } = await setUp('parted', { 'split-size': '20 MB' });
  const scan = await table.scan({ columns: ['id', 'pad'], filters: [] }, context);
  expect(scan.splits.length).toBe(3);
  await sql('UPDATE parted SET id = -id WHERE id % 3 = 0; DELETE FROM parted WHERE id % 7 = 0');

  const { bytes } = (await scan.splits[1].read()) as any;
  const killed = async () => {
    const blocks = bytes[Symbol.asyncIterator]();
    await blocks.next();
    await sql(`SELECT pg_terminate_backend(pid) FROM ${backends} AND query LIKE '%COPY (%'`);
    while (!(await blocks.next()).done);
  };
  await expect(killed()).rejects.toMatchObject({ code: 'CONNECTION_FAILED', retryable: true });

  const ids = (await Promise.all(scan.splits.map((split) => read(table.columns, split))))
    .flat()
    .map(([id]) => id);
  await scan.close!();
  expect(ids.sort((a, b) => a - b)).toEqual(Array.from({ length: 40000 }, (_, index) => index + 1));
});

test('an abandoned scan stops its query and frees the only connection', async () => {
  await sql('CREATE VIEW endless AS SELECT generate_series(1, 2000000000) AS id');
  const { table, context, read } = await setUp('endless', { 'pool-size': 1 });
  const scan = await table.scan({ columns: ['id'], filters: [] }, context);
  await ((await scan.splits[0].read()) as any).bytes[Symbol.asyncIterator]().next();
  await scan.close!();
  await until(`SELECT 1 WHERE NOT EXISTS (SELECT FROM ${backends} AND state = 'active')`);
  const next = await table.scan({ columns: ['id'], filters: [], limit: 2 }, context);
  expect(await read(table.columns, next.splits[0])).toEqual([[1], [2]]);
});

test('keys narrow a scan of a large table, and a key that cannot be stored does not fail it', async () => {
  await sql("CREATE TABLE keyed AS SELECT 'k' || i AS id FROM generate_series(1, 5000) i");
  const { table, context, source, read } = await setUp('keyed');
  const plan = await table.writer!.plan(
    { statement: 'merge', branches: [{ action: 'delete', columns: [] }] },
    context,
  );
  const transaction = await plan.begin({ number: 1, contended: false });
  const scanned = async (keys: string[]) => {
    const rows = await source(
      [{ name: 'id', type: types.string }],
      keys.map((key) => [key]),
    );
    return read(
      table.columns,
      (await transaction.scan({ columns: ['id'], filters: [], keys: rows })).splits[0],
    );
  };
  expect((await scanned(['k7', '\\.', 'k42', 'none'])).flat().sort()).toEqual(['k42', 'k7']);
  expect(await scanned(['k7', 'a\0b'])).toHaveLength(5000);
  await transaction.rollback();
});
