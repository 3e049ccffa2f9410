import { inspect } from 'node:util';
import { describe, expect, test } from '@jest/globals';
import { typeName } from '@millrace/core';
import avsc from 'avsc';
import fc from 'fast-check';
import {
  columnsOf,
  createDecoder,
  createEncoder,
  dataTypeOf,
  formatDate,
  formatTimestamp,
  parseDate,
  parseSchema,
  recordSchemaOf,
  schemaOf,
} from '../src/index.js';
import { typedValue } from './arbitraries.js';

const record = (fields: Record<string, any>, name = 'R') => ({
  type: 'record',
  name,
  fields: Object.entries(fields).map(([name, type]) =>
    type.field ? { name, ...type.field } : { name, type },
  ),
});
const logical = (type: string, logicalType: string, more = {}) => ({ type, logicalType, ...more });
const encode = (schema: any, value: any) => createEncoder(parseSchema(schema))(value);
const decode = (schema: any, bytes: Uint8Array | number[]) =>
  createDecoder(parseSchema(schema))(Buffer.from(bytes));
const resolve = (writer: any, reader: any, value: any) =>
  createDecoder(parseSchema(writer), parseSchema(reader))(encode(writer, value));
const failure = (code: string, message: RegExp) =>
  expect.objectContaining({ code, message: expect.stringMatching(message) });

test('every type and value comes back as it was', () => {
  const show = (value: unknown) => inspect(value, { depth: null, maxArrayLength: null });
  fc.assert(
    fc.property(typedValue, ([type, value]) => {
      const schema = parseSchema(JSON.stringify(schemaOf(type, { name: 'a.Root' })));
      expect(dataTypeOf(schema)).toEqual(type);
      expect(show(createDecoder(schema)(createEncoder(schema)(value)))).toBe(show(value));
    }),
    { seed: 1, numRuns: 500 },
  );
});

test('columns keep their nullability and comments', () => {
  const columns = [
    { name: 'id', type: { kind: 'bigint' }, notNull: true, comment: 'the key' },
    { name: 'note', type: { kind: 'string' } },
  ] as const;
  expect(columnsOf(parseSchema(recordSchemaOf(columns, { name: 'T' })) as any)).toEqual(columns);
  expect(() => recordSchemaOf([{ ...columns[1], name: 'a b' }], { name: 'T' })).toThrow(/"a b" cannot name/);
});

test('the bytes are those of avsc', () => {
  const schema = record({
    i: 'int',
    d: 'double',
    s: ['null', 'string'],
    e: { type: 'enum', name: 'E', symbols: ['A', 'B'] },
    list: { type: 'array', items: record({ b: 'boolean' }, 'Item') },
  });
  const row = fc.record({
    i: fc.integer(),
    d: fc.double({ noNaN: true }),
    s: fc.option(fc.string({ unit: 'binary' })),
    e: fc.constantFrom('A', 'B'),
    list: fc.array(fc.record({ b: fc.boolean() })),
  });
  const [theirs, ours] = [avsc.Type.forSchema(schema as any), createEncoder(parseSchema(schema))];
  fc.assert(
    fc.property(row, (value) => ours(value).equals(theirs.toBuffer(value))),
    { seed: 2 },
  );
});

test.each([
  [-1n, '01'],
  [64n, '8001'],
  [-4503599627370497n, '8180808080808010'],
  [9007199254740993n, '8280808080808020'],
  [2n ** 63n - 1n, 'feffffffffffffffff01'],
  [-(2n ** 63n), 'ffffffffffffffffff01'],
])('the long %s is exact', (value, hex) => {
  expect(encode('long', value).toString('hex')).toBe(hex);
  expect(decode('long', Buffer.from(hex, 'hex'))).toBe(value);
});

test('dates and timestamps agree with Date', () => {
  fc.assert(
    fc.property(fc.date({ noInvalidDate: true }), (date) => {
      const day = Math.floor(date.getTime() / 86_400_000);
      expect(formatTimestamp(date.getTime(), 3)).toBe(date.toISOString().replace(/\.?0{0,3}Z$/, ''));
      expect(parseDate(formatDate(day))).toBe(day);
    }),
    { seed: 3, numRuns: 1000 },
  );
});

const bytes = (...all: number[]) => new Uint8Array(all);

test.each([
  [logical('int', 'date'), -1, 'DATE', '1969-12-31'],
  [logical('int', 'time-millis'), 3_600_250, 'TIME(3)', '01:00:00.25'],
  [logical('long', 'time-micros'), 1n, 'TIME(6)', '00:00:00.000001'],
  [logical('long', 'timestamp-millis'), -1n, 'TIMESTAMP(3) WITH TIME ZONE', '1969-12-31T23:59:59.999Z'],
  [logical('long', 'local-timestamp-nanos'), 2n ** 63n - 1n, 'TIMESTAMP(9)', '2262-04-11T23:47:16.854775807'],
  [logical('bytes', 'decimal', { precision: 4, scale: 2 }), bytes(0xfb), 'DECIMAL(4, 2)', '-0.05'],
  [logical('fixed', 'decimal', { name: 'F', size: 2, precision: 3 }), bytes(255, 255), 'DECIMAL(3, 0)', '-1'],
  [logical('bytes', 'decimal', { precision: 50 }), bytes(0, 128), 'NUMERIC', '128'],
  [logical('bytes', 'big-decimal'), bytes(2, 15, 2), 'NUMERIC', '1.5'],
  [
    logical('fixed', 'uuid', { name: 'F', size: 16 }),
    new Uint8Array(16).fill(17),
    'UUID',
    '11111111-1111-1111-1111-111111111111',
  ],
  [
    logical('fixed', 'duration', { name: 'F', size: 12 }),
    bytes(1, 0, 0, 0, 2, 0, 0, 0, 255, 255, 255, 255),
    'ROW<months BIGINT, days BIGINT, milliseconds BIGINT>',
    { months: 1n, days: 2n, milliseconds: 4294967295n },
  ],
  [logical('string', 'date'), 'as it is', 'STRING', 'as it is'],
] as any[][])('%j', (schema, stored, type, value) => {
  const encoded = createEncoder(parseSchema(schema, { logicalTypes: false }))(stored);
  expect(typeName(dataTypeOf(parseSchema(schema)))).toBe(type);
  expect(decode(schema, encoded)).toEqual(value);
  expect(encode(schema, value)).toEqual(encoded);
});

test('a union of several types is a row with one field set', () => {
  const schema = ['int', 'null', record({ x: 'int' }, 'a.P'), record({}, 'b.P'), record({}, 'b.Q')];
  expect(typeName(dataTypeOf(parseSchema(schema)))).toBe(
    'ROW<int INTEGER, "a.P" ROW<x INTEGER>, "b.P" ROW<>, Q ROW<>>',
  );
  expect(decode(schema, encode(schema, { 'a.P': { x: 1 } }))).toEqual({
    int: null,
    'a.P': { x: 1 },
    'b.P': null,
    Q: null,
  });
  expect(decode(schema, encode(schema, { int: null }))).toBeNull();
  expect(() => encode(schema, { int: 1, Q: {} })).toThrow(/just one of/);
});

describe('a recursive type', () => {
  const list = record({ n: 'long', b: 'bytes', next: ['null', 'R'] });

  test('is JSON from its first repetition on', () => {
    const next = '{"n":9007199254740993,"b":"AQ==","next":{"n":3,"b":"","next":null}}';
    expect(typeName(dataTypeOf(parseSchema(list)))).toBe('ROW<n BIGINT, b BYTES, next JSON>');
    expect(decode(list, encode(list, { n: 1n, b: bytes(), next }))).toEqual({ n: 1n, b: bytes(), next });
    expect(() => encode(list, { n: 1n, b: bytes(), next: '{"m":1}' })).toThrow(/next: 'm' is not one of/);
  });

  test('has a greatest depth, also where it is skipped', () => {
    const endless = Buffer.from('000002'.repeat(100_000), 'hex');
    expect(() => decode(list, endless)).toThrow(failure('LIMIT_EXCEEDED', /nested/));
    const skipping = createDecoder(parseSchema(list), parseSchema(record({ n: 'long' })));
    expect(() => skipping(endless)).toThrow(failure('LIMIT_EXCEEDED', /nested/));
  });
});

describe('schema resolution', () => {
  test('reorders, drops, renames, promotes and fills in', () => {
    const writer = record({
      gone: { type: 'map', values: 'string' },
      old: 'int',
      f: 'float',
      s: ['null', 'string'],
    });
    const reader = `{"type": "record", "name": "Renamed", "fields": [
      {"name": "s", "type": "string"},
      {"name": "f", "type": ["null", "string", "double"]},
      {"name": "id", "aliases": ["old"], "type": "long"},
      {"name": "big", "type": "long", "default": 9223372036854775807},
      {"name": "day", "type": [{"type": "int", "logicalType": "date"}, "null"], "default": 1},
      {"name": "none", "type": ["string", "null"], "default": null},
      {"name": "tags", "type": {"type": "map", "values": "bytes"}, "default": {"a": "\\u00ff"}}]}`;
    const row = { gone: new Map([['k', 'v']]), old: 7, f: 0.5, s: 'x' };
    expect(resolve(writer, reader, row)).toEqual({
      s: 'x',
      f: { string: null, double: 0.5 },
      id: 7n,
      big: 2n ** 63n - 1n,
      day: '1970-01-02',
      none: null,
      tags: new Map([['a', bytes(255)]]),
    });
    expect(() => resolve(writer, reader, { ...row, s: null })).toThrow(/field s was written as null/);
  });

  test('maps an unknown symbol to the default', () => {
    const symbols = (all: string[], more = {}) => ({ type: 'enum', name: 'E', symbols: all, ...more });
    expect(resolve(symbols(['A', 'B']), symbols(['X', 'A'], { default: 'X' }), 'B')).toBe('X');
    expect(() => resolve(symbols(['A', 'B']), symbols(['A']), 'B')).toThrow(/no symbol B/);
  });

  test('keeps a quantity when its unit or scale changes, or fails', () => {
    const [millis, micros] = [logical('long', 'timestamp-millis'), logical('long', 'timestamp-micros')];
    const decimal = (scale: number) => logical('bytes', 'decimal', { precision: 9, scale });
    expect(resolve(millis, micros, '2024-01-01T00:00:00.5Z')).toBe('2024-01-01T00:00:00.5Z');
    expect(resolve(decimal(1), decimal(3), '1.5')).toBe('1.500');
    expect(() => resolve(micros, millis, '2024-01-01T00:00:00.0005Z')).toThrow(/exactly/);
    expect(() => resolve(decimal(3), decimal(1), '1.555')).toThrow(/exactly/);
    expect(() => resolve('long', 'double', 2n ** 53n + 1n)).toThrow(/exactly/);
  });

  test('refuses schemas that never resolve', () => {
    expect(() => resolve(record({ a: 'long' }), record({ a: 'int' }), { a: 1n })).toThrow(
      /a was written as long/,
    );
    expect(() => resolve(record({}), record({ a: 'int' }), {})).toThrow(/no field a/);
  });

  test('finds named types in references', () => {
    const schema = parseSchema(record({ home: 'geo.Address' }), {
      references: [record({ zip: 'int' }, 'geo.Address')],
    });
    expect(typeName(dataTypeOf(schema))).toBe('ROW<home ROW<zip INTEGER>>');
  });
});

test.each([
  ['int', 2 ** 31],
  ['int', null],
  ['long', 2n ** 63n],
  ['float', 1e300],
  ['string', '\ud800'],
  [logical('int', 'date'), 'infinity'],
  [logical('int', 'date'), '2023-02-29'],
  [logical('long', 'timestamp-millis'), '2024-01-01T00:00:00.0001Z'],
  [logical('long', 'timestamp-nanos'), '9999-01-01T00:00:00Z'],
  [logical('bytes', 'decimal', { precision: 3, scale: 1 }), '100.0'],
  [logical('bytes', 'decimal', { precision: 3, scale: 1 }), '0.15'],
] as any[][])('%j refuses %s and names the field', (type, value) => {
  expect(() => encode(record({ a: record({ b: type }, 'Inner') }), { a: { b: value } })).toThrow(
    failure('INVALID_VALUE', /field a\.b: /),
  );
});

test.each([
  ['string', [10, 65], 'CORRUPT_DATA'],
  ['string', [2, 0xff], 'CORRUPT_DATA'],
  ['bytes', [1], 'CORRUPT_DATA'],
  ['int', [0, 0], 'CORRUPT_DATA'],
  ['int', [0x80, 0x80, 0x80, 0x80, 0x10], 'CORRUPT_DATA'],
  ['long', [...Array(9).fill(0xff), 2], 'CORRUPT_DATA'],
  [['int', 'string'], [1], 'CORRUPT_DATA'],
  [{ type: 'array', items: 'int' }, [0xfe, 0xff, 0xff, 0xff, 0x7f], 'CORRUPT_DATA'],
  [{ type: 'array', items: 'null' }, [0xfe, 0xff, 0xff, 0xff, 0x7f], 'LIMIT_EXCEEDED'],
] as any[][])('%j refuses the bytes %j', (schema, input, code) => {
  expect(() => decode(schema, input)).toThrow(failure(code, /Avro/));
});

test('a schema that is invalid, too deep or too large is refused', () => {
  expect(() => parseSchema(record({ a: 'Missing' }))).toThrow(failure('INVALID_VALUE', /Missing/));
  const deep = '{"type":"array","items":'.repeat(50_000) + '"int"' + '}'.repeat(50_000);
  expect(() => parseSchema(deep)).toThrow(failure('LIMIT_EXCEEDED', /nested/));
  let doubling = record({ a: 'int' }, 'R0');
  for (let level = 1; level < 40; level++)
    doubling = record({ a: doubling, b: `R${level - 1}` }, `R${level}`);
  expect(() => parseSchema(doubling)).toThrow(failure('LIMIT_EXCEEDED', /expands/));
});
