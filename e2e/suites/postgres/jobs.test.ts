import { expect, test } from '@jest/globals';
import { MODES, useEngines } from './engine.js';

const { engine, sql, schema } = useEngines('jobs');

const JOB = (table: string) => `
  SET 'execution.checkpointing.interval' = '10 ms'; SET 'execution.stop-when-idle' = 'true';
  SET 'execution.batch-rows' = '400'; SET 'pipeline.name' = 'tally';
  CREATE TEMPORARY TABLE IF NOT EXISTS words (word STRING)
    WITH ('connector' = 'datagen', 'fields.word.length' = '1', 'number-of-rows' = '1000', 'rows-per-second' = '1000000');
  INSERT INTO pg.${schema}.${table} SELECT word, count(*) FROM words GROUP BY word`;
const CREATE = 'CREATE TABLE t (word STRING, n BIGINT, PRIMARY KEY (word) NOT ENFORCED)';

test.each([MODES[0], MODES[3], MODES[5]])(
  'a job resumes where its last commit left off, with %s',
  async (_, mode) => {
    const db = await engine(mode);
    await db.execute(CREATE);
    await db.session().execute(JOB('t'));
    expect(await sql('SELECT sum(n) FROM t')).toEqual(['1000']);
    expect(await db.session().execute(JOB('t'))).toMatchObject({ inserted: 0, updated: 0 });
  },
);

test('a position follows its table when that is renamed, and goes when it is dropped or replaced', async () => {
  const db = await engine();
  const targets = () => sql(`SELECT target FROM ${schema}_ledger.millrace_positions`);
  await db.execute(CREATE);
  await db.session().execute(JOB('t'));
  await db.execute(`ALTER TABLE t RENAME TO u; ${CREATE}`);
  expect(await targets()).toEqual([`${schema}.u`]);
  expect(await db.session().execute(JOB('u'))).toMatchObject({ inserted: 0, updated: 0 });

  await db.session().execute(JOB('t'));
  await db.execute(`CREATE OR REPLACE TABLE u AS SELECT * FROM t; DROP TABLE t`);
  expect(await targets()).toEqual([]);
});
