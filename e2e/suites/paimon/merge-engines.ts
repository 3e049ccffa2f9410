import { types, type DataType } from '@millrace/core';
import fc from 'fast-check';
import type { Columns } from '../../peers/lake.js';

export interface Engine {
  columns: Columns;
  options: Record<string, string>;
  /** The value columns of one record, and maybe its `$kind`. */
  row: fc.Arbitrary<Record<string, any>>;
  /** pypaimon merges such a table as Java does. */
  python?: boolean;
}

type Field = [DataType, fc.Arbitrary<unknown>, string?];

const maybe = (values: fc.Arbitrary<unknown>) => fc.option(values, { freq: 4 });
const number = maybe(fc.integer({ min: -9, max: 9 }));
const word = maybe(fc.constantFrom('a', 'b', 'é', '😀', '\uffee', ' '));
const flag = maybe(fc.boolean());
const INTEGER: Field = [types.integer, number];
const STRING: Field = [types.string, word];

/** A field's third member is its aggregate function. */
function engine(
  fields: Record<string, Field>,
  options: Record<string, string>,
  kinds = ['+I'],
  python = false,
): Engine {
  const entries = Object.entries(fields);
  const functions = entries.flatMap(([name, [, , fn]]) =>
    fn ? [[`fields.${name}.aggregate-function`, fn]] : [],
  );
  return {
    columns: entries.map(([name, [type]]) => ({ name, type })),
    options: { ...Object.fromEntries(functions), ...options },
    row: fc.record({
      $kind: fc.constantFrom(...kinds),
      ...Object.fromEntries(entries.map(([name, [, values]]) => [name, values])),
    }),
    python,
  };
}

const PLAIN = { a: INTEGER, b: STRING };
const WITH_RETRACTIONS = ['+I', '+I', '+U', '-U', '-D'];
const PARTIAL = { 'merge-engine': 'partial-update' };
const AGGREGATION = { 'merge-engine': 'aggregation' };
// Where a function depends on how records are grouped, only full compactions may merge them.
const NO_PARTIAL_MERGES = { 'num-sorted-run.compaction-trigger': '20' };

export const ENGINES: Record<string, Engine> = {
  deduplicate: engine(PLAIN, {}, WITH_RETRACTIONS, true),
  'deduplicate with ignore-delete': engine(PLAIN, { 'ignore-delete': 'true' }, WITH_RETRACTIONS),
  'deduplicate with sequence.field': engine(
    PLAIN,
    { 'sequence.field': 'a,b', ...NO_PARTIAL_MERGES },
    WITH_RETRACTIONS,
  ),
  'first-row': engine(PLAIN, { 'merge-engine': 'first-row', 'ignore-delete': 'true' }, WITH_RETRACTIONS),
  'partial-update': engine(PLAIN, PARTIAL, ['+I'], true),
  'partial-update with remove-record-on-delete': engine(
    PLAIN,
    { ...PARTIAL, 'partial-update.remove-record-on-delete': 'true', ...NO_PARTIAL_MERGES },
    ['+I', '+I', '-D'],
  ),
  'partial-update with sequence groups': engine(
    { ...PLAIN, s: INTEGER, total: [types.integer, number, 'sum'], t: INTEGER, free: STRING },
    {
      ...PARTIAL,
      'fields.s.sequence-group': 'a,b',
      'fields.t.sequence-group': 'total',
      ...NO_PARTIAL_MERGES,
    },
  ),
  aggregation: engine(
    {
      total: [types.bigint, maybe(fc.bigInt({ min: -(2n ** 55n), max: 2n ** 55n })), 'sum'],
      money: [types.decimal(10, 2), maybe(fc.constantFrom('0.10', '-2.55')), 'sum'],
      factor: [types.double, maybe(fc.constantFrom(0.5, 2, -1)), 'product'],
      least: [types.string, word, 'min'],
      most: [types.date, maybe(fc.constantFrom('1969-01-01', '2024-01-01', '2000-01-01')), 'max'],
      earliest: [types.integer, number, 'first_value'],
      earliest_known: [types.integer, number, 'first_non_null_value'],
      latest: [types.integer, number, 'last_value'],
      latest_known: [types.integer, number, 'last_non_null_value'],
      unnamed: INTEGER,
      words: [types.string, maybe(fc.constantFrom('a', 'b', 'é')), 'listagg'],
      every: [types.boolean, flag, 'bool_and'],
      some: [types.boolean, flag, 'bool_or'],
      seen: [types.array(types.integer), maybe(fc.array(fc.nat(3), { maxLength: 2 })), 'collect'],
      merged: [
        types.map(types.string, types.integer),
        maybe(number.map((value) => new Map([['k', value]]))),
        'merge_map',
      ],
    },
    AGGREGATION,
  ),
  'aggregation with retractions': engine(
    { total: [types.integer, number, 'sum'], most: [types.integer, number, 'max'] },
    { ...AGGREGATION, 'fields.most.ignore-retract': 'true', ...NO_PARTIAL_MERGES },
    WITH_RETRACTIONS,
  ),
};
