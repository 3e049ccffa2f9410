import { describe, expect, test } from '@jest/globals';
import { types, type DataType, type RowKind, type Value } from '@millrace/core';
import { useStore } from './support.js';

const store = useStore();
const { integer, string } = types;

type Change = [kind: RowKind, row: Record<string, Value>];

/** The rows of one key after its records: in one commit, in one commit each, and after compaction. */
async function merged(
  columns: Record<string, DataType>,
  properties: Record<string, string>,
  records: Change[],
) {
  const results = [];
  for (const commits of [[records], records.map((record) => [record])]) {
    const table = await store.create(
      { id: integer, ...columns },
      { primaryKey: ['id'], properties: { 'write-only': 'true', ...properties } },
    );
    for (const commit of commits) {
      const write = table.newWrite();
      for (const [kind, row] of commit) await write.add([{ id: 1, ...row }], kind);
      await write.commit();
    }
    results.push(await table.rows({ columns: Object.keys(columns) }));
    if (results.length === 1) continue;
    await table.compact();
    results.push(await table.rows({ columns: Object.keys(columns) }));
  }
  expect(results.slice(1)).toEqual([results[0], results[0]]);
  return results[0];
}

describe('aggregation', () => {
  const list = types.array(integer);
  const map = types.map(string, integer);
  const entries = (object: object) => new Map(Object.entries(object));
  type Case = [
    fn: string,
    type: DataType,
    inputs: Value[],
    expected: Value,
    options?: Record<string, string>,
  ];

  async function check(cases: Case[], kinds: RowKind[]) {
    const named = cases.map((each, index) => [`${each[0]}${index}`, ...each] as const);
    const properties = named.flatMap(([name, fn, , , , options]) =>
      Object.entries({ 'aggregate-function': fn, ...options }).map(([key, value]) => [
        `fields.${name}.${key}`,
        value,
      ]),
    );
    const rows = await merged(
      Object.fromEntries(named.map(([name, , type]) => [name, type])),
      { 'merge-engine': 'aggregation', ...Object.fromEntries(properties) },
      kinds.map((kind, index) => [
        kind,
        Object.fromEntries(named.map(([name, , , inputs]) => [name, inputs[index]])),
      ]),
    );
    const plain = (value: any) =>
      value?.entries && !Array.isArray(value) ? Object.fromEntries(value) : value;
    expect(Object.entries(rows[0]).map(([name, value]) => [name, plain(value)])).toEqual(
      named.map(([name, , , , expected]) => [name, expected]),
    );
  }

  const vectorised: Case[] = [
    ['sum', types.tinyint, [1, null, 2], 3],
    ['sum', types.decimal(4, 2), ['0.10', '0.20', null], '0.30'],
    ['sum', types.bigint, [null, null, null], null],
    ['min', string, ['b', null, 'a'], 'a'],
    ['max', types.date, ['2024-01-01', '2025-01-01', null], '2025-01-01'],
    ['first_value', integer, [null, 1, 2], null],
    ['first_non_null_value', integer, [null, 1, 2], 1],
    ['last_value', integer, [1, 2, null], null],
    ['last_non_null_value', list, [[1], [2], null], [2]],
    ['listagg', string, ['a', ' ', 'b'], 'a,b'],
    ['listagg', string, [null, 'a', 'b'], "a'b", { 'list-agg-delimiter': "'" }],
    ['bool_and', types.boolean, [true, false, null], false],
    ['bool_or', types.boolean, [null, false, true], true],
    ['collect', list, [[2, null], null, [2]], [2, null, 2]],
    ['collect', list, [null, null, null], null],
  ];

  test('as SQL aggregates', () => check(vectorised, ['+I', '+I', '+U']));

  test('as a fold', () =>
    check(
      [
        ...vectorised,
        ['sum', types.real, [16777216, 1, 1], 16777216],
        ['product', integer, [2, null, -3], -6],
        ['product', types.decimal(6, 2), ['1.25', '-0.50', '0.50'], '-0.32'],
        ['listagg', string, ['a,b', 'b,c,c', 'a'], 'a,b,c', { distinct: 'true' }],
        ['collect', list, [[2, null], [1, null], [2]], [1, 2, null], { distinct: 'true' }],
        [
          'merge_map',
          map,
          [entries({ a: 1, b: 1 }), null, entries({ b: null, c: 3 })],
          { a: 1, b: null, c: 3 },
        ],
      ],
      ['+I', '+I', '+U'],
    ));

  test('with retractions', () =>
    check(
      [
        ['sum', integer, [5, 2, 1], 4],
        ['sum', integer, [null, 2, null], -2],
        ['product', integer, [7, 2, 10], 30],
        ['product', types.decimal(6, 2), ['1.00', '8.00', null], '0.13'],
        ['last_non_null_value', integer, [1, 1, null], null],
        ['last_non_null_value', integer, [1, null, null], 1],
        ['collect', list, [[1, 2, 1, 1], [1, 1, 9], [3]], [2, 1, 3]],
        ['merge_map', map, [entries({ a: 1, b: 2 }), entries({ a: 9 }), null], { b: 2 }],
        ['max', integer, [5, 5, 1], 5, { 'ignore-retract': 'true' }],
      ],
      ['+I', '-U', '+U'],
    ));

  const sum = { 'merge-engine': 'aggregation', 'fields.default-aggregate-function': 'sum' };

  test('a single record does not meet the function', async () => {
    expect(await merged({ n: integer }, sum, [['-D', { n: 3 }]])).toEqual([]);
    expect(
      await merged({ n: integer }, sum, [
        ['-D', { n: 3 }],
        ['-D', { n: 1 }],
      ]),
    ).toEqual([{ n: -4 }]);
    const distinct = {
      'merge-engine': 'aggregation',
      'fields.l.aggregate-function': 'collect',
      'fields.l.distinct': 'true',
    };
    expect(await merged({ l: list }, distinct, [['+I', { l: [1, 1] }]])).toEqual([{ l: [1, 1] }]);
  });

  test('a delete can remove the row', async () => {
    const properties = { ...sum, 'aggregation.remove-record-on-delete': 'true' };
    expect(
      await merged({ n: integer }, properties, [
        ['+I', { n: 3 }],
        ['-D', {}],
      ]),
    ).toEqual([]);
    expect(
      await merged({ n: integer }, properties, [
        ['+I', { n: 3 }],
        ['-D', {}],
        ['+I', { n: 1 }],
      ]),
    ).toEqual([{ n: 1 }]);
  });
});

describe('partial-update', () => {
  const engine = { 'merge-engine': 'partial-update' };

  test('NULL keeps a value, and deletes can be ignored or remove the row', async () => {
    const records: Change[] = [
      ['+I', { a: 1, b: 1 }],
      ['-D', {}],
      ['+I', { b: 2 }],
    ];
    expect(await merged({ a: integer, b: integer }, { ...engine, 'ignore-delete': 'true' }, records)).toEqual(
      [{ a: 1, b: 2 }],
    );
    const removing = { ...engine, 'partial-update.remove-record-on-delete': 'true' };
    expect(await merged({ a: integer, b: integer }, removing, records)).toEqual([{ a: null, b: 2 }]);
  });

  const grouped = { a: integer, g: integer, b: string, h: integer };
  const groups = { ...engine, 'fields.g.sequence-group': 'a', 'fields.h.sequence-group': 'b' };

  test('each sequence group takes its own newest record, NULLs included', async () => {
    const records: Change[] = [
      ['+I', { a: 1, g: 1, b: 'x', h: 5 }],
      ['+I', { a: null, g: 1, b: 'y', h: 4 }],
      ['+I', { a: 3, g: null }],
    ];
    expect(await merged(grouped, groups, records)).toEqual([{ a: null, g: 1, b: 'x', h: 5 }]);
  });

  test("an older record still feeds a group's aggregate, from the front", async () => {
    const records: Change[] = [
      ['+I', { b: 'x', h: 5 }],
      ['+I', { b: 'y', h: 4 }],
      ['+I', { b: 'z', h: 6 }],
    ];
    expect(await merged(grouped, { ...groups, 'fields.b.aggregate-function': 'listagg' }, records)).toEqual([
      { a: null, g: null, b: 'y,x,z', h: 6 },
    ]);
  });

  test('a retraction clears its groups, or removes the row', async () => {
    const records: Change[] = [
      ['+I', { a: 1, g: 1, b: 'x', h: 5 }],
      ['-D', { a: 1, g: 2, b: 'x', h: 4 }],
    ];
    expect(await merged(grouped, groups, records)).toEqual([{ a: null, g: 2, b: 'x', h: 5 }]);
    expect(
      await merged(grouped, { ...groups, 'partial-update.remove-record-on-sequence-group': 'g' }, records),
    ).toEqual([]);
  });
});

test('deduplicate keeps the last record, by sequence.field if there is one', async () => {
  const records: Change[] = [
    ['+I', { v: 'a', s: 2 }],
    ['+I', { v: 'b', s: 2 }],
    ['-D', { s: 1 }],
    ['+I', { v: 'c', s: null }],
  ];
  const columns = { v: string, s: integer };
  expect(await merged(columns, {}, records)).toEqual([{ v: 'c', s: null }]);
  expect(await merged(columns, { 'sequence.field': 's' }, records)).toEqual([{ v: 'b', s: 2 }]);
  expect(
    await merged(columns, { 'sequence.field': 's', 'sequence.field.sort-order': 'descending' }, records),
  ).toEqual([]);
  expect(
    await merged({ op: string }, { 'rowkind.field': 'op' }, [
      ['+I', { op: '+I' }],
      ['+I', { op: '-D' }],
    ]),
  ).toEqual([]);
});

test('first-row keeps the first, and leaves each key once above level 0, where Java reads it', async () => {
  const table = await store.create(
    { id: integer, n: integer },
    { primaryKey: ['id'], properties: { 'merge-engine': 'first-row' } },
  );
  for (let n = 1; n <= 7; n++) {
    await table.write([n, n + 1, n + 1].map((id, index) => ({ id, n: n + 100 * index })));
    const files = await table.system('files');
    expect(files.filter(({ level }) => level === 0)).toEqual([]);
    expect(files.reduce((sum, file) => sum + Number(file.record_count), 0)).toBe(n + 1);
  }
  expect((await table.rows()).map(({ n }) => n)).toEqual([1, 101, 102, 103, 104, 105, 106, 107]);
});

test.each([
  [{ 'merge-engine': 'first-row' }, 'ignore-delete'],
  [{ 'merge-engine': 'partial-update' }, 'remove-record-on-delete'],
  [{ 'merge-engine': 'aggregation', 'fields.n.aggregate-function': 'max' }, 'fields.n.ignore-retract'],
])('a retraction that would make the table unreadable is not stored: %j', async (properties, advice) => {
  const table = await store.create({ id: integer, n: integer }, { primaryKey: ['id'], properties });
  const write = table.newWrite();
  await write.add([{ id: 1, n: 1 }], '-D');
  await expect(write.commit()).rejects.toMatchObject({
    code: 'NOT_SUPPORTED',
    message: expect.stringContaining(advice),
  });
});
