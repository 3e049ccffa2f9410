import { MAX_DEPTH } from '../limits.js';
import type { AvroSchema, Field } from '../schema/model.js';
import { Output } from './output.js';

/** The encoded default of a field. Undefined if it has none, or one that does not suit its type. */
export function encodedDefault({ schema, attributes }: Field): Buffer | undefined {
  const output = new Output();
  return write(output, attributes.default, schema, 0) ? output.take() : undefined;
}

function write(output: Output, json: unknown, schema: AvroSchema, depth: number): boolean {
  if (json === undefined || depth > MAX_DEPTH) return false;
  const nested = (item: unknown, itemSchema: AvroSchema): boolean =>
    write(output, item, itemSchema, depth + 1);
  const isObject = typeof json === 'object' && json !== null && !Array.isArray(json);
  switch (schema.kind) {
    case 'recursive':
      return nested(json, schema.target);
    case 'union': {
      const start = output.length;
      return schema.branches.some((branch, index) => {
        output.length = start;
        output.long(index);
        return nested(json, branch);
      });
    }
    case 'record': {
      const given = new Map<string, unknown>(isObject ? Object.entries(json) : []);
      const member = ({ name, attributes }: Field): unknown =>
        given.has(name) ? given.get(name) : attributes.default;
      return isObject && schema.fields.every((field) => nested(member(field), field.schema));
    }
    case 'array':
      return Array.isArray(json) && writeItems(output, json, (item) => nested(item, schema.items));
    case 'map': {
      const pairs = Array.isArray(json)
        ? json.map((pair: object | null) => Object.values<unknown>({ ...pair }))
        : undefined;
      const entries = isObject ? Object.entries(json) : pairs;
      const writePair = ([key, value]: unknown[]): boolean =>
        nested(key, schema.keys) && nested(value, schema.values);
      return entries !== undefined && writeItems<unknown[]>(output, entries, writePair);
    }
    default:
      return writeScalar(output, json, schema) !== false;
  }
}

function writeItems<Item>(
  output: Output,
  items: readonly Item[],
  writeItem: (item: Item) => boolean,
): boolean {
  if (items.length > 0) output.long(items.length);
  const written = items.every(writeItem);
  output.long(0);
  return written;
}

function writeScalar(output: Output, json: unknown, schema: AvroSchema): void | boolean {
  switch (schema.kind) {
    case 'boolean':
      return typeof json === 'boolean' && output.byte(json ? 1 : 0);
    case 'int':
    case 'long': {
      if (typeof json !== 'bigint' && !Number.isSafeInteger(json)) return false;
      const value = BigInt(json as number);
      return BigInt.asIntN(schema.kind === 'int' ? 32 : 64, value) === value && output.long(value);
    }
    case 'float':
    case 'double':
      return /^(-?\d[\d.e+-]*|NaN|-?Infinity)$/.test(String(json)) && output[schema.kind](Number(json));
    case 'string':
      return typeof json === 'string' && output.string(json);
    case 'bytes':
      return typeof json === 'string' && output.bytes(Buffer.from(json, 'latin1'));
    case 'fixed':
      return (
        typeof json === 'string' && json.length === schema.size && output.fixed(Buffer.from(json, 'latin1'))
      );
    case 'enum':
      return schema.symbols.includes(json as string) && output.long(schema.symbols.indexOf(json as string));
    default:
      return json === null;
  }
}
