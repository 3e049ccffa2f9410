import type { Column, DataType } from '@millrace/core';
import type { HiveColumn } from './api.js';

const LONGEST_VARCHAR = 65_535;
const LONGEST_COMMENT = 255;

/** A type of `before` stays where it is more exact than ours can be: Paimon's reader in Hive compares them. */
export function hiveColumns(columns: readonly Column[], before: readonly HiveColumn[] = []): HiveColumn[] {
  return columns
    .filter(({ hidden }) => !hidden)
    .map(({ name, type, comment }) => {
      const ours = hiveType(type);
      const theirs = before.find((column) => column.name.toLowerCase() === name.toLowerCase())?.type;
      const isSame = type.kind === 'opaque' || theirs?.replace(/\bchar\(/g, 'varchar(') === ours;
      return {
        name,
        type: (isSame && theirs) || ours,
        comment: comment?.slice(0, LONGEST_COMMENT).toWellFormed(),
      };
    });
}

function hiveType(type: DataType): string {
  switch (type.kind) {
    case 'boolean':
    case 'tinyint':
    case 'smallint':
    case 'bigint':
    case 'double':
    case 'binary':
    case 'date':
    case 'timestamp':
      return type.kind;
    case 'integer':
      return 'int';
    case 'real':
      return 'float';
    case 'decimal':
      return `decimal(${type.precision},${type.scale})`;
    case 'timestamptz':
      return 'timestamp with local time zone';
    case 'string':
      return type.length && type.length <= LONGEST_VARCHAR ? `varchar(${type.length})` : 'string';
    case 'array':
      return `array<${hiveType(type.element)}>`;
    case 'map':
      return `map<${hiveType(type.key)},${hiveType(type.value)}>`;
    case 'row':
      return `struct<${type.fields.map((field) => `${field.name}:${hiveType(field.type)}`).join()}>`;
    default:
      return 'string';
  }
}
