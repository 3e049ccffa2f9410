import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, jest, test } from '@jest/globals';
import { kafka } from '@millrace/connector-kafka';
import { tableStore } from '@millrace/table-store';
import { Kafka, logLevel } from 'kafkajs';
import { ROOT } from '../../launcher/index.js';
import { gateway, stop, unique, useFlink } from '../../support/flink.js';

jest.setTimeout(600_000);

const brokers = process.env.MILLRACE_TEST_KAFKA_BROKERS;
const { comesTo, directory, follow, locally, rows } = useFlink((directory) => {
  const warehouse = join(directory, 'lake');
  const catalogs = { events: { connector: 'kafka', brokers }, lake: { connector: 'table-store', warehouse } };
  writeFileSync(join(directory, 'millrace.yaml'), JSON.stringify({ catalogs }));
  return { catalogs: { events: kafka({ brokers }), lake: tableStore({ warehouse }) } };
});

async function millrace(...args: string[]) {
  const command = [join(ROOT, 'packages/cli/bin/millrace.js'), ...args];
  return (await promisify(execFile)(process.execPath, command, { cwd: directory })).stdout.trim();
}

const TOPIC = "WITH ('format' = 'json', 'partitions' = '3')";

test.each([
  ['a topic', 'events.default', TOPIC],
  ['a Paimon table', 'lake.default', ''],
])('a local job on %s is handed over with no gap and no repeat', async (_, schema, options) => {
  // The target has no key, so a repeat shows.
  const [source, target] = [`${schema}.${unique('source')}`, `lake.default.${unique('target')}`];
  await locally(`CREATE TABLE ${source} (n INT) ${options}; CREATE TABLE ${target} (n INT)`);
  const add = (from: number) => locally(`INSERT INTO ${source} FROM range(${from}, ${from + 10})`);
  const job = `SET 'execution.checkpointing.interval' = '1 s'; INSERT INTO ${target} SELECT n FROM ${source}`;
  await add(0);
  await add(10);
  await millrace('sql', `SET 'execution.stop-when-idle' = 'true'; ${job}`);
  await add(20);
  await add(30);
  expect(await rows(`FROM ${target}`)).toEqual(await rows('FROM range(20)'));

  const id = await millrace('submit', '--gateway', gateway, '--resume', job);
  try {
    await comesTo(`FROM ${target}`, await rows('FROM range(40)'));
    await add(40);
    await comesTo(`FROM ${target}`, await rows('FROM range(50)'));
  } finally {
    await stop(id);
    await locally(`DROP TABLE ${source}`);
  }
});

test('partitions with no offset of their own are read from their first record, as they are locally', async () => {
  const [source, target] = [`events.default.${unique('source')}`, `lake.default.${unique('target')}`];
  await locally(`CREATE TABLE ${source} (n INT) ${TOPIC}; CREATE TABLE ${target} (n INT);
    INSERT INTO ${source} (n, _partition) SELECT n, n % 3 FROM range(9) r(n)`);
  const admin = new Kafka({ brokers: [brokers], logLevel: logLevel.NOTHING }).admin();
  const removed = { topic: source.split('.').at(-1)!, partitions: [{ partition: 2, offset: '1' }] };
  await admin.connect();
  await admin.fetchTopicOffsets(removed.topic);
  await admin.deleteTopicRecords(removed).finally(() => admin.disconnect());
  await follow(
    `INSERT INTO ${target} SELECT n FROM ${source}`,
    async () => comesTo(`FROM ${target}`, await rows('FROM range(9) r(n) WHERE n NOT IN (1, 2, 4)')),
    { 'scan.startup.mode': 'specific-offsets', 'scan.startup.specific-offsets': 'partition:1,offset:2' },
  );
  await locally(`DROP TABLE ${source}`);
});
