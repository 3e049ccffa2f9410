import { AGAIN, MillraceError, throwIfCancelled, unlessAborted, withBackoff } from '@millrace/core';
import {
  addressText,
  BrokerConnection,
  ConnectionLost,
  NoAnswer,
  type Address,
  type ConnectionSettings,
} from './connection.js';
import { isTransient, errorTypeOf, toKafkaError } from './errors.js';
import { checkErrorCode } from './kafkajs.js';
import { requestMetadata, type Metadata, type TopicMetadata } from './metadata.js';

export interface Topic extends TopicMetadata {
  readonly clusterId: string;
}

/** For clean-up, which goes on after a statement is cancelled. */
export const NEVER_ABORTED: AbortSignal = new AbortController().signal;

const LEADER_NOT_AVAILABLE = 5;
const FENCED_LEADER_EPOCH = 74;
const TOPIC_NAME = /^(?!\.\.?$)[\w.-]{1,249}$/;

export const isTopicName = (name: string): boolean => TOPIC_NAME.test(name);

/** Finds the broker for a request, and repeats the request until the cluster has settled or time is up. */
export class Cluster {
  private readonly connections = new Map<string, BrokerConnection>();
  private readonly topics = new Map<string, Topic>();
  private brokers: Metadata['brokers'] = new Map();
  private closed = false;

  constructor(
    private readonly seeds: readonly Address[],
    readonly settings: ConnectionSettings,
  ) {}

  /** The brokers that it last heard of. */
  get size(): number {
    return this.brokers.size;
  }

  /** `doing` completes "Could not …". `work` must be safe to repeat. */
  attempt<T>(doing: string, signal: AbortSignal, work: (isRetry: boolean) => Promise<T>): Promise<T> {
    // From the first failure on, since that may be slow to come.
    let deadline: number | undefined;
    let wasSilent = false;
    return withBackoff<T>({ signal, initial: 4, longest: 500 }, async (attempt) => {
      throwIfCancelled(signal);
      try {
        // Cancelling leaves the request running, since other statements share its connection.
        const working = work(attempt > 1);
        return await (signal === NEVER_ABORTED ? working : unlessAborted(working, signal));
      } catch (error) {
        deadline ??= Date.now() + this.settings.connectTimeout;
        // Noticing silence uses up the time, and the idle connections have probably gone silent too.
        if (!wasSilent && error instanceof ConnectionLost && error.cause instanceof NoAnswer) {
          wasSilent = true;
          deadline = Date.now() + this.settings.connectTimeout;
          for (const connection of this.connections.values()) if (connection.isIdle) connection.close();
        }
        if (isTransient(error) && Date.now() < deadline) return AGAIN;
        throw toKafkaError(error, doing);
      }
    });
  }

  async allTopics(signal: AbortSignal): Promise<readonly TopicMetadata[]> {
    return (await this.attempt('list the topics', signal, () => this.metadata())).topics;
  }

  async clusterId(signal: AbortSignal): Promise<string> {
    return (await this.attempt('identify the cluster', signal, () => this.metadata())).clusterId;
  }

  /** Asks the cluster afresh. */
  async findTopic(name: string, signal: AbortSignal): Promise<Topic | undefined> {
    if (!isTopicName(name)) return undefined;
    return this.attempt(`look up the topic ${name}`, signal, () =>
      this.describe(name).catch((error: unknown) => {
        if (errorTypeOf(error) === 'UNKNOWN_TOPIC_OR_PARTITION') return undefined;
        throw error;
      }),
    );
  }

  /** Waits for a topic that is known to exist. */
  topic(name: string, signal: AbortSignal): Promise<Topic> {
    return this.attempt(`look up the topic ${name}`, signal, () => this.describe(name));
  }

  /**
   * Asks every broker, and keeps the latest leaders. A leader that is cut off from the controller does not learn that
   * it was replaced, and goes on answering from its old log.
   */
  async confirmLeaders(topic: string, signal: AbortSignal): Promise<void> {
    const asked = [...this.brokers.values()].map(async (address) =>
      this.describe(topic, await this.connect(address)),
    );
    await unlessAborted(Promise.allSettled(asked), signal);
  }

  /** With `fresh`, asks the cluster instead of using the cached leader. */
  async leader(topic: string, partition: number, fresh: boolean): Promise<BrokerConnection> {
    const known = fresh ? undefined : this.topics.get(topic)?.leaders[partition];
    return this.broker(known ?? (await this.describe(topic)).leaders[partition] ?? -1);
  }

  async controller(): Promise<BrokerConnection> {
    return this.broker((await this.metadata()).controller);
  }

  /** The first to answer among the open connections, else among the seeds and the brokers they told of. */
  async anyBroker(): Promise<BrokerConnection> {
    const open = [...this.connections.values()].filter(({ isOpen }) => isOpen);
    const addresses = [...this.seeds, ...this.brokers.values()];
    const candidates =
      open.length > 0 ? open.map(whenReady) : addresses.map((address) => this.connect(address));
    return Promise.any(candidates).catch(({ errors }: { errors: unknown[] }) => {
      throw errors.find((error) => !isTransient(error)) ?? errors[0];
    });
  }

  async connect(address: Address): Promise<BrokerConnection> {
    if (this.closed) throw new MillraceError('CANCELLED', 'The Kafka catalog has been closed');
    const key = addressText(address);
    let connection = this.connections.get(key);
    if (!connection || connection.isClosed) {
      connection = new BrokerConnection(address, this.settings);
      this.connections.set(key, connection);
    }
    return whenReady(connection);
  }

  close(): void {
    this.closed = true;
    for (const connection of this.connections.values()) connection.close();
  }

  private broker(node: number): Promise<BrokerConnection> {
    const address = this.brokers.get(node);
    if (!address) checkErrorCode(LEADER_NOT_AVAILABLE);
    return this.connect(address!);
  }

  private async metadata(topic?: string, broker?: BrokerConnection): Promise<Metadata> {
    const metadata = await requestMetadata(broker ?? (await this.anyBroker()), topic);
    // A broker that is still starting knows of no brokers, and of no topics either.
    if (metadata.brokers.size === 0) checkErrorCode(LEADER_NOT_AVAILABLE);
    this.brokers = metadata.brokers;
    return metadata;
  }

  private async describe(name: string, broker?: BrokerConnection): Promise<Topic> {
    broker ??= await this.anyBroker();
    const { clusterId, topics } = await this.metadata(name, broker);
    const topic = { ...topics[0]!, clusterId };
    checkErrorCode(topic.errorCode);
    if (namesFormerLeader(topic, this.topics.get(name))) {
      // So the next try asks another broker.
      broker.close(new Error('its metadata is out of date'));
      checkErrorCode(FENCED_LEADER_EPOCH);
    }
    this.topics.set(name, topic);
    return topic;
  }
}

/** Polls until `check` holds. Gives false if it still does not after `timeout` milliseconds. */
export function waitUntil(
  check: () => Promise<boolean>,
  timeout: number,
  signal: AbortSignal,
): Promise<boolean> {
  const deadline = Date.now() + timeout;
  const pacing = { signal, initial: 10, longest: 40 };
  return withBackoff<boolean>(pacing, async () => (await check()) || (Date.now() < deadline && AGAIN));
}

function namesFormerLeader({ id, leaders, leaderEpochs }: Topic, known: Topic | undefined): boolean {
  return (
    known?.id === id &&
    known.leaderEpochs.some(
      (epoch, partition) =>
        leaderEpochs[partition]! < epoch && leaders[partition] !== known.leaders[partition],
    )
  );
}

async function whenReady(connection: BrokerConnection): Promise<BrokerConnection> {
  await connection.ready;
  return connection;
}
