import { corrupt, MAX_DEPTH } from '../limits.js';
import type { AvroSchema, UnionSchema } from '../schema/model.js';
import type { Input } from './input.js';
import { tooDeep } from './json-form.js';

/** Whether a value of the schema takes no bytes. */
export function isEmpty(schema: AvroSchema): boolean {
  if (schema.kind === 'record') return schema.fields.every((field) => isEmpty(field.schema));
  return schema.kind === 'null' || (schema.kind === 'fixed' && schema.size === 0);
}

export function noSuchBranch(index: number, union: UnionSchema): Error {
  return corrupt(`The Avro data has branch number ${index} for a union of ${union.branches.length}`);
}

/** Passes over a value that the reader does not want. */
export function skip(input: Input, schema: AvroSchema): void {
  switch (schema.kind) {
    case 'null':
      return;
    case 'boolean':
    case 'int':
    case 'long':
    case 'enum':
      return void input.long();
    case 'float':
      return void input.advance(4);
    case 'double':
      return void input.advance(8);
    case 'fixed':
      return void input.advance(schema.size);
    case 'bytes':
    case 'string':
      return void input.advance(input.length());
    case 'record':
      for (const field of schema.fields) skip(input, field.schema);
      return;
    case 'union': {
      const index = input.int();
      const branch = schema.branches[index];
      if (!branch) throw noSuchBranch(index, schema);
      return skip(input, branch);
    }
    case 'recursive':
      if (++input.depth > MAX_DEPTH) throw tooDeep();
      skip(input, schema.target);
      return void input.depth--;
    default: {
      const parts = schema.kind === 'array' ? [schema.items] : [schema.keys, schema.values];
      const empty = parts.every(isEmpty);
      for (let count; (count = input.blockCount(empty)) > 0;) {
        while (count-- > 0) for (const part of parts) skip(input, part);
      }
    }
  }
}
