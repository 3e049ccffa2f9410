import { typeName, type Value } from '@millrace/core';
import { typeNeeds } from '../capabilities.js';
import { showRow } from '../harness/show.js';
import { keyedById } from '../harness/tables.js';
import type { Trial } from '../harness/trial.js';
import { group, type Check } from './check.js';
import { TYPE_SAMPLES, type TypeSample } from './type-samples.js';

const ORDERINGS: readonly [string, (left: number, right: number) => boolean][] = [
  ['>', (left, right) => left > right],
  ['<=', (left, right) => left <= right],
  ['<>', (left, right) => left !== right],
  ['<', (left, right) => left < right],
  ['>=', (left, right) => left >= right],
];

/** A row's id is its value's rank, so the ids that a filter must give are known without the engine. */
async function checkFilters(trial: Trial, table: string, literals: readonly string[]): Promise<void> {
  const ids = [...literals.keys()];
  const expectIds = (condition: string, expected: readonly number[]): Promise<void> =>
    trial.expectRows(`SELECT id FROM ${table} WHERE ${condition}`, expected.map(String));
  for (const [rank, literal] of literals.entries()) {
    const [operator, holds] = ORDERINGS[rank % ORDERINGS.length]!;
    await expectIds(
      `v ${operator} ${literal}`,
      ids.filter((id) => holds(id, rank)),
    );
  }
  const middle = literals.length >> 1;
  await expectIds(`v = ${literals[middle]}`, [middle]);
  const even = ids.filter((id) => id % 2 === 0);
  await expectIds(`v IN (${even.map((id) => literals[id]).join(', ')})`, even);
}

async function checkType(trial: Trial, { type, values, literal }: TypeSample): Promise<void> {
  const shape = keyedById({ name: 'v', type });
  const numbered = (cells: readonly Value[]): Value[][] => cells.map((value, id) => [id, value]);

  const rows = numbered([...values, null]);
  const table = await trial.rig.makeTable(shape, rows);
  // A target may keep a REAL as the DOUBLE that equals it.
  const select = `SELECT id, ${type.kind === 'real' ? 'CAST(v AS REAL)' : 'v'} FROM ${table}`;
  const expectStored = (stored: readonly Value[][]): Promise<void> =>
    trial.expectRows(
      select,
      stored.map((row) => showRow(row, shape.columns)),
    );
  await expectStored(rows);
  await trial.expectRows(`SELECT id FROM ${table} WHERE v IS NULL`, [String(values.length)]);
  if (literal && trial.has('filter-pushdown')) {
    await checkFilters(
      trial,
      table,
      values.map((value) => literal(value as never)),
    );
  }
  if (!trial.has('merge')) return;

  // Each value moves to the next row, so it is read from the connector and written back by an update or insert.
  await trial.expectWrite(
    `MERGE INTO ${table} t USING (SELECT id + 1 AS id, v FROM ${table}) s ON t.id = s.id
     WHEN MATCHED THEN UPDATE SET v = s.v WHEN NOT MATCHED THEN INSERT (id, v) VALUES (s.id, s.v)`,
    { updated: values.length, inserted: 1 },
  );
  await expectStored(numbered([values[0]!, ...values, null]));
}

export const TYPE_CHECKS: readonly Check[] = group(
  'types',
  TYPE_SAMPLES.map((sample) => ({
    name: `${typeName(sample.type)}${sample.note ? `, ${sample.note}` : ''}`,
    needs: [...typeNeeds(sample.type), ...(sample.needs ?? [])],
    run: (trial) => checkType(trial, sample),
  })),
);
