import { isDeepStrictEqual } from 'node:util';
import { displayName, displayValue, MillraceError, types, type Column, type Value } from '@millrace/core';
import type { Catalog } from '../catalog.js';
import type { Topic } from '../client/cluster.js';
import type { DebeziumOptions, TableOptions } from '../config/table-options.js';
import { connectSchemaOf, rowSchemaOf, type ConnectSchema } from '../formats/debezium/connect-schema.js';
import { connectAvroDecoder, connectJsonDecoder, type ConnectDecoder } from '../formats/debezium/events.js';
import { imageReader, UNAVAILABLE, type Image, type ImageReader } from '../formats/debezium/images.js';
import { meaningOf } from '../formats/debezium/semantic-types.js';
import { mayBeUnavailable } from '../formats/debezium/unavailable.js';
import { isObject } from '../formats/exact-json.js';
import { corrupt, isBadRecord } from '../formats/format.js';
import { recentRecords } from '../read/recent.js';
import type { RegisteredSchema } from '../registry.js';
import type { Definition } from './definition.js';
import type { Layout, RecordDecoder } from './layout.js';

interface ChangeTopic {
  readonly catalog: Catalog;
  readonly topic: Topic | string;
  readonly definition: Definition;
  readonly options: TableOptions;
  readonly format: 'debezium-json' | 'debezium-avro-confluent';
  readonly keySchema: RegisteredSchema | undefined;
  readonly valueSchema: RegisteredSchema | undefined;
}

/** What the topic says of the changed table. */
interface Discovery {
  readonly row?: ConnectSchema;
  readonly keyFields: readonly string[];
}

/** The layout of Debezium's events: the changed table's own columns, then a flag for each that may be unavailable. */
export async function changeLayout(source: ChangeTopic, signal: AbortSignal): Promise<Layout> {
  const { catalog, topic, definition, format } = source;
  const name = typeof topic === 'string' ? topic : topic.name;
  const connectDecoder = (): ConnectDecoder =>
    format === 'debezium-json'
      ? connectJsonDecoder()
      : connectAvroDecoder(catalog.requireRegistry(format), signal);
  const [decodeKey, decodeValue] = [connectDecoder(), connectDecoder()];
  const found =
    format === 'debezium-json' ? await discoverInRecords(source, signal) : discoverInRegistry(source);
  const listed = definition.columns.length > 0 ? definition.columns : columnsOf(found.row, name);
  const keyColumns = found.keyFields.flatMap(
    (field) => listed.find(({ name }) => name.toLowerCase() === field.toLowerCase()) ?? [],
  );
  const discoveredKey =
    keyColumns.length === found.keyFields.length ? keyColumns.map(({ name }) => name) : [];
  const primaryKey = definition.primaryKey.length > 0 ? definition.primaryKey : discoveredKey;
  const changes = source.options.debezium.changes ?? (primaryKey.length > 0 ? 'upsert' : 'retract');
  if (changes === 'upsert' && primaryKey.length === 0) {
    throw new MillraceError(
      'INVALID_CONFIG',
      `'debezium.changes' = 'upsert' needs a primary key for the topic ${name}`,
    );
  }
  const columns = listed.map((column): Column => {
    if (primaryKey.includes(column.name)) return { ...column, notNull: true };
    return changes === 'upsert' && mayBeUnavailable(column.type)
      ? { ...column, presence: `_has$${column.name}` }
      : column;
  });
  const flags = columns.flatMap(({ presence }) =>
    presence ? { name: presence, type: types.boolean, hidden: true } : [],
  );
  const { debezium } = source.options;
  const read = imageReader(columns, found.row, debezium);
  // Unless the source logs whole rows, an old row is its key among made-up values, such as '' for a UUID.
  const readOld = changes === 'retract' ? read : imageReader(columns, found.row, debezium, primaryKey);
  return {
    columns: [...columns, ...flags],
    primaryKey,
    changes,
    formats: { format },
    decoder: () =>
      eventDecoder({ columns, primaryKey, changes, debezium, decodeKey, decodeValue, read, readOld }),
  };
}

function columnsOf(row: ConnectSchema | undefined, topic: string): Column[] {
  if (row?.fields) {
    return row.fields.map((field) => ({
      name: field.field,
      type: meaningOf(field).type,
      notNull: field.optional === false,
    }));
  }
  throw new MillraceError(
    'INVALID_CONFIG',
    `No schema of Debezium's events was found for the topic ${topic}. Declare the table with its columns.`,
  );
}

function discoverInRegistry({ keySchema, valueSchema }: ChangeTopic): Discovery {
  const key = keySchema && connectSchemaOf(keySchema.parse());
  return {
    row: valueSchema && rowSchemaOf(connectSchemaOf(valueSchema.parse())),
    keyFields: key?.fields?.map(({ field }) => field) ?? [],
  };
}

async function discoverInRecords({ catalog, topic }: ChangeTopic, signal: AbortSignal): Promise<Discovery> {
  const decode = connectJsonDecoder();
  for (const { key, value } of typeof topic === 'string'
    ? []
    : await recentRecords(catalog.cluster, topic, signal)) {
    try {
      const { payload, schema } = decode(value);
      if (!isObject(payload) || !isObject(payload.after ?? payload.before)) continue;
      const keyPayload = key && decode(key).payload;
      return {
        row: schema && rowSchemaOf(schema),
        keyFields: isObject(keyPayload) ? Object.keys(keyPayload) : [],
      };
    } catch (error) {
      // The scan will report it, with its place.
      if (!isBadRecord(error)) throw error;
    }
  }
  return { keyFields: [] };
}

interface Events extends Pick<Layout, 'columns' | 'primaryKey' | 'changes'> {
  readonly debezium: DebeziumOptions;
  readonly decodeKey: ConnectDecoder;
  readonly decodeValue: ConnectDecoder;
  readonly read: ImageReader;
  readonly readOld: ImageReader;
}

function eventDecoder({
  columns,
  primaryKey,
  changes,
  debezium,
  decodeKey,
  decodeValue,
  read,
  readOld,
}: Events): RecordDecoder {
  const keyIndexes = primaryKey.map((name) => columns.findIndex((column) => column.name === name));
  const flagged = [...columns.keys()].filter((index) => columns[index]!.presence);
  const rowOf = (image: Image): Value[] => {
    const cells = image.map((cell, index) => {
      const { name, presence } = columns[index]!;
      if (cell === null && keyIndexes.includes(index))
        throw corrupt(`It has no value for the primary key's ${displayName(name)}`);
      if (cell !== UNAVAILABLE) return cell;
      if (presence) return null;
      throw needsFullImage(`marks the value of ${displayName(name)} as unavailable`);
    });
    return [...cells, ...flagged.map((index) => image[index] !== UNAVAILABLE)];
  };

  return (record, emit) => {
    if (record.valueLength < 0) return;
    const { payload: event, schema } = decodeValue(record.value!);
    if (event === null) return;
    if (!isObject(event) || typeof event.op !== 'string')
      throw corrupt("It is not a Debezium event: it has no 'op'");
    const { op } = event;
    if (op === 'm' || (op === 't' && debezium.skipsTruncate)) return;
    if (op === 't') {
      const advice =
        "Empty the target and start the job after this offset, or set 'debezium.skip-truncate' = 'true'";
      throw new MillraceError('NOT_SUPPORTED', `The source table was truncated. ${advice}`);
    }
    if (!['c', 'r', 'u', 'd'].includes(op)) throw corrupt(`Its 'op' is ${displayValue(op)}`);
    const rowSchema = schema && rowSchemaOf(schema);
    const before = op === 'u' || op === 'd' ? readOld(event.before, rowSchema) : undefined;
    if (!before && changes === 'retract' && (op === 'u' || op === 'd'))
      throw needsFullImage('lacks the old row');
    if (op === 'd') {
      const key = before || record.keyLength < 0 ? undefined : decodeKey(record.key!);
      const image = before ?? (key && readOld(key.payload, key.schema));
      if (!image) throw corrupt('It deletes a row, but has neither the old row nor a key');
      return emit(rowOf(image), '-D');
    }
    const image = read(event.after, rowSchema);
    if (!image) throw corrupt("It has no 'after'");
    const after = rowOf(image);
    if (before && changes === 'retract') emit(rowOf(before), '-U');
    else if (
      before &&
      keyIndexes.some((index) => before[index] !== null && !isDeepStrictEqual(before[index], image[index]))
    ) {
      emit(rowOf(before), '-D');
    }
    emit(after, op === 'u' ? '+U' : '+I');
  };
}

function needsFullImage(fault: string): MillraceError {
  return new MillraceError(
    'INVALID_CONFIG',
    `It ${fault}. Declare the table's primary key, or have the source log whole rows (REPLICA IDENTITY FULL in PostgreSQL)`,
  );
}
