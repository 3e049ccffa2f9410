import type { Capability } from '../capabilities.js';
import { shapeSql, STANDARD } from '../harness/tables.js';
import { group, type Check } from './check.js';
import { ALL_WRITES, DELETE, INSERT, MERGE, prepareWrite, UPDATE, type SampleWrite } from './writes.js';

const refuses = (write: SampleWrite): Omit<Check, 'group'> => ({
  name: write.name,
  needs: [],
  lacks: [write.capability],
  async run(trial) {
    const { sql, expectUntouched } = await prepareWrite(trial, write);
    await trial.expectFailure(sql, 'NOT_SUPPORTED');
    await expectUntouched();
  },
});

const refusesKeyless = (write: SampleWrite): Omit<Check, 'group'> => ({
  name: `${write.name} of a table with no key says why`,
  needs: ['keyless-tables', write.capability] satisfies Capability[],
  lacks: ['keyless-changes'],
  async run(trial) {
    const table = await trial.rig.makeTable({ ...STANDARD, primaryKey: [] }, [[1, 'a', 10]]);
    const source = trial.rig.given.add(STANDARD.columns, [[1, 'x', 1]]);
    await trial.expectFailure(write.sql(table, source, ''), 'NOT_SUPPORTED', /key/i);
    await trial.expectTable(table, ["1, 'a', 10"]);
  },
});

export const REFUSAL_CHECKS: readonly Check[] = group('refusals', [
  ...ALL_WRITES.map(refuses),
  refuses({
    ...INSERT,
    name: 'INSERT OVERWRITE',
    capability: 'insert-overwrite',
    sql: (target, source) => `INSERT OVERWRITE ${target} SELECT * FROM ${source}`,
  }),
  ...[UPDATE, DELETE, MERGE].map(refusesKeyless),
  {
    name: 'CREATE TABLE',
    needs: [],
    lacks: ['create-table'],
    run: (trial) =>
      trial.expectFailure(`CREATE TABLE ${trial.rig.reserveTable()} ${shapeSql(STANDARD)}`, 'NOT_SUPPORTED'),
  },
  {
    name: 'a run id',
    needs: ['insert'],
    lacks: ['run-ids'],
    async run(trial) {
      const { sql, expectUntouched } = await prepareWrite(trial, INSERT);
      await trial.expectFailure(sql, 'NOT_SUPPORTED', /./, { runId: trial.rig.uniqueName() });
      await expectUntouched();
    },
  },
]);
