import {
  flinkName,
  flinkRefusal,
  MillraceError,
  typeName,
  type DataType,
  type SqlPosition,
} from '@millrace/core';

/** A string literal that stays on one line. */
export function quote(text: string): string {
  const doubled = text.replaceAll("'", "''");
  if (!/[\p{Cc}\u2028\u2029]/u.test(text)) return `'${doubled}'`;
  const escaped = doubled.replace(
    /[\p{Cc}\u2028\u2029\\]/gu,
    (character) => `\\${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
  return `U&'${escaped}'`;
}

export const pathSql = (names: readonly string[]): string => names.map(flinkName).join('.');

export function typeSql(type: DataType): string {
  switch (type.kind) {
    case 'boolean':
    case 'tinyint':
    case 'smallint':
    case 'bigint':
    case 'double':
    case 'date':
    case 'string':
      return type.kind.toUpperCase();
    case 'integer':
      return 'INT';
    case 'real':
      return 'FLOAT';
    case 'binary':
      return 'BYTES';
    case 'decimal':
      return `DECIMAL(${type.precision}, ${type.scale})`;
    case 'timestamp':
      return `TIMESTAMP(${type.precision})`;
    case 'timestamptz':
      return `TIMESTAMP_LTZ(${type.precision})`;
    case 'array':
      return `ARRAY<${typeSql(type.element)}>`;
    case 'map':
      return `MAP<${typeSql(type.key)}, ${typeSql(type.value)}>`;
    case 'row':
      return `ROW<${type.fields.map((field) => `${flinkName(field.name)} ${typeSql(field.type)}`).join(', ')}>`;
    default:
      // Flink's TIME drops the fraction of a second.
      if (type.kind === 'time' && type.precision === 0) return 'TIME(0)';
      throw flinkRefusal(`hold a value of type ${typeName(type)}`);
  }
}

export const cast = (sql: string, type: DataType): string => `CAST(${sql} AS ${typeSql(type)})`;

/** Gives a refusal that has no position this one. */
export function at<Result>(position: SqlPosition | undefined, work: () => Result): Result {
  try {
    return work();
  } catch (error) {
    throw error instanceof MillraceError && position && !error.position
      ? new MillraceError(error.code, error.message, { position })
      : error;
  }
}

/** Hands out names that differ in more than letter case. */
export class Names {
  private readonly taken = new Set<string>();

  take(wanted: string): string {
    let name = wanted;
    for (let number = 2; this.taken.has(name.toLowerCase()); number++) name = `${wanted}_${number}`;
    this.taken.add(name.toLowerCase());
    return name;
  }
}
