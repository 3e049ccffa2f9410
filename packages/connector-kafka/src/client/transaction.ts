import { MillraceError } from '@millrace/core';
import { stampBatch, recordCountOf } from '../records/batch-builder.js';
import { NEVER_ABORTED, type Cluster } from './cluster.js';
import type { Address, BrokerConnection } from './connection.js';
import { errorTypeOf } from './errors.js';
import { Encoder, exchange, type Exchange } from './kafkajs.js';

interface Producer {
  readonly producerId: string;
  readonly producerEpoch: number;
}

interface ProduceResponse {
  readonly topics: { readonly partitions: { readonly baseOffset: string }[] }[];
}

const TRANSACTION_COORDINATOR = 1;
const ALL_REPLICAS = -1;
const SEQUENCES = 2 ** 31;

/**
 * One Kafka transaction. A repeated request carries the same sequence number, so the broker stores it once.
 * kafkajs's producer cannot repeat a commit whose reply was lost, and returns before readers see the records.
 */
export class Transaction {
  private coordinator: Address | undefined;
  private producer!: Producer;
  /** The next sequence number of each partition that has joined, by `topic:partition`. */
  private readonly sequences = new Map<string, number>();
  private mayHaveJoined = false;

  private constructor(
    private readonly cluster: Cluster,
    private readonly transactionalId: string,
    private readonly signal: AbortSignal,
  ) {}

  /** Fences every earlier user of the id. When it resolves, their last transaction has ended. */
  static async begin(
    cluster: Cluster,
    id: string,
    timeout: number,
    signal: AbortSignal,
  ): Promise<Transaction> {
    const transaction = new Transaction(cluster, id, signal);
    const request = exchange<Producer>('InitProducerId', {
      transactionalId: id,
      transactionTimeout: timeout,
    });
    const { producerId, producerEpoch } = await transaction.askCoordinator('begin a transaction', request);
    transaction.producer = { producerId, producerEpoch };
    return transaction;
  }

  get producerId(): bigint {
    return BigInt(this.producer.producerId);
  }

  /** A partition must join before it is sent to. */
  async join(topic: string, wanted: Iterable<number>): Promise<void> {
    const partitions = [...wanted].filter((partition) => !this.sequences.has(`${topic}:${partition}`));
    if (partitions.length === 0) return;
    this.mayHaveJoined = true;
    const request = exchange('AddPartitionsToTxn', { ...this.identity(), topics: [{ topic, partitions }] });
    await this.askCoordinator(`write to the topic ${topic}`, request);
    for (const partition of partitions) this.sequences.set(`${topic}:${partition}`, 0);
  }

  /** Gives the batch's first offset. Calls for one partition must not overlap. */
  async send(topic: string, partition: number, batch: Buffer): Promise<number> {
    const sequence = this.sequences.get(`${topic}:${partition}`)!;
    this.sequences.set(`${topic}:${partition}`, (sequence + recordCountOf(batch)) % SEQUENCES);
    stampBatch(batch, this.producerId, this.producer.producerEpoch, sequence);
    const { request, response } = exchange<ProduceResponse>('Produce');
    const encode = async (): Promise<Encoder> => {
      const encoder = new Encoder(batch.length + 1024).writeString(this.transactionalId);
      encoder.writeInt16(ALL_REPLICAS).writeInt32(this.cluster.settings.requestTimeout);
      return encoder.writeInt32(1).writeString(topic).writeInt32(1).writeInt32(partition).writeBytes(batch);
    };
    const doing = `write to partition ${partition} of the topic ${topic}`;
    const { topics } = await this.cluster.attempt(doing, this.signal, async (isRetry) =>
      (await this.cluster.leader(topic, partition, isRetry)).send({
        request: { ...request, encode },
        response,
      }),
    );
    return Number(topics[0]!.partitions[0]!.baseOffset);
  }

  /** Does not heed the signal. When it resolves, a reader of committed records finds the new ones. */
  async commit(): Promise<void> {
    if (!this.mayHaveJoined) return;
    let inDoubt = false;
    try {
      await this.cluster.attempt('commit', NEVER_ABORTED, async (isRetry) => {
        const coordinator = await this.findCoordinator(isRetry);
        await coordinator.send(this.endRequest(true)).catch((error: unknown) => {
          inDoubt ||= !CERTAINLY_REFUSED.test(errorTypeOf(error) ?? '');
          throw error;
        });
      });
    } catch (cause) {
      if (!inDoubt) throw cause;
      const message = `Kafka did not say whether it committed the transaction. ${(cause as Error).message}`;
      throw new MillraceError('COMMIT_OUTCOME_UNKNOWN', message, { cause });
    }
    await this.awaitMarkers(true);
  }

  /** Never throws: a transaction that cannot be aborted now is aborted by its timeout. Nothing is left to commit. */
  async abort(): Promise<void> {
    if (!this.mayHaveJoined) return;
    this.mayHaveJoined = false;
    await this.askCoordinator('abort', this.endRequest(false), NEVER_ABORTED).then(
      () => this.awaitMarkers(false),
      () => {},
    );
  }

  /** EndTxn returns before the partitions have their markers. A second EndTxn is refused until they do. */
  private async awaitMarkers(committed: boolean): Promise<void> {
    await this.askCoordinator('end a transaction', this.endRequest(committed), NEVER_ABORTED).catch(() => {});
  }

  private endRequest(transactionResult: boolean): Exchange {
    return exchange('EndTxn', { ...this.identity(), transactionResult });
  }

  private identity(): object {
    return { transactionalId: this.transactionalId, ...this.producer };
  }

  private askCoordinator<T>(doing: string, request: Exchange<T>, signal = this.signal): Promise<T> {
    return this.cluster.attempt(doing, signal, async (isRetry) =>
      (await this.findCoordinator(isRetry)).send(request),
    );
  }

  private async findCoordinator(fresh: boolean): Promise<BrokerConnection> {
    if (fresh || !this.coordinator) {
      const query = { groupId: this.transactionalId, coordinatorType: TRANSACTION_COORDINATOR };
      const broker = await this.cluster.anyBroker();
      const { coordinator } = await broker.send(
        exchange<{ coordinator: Address }>('GroupCoordinator', query),
      );
      this.coordinator = { host: coordinator.host, port: coordinator.port };
    }
    return this.cluster.connect(this.coordinator);
  }
}

/** After any other failure the commit may be in the coordinator's log. */
const CERTAINLY_REFUSED =
  /^(CONCURRENT_TRANSACTIONS|GROUP_LOAD_IN_PROGRESS|INVALID_.*|.*AUTHORIZATION_FAILED)$/;
