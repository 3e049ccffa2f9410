import { afterAll, describe, expect, test } from '@jest/globals';
import { types, type DataType } from '@millrace/core';
import { Database, literal } from '@millrace/duckdb';
import fc from 'fast-check';
import { fromDatum, toDatum, type Datum } from '../../src/data/datum.js';
import { fromBytes, toBytes } from '../../src/iceberg/format/single-value.js';
import {
  applyTransform,
  bucketHash,
  parseTransform,
  SOURCE_KINDS,
} from '../../src/iceberg/format/transforms.js';
import { partitionSql } from '../../src/iceberg/write/partition-sql.js';

const database = await Database.open();
const runtime = database.scope(new AbortController().signal);
afterAll(async () => {
  await runtime.close();
  await database.close();
});

test.each([
  [types.integer, 34, 2017239379],
  [types.bigint, 34n, 2017239379],
  [types.decimal(9, 2), '14.20', -500754589],
  [types.date, '2017-11-16', -653330422],
  [types.time(), '22:31:08', -662762989],
  [types.timestamp(), '2017-11-16T22:31:08', -2047944441],
  [types.timestamp(), '2017-11-16T22:31:08.000001', -1207196810],
  [types.timestamptz(), '2017-11-16T22:31:08Z', -2047944441],
  [types.string, 'iceberg', 1210000089],
  [types.binary, Uint8Array.of(0, 1, 2, 3), -188683207],
  [types.uuid, 'f79c3e09-677c-4bbd-a479-3f349cb785e7', 1488055340],
] as [DataType, any, number][])("the specification's hash of %j %s", (type, value, hash) => {
  expect(bucketHash(toDatum(value, type)!, type)).toBe(hash);
});

test.each([
  ['truncate[10]', types.integer, -1, -10],
  ['truncate[50]', types.decimal(9, 2), '10.65', 1050n],
  ['truncate[2]', types.string, 'é😀x', 'é😀'],
  ['year', types.date, '1969-12-31', -1],
  ['month', types.timestamp(), '1969-12-31T23:59:59.999999', -1],
  ['month', types.date, '2024-02-29', 649],
  ['day', types.timestamptz(), '1969-12-31T23:59:59.999999Z', -1],
  ['hour', types.timestamp(), '1970-01-02T01:00:00', 25],
  ['void', types.string, 'x', null],
] as [string, DataType, any, any][])('%s of %j %s', (transform, type, value, result) => {
  expect(applyTransform(parseTransform(transform)!, toDatum(value, type)!, type)).toBe(result);
});

const signed = (bits: number) =>
  fc
    .bigInt({ min: 1n, max: BigInt(bits) })
    .chain((width) => fc.bigInt({ min: -(1n << width), max: (1n << width) - 1n }));
const micros = signed(56).map((count) => count * 1000n);

describe.each([
  [types.boolean, fc.boolean()],
  [types.integer, signed(30).map(Number)],
  [types.bigint, signed(62)],
  [types.real, fc.float()],
  [types.double, fc.oneof(fc.double(), fc.constantFrom(-0, 0, NaN, -Infinity))],
  [types.decimal(4, 4), signed(12)],
  [types.decimal(38, 3), signed(120)],
  [types.date, signed(22).map(Number)],
  [types.time(), fc.bigInt({ min: 0n, max: 86_399_999_999n }).map((count) => count * 1000n)],
  [types.timestamp(), micros],
  [types.timestamptz(), micros],
  [types.string, fc.string({ unit: 'binary' })],
  [types.binary, fc.uint8Array()],
  [types.uuid, fc.uuid()],
] as [DataType, fc.Arbitrary<Datum>][])('%j', (type, arbitrary) => {
  const data = fc.sample(arbitrary, { seed: 11, numRuns: 100 });
  const comparable = (datum: unknown) => (ArrayBuffer.isView(datum) ? [...(datum as Uint8Array)] : datum);

  test('survives as a bound', () => {
    expect(data.map((datum) => comparable(fromBytes(toBytes(datum, type), type)))).toEqual(
      data.map(comparable),
    );
  });

  test('gets the same partitions in SQL as in JavaScript', async () => {
    const transforms = [
      'identity',
      'bucket[2147483647]',
      'bucket[7]',
      'truncate[3]',
      'year',
      'month',
      'day',
      'hour',
    ]
      .map((text) => parseTransform(text)!)
      .filter(({ name }) => SOURCE_KINDS[name].includes(type.kind));
    const values = literal([null, ...data.map((datum) => fromDatum(datum, type))], types.array(type));
    for (const transform of transforms) {
      const { sql, datum } = partitionSql(transform, 'v0', type);
      const rows = await runtime.query(`SELECT ${sql} AS result FROM (SELECT unnest(${values}) AS v0)`);
      expect([
        transform,
        ...rows.map(({ result }) => comparable(result === null ? null : datum(result))),
      ]).toEqual([transform, null, ...data.map((each) => comparable(applyTransform(transform, each, type)))]);
    }
  });
});
