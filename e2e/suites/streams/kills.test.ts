// MILLRACE_TEST_KILLS=50 makes the long run.
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { EVERY_100_MS, EXACT, Feed, NUMBERS, UNTIL_IDLE, useJobs } from './support/jobs.js';

const KILLS = Number(process.env.MILLRACE_TEST_KILLS ?? 4);
const TIMEOUT = 120_000 + KILLS * 30_000;
const jobs = useJobs();

/** `progress` grows as the job commits. Every other run is killed only after a commit, so that kills hit a job at work. */
async function killRepeatedly(sql: string, progress: () => Promise<bigint>): Promise<void> {
  for (const [run, delay] of fc.sample(fc.nat(400), { seed: 5, numRuns: KILLS, unbiased: true }).entries()) {
    const [before, job] = [await progress(), jobs.start(sql)];
    await job.started();
    if (run % 2 === 0) await job.until('it commits', async () => (await progress()) > before);
    await sleep(delay);
    if (!job.isRunning) throw new Error(`The job ended before it was killed: ${job.stderr}`);
    await job.kill();
  }
}

const one = async (sql: string) => (await jobs.cells(sql))[0]![0];

test.each([
  ['events', 'pg'],
  ['events', 'lake'],
  ['lake', 'events'],
] as const)(
  `a copy from %s to %s is exact after ${KILLS} kills`,
  async (from, to) => {
    const [source, target] = [await jobs.table(from, NUMBERS), await jobs.table(to, NUMBERS)];
    const [feed, sql] = [
      new Feed(jobs, source),
      `${EVERY_100_MS} INSERT INTO ${target} SELECT * FROM ${source}`,
    ];
    await feed.during(() => killRepeatedly(sql, () => one(`SELECT count(*) FROM ${target}`)));
    await jobs.start(`${UNTIL_IDLE} ${sql}`).succeeds();
    expect(await feed.faultsOf(target)).toBe(EXACT);
  },
  TIMEOUT,
);

test(
  `the word count is exact after ${KILLS} kills`,
  async () => {
    const target = await jobs.table('lake', 'word STRING PRIMARY KEY NOT ENFORCED, cnt BIGINT');
    const words = (rate: number) => `CREATE TEMPORARY TABLE words (word STRING) WITH ('connector' = 'datagen',
      'fields.word.length' = '1', 'seed' = '7', 'number-of-rows' = '${KILLS * 20_000}', 'rows-per-second' = '${rate}');`;
    const count = 'SELECT word, COUNT(*) FROM words GROUP BY word';
    const job = (rate: number) =>
      `${EVERY_100_MS} SET 'pipeline.name' = 'words'; ${words(rate)} INSERT INTO ${target} ${count}`;
    await killRepeatedly(job(1000), () => one(`SELECT coalesce(sum(cnt), 0)::BIGINT FROM ${target}`));
    await jobs.start(job(1e9)).succeeds();
    expect(await jobs.cells(`SELECT * FROM ${target} ORDER BY word`)).toEqual(
      await jobs.cells(`${words(1e9)} ${count} ORDER BY word`),
    );
  },
  TIMEOUT,
);

test(
  `an aggregation from topic to topic is exact after ${KILLS} kills`,
  async () => {
    const source = await jobs.table('events', NUMBERS);
    const target = await jobs.table(
      'events',
      'bucket BIGINT PRIMARY KEY NOT ENFORCED, total BIGINT, latest BIGINT',
    );
    const query = `SELECT n % 7 AS bucket, count(*), max(n) FROM ${source} GROUP BY 1`;
    const sql = `${EVERY_100_MS} INSERT INTO ${target} ${query}`;
    const progress = () => one(`SELECT coalesce(sum(total), 0)::BIGINT FROM ${target}`);
    await new Feed(jobs, source).during(() => killRepeatedly(sql, progress));
    await jobs.start(`${UNTIL_IDLE} ${sql}`).succeeds();
    expect(await jobs.cells(`SELECT * FROM ${target} ORDER BY 1`)).toEqual(
      await jobs.cells(`${query} ORDER BY 1`),
    );
  },
  TIMEOUT,
);
