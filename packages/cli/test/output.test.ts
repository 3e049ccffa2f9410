import { Writable } from 'node:stream';
import { describe, expect, test } from '@jest/globals';
import { pageOfRows, types, type DataType, type Value } from '@millrace/core';
import { Output } from '../src/output/output.js';
import { Printer, type FormatName } from '../src/output/printer.js';

async function printed(format: FormatName, columns: [string, DataType][], rows: Value[][], isTTY = false) {
  let text = '';
  const stream = new Writable({ write: (chunk, _, done) => ((text += chunk), done()) });
  await new Printer(new Output(Object.assign(stream, { isTTY })), format).print({
    kind: 'rows',
    columns: columns.map(([name, type]) => ({ name, type })),
    pages: rows.map((row) => pageOfRows([row], columns.length)),
  });
  return text;
}

const cell = async (format: FormatName, type: DataType, value: Value, isTTY = false) =>
  (await printed(format, [['v', type]], [[value]], isTTY)).replace(/^\ufeff?v\r?\n|\r?\n$/g, '');

test('a table aligns by display width, with numbers to the right', async () => {
  const rows = [
    ['日本', 5],
    ['abcde', null],
  ];
  expect(
    await printed(
      'table',
      [
        ['name', types.string],
        ['n', types.integer],
      ],
      rows,
    ),
  ).toBe([' name  |    n', '-------+------', ' 日本  |    5', ' abcde | NULL', ''].join('\n'));
});

test.each<[FormatName, string]>([
  ['table', ' v\n---\n'],
  ['csv', 'v\n'],
  ['json', '[]\n'],
  ['jsonl', ''],
])('no rows as %s', async (format, text) => {
  expect(await printed(format, [['v', types.string]], [])).toBe(text);
});

test.each<[Value, string]>([
  [null, ''],
  ['', '""'],
  ['a,"b"\n', '"a,""b""\n"'],
  [' a', '" a"'],
  ['=1\x1b', '=1\x1b'],
])('csv is exact: %j', async (value, text) => {
  expect(await cell('csv', types.string, value)).toBe(text);
});

test.each<[DataType, Value, string]>([
  [types.string, '=1+1', "'=1+1"],
  [types.string, ' @SUM(A1)', "' @SUM(A1)"],
  [types.string, '-2+3', "'-2+3"],
  [types.string, 'a;=1', '"a;=1"'],
  [types.string, '00123', '"=""00123"""'],
  [types.string, '123', '123'],
  [types.integer, -5, '-5'],
  [types.decimal(38, 18), '0.500000000000000000', '0.500000000000000000'],
  [types.string, '1.10', '"=""1.10"""'],
  [types.string, '1/2', '"=""1/2"""'],
  [types.string, '1'.repeat(256), `'${'1'.repeat(256)}`],
  [types.bigint, 9007199254740993n, '"=""9007199254740993"""'],
  [types.timestamp(), '2024-01-31T10:00:00', '2024-01-31 10:00:00'],
])('csv-excel: %j %p', async (type, value, text) => {
  expect(await cell('csv-excel', type, value)).toBe(text);
});

test.each<[DataType, Value, string]>([
  [types.bigint, 9007199254740993n, '9007199254740993'],
  [types.numeric, '12345678901234567890.10', '12345678901234567890.10'],
  [types.double, -Infinity, '"-Infinity"'],
  [types.json, '{ "a": "x y",\n "b": 1.10 }', '{"a":"x y","b":1.10}'],
  [types.binary, new Uint8Array([255]), '"\\\\xff"'],
  [
    types.map(types.integer, types.array(types.date)),
    new Map([[1, ['2024-01-31', null]]]),
    '{"1":["2024-01-31",null]}',
  ],
])('json: %j', async (type, value, text) => {
  expect(await cell('jsonl', type, value)).toBe(`{"v":${text}}`);
});

test('json keeps both of two columns with one name', async () => {
  const columns = ['a', 'a', 'a_2'].map((name): [string, DataType] => [name, types.integer]);
  expect(
    JSON.parse(
      await printed('json', columns, [
        [1, 2, 3],
        [4, 5, 6],
      ]),
    ),
  ).toEqual([
    { a: 1, a_3: 2, a_2: 3 },
    { a: 4, a_3: 5, a_2: 6 },
  ]);
});

describe.each<FormatName>(['table', 'csv', 'csv-excel', 'json', 'jsonl'])('on a terminal, %s', (format) => {
  test('lets no name or value act', async () => {
    const active = '\x1b]0;x\x07\x9b2J\r\b\x7f\u202e';
    const text = await printed(format, [[active, types.string]], [[active]], true);
    expect(text.replace(/\r?\n|\ufeff/g, '')).toMatch(/^[ -~]+$/);
  });
});
