import { displayName, MillraceError, typeName, type Column, type DataType } from '@millrace/core';
import { DECLARED_TYPE } from './logical-types.js';
import type { SchemaJson, SchemaObject } from './model.js';

export interface MappingOptions {
  /** The schema's full name. Nested records are named after their path from it. */
  readonly name: string;
  /** Replaces the mapping of a type, at any depth, wherever it gives a schema. */
  readonly override?: (type: DataType) => SchemaJson | undefined;
}

const NAME = /^[A-Za-z_]\w*$/;

/** A record with a field for each column. All but `notNull` columns are unions with null as branch 0. */
export function recordSchemaOf(columns: readonly Column[], options: MappingOptions): SchemaObject {
  return new Mapping(options).record(columns, options.name);
}

/** The schema of a value that is not NULL. What is nested in it may be. */
export function schemaOf(type: DataType, options: MappingOptions): SchemaJson {
  return new Mapping(options).schema(type, options.name);
}

/** Spells any name as Avro allows, as Iceberg's Java does: `a$b` is `a_x24b`. */
export function avroName(name: string): string {
  const hex = (character: string): string => character.charCodeAt(0).toString(16).toUpperCase();
  return name.replace(/\W/g, (character) => `_x${hex(character)}`).replace(/^\d|^$/, '_$&');
}

class Mapping {
  private readonly recordNames = new Set<string>();

  constructor(private readonly options: MappingOptions) {}

  record(columns: readonly Column[], path: string): SchemaObject {
    let name = path;
    while (this.recordNames.has(name)) name += '_';
    this.recordNames.add(name);
    const fields = columns.map((column) => {
      if (!NAME.test(column.name)) {
        throw new MillraceError(
          'NOT_SUPPORTED',
          `${displayName(column.name)} cannot name an Avro field. Use letters, digits and underscores, and no digit first`,
        );
      }
      const type = this.schema(column.type, `${name}_${column.name}`);
      return {
        name: column.name,
        ...(column.notNull ? { type } : { type: ['null', type], default: null }),
        ...(column.comment !== undefined && { doc: column.comment }),
      };
    });
    return { type: 'record', name, fields };
  }

  schema(type: DataType, path: string): SchemaJson {
    const overridden = this.options.override?.(type);
    if (overridden !== undefined) return overridden;
    switch (type.kind) {
      case 'row':
        return this.record(type.fields, path);
      case 'array':
        return { type: 'array', items: ['null', this.schema(type.element, path)] };
      case 'map': {
        if (type.key.kind === 'string' && type.key.length === undefined) {
          return { type: 'map', values: ['null', this.schema(type.value, path)] };
        }
        const pair = [
          { name: 'key', type: type.key, notNull: true },
          { name: 'value', type: type.value },
        ];
        return { type: 'array', logicalType: 'map', items: this.record(pair, path) };
      }
      default:
        return scalarSchema(type);
    }
  }
}

function scalarSchema(type: DataType): SchemaJson {
  const declared = { [DECLARED_TYPE]: typeName(type) };
  switch (type.kind) {
    case 'boolean':
    case 'double':
      return type.kind;
    case 'tinyint':
    case 'smallint':
      return { type: 'int', ...declared };
    case 'integer':
      return 'int';
    case 'bigint':
      return 'long';
    case 'real':
      return 'float';
    case 'binary':
      return 'bytes';
    case 'decimal':
      return { type: 'bytes', logicalType: 'decimal', precision: type.precision, scale: type.scale };
    case 'uuid':
      return { type: 'string', logicalType: 'uuid' };
    case 'date':
      return { type: 'int', logicalType: 'date' };
    case 'time':
    case 'timestamp':
    case 'timestamptz': {
      const unit = type.precision <= 3 ? 'millis' : type.precision <= 6 ? 'micros' : 'nanos';
      if (type.kind === 'time' && unit === 'nanos') return { type: 'string', ...declared };
      const family = { time: 'time', timestamp: 'local-timestamp', timestamptz: 'timestamp' }[type.kind];
      return {
        type: type.kind === 'time' && unit === 'millis' ? 'int' : 'long',
        logicalType: `${family}-${unit}`,
        ...(![3, 6, 9].includes(type.precision) && declared),
      };
    }
    case 'string':
      return type.length === undefined ? 'string' : { type: 'string', ...declared };
    case 'json':
    case 'numeric':
    case 'timetz':
      return { type: 'string', ...declared };
    default:
      return 'string';
  }
}
