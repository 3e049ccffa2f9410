import { parseSchema, type AvroSchema, type SchemaObject } from '@millrace/avro';
import { flinkRefusal, type FlinkUse } from '@millrace/core';
import { soleBranch } from './avro-types.js';

/**
 * The schema to give Flink, which cannot declare a required field in a record that may be null. A reader's
 * nested fields may all be optional. A writer's schema must stay the subject's.
 */
export function schemaFor(role: FlinkUse['role'], schema: AvroSchema): AvroSchema {
  if (schema.kind !== 'record') return schema;
  if (role === 'source') return parseSchema(JSON.stringify(relaxed(schema.attributes, true)));
  if (!requiresInOptional(schema, false)) return schema;
  throw flinkRefusal('write an Avro record that may be null and has a required field');
}

function relaxed(json: unknown, isRoot = false): unknown {
  if (Array.isArray(json)) return json.map((branch) => relaxed(branch));
  if (typeof json !== 'object' || json === null) return json;
  const node = json as SchemaObject;
  if (node.type === 'array') return { ...node, items: relaxed(node.items) };
  if (node.type === 'map') return { ...node, values: relaxed(node.values) };
  if (node.type !== 'record') return node;
  const fields = (node.fields as SchemaObject[]).map((field) => {
    const type = relaxed(field.type);
    // A default belongs to a union's first branch.
    return { ...field, type: isRoot || Array.isArray(type) ? type : [type, 'null'] };
  });
  return { ...node, fields };
}

function requiresInOptional(given: AvroSchema, isInOptional: boolean): boolean {
  const isOptional = given.kind === 'union';
  if (isInOptional && !isOptional) return true;
  const schema = soleBranch(given);
  if (schema.kind === 'array') return requiresInOptional(schema.items, false);
  if (schema.kind === 'map') return requiresInOptional(schema.values, false);
  return (
    schema.kind === 'record' && schema.fields.some((field) => requiresInOptional(field.schema, isOptional))
  );
}
