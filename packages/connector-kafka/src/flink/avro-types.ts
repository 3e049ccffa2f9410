import type { AvroSchema } from '@millrace/avro';
import { flinkName, flinkRefusal } from '@millrace/core';

const PRIMITIVES = {
  boolean: 'BOOLEAN',
  int: 'INT',
  long: 'BIGINT',
  float: 'FLOAT',
  double: 'DOUBLE',
  bytes: 'BYTES',
  string: 'STRING',
  enum: 'STRING',
};

/** The very type that Flink derives from a schema. It refuses a table that differs from it, even in a NOT NULL. */
export function flinkTypeOf(schema: AvroSchema): string {
  return schema.kind === 'union' ? nullableType(soleBranch(schema)) : `${nullableType(schema)} NOT NULL`;
}

export function soleBranch(schema: AvroSchema): AvroSchema {
  if (schema.kind !== 'union') return schema;
  const branches = schema.branches.filter(({ kind }) => kind !== 'null');
  if (branches.length === 1 && schema.branches.length === 2) return branches[0]!;
  throw flinkRefusal('use an Avro union other than that of null and one type');
}

function nullableType(schema: AvroSchema): string {
  switch (schema.kind) {
    case 'union':
    case 'recursive':
    case 'null':
      throw flinkRefusal(`use an Avro schema with a ${schema.kind} field`);
    case 'record':
      return `ROW<${schema.fields.map((field) => `${flinkName(field.name)} ${flinkTypeOf(field.schema)}`).join(', ')}>`;
    case 'array':
      return `ARRAY<${flinkTypeOf(schema.items)}>`;
    case 'map':
      if (schema.keys.kind !== 'string') throw flinkRefusal('use an Avro map whose keys are not strings');
      return `MAP<STRING NOT NULL, ${flinkTypeOf(schema.values)}>`;
  }
  const { logical } = schema;
  if (logical?.name === 'decimal') return `DECIMAL(${logical.precision}, ${logical.scale})`;
  if (logical?.name === 'date') return 'DATE';
  if (logical?.name === 'time') return `TIME(${logical.digits})`;
  if (logical?.name === 'timestamp' && logical.utc && logical.digits < 9)
    return `TIMESTAMP(${logical.digits})`;
  return schema.kind === 'fixed' ? `VARBINARY(${schema.size})` : PRIMITIVES[schema.kind];
}

export function schemaAt(schema: AvroSchema, [name, ...rest]: readonly string[]): AvroSchema {
  const plain = soleBranch(schema);
  if (name === undefined || plain.kind !== 'record') return plain;
  return schemaAt(plain.fields.find((field) => field.name === name)!.schema, rest);
}

/** Whether Flink's type for it holds the same values as ours. It takes every timestamp for milliseconds. */
export function isCarriedAsItIs(given: AvroSchema): boolean {
  const schema = soleBranch(given);
  if (schema.kind === 'record') return schema.fields.every((field) => isCarriedAsItIs(field.schema));
  if (schema.kind === 'array') return isCarriedAsItIs(schema.items);
  if (schema.kind === 'map') return isCarriedAsItIs(schema.values);
  return 'attributes' in schema && ['decimal', 'date', undefined].includes(schema.logical?.name);
}
