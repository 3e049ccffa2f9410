import { types, type DataType, type Value } from '@millrace/core';
import fc from 'fast-check';
import { formatDate, formatDecimal, formatTime, formatTimestamp } from '../src/index.js';

const precision = fc.integer({ min: 0, max: 9 });

const scalar = fc.oneof(
  fc.constantFrom(
    ...(['boolean', 'tinyint', 'smallint', 'integer', 'bigint', 'real', 'double'] as const).map(
      (k) => types[k],
    ),
    ...(['numeric', 'string', 'binary', 'date', 'uuid', 'json'] as const).map((kind) => types[kind]),
    types.varchar(40),
  ),
  fc.tuple(fc.integer({ min: 1, max: 38 }), fc.nat()).map(([p, s]) => types.decimal(p, s % (p + 1))),
  precision.chain((p) =>
    fc.constantFrom(types.time(p), types.timetz(p), types.timestamp(p), types.timestamptz(p)),
  ),
);

export function dataType(depth = 3): fc.Arbitrary<DataType> {
  if (depth === 0) return scalar;
  const inner = dataType(depth - 1);
  const key = fc.constantFrom(types.string, types.integer, types.bigint, types.date);
  const names = ['a', 'a_a', '__proto__', 'constructor'];
  return fc.oneof(
    scalar,
    inner.map(types.array),
    fc.tuple(key, inner).map(([k, v]) => types.map(k, v)),
    fc
      .array(inner, { maxLength: 4 })
      .map((all) => types.row(all.map((type, i) => ({ name: names[i], type })))),
  );
}

const signed = (bits: bigint) => fc.bigInt({ min: -(1n << (bits - 1n)), max: (1n << (bits - 1n)) - 1n });

export function valueOf(type: DataType): fc.Arbitrary<Value> {
  const nullable = (inner: DataType) => fc.option(valueOf(inner));
  switch (type.kind) {
    case 'boolean':
      return fc.boolean();
    case 'tinyint':
    case 'smallint':
      return signed(8n).map(Number);
    case 'integer':
      return fc.integer();
    case 'bigint':
      return fc.bigInt({ min: 1n, max: 64n }).chain(signed);
    case 'real':
      return fc.float();
    case 'double':
      return fc.double();
    case 'binary':
      return fc.uint8Array();
    case 'uuid':
      return fc.uuid();
    case 'date':
      return fc.integer().map(formatDate);
    case 'decimal': {
      const most = 10n ** BigInt(type.precision) - 1n;
      return fc.bigInt({ min: -most, max: most }).map((unscaled) => formatDecimal(unscaled, type.scale));
    }
    case 'time':
      return fc
        .integer({ min: 0, max: 86_400 * 10 ** type.precision - 1 })
        .map((n) => formatTime(n, type.precision));
    case 'timestamp':
    case 'timestamptz':
      return signed(52n).map(
        (n) => formatTimestamp(n, type.precision) + (type.kind === 'timestamp' ? '' : 'Z'),
      );
    case 'array':
      return fc.array(nullable(type.element), { maxLength: 4 });
    case 'map':
      return fc
        .array(fc.tuple(valueOf(type.key), nullable(type.value)), { maxLength: 4 })
        .map((e) => new Map(e));
    case 'row':
      return fc
        .tuple(...type.fields.map((field) => nullable(field.type)))
        .map((values) => Object.fromEntries(values.map((value, i) => [type.fields[i].name, value])));
    default:
      return fc.string({ unit: 'binary' });
  }
}

export const typedValue = dataType().chain((type) => fc.tuple(fc.constant(type), valueOf(type)));
