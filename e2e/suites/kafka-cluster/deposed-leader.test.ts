// A leader that is cut off from the controller does not learn that it was replaced, and answers from its old log.
import { expect, test } from '@jest/globals';
import { kafka } from '@millrace/connector-kafka';
import { createEngine, type StatementOptions } from '@millrace/engine';
import { tableStore } from '@millrace/table-store';
import { useKafka } from '../kafka/support/harness.js';
import {
  addressOf,
  atRequest,
  IDS,
  range,
  recordsOf,
  signal,
  TRANSACTION_LOG,
  useBrokers,
} from './brokers.js';

const k = useKafka();
const brokers = useBrokers(k);

const CATCH_UP = {
  settings: { 'execution.checkpointing.interval': '1 s', 'execution.stop-when-idle': true },
};

/** A topic `numbers` with ledgers of its own. One broker, which is not the coordinator, leads them all. */
async function topicsOfOneLeader() {
  const [topic, prefix] = [k.name(), k.name()];
  await k.other('produce', { topic: await k.topic(), records: recordsOf([0]), transaction: 'commit' });
  const coordinator = await brokers.leaderOf(TRANSACTION_LOG);
  const [leader, follower] = IDS.filter((id) => id !== coordinator) as [number, number];
  for (const name of [topic, `${prefix}_receipts`, `${prefix}_jobs`])
    await k.other('create_topic', { topic: name, replicas: [leader, follower, coordinator] });

  /** In a new engine, which first meets this broker. */
  async function run(broker: number, sql: string, options?: StatementOptions) {
    const catalogs = { lake: tableStore({ warehouse: k.warehouse }) };
    const engine = await createEngine({ catalogs, connectors: { kafka } });
    await engine.execute(`CREATE TEMPORARY TABLE numbers (n INT) WITH ('connector' = 'kafka', 'format' = 'json',
      'brokers' = '${addressOf(broker)}', 'topic' = '${topic}', 'metadata-topic-prefix' = '${prefix}')`);
    return engine.execute(sql, options).finally(() => engine.close());
  }

  return {
    topic,
    /** Runs the statement through the leader, through its successor after `between`, and through the deposed leader. */
    async runThrice(
      sql: string,
      options: (turn: number) => StatementOptions,
      between?: () => Promise<unknown>,
    ) {
      await run(leader, sql, options(0));
      await signal(leader, 'freeze');
      await brokers.replaced(leader);
      await between?.();
      await run(follower, sql, options(1));
      await signal('controller', 'freeze');
      await signal(leader, 'run');
      expect([await brokers.leaderOf(topic, leader), await brokers.leaderOf(topic, follower)]).toEqual([
        leader,
        follower,
      ]);
      // By then the statement has read what it goes by. The write gets through once the cluster is whole again.
      atRequest('Produce', (_, send) => brokers.heal().then(send));
      return run(leader, sql, options(1));
    },
  };
}

test("its shorter log does not make a job's position look lost", async () => {
  const { topic, runThrice } = await topicsOfOneLeader();
  const produce = (numbers: number[]) =>
    k.other('produce', { topic, records: recordsOf(numbers), config: { 'socket.timeout.ms': 10_000 } });
  await k.execute(`CREATE TABLE lake.s.${topic} (n INT)`);
  await produce(range(0, 5));
  await runThrice(
    `INSERT INTO lake.s.${topic} FROM numbers`,
    () => CATCH_UP,
    () => produce(range(5, 10)),
  );
  expect((await k.cells(`FROM lake.s.${topic} ORDER BY n`)).flat()).toEqual(range(0, 10));
});

test('a run id that it has not heard of is not applied again', async () => {
  const { topic, runThrice } = await topicsOfOneLeader();
  const result = await runThrice('INSERT INTO numbers VALUES ($n)', (n) => ({
    runId: `run ${n}`,
    params: { n },
  }));
  await brokers.heal();
  expect(await brokers.numbersIn(topic)).toEqual([0, 1]);
  expect(result).toMatchObject({ alreadyApplied: true });
});

test("a job's commit that it has not heard of is not made again", async () => {
  const { topic, runThrice } = await topicsOfOneLeader();
  await k.execute(`CREATE TABLE lake.s.${topic} (n INT); INSERT INTO lake.s.${topic} VALUES (0)`);
  await runThrice(
    `INSERT INTO numbers FROM lake.s.${topic}`,
    () => CATCH_UP,
    () => k.execute(`INSERT INTO lake.s.${topic} VALUES (1)`),
  );
  await brokers.heal();
  expect(await brokers.numbersIn(topic)).toEqual([0, 1]);
});
