import { describe, expect, test } from '@jest/globals';
import { types, type Predicate, type Value } from '@millrace/core';
import { collect, useStore } from './support.js';

const store = useStore();
const { integer, string } = types;
const keyed = { primaryKey: ['id'], properties: { 'write-only': 'true' } };

const is = (column: string, operator: any, value: Value) =>
  ({ kind: 'compare', column, operator, value }) as Predicate;
const range = (from: number, to: number, n: number) =>
  Array.from({ length: to - from + 1 }, (_, index) => ({ id: from + index, n }));

async function read(table: Awaited<ReturnType<typeof store.create>>, ...filters: Predicate[]) {
  let counts = {};
  const rows = await table.rows({ filters, onStatistics: (statistics) => (counts = statistics) });
  return { rows, ...counts };
}

describe('pruning', () => {
  test('only the regions that have several runs are merged', async () => {
    const table = await store.create({ id: integer, n: integer }, keyed);
    for (const rows of [range(1, 3, 1), range(3, 4, 2), range(10, 11, 3)]) await table.write(rows);
    expect(await read(table)).toMatchObject({
      'regions merged': 1,
      'regions read directly': 1,
      'files pruned': 0,
    });
    expect(await read(table, is('id', '=', 4))).toMatchObject({
      rows: [{ id: 4, n: 2 }],
      'regions merged': 0,
      'files pruned': 2,
    });
    await table.compact();
    expect(await read(table)).toMatchObject({ 'regions merged': 0, 'files read': 1 });
  });

  test('a filter on a value does not bring a replaced row back', async () => {
    const table = await store.create({ id: integer, n: integer }, keyed);
    for (const rows of [range(1, 2, 1), range(2, 2, 2), range(10, 10, 3)]) await table.write(rows);
    expect(await read(table, is('n', '=', 1))).toMatchObject({ rows: [{ id: 1, n: 1 }], 'files pruned': 1 });
    expect(await read(table, is('n', '=', 3))).toMatchObject({ rows: [{ id: 10, n: 3 }], 'files pruned': 2 });
  });

  test('a filter on a value sees a sum that no file holds', async () => {
    const properties = { 'merge-engine': 'aggregation', 'fields.n.aggregate-function': 'sum' };
    const table = await store.create({ id: integer, n: integer }, { primaryKey: ['id'], properties });
    for (const n of [1, 2]) await table.write([{ id: 1, n }]);
    expect((await read(table, is('n', '>', 2))).rows).toEqual([{ id: 1, n: 3 }]);
  });

  test('by partition, manifest and bucket', async () => {
    const table = await store.create(
      { id: integer, n: integer },
      { primaryKey: ['n', 'id'], partitionBy: ['n'], properties: { bucket: '4' } },
    );
    for (const n of [1, 2, 3]) await table.write(range(1, 100, n));
    expect(await read(table, is('n', '=', 2))).toMatchObject({
      'manifests pruned': 2,
      'files read': 4,
      'files pruned': 8,
    });
    expect(await read(table, is('n', '>', 2), is('id', '=', 50))).toMatchObject({
      rows: [{ id: 50, n: 3 }],
      'files read': 1,
    });
    const others = { kind: 'not', operand: { kind: 'in', column: 'n', values: [1, 3] } } as const;
    expect(await read(table, others, is('id', '<', 2))).toMatchObject({
      rows: [{ id: 1, n: 2 }],
      'files read': 1,
    });
  });

  test('by the statistics of the schema that wrote a file', async () => {
    const table = await store.create({ a: integer, b: integer, c: string });
    await table.write([{ a: 1, b: 100, c: 'old' }]);
    await table.alter({ kind: 'drop-column', column: 'a' });
    await table.alter({ kind: 'rename-column', column: 'b', to: 'a' });
    await table.alter({
      kind: 'modify-column',
      column: 'a',
      type: types.decimal(20, 1),
      place: { after: 'c' },
    });
    await table.alter({ kind: 'add-column', column: { name: 'b', type: integer }, place: 'first' });
    await table.write([{ a: '1.0', b: 100, c: 'new' }]);
    const [before, after] = [
      { b: null, c: 'old', a: '100.0' },
      { b: 100, c: 'new', a: '1.0' },
    ];
    expect(await read(table, is('a', '=', '100.0'))).toMatchObject({ rows: [before], 'files read': 1 });
    expect(await read(table, is('a', '=', '1.0'))).toMatchObject({ rows: [after], 'files read': 1 });
    expect(await read(table, is('b', '=', 100))).toMatchObject({ rows: [after], 'files read': 1 });
    expect(await read(table, { kind: 'is-null', column: 'b' })).toMatchObject({
      rows: [before],
      'files read': 1,
    });
    expect(await table.rows({ asOf: 1 })).toEqual([{ a: 1, b: 100, c: 'old' }]);
  });

  test('by a renamed key, which keeps its buckets and its function', async () => {
    const properties = {
      bucket: '4',
      'bucket-key': 'id',
      'merge-engine': 'aggregation',
      'fields.n.aggregate-function': 'sum',
    };
    const table = await store.create({ id: integer, n: integer }, { primaryKey: ['id'], properties });
    await table.write(range(1, 40, 1));
    await table.alter({ kind: 'rename-column', column: 'id', to: 'key' });
    await table.alter({ kind: 'rename-column', column: 'n', to: 'id' });
    await table.write([{ key: 20, id: 5 }]);
    expect(await read(table, is('key', '=', 20))).toMatchObject({
      rows: [{ key: 20, id: 6 }],
      'files read': 2,
    });
  });

  test('a long string in one row group leaves the bounds true', async () => {
    const table = await store.create({ id: integer, text: string }, keyed);
    const long = 'z'.repeat(1000);
    await table.write(range(1, 20_000, 0).map(({ id }) => ({ id, text: id === 19_999 ? long : 'a' })));
    expect((await read(table, is('text', '=', long))).rows).toEqual([{ id: 19_999, text: long }]);
  });
});

describe('compaction as writes go on', () => {
  test('keeps the runs few, and leaves a large first load alone', async () => {
    const table = await store.create(
      { id: integer, n: integer },
      { primaryKey: ['id'], properties: { 'manifest.merge-min-count': '4' } },
    );
    await table.write(range(1, 20_000, 0));
    const [load] = await table.system('files');
    for (let n = 1; n <= 12; n++)
      await table.write([
        { id: n, n },
        { id: 20_000, n },
      ]);
    const files = await table.system('files');
    expect(files.length).toBeLessThanOrEqual(5);
    expect(files).toContainEqual({ ...load, level: 5 });
    expect((await table.system('manifests')).length).toBeLessThanOrEqual(4);
    expect((await read(table, is('n', '>', 10))).rows).toEqual([
      { id: 11, n: 11 },
      { id: 12, n: 12 },
      { id: 20_000, n: 12 },
    ]);
  });

  test('cuts a run into disjoint files of about the target size', async () => {
    const table = await store.create(
      { id: integer, n: integer },
      { primaryKey: ['id'], properties: { 'target-file-size': '8 kb' } },
    );
    await table.write(range(1, 10_000, 1).reverse());
    await table.write(range(5000, 5001, 2));
    const { filesRemoved } = await table.compact();
    const files = await table.system('files');
    expect([files.length > 2, filesRemoved > 2]).toEqual([true, true]);
    expect(Math.max(...files.map((file) => Number(file.file_size_in_bytes)))).toBeLessThan(16_000);
    expect(await read(table, is('n', '=', 2))).toMatchObject({
      rows: range(5000, 5001, 2),
      'files read': 1,
      'regions merged': 0,
    });
    expect(files.reduce((sum, file) => sum + file.record_count, 0n)).toBe(10_000n);
  });

  test("joins an append table's small files, and keeps the order of its rows", async () => {
    const table = await store.create({ id: integer, n: integer });
    for (let id = 1; id <= 11; id++) await table.write([{ id, n: 0 }]);
    expect((await table.system('files')).length).toBeLessThan(5);
    expect(await collect(table.scan())).toEqual(range(1, 11, 0));
  });
});
