import { describe, expect, test } from '@jest/globals';
import { useSandbox } from './harness.js';

const box = useSandbox();

const into = (type: string, rows: unknown) =>
  box.rows(`CREATE OR REPLACE TEMPORARY TABLE t (v ${type}); INSERT INTO t SELECT v FROM s; FROM t`, {
    tables: { s: rows as object[] },
  });

describe('a value converts by the column that it goes into', () => {
  test.each<[unknown, string, unknown]>([
    [9007199254740993n, 'BIGINT', 9007199254740993n],
    ['00123', 'STRING', '00123'],
    ['00123', 'INTEGER', 123],
    [0.1, 'DECIMAL(5, 2)', '0.10'],
    [1e-7, 'DECIMAL(9, 8)', '0.00000010'],
    [NaN, 'DOUBLE', NaN],
    [new Date('2024-01-31T10:00:00.250Z'), 'TIMESTAMPTZ', '2024-01-31T10:00:00.25Z'],
    [new Date('2024-01-31'), 'DATE', '2024-01-31'],
    [new Uint8Array([0, 255]), 'BYTES', new Uint8Array([0, 255])],
    [{ n: 2n ** 70n, s: new Set([1]) }, 'JSON', '{"n":1180591620717411303424,"s":[1]}'],
    ['1', 'JSON', '"1"'],
    [[1, null], 'ARRAY<INTEGER>', [1, null]],
    [new Map([[1, 'a']]), 'MAP<INTEGER, STRING>', new Map([[1, 'a']])],
    [{ toJSON: () => '1.50' }, 'DECIMAL(5, 2)', '1.50'],
  ])('%p into %s', async (value, type, expected) => {
    expect(await into(type, [{ v: value }])).toEqual([[expected]]);
  });

  test.each<[unknown, string, RegExp]>([
    [1.5, 'INTEGER', /s, row 2/],
    [2 ** 60, 'BIGINT', /does not fit BIGINT/],
    [new Date(NaN), 'DATE', /row 2 of s is an invalid Date/],
    ['\ud800', 'STRING', /surrogate/],
    [() => 1, 'STRING', /a function/],
    [Promise.resolve(1), 'JSON', /not awaited/],
  ])('%p is refused for %s', async (value, type, message) => {
    await expect(into(type, [{ v: null }, { v: value }])).rejects.toMatchObject({
      code: 'INVALID_VALUE',
      message: expect.stringMatching(message),
    });
  });
});

test('with no column to go into, a value keeps its own type', async () => {
  const row = { i: 1, b: 2n, f: 0.5, s: '007', yes: true, bytes: new Uint8Array([1]) };
  expect(await box.objects('FROM s', { tables: { s: [row] } })).toEqual([row]);
});

test('declared columns have their types, and other keys are left out', async () => {
  const rows = [{ id: '1', tags: { a: [1n] }, other: () => 1 }];
  const columns = { id: 'SMALLINT', tags: 'MAP<STRING, ARRAY<BIGINT>>', absent: 'DATE' };
  expect(await box.objects('FROM s', { tables: { s: { rows, columns } } })).toEqual([
    { id: 1, tags: new Map([['a', [1n]]]), absent: null },
  ]);
});

test('a key that first turns up after many rows is absent from the earlier ones', async () => {
  async function* rows() {
    for (let id = 0; id < 10_000; id++) yield id < 9998 ? { id } : { id, v: id === 9998 ? null : 'new' };
  }
  const sql = `CREATE TEMPORARY TABLE t AS SELECT * FROM (VALUES (1, 'a'), (9997, 'b'), (9998, 'c'), (9999, 'd')) v(id, v);
    MERGE INTO t USING s ON t.id = s.id WHEN MATCHED THEN UPDATE SET *; SELECT v FROM t`;
  expect(await box.rows(sql, { tables: { s: rows() } })).toEqual([['a'], ['b'], [null], ['new']]);
});

test('an empty source has any column', async () => {
  const sql = `CREATE TEMPORARY TABLE t AS SELECT 1 AS id;
    MERGE INTO t USING s ON t.id = s.id WHEN MATCHED THEN UPDATE SET id = s.other + 1 WHEN NOT MATCHED BY SOURCE THEN DELETE`;
  expect(await box.run(sql, { tables: { s: [] } })).toMatchObject({ updated: 0, deleted: 1 });
});

test('an iterable that throws writes nothing', async () => {
  const cause = new Error('the API is down');
  async function* rows() {
    for (let v = 0; v < 5000; v++) yield { v };
    throw cause;
  }
  await expect(into('INTEGER', rows())).rejects.toMatchObject({ code: 'EXTERNAL_ERROR', cause });
  expect(await box.rows('FROM t')).toEqual([]);
});

test('a source that hangs can be cancelled', async () => {
  const controller = new AbortController();
  async function* rows() {
    yield { v: 1 };
    await new Promise(() => controller.abort());
  }
  expect(await box.failure('FROM s', { tables: { s: rows() }, signal: controller.signal })).toMatch(
    /^CANCELLED/,
  );
});

test.each([[[[1, 2]]], [[null]], [[new Map()]]])('%p is no list of rows', async (rows) => {
  expect(await box.failure('FROM s', { tables: { s: rows as object[] } })).toMatch(
    /Row 1 of s must be an object/,
  );
});
