import { displayName, displayValue, MillraceError } from '@millrace/core';
import type { SqlColumn, TextRow } from '@millrace/jdbc-base';
import type OracleDB from 'oracledb';
import { Misfit, type BindKind, type BindValue, type OracleType } from '../types/oracle-type.js';

export type OracleDb = typeof OracleDB;

/** Longer values are bound as LOBs, which costs round trips but works wherever the bind stands. */
const TEXT_BYTES = 4000;
const RAW_BYTES = 2000;

export interface Binds {
  readonly definitions: OracleDB.BindDefinition[];
  readonly rows: BindValue[][];
}

/** Every type and size is stated. Left to infer them from the first rows, the driver can corrupt later ones. */
export function bindsOf(oracledb: OracleDb, columns: readonly SqlColumn[], texts: readonly TextRow[]): Binds {
  const sizes = columns.map(() => 1);
  const rows = texts.map((row) =>
    columns.map((column, index) => {
      const value = encode(column, row[index] ?? null);
      if (value !== null && typeof value !== 'number' && typeof value !== 'boolean')
        sizes[index] = Math.max(sizes[index]!, Buffer.byteLength(value));
      return value;
    }),
  );
  const definitions = columns.map((column, index) =>
    definition(oracledb, typeOf(column).binds, sizes[index]!),
  );
  return { definitions, rows };
}

export function typeOf(column: SqlColumn): OracleType {
  return column.sql as OracleType;
}

export function misfit(column: SqlColumn, text: string, reason: string): MillraceError {
  return new MillraceError(
    'INVALID_VALUE',
    `The value ${displayValue(text)} does not fit the ${column.sql.name} of column ${displayName(column.name)}: ${reason}`,
  );
}

function encode(column: SqlColumn, text: string | null): BindValue {
  if (text === null) return null;
  const value = typeOf(column).encode(text);
  if (value instanceof Misfit) throw misfit(column, text, value.reason);
  return value;
}

function definition(oracledb: OracleDb, kind: BindKind, maxSize: number): OracleDB.BindDefinition {
  switch (kind) {
    case 'text':
      return { type: oracledb.DB_TYPE_VARCHAR, maxSize };
    case 'national':
      return { type: oracledb.DB_TYPE_NVARCHAR, maxSize };
    case 'raw':
      return { type: oracledb.DB_TYPE_RAW, maxSize };
    case 'clob':
      return maxSize > TEXT_BYTES ? { type: oracledb.DB_TYPE_CLOB } : definition(oracledb, 'text', maxSize);
    case 'nclob':
      // A character takes two bytes there, where it may take one here.
      return maxSize * 2 > TEXT_BYTES
        ? { type: oracledb.DB_TYPE_NCLOB }
        : definition(oracledb, 'national', maxSize);
    case 'blob':
      return maxSize > RAW_BYTES ? { type: oracledb.DB_TYPE_BLOB } : definition(oracledb, 'raw', maxSize);
    case 'float':
      return { type: oracledb.DB_TYPE_BINARY_FLOAT };
    case 'double':
      return { type: oracledb.DB_TYPE_BINARY_DOUBLE };
    case 'boolean':
      return { type: oracledb.DB_TYPE_BOOLEAN };
  }
}
