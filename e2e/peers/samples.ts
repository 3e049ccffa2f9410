import { typeName, types, type DataType, type Value } from '@millrace/core';

/** For each column: its type, and then values from the edges of that type. */
export type Samples = Record<string, [DataType, ...Value[]]>;

export const SCALARS: Samples = {
  flag: [types.boolean, true, false],
  whole: [types.integer, -(2 ** 31) + 10, 2 ** 31 - 1, -1],
  big: [types.bigint, -(2n ** 63n) + 10n, 2n ** 63n - 1n, 9007199254740993n],
  single: [types.real, 0.5, -Infinity, NaN],
  twice: [types.double, 0.1, Infinity, -1e-300],
  cents: [types.decimal(9, 2), '-0.05', '9999999.99', '14.20'],
  money: [types.decimal(18, 4), '-1.2800', '99999999999999.9999', '0.0000'],
  wide: [types.decimal(38, 10), '-1.0000000001', '9999999999999999999999999999.9999999999', '0.0000000128'],
  text: [types.string, 'a/b=c %', 'a text of more than sixteen characters: é😀', '😀'],
  bytes: [types.binary, Uint8Array.of(0, 255), new Uint8Array(20).fill(255), Uint8Array.of(1)],
  day: [types.date, '1969-12-31', '9999-12-31', '2024-02-29'],
  micros: [types.timestamp(6), '1969-12-31T23:59:59.999999', '9999-12-31T00:00:00', '2024-02-29T10:00:00.25'],
  instant: [types.timestamptz(6), '1969-12-31T23:00:00.000001Z', '2024-02-29T10:00:00Z'],
};

const point = types.row([
  { name: 'x', type: types.integer },
  { name: 'seen', type: types.timestamp(6) },
]);

export const NESTED: Samples = {
  list: [types.array(types.string), ['a', null], []],
  dictionary: [
    types.map(types.string, types.bigint),
    new Map([['k', 1n]]),
    new Map([['none', null]]),
    new Map(),
  ],
  point: [point, { x: 1, seen: '2024-01-01T00:00:00.5' }, { x: null, seen: null }],
  points: [types.array(point), [{ x: 1, seen: null }, null], []],
};

export function columnsOf(samples: Samples) {
  return Object.entries(samples).map(([name, [type]]) => ({ name, type }));
}

export function columnList(columns: readonly { name: string; type: DataType }[]) {
  return columns.map(({ name, type }) => `"${name}" ${typeName(type)}`).join(', ');
}

/** Four rows with an INTEGER `id` from `firstId` on. The last has NULL in every other column. */
export function rowsOf(samples: Samples, firstId = 0): Record<string, Value>[] {
  return [0, 1, 2, 3].map((row) => ({
    id: firstId + row,
    ...Object.fromEntries(
      Object.entries(samples).map(([name, [, ...values]]) => [name, values[row] ?? null]),
    ),
  }));
}
