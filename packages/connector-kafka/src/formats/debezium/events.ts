import { createDecoder } from '@millrace/avro';
import type { Registry } from '../../registry.js';
import { bySchemaId, PREFIX_BYTES } from '../confluent.js';
import { isObject, parseJson } from '../exact-json.js';
import { corrupt, utf8 } from '../format.js';
import { connectSchemaOf, isConnectSchema, type ConnectSchema } from './connect-schema.js';

/** A key or a value as Kafka Connect wrote it. Equal schemas are the same object. */
export interface ConnectData {
  readonly payload: unknown;
  readonly schema: ConnectSchema | undefined;
}

export type ConnectDecoder = (bytes: Buffer) => ConnectData;

export function connectAvroDecoder(registry: Registry, signal: AbortSignal): ConnectDecoder {
  const writerOf = bySchemaId(registry, signal, (writer) => ({
    decode: createDecoder(writer),
    schema: connectSchemaOf(writer),
  }));
  return (bytes) => {
    const { decode, schema } = writerOf(bytes);
    return { payload: decode(bytes, PREFIX_BYTES), schema };
  };
}

/** Takes a bare payload, and one that is wrapped with its schema. */
export function connectJsonDecoder(): ConnectDecoder {
  let last: { text: string; schema: ConnectSchema } | undefined;
  return (bytes) => {
    const json = parseJson(utf8(bytes));
    const isWrapped = isObject(json) && Object.keys(json).sort().join() === 'payload,schema';
    if (!isWrapped) return { payload: json, schema: undefined };
    if (!isObject(json.schema)) return { payload: json.payload, schema: undefined };
    const text = JSON.stringify(json.schema);
    if (text !== last?.text) {
      if (!isConnectSchema(json.schema)) throw corrupt("Its 'schema' is not a Kafka Connect schema");
      last = { text, schema: json.schema };
    }
    return { payload: json.payload, schema: last.schema };
  };
}
