import type { TextRow } from '@millrace/jdbc-base';
import type { ExecuteOptions } from 'oracledb';
import type { OracleDb } from './binds.js';

export type Cell = string | number | boolean | Buffer | null;

/** Set for each call, so that the driver's global settings neither matter to us nor are changed for others. */
export function fetchOptions(oracledb: OracleDb): ExecuteOptions {
  return {
    outFormat: oracledb.OUT_FORMAT_ARRAY,
    maxRows: 0,
    fetchTypeHandler({ dbType }) {
      // As a JavaScript number it would lose every digit past the sixteenth.
      if (dbType === oracledb.DB_TYPE_NUMBER)
        return { type: oracledb.DB_TYPE_VARCHAR, converter: withLeadingZero };
      if (dbType === oracledb.DB_TYPE_CLOB) return { type: oracledb.DB_TYPE_VARCHAR };
      if (dbType === oracledb.DB_TYPE_NCLOB) return { type: oracledb.DB_TYPE_NVARCHAR };
      if (dbType === oracledb.DB_TYPE_BLOB) return { type: oracledb.DB_TYPE_RAW };
      return dbType && { type: dbType };
    },
  };
}

function withLeadingZero(value: unknown): unknown {
  return typeof value === 'string' ? value.replace(/^(?<sign>-?)\./, '$<sign>0.') : value;
}

export function toTextRow(row: readonly Cell[]): TextRow {
  return row.map((cell) => {
    if (cell === null || typeof cell === 'string') return cell;
    return typeof cell === 'object' ? `\\x${cell.toString('hex')}` : String(cell);
  });
}
