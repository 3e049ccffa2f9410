import { afterEach, describe, expect, test } from '@jest/globals';
import { Settings } from '@millrace/core';
import { createEngine, type Engine } from '@millrace/engine';
import { double } from './double.js';

let db: Engine;
afterEach(() => db.close());

async function setUp(...[kind, ...rest]: Parameters<typeof double>) {
  const catalog = double(kind, ...rest);
  catalog.rows('CREATE TABLE t (id INT PRIMARY KEY, name TEXT, n INT CHECK (n < 1000))');
  catalog.rows("INSERT INTO t VALUES (1, 'a', 10), (2, 'b', 20), (3, 'c', 30)");
  const settings = kind === 'no transactions' ? { 'merge.non-transactional': true } : {};
  db = await createEngine({ catalogs: { c: catalog.connector }, settings });
  return {
    ...catalog,
    contents: () => catalog.rows('SELECT * FROM t ORDER BY id'),
    tables: () => catalog.rows("SELECT name FROM sqlite_schema WHERE type = 'table' ORDER BY 1"),
  };
}

const MERGE = `MERGE INTO t USING (VALUES (1), (2), (4)) s(id) ON t.id = s.id
  WHEN NOT MATCHED THEN INSERT VALUES (1, 'new', 0) WHEN MATCHED AND s.id = 2 THEN UPDATE SET n = t.n + 1 WHEN MATCHED THEN DELETE`;
const MERGED = ['1|new|0', '2|b|21', '3|c|30'];

describe.each([
  ['DDL commits', {}],
  ['DDL commits', { staging: 'none' }],
  ['no transactions', {}],
] as const)('%s %j', (kind, options) => {
  test('deletes, updates and inserts come in that order', async () => {
    const { contents, tables } = await setUp(kind, options);
    expect(await db.execute(MERGE)).toMatchObject({ inserted: 1, updated: 1, deleted: 1 });
    expect([contents(), tables()]).toEqual([MERGED, ['t']]);
  });

  test('a table with no key is refused, and told why', async () => {
    await setUp(kind, options);
    await db.execute('CREATE TABLE keyless (n INT)');
    await expect(db.execute('UPDATE keyless SET n = n + 1')).rejects.toMatchObject({
      code: 'NOT_SUPPORTED',
      message: expect.stringContaining('no primary key'),
    });
  });
});

test('a dialect that does not declare MERGE only inserts', async () => {
  await setUp('DDL commits', {}, { merging: undefined });
  expect(await db.execute('INSERT INTO t (id) VALUES (9)')).toMatchObject({ inserted: 1 });
  for (const sql of [MERGE, 'DELETE FROM t'])
    await expect(db.execute(sql)).rejects.toMatchObject({ code: 'NOT_SUPPORTED' });
});

test('filters are graded by what the server would return', async () => {
  const name = {
    name: 'TEXT',
    literal: (text: string) => (text ? `'${text}'` : undefined),
    equality: { grade: 'inexact' },
  } as const;
  const { connector } = await setUp('DDL commits');
  const context = { catalog: 'c', settings: new Settings(), signal: new AbortController().signal } as any;
  const loose = double('DDL commits', {}, { columnFor: (column) => ({ ...column, sql: name }) });
  loose.rows('CREATE TABLE t (name TEXT)');
  const table = (await loose.connector.getTable({ schema: 'main', table: 't' }, context))!;
  const compare = (operator, value = 'a') => ({ kind: 'compare', column: 'name', operator, value }) as const;
  const isNull = { kind: 'is-null', column: 'name' } as const;
  const filters = [
    compare('='),
    { kind: 'or', operands: [compare('='), isNull] },
    { kind: 'not', operand: isNull },
    compare('<>'),
    compare('<'),
    compare('=', ''),
    { kind: 'not', operand: compare('=') },
  ] as const;
  expect(filters.map((filter) => table.gradeFilter!(filter))).toEqual([
    'inexact',
    'inexact',
    'exact',
    ...Array(4).fill('unsupported'),
  ]);
  await loose.connector.close!();

  const keyed = (await connector.getTable({ schema: 'main', table: 't' }, context))!;
  expect(
    await keyed.explainScan!(
      { columns: ['n'], filters: [{ kind: 'in', column: 'id', values: [1, 2, 3, 4] }] },
      context,
    ),
  ).toEqual([`SELECT t."n" FROM "main"."t" AS t WHERE (t."id" IN ('1', '2', '3') OR t."id" IN ('4'))`]);
});

describe('where DDL commits', () => {
  test('no DDL is sent inside the transaction, so a failure undoes everything', async () => {
    const { contents, tables } = await setUp('DDL commits');
    const before = contents();
    await expect(db.execute(MERGE.replace("'new', 0", "'new', 1000"), { runId: 'r' })).rejects.toMatchObject({
      code: 'CONSTRAINT_VIOLATION',
    });
    expect([contents(), tables()]).toEqual([before, ['millrace_runs', 't']]);
  });

  test('CREATE TABLE AS shows no table until it is whole', async () => {
    const { rows, tables } = await setUp('DDL commits');
    const create = (id: string) =>
      db.execute(`CREATE TABLE u (PRIMARY KEY (id) NOT ENFORCED) AS SELECT ${id} AS id FROM t`);
    await expect(create('id % 2')).rejects.toMatchObject({ code: 'CONSTRAINT_VIOLATION' });
    expect(tables()).toEqual(['t']);
    await create('id');
    expect([tables(), rows('SELECT id FROM u ORDER BY 1')]).toEqual([
      ['t', 'u'],
      ['1', '2', '3'],
    ]);
  });

  test('staging tables that bear no mark of life are swept after a day', async () => {
    const { rows, tables } = await setUp('DDL commits');
    const named = (hours: number) =>
      `millrace_${Math.floor(Date.now() / 1000 - hours * 3600)
        .toString(36)
        .padStart(7, '0')}abcdef012_u0`;
    const [old, recent] = [named(25), named(23)];
    for (const name of [old, recent]) rows(`CREATE TABLE ${name} (c0 INT)`);
    await db.execute('CALL c.sys.cleanup()');
    expect(tables()).toEqual([recent, 't']);
  });
});

describe('where the fate of a transaction cannot be asked', () => {
  async function losing(arrives: boolean) {
    const catalog = await setUp('DDL commits', { staging: 'none' });
    catalog.hooks.fault = (sql, ran) => {
      if (sql !== 'COMMIT' || ran !== arrives) return;
      catalog.hooks.fault = () => {};
      throw new Error('lost');
    };
    return catalog;
  }

  test.each([true, false])('the ledger settles a lost COMMIT (it arrived: %s)', async (arrives) => {
    const { contents } = await losing(arrives);
    expect(await db.execute(MERGE, { runId: 'r' })).toEqual({
      inserted: 1,
      updated: 1,
      deleted: 1,
      alreadyApplied: false,
    });
    expect(contents()).toEqual(MERGED);
  });

  test('without a run id its outcome is unknown, and it is not run again', async () => {
    const { contents } = await losing(true);
    await expect(db.execute(MERGE)).rejects.toMatchObject({ code: 'COMMIT_OUTCOME_UNKNOWN' });
    expect(contents()).toEqual(MERGED);
  });
});

describe('without transactions', () => {
  test('writes and run ids are refused until the user accepts that', async () => {
    await setUp('no transactions');
    for (const sql of [MERGE, 'DELETE FROM t', 'INSERT INTO t (id) VALUES (9)']) {
      await expect(db.execute(sql, { settings: { 'merge.non-transactional': false } })).rejects.toMatchObject(
        {
          code: 'NOT_SUPPORTED',
          message: expect.stringContaining("SET 'merge.non-transactional' = 'true'"),
        },
      );
    }
    await expect(db.execute(MERGE, { runId: 'r' })).rejects.toMatchObject({ code: 'NOT_SUPPORTED' });
  });

  test('a changed key is a delete and an insert, and a key that stays is neither', async () => {
    const { contents, sent } = await setUp('no transactions');
    expect(await db.execute('UPDATE t SET id = 4 - id, n = n + 1')).toMatchObject({
      inserted: 0,
      updated: 3,
      deleted: 0,
    });
    expect(contents()).toEqual(['1|c|31', '2|b|21', '3|a|11']);
    expect(
      sent
        .map((sql) => sql.split(' ')[0])
        .sort()
        .join(' '),
    ).toBe('DELETE DELETE INSERT INSERT SELECT UPDATE');
  });

  test('a failure part way says how much was applied, and is not retried', async () => {
    const { hooks, rows } = await setUp('no transactions');
    let inserts = 0;
    hooks.fault = (sql, ran) => {
      if (sql.startsWith('INSERT') && !ran && ++inserts === 21) throw new Error('lost');
    };
    await expect(db.execute('INSERT INTO t (id) SELECT * FROM range(10, 40)')).rejects.toMatchObject({
      retryable: false,
      message: expect.stringContaining('0 deletes, 0 updates and 20 inserts were applied'),
    });
    expect(rows('SELECT count(*) FROM t')).toEqual(['23']);
  });
});
