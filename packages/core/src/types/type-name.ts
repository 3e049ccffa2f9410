import { displayName } from '../util/names.js';
import type { DataType } from './data-type.js';

/** The type as CREATE TABLE spells it and DESCRIBE shows it. */
export function typeName(type: DataType): string {
  switch (type.kind) {
    case 'decimal':
      return `DECIMAL(${type.precision}, ${type.scale})`;
    case 'string':
      return type.length === undefined ? 'STRING' : `VARCHAR(${type.length})`;
    case 'binary':
      return 'BYTES';
    case 'time':
    case 'timestamp':
      return `${type.kind.toUpperCase()}(${type.precision})`;
    case 'timetz':
      return `TIME(${type.precision}) WITH TIME ZONE`;
    case 'timestamptz':
      return `TIMESTAMP(${type.precision}) WITH TIME ZONE`;
    case 'array':
      return `ARRAY<${typeName(type.element)}>`;
    case 'map':
      return `MAP<${typeName(type.key)}, ${typeName(type.value)}>`;
    case 'row':
      return `ROW<${type.fields.map((field) => `${displayName(field.name)} ${typeName(field.type)}`).join(', ')}>`;
    case 'opaque':
      return type.name;
    case 'untyped':
      return type.hint ? typeName(type.hint) : 'STRING';
    default:
      return type.kind.toUpperCase();
  }
}

export function sameType(left: DataType, right: DataType): boolean {
  return left.kind === right.kind && typeName(left) === typeName(right);
}
