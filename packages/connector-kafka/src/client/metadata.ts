import type { Address, BrokerConnection } from './connection.js';
import { Encoder, exchange, readWith, type Decoder } from './kafkajs.js';

export interface TopicMetadata {
  readonly name: string;
  readonly errorCode: number;
  /** Tells a topic from an earlier one of the same name. Empty where the broker has no topic ids. */
  readonly id: string;
  readonly isInternal: boolean;
  /** The leader's node id for each partition, or -1. */
  readonly leaders: readonly number[];
  /** A partition's epoch rises with each change of its leader. Empty where the broker has no topic ids. */
  readonly leaderEpochs: readonly number[];
}

export interface Metadata {
  readonly clusterId: string;
  readonly controller: number;
  readonly brokers: ReadonlyMap<number, Address>;
  readonly topics: readonly TopicMetadata[];
}

const METADATA = 3;
/** The first version with topic ids, which kafkajs does not speak. */
const WITH_TOPIC_IDS = 10;
const UUID_BYTES = 16;

/** Never creates a topic. Without `topic` it describes them all. */
export function requestMetadata(connection: BrokerConnection, topic?: string): Promise<Metadata> {
  const hasIds = (connection.versions[METADATA]?.maxVersion ?? 0) >= WITH_TOPIC_IDS;
  const request = hasIds
    ? { apiKey: METADATA, apiVersion: WITH_TOPIC_IDS, apiName: 'Metadata', encode: async () => encode(topic) }
    : exchange('Metadata', { topics: topic === undefined ? [] : [topic], allowAutoTopicCreation: false })
        .request;
  return connection.send(readWith({ request }, (decoder) => decode(decoder, hasIds)));
}

function encode(topic: string | undefined): Encoder {
  const noTaggedFields = 0;
  const encoder = new Encoder().writeUVarInt(noTaggedFields);
  if (topic === undefined) encoder.writeUVarInt(0);
  else {
    encoder.writeUVarInt(2).writeBuffer(Buffer.alloc(UUID_BYTES));
    encoder.writeUVarIntString(topic).writeUVarInt(noTaggedFields);
  }
  // Neither create the topic, nor list what we may do with the cluster or with the topic.
  return encoder.writeInt8(0).writeInt8(0).writeInt8(0).writeUVarInt(noTaggedFields);
}

/** Reads version 10, with its compact strings and tagged fields, or else version 6. */
function decode(decoder: Decoder, isV10: boolean): Metadata {
  const string = (): string => (isV10 ? decoder.readUVarIntString() : decoder.readString()) ?? '';
  const int = (): number => decoder.readInt32();
  const array = <T>(read: () => T): T[] =>
    (isV10 ? decoder.readUVarIntArray(read) : decoder.readArray(read)) ?? [];
  const skipTaggedFields = (): void => {
    for (let count = isV10 ? decoder.readUVarInt() : 0; count > 0; count--) {
      decoder.readUVarInt();
      decoder.readBytes(decoder.readUVarInt());
    }
  };
  const structs = <T>(read: () => T): T[] =>
    array(() => {
      const struct = read();
      skipTaggedFields();
      return struct;
    });

  skipTaggedFields();
  int(); // throttle time
  const brokers = structs(() => ({ node: int(), host: string(), port: int(), rack: string() }));
  const [clusterId, controller] = [string(), int()];
  const topics = structs((): TopicMetadata => {
    const [errorCode, name] = [decoder.readInt16(), string()];
    const id = isV10 ? decoder.readBytes(UUID_BYTES)!.toString('base64url') : '';
    const isInternal = decoder.readInt8() === 1;
    const leaders: number[] = [];
    const leaderEpochs: number[] = [];
    structs(() => {
      decoder.readInt16(); // an error here only repeats that the leader is missing
      const partition = int();
      leaders[partition] = int();
      if (isV10) leaderEpochs[partition] = int();
      for (let list = 0; list < 3; list++) array(int); // all, in-sync and offline replicas
    });
    if (isV10) int(); // authorised operations
    return { name, errorCode, id, isInternal, leaders, leaderEpochs };
  });
  const addresses = new Map(brokers.map(({ node, host, port }) => [node, { host, port }]));
  return { clusterId, controller, brokers: addresses, topics };
}
