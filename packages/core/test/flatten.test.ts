import { describe, expect, test } from '@jest/globals';
import fc from 'fast-check';
import {
  flattenType,
  flattenValue,
  types,
  unflattenType,
  valueUnflattener,
  type DataType,
  type Row,
  type RowType,
  type Value,
} from '@millrace/core';

const SEEDED = { seed: 20_240_131, numRuns: 300 };

const row = (fields: Record<string, DataType>) =>
  types.row(Object.entries(fields).map(([name, type]) => ({ name, type })));

const names = fc.constantFrom('a', 'b', 'Foo', 'bar_1', 'é', 'x y', '__proto__', 'constructor');
const { anyRow } = fc.letrec<{ anyType: DataType; anyRow: RowType }>((tie) => ({
  anyType: fc.oneof(
    { maxDepth: 4 },
    fc.constantFrom(types.boolean, types.integer, types.bigint, types.string, types.binary),
    tie('anyRow'),
    tie('anyType').map(types.array),
    tie('anyType').map((value) => types.map(types.string, value)),
  ),
  anyRow: fc
    .uniqueArray(fc.tuple(names, tie('anyType')), { minLength: 1, maxLength: 4, selector: ([name]) => name })
    .map((fields) => types.row(fields.map(([name, type]) => ({ name, type })))),
}));

function valuesOf(type: DataType): fc.Arbitrary<Value> {
  const nullable = (inner: DataType) => fc.option(valuesOf(inner), { freq: 3 });
  switch (type.kind) {
    case 'row':
      return fc
        .tuple(...type.fields.map((field) => nullable(field.type)))
        .map((values) => Object.fromEntries(values.map((value, index) => [type.fields[index]!.name, value])));
    case 'array':
      return fc.array(nullable(type.element), { maxLength: 2 });
    case 'map':
      return fc
        .array(fc.tuple(fc.string(), nullable(type.value)), { maxLength: 2 })
        .map((all) => new Map(all));
    case 'boolean':
      return fc.boolean();
    case 'integer':
      return fc.integer();
    case 'bigint':
      return fc.bigInt();
    case 'binary':
      return fc.uint8Array();
    default:
      return fc.string();
  }
}

/** The documented loss: a nested row of nulls comes back as null. */
function withoutRowsOfNulls(value: Row, type: RowType): Row {
  return Object.fromEntries(
    type.fields.map(({ name, type }) => {
      if (type.kind !== 'row' || value[name] === null) return [name, value[name]];
      const inner = withoutRowsOfNulls(value[name] as Row, type);
      return [name, Object.values(inner).every((field) => field === null) ? null : inner];
    }),
  );
}

describe('round trips over random schemas', () => {
  test('types come back, by their paths or by their names alone', () => {
    fc.assert(
      fc.property(anyRow, (type) => {
        const columns = flattenType(type);
        expect(columns.some((column) => column.type.kind === 'row')).toBe(false);
        expect(unflattenType(columns)).toEqual(type);
        expect(unflattenType(columns.map(({ name, type }) => ({ name, type })))).toEqual(type);
      }),
      SEEDED,
    );
  });

  test('values come back, but for rows of nulls', () => {
    const cases = anyRow.chain((type) => fc.tuple(fc.constant(type), valuesOf(type)));
    fc.assert(
      fc.property(cases, ([type, value]) => {
        const columns = flattenType(type);
        const rebuilt = valueUnflattener(columns)(flattenValue(value as Row, columns));
        expect(rebuilt).toEqual(withoutRowsOfNulls(value as Row, type));
      }),
      SEEDED,
    );
  });
});

test('leaves are named by their paths, and arrays and maps stay whole', () => {
  const items = types.array(row({ sku: types.string }));
  const labels = types.map(types.string, row({ n: types.integer }));
  const tags = types.array(types.string);
  const type = row({ FOO: row({ BAR: row({ QUX: types.integer }), tags }), empty: row({}), items, labels });
  expect(flattenType(type)).toEqual([
    { name: 'FOO$BAR$QUX', type: types.integer, path: ['FOO', 'BAR', 'QUX'] },
    { name: 'FOO$tags', type: tags, path: ['FOO', 'tags'] },
    { name: 'items', type: items, path: ['items'], describedAs: 'ANY ARRAY' },
    { name: 'labels', type: labels, path: ['labels'] },
  ]);
});

test('a field with a $ in its name keeps its place', () => {
  const type = row({ a$b: types.integer });
  expect(unflattenType(flattenType(type))).toEqual(type);
});

test('a collision names both paths', () => {
  const inner = row({ b: types.integer });
  expect(() => flattenType(row({ a: inner, a$b: types.string }))).toThrow('a.b and a$b collide');
  expect(() => flattenType(row({ a: inner, A: inner }))).toThrow('a.b and A.b collide');
  const columns = ['a', 'a$b'].map((name) => ({ name, type: types.string }));
  expect(() => unflattenType(columns)).toThrow('a and a.b collide');
});

test('a row that cannot be null is rebuilt as a row of nulls', () => {
  const columns = flattenType(row({ kept: row({ n: types.integer }), dropped: row({ n: types.integer }) }));
  const unflatten = valueUnflattener(columns, (path) => path[0] === 'kept');
  expect(unflatten([null, null])).toEqual({ kept: { n: null }, dropped: null });
});
