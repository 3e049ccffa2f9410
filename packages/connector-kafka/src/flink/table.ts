import type { AvroSchema } from '@millrace/avro';
import {
  displayName,
  flinkRefusal,
  typeName,
  type Column,
  type FlinkColumn,
  type FlinkOptions,
  type FlinkPlace,
  type FlinkTable,
  type FlinkUse,
  type StatementContext,
} from '@millrace/core';
import type { Topic } from '../client/cluster.js';
import { readStartup, STARTUP_KEYS, type Startup } from '../config/startup.js';
import { readTableOptions } from '../config/table-options.js';
import { parsePosition } from '../read/position.js';
import type { MappedTopic } from '../table/mapped-topic.js';
import { hiddenColumnsBeside, OFFSET } from '../table/metadata-columns.js';
import type { Side } from '../table/record-mapping.js';
import { schemaFor } from './avro-schema.js';
import { flinkTypeOf, isCarriedAsItIs, schemaAt } from './avro-types.js';
import { brokerSecurity, registryOptions } from './security.js';

type Which = 'key' | 'value';

const KEY_PREFIX = 'KEY_';
const KAFKA_JAR = 'org.apache.flink:flink-sql-connector-kafka:3.4.0-1.20';
const FORMAT_JARS: Readonly<Record<string, string>> = {
  'avro-confluent': 'org.apache.flink:flink-sql-avro-confluent-registry:1.20.0',
};

/** The topic with its real nested types. Its key's fields are columns of their own, as `KEY_…`. */
export function flinkTable(table: MappedTopic, use: FlinkUse, context: StatementContext): FlinkTable {
  const { catalog, topic, mapping } = table;
  if (!mapping.parts) throw flinkRefusal(`read the change events of ${topic.name}`);
  const { key, value, bindings } = mapping.parts;
  const used = bindings.filter(({ column }) => use.columns.includes(column.name));
  const upserts = mapping.primaryKey.length > 0;
  const hasKey = upserts || used.some((binding) => binding.key);
  const keyColumns = hasKey ? columnsOf('key', key, use) : [];
  const metadata = hiddenColumnsBeside(mapping.columns).filter(({ name }) => use.columns.includes(name));
  if (use.role === 'sink' && metadata.some(({ name }) => name === '_partition' || name === OFFSET.name))
    throw flinkRefusal("choose a record's partition");
  const places = used.map((binding): [string, FlinkPlace] => {
    const [side, place] = binding.key ? [key, binding.key] : [value, binding.value!];
    const paths = (['key', 'value'] as const).flatMap((which) =>
      binding[which] ? [pathIn(which, binding[which].path)] : [],
    );
    const schema = avroSchemaOf(side, use);
    return [
      binding.column.name,
      { paths, ...(schema && conversion(schemaAt(schema, place.path), binding.column, use)) },
    ];
  });
  const names = keyColumns.map(({ name }) => name);
  return {
    resumes: true,
    jars: [KAFKA_JAR, ...(hasKey ? [key, value] : [value]).flatMap(({ name }) => FORMAT_JARS[name] ?? [])],
    options: {
      connector: upserts ? 'upsert-kafka' : 'kafka',
      topic: topic.name,
      'properties.bootstrap.servers': catalog.options.brokers
        .map(({ host, port }) => `${host.includes(':') ? `[${host}]` : host}:${port}`)
        .join(','),
      ...brokerSecurity(catalog.options.connection),
      ...(use.role === 'source' && scanOptions(table, use, context)),
      ...(hasKey && {
        ...formatOptions('key', key, table, use),
        'key.fields': upserts ? undefined : names.join(';'),
        'key.fields-prefix': key.format.type.kind === 'row' ? KEY_PREFIX : undefined,
        'value.fields-include': 'EXCEPT_KEY',
      }),
      ...formatOptions('value', value, table, use),
    },
    columns: [
      ...keyColumns,
      ...columnsOf('value', value, use),
      ...metadata.map(({ name, type }) => ({ name, type, metadata: name.slice(1) })),
    ],
    primaryKey: upserts ? names : undefined,
    places: new Map(places),
    updating: upserts,
  };
}

function pathIn(which: Which, [first, ...rest]: readonly string[]): string[] {
  if (first === undefined) return [which.toUpperCase()];
  return [which === 'key' ? KEY_PREFIX + first : first, ...rest];
}

function avroSchemaOf({ name, format }: Side, { role }: FlinkUse): AvroSchema | undefined {
  const body = format.binary?.body;
  return name === 'avro-confluent' && typeof body === 'object' ? schemaFor(role, body) : undefined;
}

function columnsOf(which: Which, side: Side, use: FlinkUse): FlinkColumn[] {
  const { type } = side.format;
  if (side.name === 'avro') throw flinkRefusal("use the format 'avro', which has no registry");
  if (side.name === 'raw' && (type.kind === 'string' || type.kind === 'binary'))
    return [{ name: which.toUpperCase(), type }];
  if (type.kind !== 'row') throw flinkRefusal(`use a '${side.name}' ${which} of type ${typeName(type)}`);
  const schema = avroSchemaOf(side, use);
  if (schema && schema.kind !== 'record') throw flinkRefusal(`use an Avro ${which} that is not a record`);
  return type.fields.map((field, index) => ({
    name: pathIn(which, [field.name])[0]!,
    type: field.type,
    declaredAs: schema && flinkTypeOf(schema.fields[index]!.schema),
  }));
}

/** Flink shows an Avro instant as a TIMESTAMP in UTC, and a local timestamp as its number. */
function conversion(
  schema: AvroSchema,
  column: Column,
  { role }: FlinkUse,
): Omit<FlinkPlace, 'paths'> | undefined {
  if (isCarriedAsItIs(schema)) return undefined;
  const logical = 'attributes' in schema ? schema.logical : undefined;
  if (logical?.name === 'timestamp' && logical.digits === 3) {
    if (logical.utc)
      return {
        read: (sql) => `CAST(${sql} AS TIMESTAMP_LTZ(3))`,
        write: (sql) => `CAST(${sql} AS TIMESTAMP(3))`,
      };
    if (role === 'source') return { read: (sql) => `CAST(TO_TIMESTAMP_LTZ(${sql}, 3) AS TIMESTAMP(3))` };
  }
  throw flinkRefusal(
    `${role === 'sink' ? 'write' : 'read'} the column ${displayName(column.name)}, of type ${typeName(column.type)}, as Avro`,
  );
}

function formatOptions(
  which: Which,
  side: Side,
  { catalog, topic, properties }: MappedTopic,
  use: FlinkUse,
): FlinkOptions {
  const schema = avroSchemaOf(side, use);
  const own: FlinkOptions =
    schema?.kind === 'record'
      ? {
          ...registryOptions(catalog.options.registry!),
          subject: readTableOptions(topic.name, properties)[which].subject,
          // Flink would make up a schema, which cannot read enums and does not fit the subject.
          schema: JSON.stringify(schema.attributes),
        }
      : side.name === 'json'
        ? { 'timestamp-format.standard': 'ISO-8601', 'encode.decimal-as-plain-number': 'true' }
        : {};
  return {
    [`${which}.format`]: side.name,
    ...Object.fromEntries(
      Object.entries(own).map(([option, text]) => [`${which}.${side.name}.${option}`, text]),
    ),
  };
}

function scanOptions(
  { mapping, properties, topic }: MappedTopic,
  { unbounded, position }: FlinkUse,
  { settings }: StatementContext,
): FlinkOptions {
  const common = {
    'properties.isolation.level': 'read_committed',
    'scan.bounded.mode': unbounded ? undefined : 'latest-offset',
  };
  const fromSettings = Object.fromEntries([...settings.texts].filter(([key]) => STARTUP_KEYS.includes(key)));
  const startup =
    (position !== undefined && startupAt(position, topic)) ||
    (unbounded && (readStartup(properties, topic.name) ?? readStartup(fromSettings, 'the session'))) ||
    ({ mode: 'earliest' } as const);
  if (mapping.primaryKey.length > 0) {
    if (startup.mode === 'earliest') return common;
    throw flinkRefusal(`read the upsert topic ${topic.name} from anywhere but its start`);
  }
  if (startup.mode === 'timestamp')
    return {
      ...common,
      'scan.startup.mode': 'timestamp',
      'scan.startup.timestamp-millis': String(startup.timestamp),
    };
  if (startup.mode !== 'offsets') return { ...common, 'scan.startup.mode': `${startup.mode}-offset` };
  // Flink would look a partition that is left out up in a consumer group, and fail for want of one. For an offset
  // that is gone it takes the first record.
  const offsets = Array.from(
    new Map([...topic.leaders.map((_, partition) => [partition, 0] as const), ...startup.offsets]),
    ([partition, offset]) => `partition:${partition},offset:${offset}`,
  );
  return {
    ...common,
    'scan.startup.mode': 'specific-offsets',
    'scan.startup.specific-offsets': offsets.join(';'),
  };
}

function startupAt(position: string, topic: Topic): Startup {
  return { mode: 'offsets', offsets: new Map(parsePosition(position, topic).offsets.entries()) };
}
