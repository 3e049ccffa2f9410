import { expect, test } from '@jest/globals';
import { typeName, types, type DataType, type Value } from '@millrace/core';
import { jsonFormat } from '../src/formats/json.js';

const decode = (type: DataType, json: string) => jsonFormat(type).decode(Buffer.from(json));
const named = <Rest extends unknown[]>(cases: [DataType, ...Rest][]) =>
  cases.map(([type, ...rest]) => [typeName(type), ...rest, type] as [string, ...Rest, DataType]);

test.each(
  named<[string, Value]>([
    [types.bigint, '-9223372036854775808', -(2n ** 63n)],
    [types.bigint, '"42"', 42n],
    [types.integer, '1.0e3', 1000],
    [types.decimal(38, 20), '0.12345678901234567891', '0.12345678901234567891'],
    [types.decimal(9, 8), '0.0000001', '0.00000010'],
    [types.numeric, '1.50', '1.50'],
    [types.double, '-0.0', -0],
    [types.double, '"NaN"', NaN],
    [types.real, '0.1', Math.fround(0.1)],
    [types.string, '1.10', '1.10'],
    [types.string, '\ufeff"a 1.10 \\" 1e5"', 'a 1.10 " 1e5'],
    [types.binary, '"AP8="', Buffer.from([0, 255])],
    [types.date, '"-0043-03-15"', '-000043-03-15'],
    [types.time(3), '"10:00"', '10:00:00'],
    [types.timetz(6), '"10:00:00.50Z"', '10:00:00.5+00:00'],
    [types.timestamp(9), '"2024-01-31 10:00:00.123456789"', '2024-01-31T10:00:00.123456789'],
    [types.timestamptz(3), '"2024-01-01T01:00:00+05:30"', '2023-12-31T19:30:00Z'],
    [types.json, '{"a": [1.0, 12345678901234567890]}', '{"a":[1.0,12345678901234567890]}'],
    [types.map(types.integer, types.boolean), '{"1": true}', new Map([[1, true]])],
    [types.map(types.string, types.integer), '{"__proto__": 1}', new Map([['__proto__', 1]])],
    [types.row([{ name: 'constructor', type: types.string }]), '{}', { constructor: null }],
  ]),
)('%s reads %s, and reads back what it writes', async (_, json, expected, type) => {
  expect(decode(type, json)).toEqual(expected);
  const written = (await jsonFormat(type).encoder())(expected);
  expect(decode(type, Buffer.from(written).toString())).toEqual(expected);
});

test.each(
  named<[string]>([
    [types.bigint, '9223372036854775808'],
    [types.tinyint, '128'],
    [types.integer, '1.5'],
    [types.integer, 'true'],
    [types.integer, '1.00000000000000000001'],
    [types.decimal(4, 2), '1.005'],
    [types.decimal(4, 2), '100'],
    [types.double, '1e400'],
    [types.double, '""'],
    [types.real, '1e-60'],
    [types.varchar(2), '"abc"'],
    [types.string, '"\\ud800"'],
    [types.binary, '"not base64"'],
    [types.date, '"2023-02-29"'],
    [types.timestamp(3), '"2024-01-31T10:00:00.0001"'],
    [types.timestamp(3), '"2024-01-31T10:00:00+02:00"'],
    [types.timestamptz(3), '1706695200000'],
    [types.map(types.integer, types.integer), '{"1": 1, "01": 2}'],
    [types.array(types.integer), '{}'],
  ]),
)('%s refuses %s', (_, json, type) => {
  expect(() => decode(type, json)).toThrow(expect.objectContaining({ code: 'INVALID_VALUE' }));
});

test('a misfit names its field, and what is not JSON is corrupt', () => {
  const type = types.row([{ name: 'a', type: types.row([{ name: 'b', type: types.integer }]) }]);
  expect(() => decode(type, '{"a": {"b": 1.50}}')).toThrow('The value 1.50 of a.b does not fit INTEGER');
  for (const bytes of [Buffer.from('{"a":'), Buffer.from([0x22, 0xff, 0x22]), Buffer.alloc(0)]) {
    expect(() => jsonFormat(type).decode(bytes)).toThrow(expect.objectContaining({ code: 'CORRUPT_DATA' }));
  }
});
