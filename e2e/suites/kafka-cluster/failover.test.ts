// Millrace and the brokers keep their default timeouts, so a test in which one freezes takes about a minute.
import { afterAll, describe, expect, test } from '@jest/globals';
import { postgres } from '@millrace/connector-postgres';
import { waitUntil } from '../../launcher/index.js';
import { scratchDatabase } from '../../support/scratch-database.js';
import { CONNECTION, useKafka } from '../kafka/support/harness.js';
import { atRequest, PATIENCE, range, recordsOf, signal, TRANSACTION_LOG, useBrokers } from './brokers.js';

let database: Awaited<ReturnType<typeof scratchDatabase>>;
const k = useKafka(async () => ({ pg: postgres({ url: (database = await scratchDatabase()).url }) }));
const brokers = useBrokers(k);
afterAll(() => database.drop());

const FAULTS = ['kill', 'freeze'] as const;
const EVERY = { 'execution.checkpointing.interval': '200 ms' };
/** The other client gives a frozen broker up soon, and keeps its transaction open meanwhile. */
const OTHER_CLIENT = { 'socket.timeout.ms': 10_000, 'transaction.timeout.ms': 600_000 };

/** As a request spells it: the topic's name, a count of one, and the partition 0. */
const firstPartitionOf = (topic: string) => `${topic}\0\0\0\x01\0\0\0\0`;

async function numbersTopic(partitions = 3) {
  const topic = await k.topic(partitions);
  await k.execute(
    `CREATE TEMPORARY TABLE ${topic}_table (n INT) WITH (${CONNECTION}, 'topic' = '${topic}', 'format' = 'json')`,
  );
  return topic;
}

describe.each(FAULTS)('from a topic to a table, a job ends exact across a %s', (fault) => {
  /** The table has no key, so a repeat shows. */
  async function copying(
    work: (tools: {
      topic: string;
      produce(numbers: number[], transaction?: string): Promise<void>;
      holds(count: number): Promise<void>;
    }) => Promise<void>,
  ) {
    const topic = await numbersTopic();
    await database.rows(`CREATE TABLE ${topic} (n int)`);
    const copied = async () => (await database.rows(`SELECT n FROM ${topic} ORDER BY n`)).flat();
    const produce = (numbers: number[], transaction = 'commit') =>
      k.other('produce', { topic, records: recordsOf(numbers, 3), transaction, config: OTHER_CLIENT });
    await k.during(`INSERT INTO pg.public.${topic} FROM ${topic}_table`, EVERY, async ({ check }) => {
      async function holds(count: number) {
        const hasAll = async () => (await copied()).length >= count;
        await waitUntil(`${count} rows have arrived`, hasAll, { ...PATIENCE, check });
        expect(await copied()).toEqual(range(0, count));
      }
      await produce(range(0, 100));
      await holds(100);
      await work({ topic, produce, holds });
      await brokers.heal();
      await produce(range(300, 400));
      await holds(400);
    });
    expect(await copied()).toEqual(range(0, 400));
    expect(await brokers.numbersIn(topic)).toEqual(range(0, 400));
  }

  test('of the leader that it is fetching from', () =>
    copying(async ({ topic, produce, holds }) => {
      const leader = await brokers.leaderOf(topic);
      await produce(range(100, 200), 'open');
      await produce(range(-100, 0), 'abort');
      let victim: number | undefined;
      const strike = (broker: number, send: () => Promise<unknown>) =>
        signal((victim = broker), fault).then(send);
      atRequest('Fetch', strike, firstPartitionOf(topic));
      await k.other('end_transaction', { name: 'open', how: 'commit', wait: false });
      await holds(200);
      expect(victim).toBe(leader);
      await brokers.replaced(leader);
      await produce(range(200, 300));
      await holds(300);
    }));

  test('of the coordinator of transactions that are open in the topic', () =>
    copying(async ({ produce, holds }) => {
      await produce(range(-100, 0), 'doomed');
      await produce(range(100, 300), 'open');
      const coordinator = await brokers.leaderOf(TRANSACTION_LOG);
      await signal(coordinator, fault);
      await brokers.replaced(coordinator);
      await holds(100);
      await k.other('end_transaction', { name: 'open', how: 'commit', wait: false });
      await k.other('end_transaction', { name: 'doomed', how: 'abort', wait: false });
      await holds(300);
    }));
});

describe.each(FAULTS)('from a table to a topic, a job ends exact across a %s', (fault) => {
  test.each([
    ['the leader, as it is sent records', 'Produce', false],
    ['the leader, whose reply for stored records is lost', 'Produce', true],
    ['the coordinator, as it is asked to commit', 'EndTxn', false],
    ['the coordinator, whose reply for a commit is lost', 'EndTxn', true],
  ])('of %s', async (_, api, isDelivered) => {
    // With one partition, the first one gets every batch.
    const topic = await numbersTopic(api === 'Produce' ? 1 : 3);
    const source = `lake.s.${topic}`;
    await k.execute(`CREATE TABLE ${source} (n INT)`);
    await k.during(`INSERT INTO ${topic}_table FROM ${source}`, EVERY, async ({ check, records }) => {
      async function add(from: number, to: number) {
        await k.execute(`INSERT INTO ${source} SELECT n FROM range(${from}, ${to}) r(n)`);
        await waitUntil(`the job has written ${to} rows`, () => records() >= to, { ...PATIENCE, check });
      }
      await add(0, 100);
      const isProduce = api === 'Produce';
      const leader = await brokers.leaderOf(isProduce ? topic : TRANSACTION_LOG);
      let victim: number | undefined;
      async function strike(broker: number, send: () => Promise<unknown>) {
        // The job gets no reply either way, since the broker cannot answer the second sending.
        if (isDelivered) await send();
        await signal((victim = broker), fault);
        return send();
      }
      atRequest(api, strike, isProduce ? firstPartitionOf(topic) : '');
      await add(100, 200);
      expect(victim).toBe(leader);
      await brokers.replaced(leader);
      await add(200, 300);
      // A thawed broker finds the request still waiting in its socket.
      await brokers.heal();
      await add(300, 400);
    });
    expect(await brokers.numbersIn(topic)).toEqual(range(0, 400));
  });
});
