import {
  branchNames,
  createDecoder,
  createEncoder,
  dataTypeOf,
  isNullable,
  valueBranches,
  withoutNull,
  type AvroSchema,
  type Decoder,
  type Field,
} from '@millrace/avro';
import type { Value } from '@millrace/core';
import type { Registry } from '../registry.js';
import { bySchemaId, PREFIX_BYTES, prefixOf } from './confluent.js';
import type { FieldFacts, Format } from './format.js';

/** Bare Avro: every record was written with this schema. */
export function avroFormat(schema: AvroSchema): Format {
  return {
    type: dataTypeOf(schema),
    decode: createDecoder(schema),
    encoder: async () => createEncoder(withImpliedDefaults(schema)),
    describe: (path) => describeField(schema, path),
  };
}

/** Each record is decoded by the schema that it names, and resolved to `schema`. */
export function confluentAvroFormat(
  schema: AvroSchema,
  register: () => Promise<number>,
  registry: Registry,
  signal: AbortSignal,
): Format {
  // Confluent's serialisers write a schema of just `bytes` without the length that Avro puts first.
  const isBare = ({ kind, ...rest }: AvroSchema): boolean =>
    kind === 'bytes' && !('logical' in rest && rest.logical);
  const decoderOf = bySchemaId(registry, signal, (writer): Decoder => {
    return isBare(writer) && isBare(schema)
      ? (bytes, offset) => bytes.subarray(offset)
      : createDecoder(writer, schema);
  });
  return {
    type: dataTypeOf(schema),
    decode: (bytes) => decoderOf(bytes)(bytes, PREFIX_BYTES),
    async encoder() {
      const [prefix, encode] = [prefixOf(await register()), createEncoder(withImpliedDefaults(schema))];
      return (value: Value) =>
        isBare(schema) ? Buffer.concat([prefix, value as Uint8Array]) : encode(value, prefix);
    },
    describe: (path) => describeField(schema, path),
  };
}

/** A record that no column fills is written with its fields' defaults, or their nulls. */
function withImpliedDefaults(schema: AvroSchema): AvroSchema {
  if (schema.kind === 'union') return { ...schema, branches: schema.branches.map(withImpliedDefaults) };
  if (schema.kind !== 'record') return schema;
  const fields = schema.fields.map((field): Field => {
    const implied = isNullable(field.schema) ? null : field.schema.kind === 'record' ? {} : undefined;
    return {
      ...field,
      schema: withImpliedDefaults(field.schema),
      attributes: { default: implied, ...field.attributes },
    };
  });
  return { ...schema, fields };
}

function describeField(root: AvroSchema, path: readonly string[]): FieldFacts {
  let schema: AvroSchema | undefined = root;
  let field: Field | undefined;
  for (const name of path) {
    const parent: AvroSchema | undefined = schema && withoutNull(schema);
    field = parent?.kind === 'record' ? parent.fields.find((each) => each.name === name) : undefined;
    schema =
      parent?.kind === 'union' ? valueBranches(parent)[branchNames(parent).indexOf(name)] : field?.schema;
  }
  const own = path.length === 0 ? root : field?.schema;
  const { doc, default: fallback } = field?.attributes ?? {};
  return {
    isRequired: own !== undefined && !isNullable(own),
    hasDefault: fallback !== undefined && fallback !== null,
    ...(typeof doc === 'string' && { comment: doc }),
  };
}
