import { expect, test } from '@jest/globals';
import type { Predicate } from '@millrace/core';
import fc from 'fast-check';
import { boundsOf, recordTest } from '../src/read/filters.js';
import { SEEDED } from './support.js';

const small = fc.integer({ min: 0, max: 6 });
const constants = {
  _partition: small,
  _offset: small.map(BigInt),
  _timestamp: fc.oneof(
    small.map((n) => `1970-01-01T00:00:00.00${n}Z`),
    small.map((n) => `1970-01-01T00:00:00.00${n}5Z`),
    fc.constantFrom('infinity', '-infinity'),
  ),
};
const operator = fc.constantFrom('=', '<>', '<', '<=', '>', '>=');
const leaves = Object.entries(constants).flatMap(([column, value]: [string, fc.Arbitrary<unknown>]) => [
  fc.record({ operator, value }).map((rest) => ({ kind: 'compare', column, ...rest })),
  fc.array(value, { minLength: 1, maxLength: 3 }).map((values) => ({ kind: 'in', column, values })),
  fc.constant({ kind: 'is-null', column }),
]);
const { filters } = fc.letrec((tie) => ({
  filters: fc.oneof(
    { maxDepth: 3 },
    fc.oneof(...leaves),
    tie('filters').map((operand) => ({ kind: 'not', operand })),
    fc.record({
      kind: fc.constantFrom('and', 'or'),
      operands: fc.array(tie('filters'), { minLength: 1, maxLength: 3 }),
    }),
  ),
})) as { filters: fc.Arbitrary<Predicate> };

test('no record that passes a filter lies outside its bounds', () => {
  const property = fc.property(
    filters,
    small,
    small,
    fc.integer({ min: -1, max: 6 }),
    (filter, partition, offset, timestamp) => {
      fc.pre(recordTest(filter)({ offset, timestamp }, partition) === true);
      const within = (column: string, cell: number) => {
        const { least, most } = boundsOf(filter, column, partition);
        return least <= cell && cell <= most;
      };
      return within('_offset', offset) && within('_timestamp', timestamp);
    },
  );
  fc.assert(property, { ...SEEDED, numRuns: 2000 });
});

test('a record with no timestamp passes neither a comparison nor its negation', () => {
  const late: Predicate = {
    kind: 'compare',
    column: '_timestamp',
    operator: '>',
    value: '1970-01-01T00:00:01Z',
  };
  const filters: Predicate[] = [
    late,
    { kind: 'not', operand: late },
    { kind: 'is-null', column: '_timestamp' },
  ];
  expect(filters.map((filter) => recordTest(filter)({ offset: 0, timestamp: -1 }, 0))).toEqual([
    null,
    null,
    true,
  ]);
});
