import { isCarriedAsText, quoteIdentifier, type Column, type DataType } from '@millrace/core';

/** The DuckDB type that holds values of this type. */
export function duckType(type: DataType): string {
  switch (type.kind) {
    case 'decimal':
      return `DECIMAL(${type.precision}, ${type.scale})`;
    case 'string':
    case 'numeric':
    case 'opaque':
    case 'untyped':
      return 'VARCHAR';
    case 'binary':
      return 'BLOB';
    case 'real':
      return 'FLOAT';
    case 'time':
    case 'timestamp':
    case 'timestamptz':
      return type.kind.toUpperCase() + (type.precision > 6 ? '_NS' : '');
    case 'array':
      return `${duckType(type.element)}[]`;
    case 'map':
      return `MAP(${duckType(type.key)}, ${duckType(type.value)})`;
    case 'row':
      return `STRUCT(${type.fields.map((field) => `${quoteIdentifier(field.name)} ${duckType(field.type)}`).join(', ')})`;
    default:
      return type.kind.toUpperCase();
  }
}

/** The DuckDB type that this column has in a relation. */
export function storageType(column: Column): string {
  return isCarriedAsText(column) ? 'VARCHAR' : duckType(column.type);
}
