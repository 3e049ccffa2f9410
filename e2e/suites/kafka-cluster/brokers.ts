import { connect } from 'node:net';
import { afterEach, beforeEach, jest } from '@jest/globals';
import { Kafka, logLevel } from 'kafkajs';
import { BrokerConnection } from '../../../packages/connector-kafka/src/client/connection.js';
import { signalNode, waitUntil } from '../../launcher/index.js';
import { BROKERS, textOf, type useKafka } from '../kafka/support/harness.js';

export const IDS = [1, 2, 3];
export const PATIENCE = { seconds: 300 };
/** It has one partition, whose leader is the coordinator of every transaction. */
export const TRANSACTION_LOG = '__transaction_state';

export const addressOf = (id: number) => BROKERS.split(',')[id - 1]!;
export const signal = (node: number | 'controller', action: 'kill' | 'freeze' | 'run') =>
  signalNode(process.env.MILLRACE_TEST_KAFKA_CLUSTER_SUPERVISOR!, node, action);

/**
 * Hands `around` the next request of this API that Millrace sends and that `holds` the text, with the id of the
 * broker that it is for.
 */
export function atRequest(
  api: string,
  around: (broker: number, send: () => Promise<unknown>) => Promise<unknown>,
  holds = '',
) {
  const { send } = BrokerConnection.prototype;
  let isDone = false;
  jest.spyOn(BrokerConnection.prototype, 'send').mockImplementation(async function (this: any, exchange) {
    const proceed = () => send.call(this, exchange);
    const { request } = exchange;
    const matches = request.apiName === api && ((await request.encode()) as any).buffer.includes(holds);
    if (isDone || !matches) return proceed();
    isDone = true;
    const broker = IDS.find((id) => addressOf(id).endsWith(`:${this.address.port}`))!;
    return around(broker, proceed);
  });
}

/** The partitions as this one broker has them, by kafkajs's own client. */
async function partitions(broker: number, topic?: string) {
  const address = addressOf(broker);
  const admin = new Kafka({
    brokers: [address],
    logLevel: logLevel.NOTHING,
    connectionTimeout: 30_000,
    retry: { retries: 0 },
    socketFactory: ({ onConnect }) => connect(Number(address.split(':')[1]), '127.0.0.1', onConnect),
  }).admin();
  try {
    await admin.connect();
    const { topics } = await admin.fetchTopicMetadata(topic ? { topics: [topic] } : undefined);
    return topics.flatMap((each) => each.partitions);
  } finally {
    await admin.disconnect();
  }
}

/** Gives each test a cluster whose replicas are all in sync. */
export function useBrokers({ other }: ReturnType<typeof useKafka>) {
  const leaderOf = async (topic: string, asked = 1) =>
    (await partitions(asked, topic)).find(({ partitionId }) => partitionId === 0)!.leader;

  async function heal() {
    for (const node of ['controller' as const, ...IDS]) await signal(node, 'run');
    const isWhole = async (id: number) =>
      (await partitions(id)).every(({ isr }) => isr.length === IDS.length);
    for (const id of IDS) await waitUntil(`the broker ${id} is in sync`, () => isWhole(id), PATIENCE);
  }

  jest.setTimeout(900_000);
  beforeEach(heal);
  afterEach(() => (jest.restoreAllMocks(), heal()));

  return {
    heal,
    leaderOf,
    /** Waits until both other brokers have taken everything over from this one. */
    async replaced(victim: number) {
      const isReplaced = async (id: number) =>
        (await partitions(id)).every(({ leader, isr }) => leader > 0 && !isr.includes(victim));
      for (const id of IDS.filter((id) => id !== victim))
        await waitUntil(`the broker ${victim} is replaced`, () => isReplaced(id), PATIENCE);
    },
    /** The field `n` of each committed record, in ascending order. */
    async numbersIn(topic: string): Promise<number[]> {
      const records: any[] = await other('consume', { topic });
      return records.map(({ value }) => JSON.parse(textOf(value)!).n).sort((a, b) => a - b);
    },
  };
}

export const range = (from: number, to: number) => Array.from({ length: to - from }, (_, n) => from + n);
/** For the other client, in turn to each partition. */
export const recordsOf = (numbers: number[], partitions = 1) =>
  numbers.map((n, index) => ({ partition: index % partitions, value: JSON.stringify({ n }) }));
