import { MillraceError } from '@millrace/core';
import { expectCounts, expectTrue } from '../harness/expect.js';
import { shapeSql, STANDARD, withClause } from '../harness/tables.js';
import type { Trial } from '../harness/trial.js';
import { group, type Check } from './check.js';
import { ALL_WRITES, INSERT, MERGE, PLAIN_UPDATE, prepareWrite, type SampleWrite } from './writes.js';

async function expectRepeat(trial: Trial, sql: string, write: SampleWrite, runId: string): Promise<void> {
  const { alreadyApplied } = await trial.expectWrite(sql, write.counts, { runId });
  expectTrue(alreadyApplied, `A repeated run does not say that it was already applied: ${sql}`);
}

const appliesOnce = (write: SampleWrite, note = ''): Omit<Check, 'group'> => ({
  name: `${write.name} is applied once${note}`,
  needs: ['run-ids', write.capability],
  async run(trial) {
    const { sql, expectApplied } = await prepareWrite(trial, write);
    const runId = trial.rig.uniqueName();
    const { alreadyApplied } = await trial.expectWrite(sql, write.counts, { runId });
    expectTrue(!alreadyApplied, 'The first run says that it was already applied');
    await expectRepeat(trial, sql, write, runId);
    await expectApplied();
  },
});

const commitDecides = (write: SampleWrite): Omit<Check, 'group'> => ({
  name: `the commit of ${write.name} finds a receipt that the look-up missed`,
  needs: ['run-ids', write.capability],
  run(trial) {
    trial.rig.probe.once('find-receipt', async () => {
      trial.rig.probe.once('find-receipt', async () => undefined);
      return undefined;
    });
    return appliesOnce(write).run(trial);
  },
});

export const RUN_ID_CHECKS: readonly Check[] = group('run ids', [
  ...ALL_WRITES.map((write) => appliesOnce(write)),
  {
    ...appliesOnce(MERGE, ' (retry-policy task)'),
    needs: ['run-ids', 'merge', 'task-retries'],
    settings: { 'retry-policy': 'task' },
  },
  ...[INSERT, MERGE, PLAIN_UPDATE].map(commitDecides),
  {
    name: 'another statement under the same id is an error',
    needs: ['run-ids', 'insert'],
    async run(trial) {
      const { sql, target, expectApplied } = await prepareWrite(trial, INSERT);
      const runId = trial.rig.uniqueName();
      await trial.execute(sql, { runId });
      await trial.expectFailure(`INSERT INTO ${target} VALUES (9, 'other', 9)`, 'RUN_ID_CONFLICT', /./, {
        runId,
      });
      await expectApplied();
    },
  },
  {
    name: 'a run that failed leaves no receipt',
    needs: ['run-ids', 'insert'],
    async run(trial) {
      const { sql, expectApplied } = await prepareWrite(trial, INSERT);
      const runId = trial.rig.uniqueName();
      trial.rig.probe.once('commit', () => Promise.reject(new MillraceError('EXTERNAL_ERROR', 'Injected')));
      await trial.expectFailure(sql, 'EXTERNAL_ERROR', /Injected/, { runId });
      await trial.expectWrite(sql, INSERT.counts, { runId });
      await expectApplied();
    },
  },
  {
    name: 'a run whose caller never heard of its commit is not applied again',
    needs: ['run-ids', 'merge'],
    async run(trial) {
      const { sql, expectApplied } = await prepareWrite(trial, MERGE);
      const runId = trial.rig.uniqueName();
      trial.rig.probe.once('commit', async (proceed) => {
        await proceed();
        throw new MillraceError('COMMIT_OUTCOME_UNKNOWN', 'Injected');
      });
      await trial.expectFailure(sql, 'COMMIT_OUTCOME_UNKNOWN', /Injected/, { runId });
      await expectRepeat(trial, sql, MERGE, runId);
      await expectApplied();
    },
  },
  {
    name: 'a run that changed nothing is remembered too',
    needs: ['run-ids', 'insert', 'update'],
    async run(trial) {
      const table = await trial.rig.makeTable(STANDARD, []);
      const [sql, runId] = [`UPDATE ${table} SET n = n + 1`, trial.rig.uniqueName()];
      await trial.expectWrite(sql, {}, { runId });
      await trial.execute(`INSERT INTO ${table} VALUES (1, 'a', 10)`);
      await trial.expectWrite(sql, {}, { runId });
      await trial.expectTable(table, ["1, 'a', 10"]);
    },
  },
  {
    name: 'an id is data, and ids that differ in case are two',
    needs: ['run-ids', 'update'],
    async run(trial) {
      const table = await trial.rig.makeTable(STANDARD, [[1, 'a', 0]]);
      const odd = `${trial.rig.uniqueName()}/../'"?$1\\ é`;
      for (const runId of [`${odd}a`, `${odd}A`, `${odd}a`]) {
        await trial.execute(`UPDATE ${table} SET n = n + 1`, { runId });
      }
      await trial.expectTable(table, ["1, 'a', 2"]);
    },
  },
  {
    name: 'a script that is run again goes on after its last commit',
    needs: ['run-ids', 'create-table', 'insert', 'update'],
    async run(trial) {
      const { rig } = trial;
      const [table, runId] = [rig.reserveTable(), rig.uniqueName()];
      const done = `CREATE TABLE ${table} ${shapeSql(STANDARD)} ${withClause(rig.subject.tableProperties)};
        INSERT INTO ${table} VALUES (1, 'a', 0); UPDATE ${table} SET n = n + 1`;
      await trial.execute(done, { runId });
      await trial.execute(`${done}; UPDATE ${table} SET n = n + 10`, { runId });
      await trial.expectTable(table, ["1, 'a', 11"]);
    },
  },
  {
    name: 'runs that race on one id apply it once',
    needs: ['run-ids', 'merge', 'isolation'],
    async run(trial) {
      const { sql, expectApplied } = await prepareWrite(trial, MERGE);
      const runId = trial.rig.uniqueName();
      const results = await trial.executeAtOnce([sql, sql, sql], { runId });
      for (const result of results) expectCounts(sql, result, MERGE.counts);
      const applied = results.filter(({ alreadyApplied }) => !alreadyApplied).length;
      expectTrue(applied === 1, `${applied} runs say that they applied the statement`);
      await expectApplied();
    },
  },
]);
