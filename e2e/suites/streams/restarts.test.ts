import { afterAll, expect, test } from '@jest/globals';
import { Services } from '../../launcher/index.js';
import { EVERY_100_MS, EXACT, Feed, NUMBERS, useJobs } from './support/jobs.js';

const servers = new Services({ own: true });
const jobs = useJobs(() => servers.start(['kafka', 'postgres']));
afterAll(() => servers.close());

test('jobs ride out a crash of the broker, and one of the database', async () => {
  const source = await jobs.table('lake', NUMBERS);
  const [topic, copy] = [await jobs.table('events', NUMBERS), await jobs.table('pg', NUMBERS)];
  const feed = new Feed(jobs, source);
  const [writer, reader] = [
    jobs.start(`${EVERY_100_MS} INSERT INTO ${topic} SELECT * FROM ${source}`),
    jobs.start(`${EVERY_100_MS} INSERT INTO ${copy} SELECT * FROM ${topic}`),
  ];
  const catchUp = (count = feed.count) =>
    reader.until(
      `${count} rows have arrived`,
      async () => (await jobs.cells(`SELECT count(*) FROM ${copy}`))[0]![0] >= count,
    );
  await feed.during(async () => {
    for (const server of ['kafka', 'postgres']) {
      await catchUp();
      await servers.restart(server);
    }
    await catchUp();
  });
  await catchUp();
  expect([await feed.faultsOf(topic), await feed.faultsOf(copy)]).toEqual([EXACT, EXACT]);
  expect([writer.isRunning, reader.isRunning]).toEqual([true, true]);
});
