import { messageOf, MillraceError } from '@millrace/core';
import avsc from 'avsc';
import { isSafeNumber, parse as parseLosslessly } from 'lossless-json';
import { limitExceeded, MAX_DEPTH, MAX_SCHEMA_SIZE } from '../limits.js';
import { declaredTypeOf, logicalTypeOf } from './logical-types.js';
import type {
  AvroSchema,
  Field,
  PrimitiveKind,
  PrimitiveSchema,
  RecordSchema,
  SchemaJson,
  SchemaObject,
} from './model.js';

export interface SchemaOptions {
  /** Schemas whose named types this one uses, each after those that it uses itself. */
  readonly references?: readonly SchemaJson[];
  /** With `false` every value is that of its base type: a timestamp is a `bigint`, a decimal is bytes. */
  readonly logicalTypes?: boolean;
}

const PRIMITIVES = new Set(['null', 'boolean', 'int', 'long', 'float', 'double', 'bytes', 'string']);
const STRING: PrimitiveSchema = { kind: 'string', attributes: {} };

/** Takes a schema's JSON, or the text of that JSON. Throws `INVALID_VALUE` for one that is not valid. */
export function parseSchema(schema: SchemaJson, options: SchemaOptions = {}): AvroSchema {
  try {
    const sources = [...(options.references ?? []), schema].map(fromText);
    const registry = Object.create(null) as Record<string, avsc.Type>;
    const builder = new SchemaBuilder(options.logicalTypes ?? true);
    return sources
      .map((json) => {
        avsc.Type.forSchema(withoutDefaults(json, 0) as avsc.Schema, { registry, wrapUnions: true });
        return builder.build(json, '');
      })
      .at(-1)!;
  } catch (error) {
    if (error instanceof MillraceError) throw error;
    if (error instanceof RangeError) throw tooDeep();
    const reason = messageOf(error).slice(0, 300);
    throw new MillraceError('INVALID_VALUE', `Not a valid Avro schema: ${reason}`, { cause: error });
  }
}

function tooDeep(): MillraceError {
  return limitExceeded(`The Avro schema is nested more than ${MAX_DEPTH} levels deep`);
}

function fromText(schema: SchemaJson): SchemaJson {
  if (typeof schema !== 'string' || !/^\s*["[{]/.test(schema)) return schema;
  if (!/\d{16}/.test(schema)) return JSON.parse(schema) as SchemaJson;
  // The default of a long may need all 64 bits.
  const parseNumber = (text: string): number | bigint =>
    /^-?\d+$/.test(text) && !isSafeNumber(text) ? BigInt(text) : Number(text);
  return parseLosslessly(schema, null, parseNumber) as SchemaJson;
}

/**
 * Defaults are checked when they are used. avsc refuses a whole schema for a 64-bit default, or for a union's
 * default that suits a later branch, and registries hold many such schemas.
 */
function withoutDefaults(json: unknown, depth: number): unknown {
  if (depth > 3 * MAX_DEPTH) throw tooDeep();
  if (Array.isArray(json)) return json.map((item) => withoutDefaults(item, depth + 1));
  if (typeof json !== 'object' || json === null) return json;
  const kept = Object.entries(json).filter(([key]) => key !== 'default');
  return Object.fromEntries(kept.map(([key, value]) => [key, withoutDefaults(value, depth + 1)]));
}

/** Builds the model of a schema that avsc has found valid. avsc's own drops attributes such as field ids. */
class SchemaBuilder {
  private readonly named = new Map<string, AvroSchema>();
  private readonly open = new Set<AvroSchema>();
  private readonly extents = new Map<AvroSchema, { size: number; depth: number }>();

  constructor(private readonly logicalTypes: boolean) {}

  build(json: unknown, namespace: string): AvroSchema {
    if (Array.isArray(json)) {
      const branches = json.map((branch) => this.build(branch, namespace));
      return this.measured({ kind: 'union', branches }, branches);
    }
    const attributes = (typeof json === 'string' ? { type: json } : json) as SchemaObject;
    const { type } = attributes;
    if (typeof type !== 'string') return this.build(type, namespace);
    switch (type) {
      case 'record':
      case 'error':
        return this.record(attributes, namespace);
      case 'enum': {
        const symbols = attributes.symbols as string[];
        return this.define({ kind: 'enum', ...naming(attributes, namespace), symbols });
      }
      case 'fixed': {
        const size = attributes.size as number;
        const annotations = this.annotations(type, attributes);
        return this.define({ kind: 'fixed', ...naming(attributes, namespace), size, ...annotations });
      }
      case 'array':
        return this.array(attributes, this.build(attributes.items, namespace));
      case 'map': {
        const values = this.build(attributes.values, namespace);
        return this.measured({ kind: 'map', keys: STRING, values, attributes }, [values]);
      }
      default:
        if (!PRIMITIVES.has(type)) return this.reference(type, namespace);
        return { kind: type as PrimitiveKind, attributes, ...this.annotations(type, attributes) };
    }
  }

  private annotations(base: string, attributes: SchemaObject): Pick<PrimitiveSchema, 'logical' | 'declared'> {
    if (!this.logicalTypes) return {};
    const logical = logicalTypeOf(base, attributes);
    return { logical, declared: declaredTypeOf(base, logical, attributes) };
  }

  private array(attributes: SchemaObject, items: AvroSchema): AvroSchema {
    const [key, value, extra] =
      attributes.logicalType === 'map' && items.kind === 'record' ? items.fields : [];
    return key && value && !extra
      ? this.measured({ kind: 'map', keys: key.schema, values: value.schema, attributes }, [items])
      : this.measured({ kind: 'array', items, attributes }, [items]);
  }

  private record(attributes: SchemaObject, namespace: string): AvroSchema {
    const fields: Field[] = [];
    const record = this.define<RecordSchema>({ kind: 'record', ...naming(attributes, namespace), fields });
    this.open.add(record);
    for (const field of attributes.fields as SchemaObject[]) {
      const schema = this.build(field.type, namespaceOf(record.name));
      fields.push({ name: field.name as string, aliases: aliasesOf(field), schema, attributes: field });
    }
    this.open.delete(record);
    return this.measured(
      record,
      fields.map((field) => field.schema),
    );
  }

  private define<Schema extends AvroSchema & { name: string }>(schema: Schema): Schema {
    this.named.set(schema.name, schema);
    return schema;
  }

  private reference(name: string, namespace: string): AvroSchema {
    const target = this.named.get(qualified(name, namespace)) ?? this.named.get(name);
    if (!target) throw new Error(`undefined type name: ${name}`);
    return target.kind === 'record' && this.open.has(target) ? { kind: 'recursive', target } : target;
  }

  /** A few lines can name a type that is astronomically large once it is spelled out. */
  private measured(schema: AvroSchema, children: readonly AvroSchema[]): AvroSchema {
    const extent = { size: 1, depth: 1 };
    for (const child of children) {
      const { size, depth } = this.extents.get(child) ?? { size: 1, depth: 1 };
      extent.size += size;
      extent.depth = Math.max(extent.depth, depth + 1);
    }
    if (extent.depth > MAX_DEPTH) throw tooDeep();
    if (extent.size > MAX_SCHEMA_SIZE) {
      throw limitExceeded(`The Avro schema expands to more than ${MAX_SCHEMA_SIZE} types`);
    }
    this.extents.set(schema, extent);
    return schema;
  }
}

function naming(
  attributes: SchemaObject,
  enclosing: string,
): Pick<RecordSchema, 'name' | 'aliases' | 'attributes'> {
  if (typeof attributes.name !== 'string') throw new Error(`a ${String(attributes.type)} has no name`);
  const namespace = typeof attributes.namespace === 'string' ? attributes.namespace : enclosing;
  return { name: qualified(attributes.name, namespace), aliases: aliasesOf(attributes), attributes };
}

function aliasesOf({ aliases }: SchemaObject): string[] {
  return Array.isArray(aliases) ? aliases.filter((alias) => typeof alias === 'string') : [];
}

function qualified(name: string, namespace: string): string {
  if (name.includes('.')) return name.replace(/^\./, '');
  return namespace ? `${namespace}.${name}` : name;
}

function namespaceOf(fullName: string): string {
  return fullName.slice(0, Math.max(0, fullName.lastIndexOf('.')));
}
