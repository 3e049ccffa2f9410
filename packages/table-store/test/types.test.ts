import { readFileSync } from 'node:fs';
import { describe, expect, test } from '@jest/globals';
import { types, type DataType, type Value } from '@millrace/core';
import { filesUnder, sorted, useStore } from './support.js';

const store = useStore();

const SCALARS: Record<string, [DataType, Value, Value]> = {
  flag: [types.boolean, false, true],
  tiny: [types.tinyint, -128, 127],
  small: [types.smallint, -32768, 32767],
  int: [types.integer, -2147483648, 2147483647],
  big: [types.bigint, -(2n ** 63n), 2n ** 63n - 1n],
  real: [types.real, -0.5, Infinity],
  double: [types.double, 5e-324, NaN],
  cents: [types.decimal(2, 2), '-0.05', '0.99'],
  wide: [types.decimal(38, 10), '-1234567890123456789012345678.0123456789', '0.0000000001'],
  text: [types.string, '', `a\0'"/😀${'é'.repeat(40)}`],
  bytes: [types.binary, Uint8Array.of(), Uint8Array.of(0, 255, 1, 2, 3, 4, 5, 6, 7)],
  day: [types.date, '-000043-03-15', '9999-12-31'],
  clock: [types.time(3), '00:00:00', '23:59:59.999'],
  seconds: [types.timestamp(0), '0001-01-01T00:00:00', '9999-12-31T23:59:59'],
  millis: [types.timestamptz(3), '1969-12-31T23:59:59.999Z', '2024-02-29T10:00:00.25Z'],
  micros: [types.timestamp(6), '1500-01-01T00:00:00.000001', '2024-02-29T10:00:00.123456'],
  instant: [types.timestamptz(6), '1500-01-01T00:00:00.000001Z', '2024-02-29T10:00:00.123456Z'],
};
const NANOS: typeof SCALARS = {
  nanos: [types.timestamp(9), '1969-12-31T23:59:59.999999999', '2262-01-01T00:00:00.000000001'],
  nanos_tz: [types.timestamptz(9), '1969-12-31T23:59:59.999999999Z', '2262-01-01T00:00:00.000000001Z'],
};

const pick = (scalars: typeof SCALARS, place: number): any =>
  Object.fromEntries(Object.entries(scalars).map(([name, parts]) => [name, parts[place] ?? null]));
const plain = (value: any): any => {
  if (ArrayBuffer.isView(value)) return [...(value as Uint8Array)];
  if (typeof value !== 'object' || value === null) return value;
  return Symbol.iterator in value
    ? Array.from(value, plain)
    : Object.fromEntries(Object.entries(value).map(([key, each]) => [key, plain(each)]));
};

describe.each([
  ['parquet', { ...SCALARS, ...NANOS }],
  ['avro', SCALARS],
])('%s files', (format, scalars) => {
  test('hold each type exactly, also nested and after compaction', async () => {
    const record = types.row(Object.entries(scalars).map(([name, [type]]) => ({ name, type })));
    const nested = {
      list: types.array(record),
      byName: types.map(types.string, types.time(3)),
      byDay: types.map(types.date, types.array(types.bigint)),
    };
    const table = await store.create(
      { id: types.integer, ...pick(scalars, 0), ...nested },
      { primaryKey: ['id'], properties: { 'file.format': format } },
    );
    const rows = [
      {
        id: 1,
        ...pick(scalars, 1),
        list: [pick(scalars, 1), null, pick(scalars, 3)],
        byName: new Map(),
        byDay: new Map([['2024-01-01', [1n, null]]]),
      },
      {
        id: 2,
        ...pick(scalars, 2),
        list: [pick(scalars, 2)],
        byName: new Map([
          ['a', '10:00:00.5'],
          ['b', null],
        ]),
        byDay: null,
      },
      { id: 3, ...pick(scalars, 3), list: null, byName: null, byDay: new Map() },
    ];
    await table.write(rows);
    await table.write(rows.slice(1));
    expect(plain(await table.rows())).toEqual(plain(rows));
    await table.compact();
    expect(plain(await table.rows())).toEqual(plain(rows));
    expect(filesUnder(table.directory, /bucket-0/).every((path) => path.endsWith(`.${format}`))).toBe(true);
  });

  test('are pruned by each type without losing a row', async () => {
    const table = await store.create(pick(scalars, 0), { properties: { 'file.format': format } });
    for (const place of [1, 2]) await table.write([pick(scalars, place)]);
    const read: Record<string, number> = {};
    for (const [column, [, value]] of Object.entries(scalars)) {
      const filters = [{ kind: 'compare', column, operator: '=', value: value! }] as const;
      const rows = await table.rows({
        columns: ['int'],
        filters,
        onStatistics: (counts) => (read[column] = counts['files read']),
      });
      expect([column, rows]).toEqual([column, [{ int: -2147483648 }]]);
    }
    expect(Object.keys(read).filter((column) => read[column] !== 1)).toEqual(['double', 'bytes']);
  });
});

test('each scalar type can be part of a hashed key', async () => {
  const scalars = { ...SCALARS, ...NANOS };
  const table = await store.create(
    { ...pick(scalars, 0), n: types.integer },
    { primaryKey: Object.keys(scalars), properties: { bucket: '3' } },
  );
  for (const n of [1, 2]) await table.write([1, 2].map((place) => ({ ...pick(scalars, place), n })));
  expect(plain(await table.rows())).toEqual(
    plain([1, 2].map((place) => ({ ...pick(scalars, place), n: 2 }))),
  );
});

test('partition values of each type keep apart, and stay inside the table', async () => {
  const scalars = Object.fromEntries(
    Object.entries(SCALARS).filter(([name]) => !['real', 'double', 'bytes'].includes(name)),
  );
  const table = await store.create(
    { ...pick(scalars, 0), n: types.integer },
    { partitionBy: Object.keys(scalars) },
  );
  const rows = [1, 2, 3].map((place) => ({ ...pick(scalars, place), n: place }));
  rows.push({ ...rows[2], text: '../../../..', n: 4 });
  await table.write(rows);
  expect(await table.rows()).toEqual(sorted(rows));
  expect(filesUnder(table.directory, /bucket-0/)).toHaveLength(4);
  expect(await table.rows({ columns: ['n'], filters: [{ kind: 'is-null', column: 'text' }] })).toEqual([
    { n: 3 },
  ]);
});

test('long keys, which have no statistics in Parquet, still merge', async () => {
  const table = await store.create({ id: types.string, n: types.integer }, { primaryKey: ['id'] });
  const id = (end: string) => `${'é'.repeat(400)}${end}`;
  await table.write(['a', 'c'].map((end) => ({ id: id(end), n: 1 })));
  await table.write(['c', 'd'].map((end) => ({ id: id(end), n: 2 })));
  expect(
    await table.rows({ filters: [{ kind: 'compare', column: 'id', operator: '<=', value: id('c') }] }),
  ).toEqual([
    { id: id('a'), n: 1 },
    { id: id('c'), n: 2 },
  ]);
});

test('the two zeros are one key', async () => {
  const table = await store.create(
    { id: types.double, n: types.double },
    { primaryKey: ['id'], properties: { bucket: '7' } },
  );
  await table.write([{ id: 0, n: 1 }]);
  await table.write([{ id: -0, n: -0 }]);
  expect(await table.rows()).toEqual([{ id: 0, n: -0 }]);
});

test('both layouts of keyed files, and both formats, mix in one table', async () => {
  const table = await store.create({ id: types.integer, n: types.integer }, { primaryKey: ['id'] });
  await table.write([
    { id: 1, n: 1 },
    { id: 2, n: 1 },
  ]);
  await table.alter({ kind: 'set-properties', properties: { 'data-file.thin-mode': 'false' } });
  await table.write([
    { id: 2, n: 2 },
    { id: 3, n: 2 },
  ]);
  await table.alter({ kind: 'set-properties', properties: { 'file.format': 'avro' } });
  await table.write([{ id: 3, n: 3 }]);
  expect(await table.rows()).toEqual([1, 2, 3].map((id) => ({ id, n: id })));
  const files = (await table.system('files')).sort((left, right) => Number(left.schema_id - right.schema_id));
  expect(files.map((file) => [file.file_format, readFileSync(file.file_path).includes('_KEY_id')])).toEqual([
    ['parquet', false],
    ['parquet', true],
    ['avro', true],
  ]);
});

test.each([
  [types.date, 'infinity', 'no infinite dates'],
  [types.array(types.timestamptz()), ['-infinity'], 'no infinite dates'],
  [types.timestamp(9), 'infinity', 'infinity'],
  [types.time(6), '10:00:00.0001', 'to the millisecond'],
  [types.time(0), '24:00:00', 'before 24:00'],
  [types.integer, 1.5, '1.5'],
  [types.bigint, 2 ** 60, 'not a safe integer'],
  [types.varchar(2), 'abc', 'abc'],
  [types.timestamp(3), '2024-01-01T00:00:00.0004', '00.0004'],
])('a value that the format cannot hold is refused: %j %j', async (type, value, message) => {
  const table = await store.create({ value: type });
  await expect(table.write([{ value }])).rejects.toMatchObject({
    code: 'INVALID_VALUE',
    message: expect.stringContaining(message),
  });
  expect(filesUnder(table.directory, /^\/(?!schema)/)).toEqual([]);
});
