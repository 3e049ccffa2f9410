import { MillraceError, type ScanRequest } from '@millrace/core';
import type { Database } from '../connection/database.js';
import type { RowIdColumn } from '../dialect/merging.js';
import type { SqlColumn, SqlTable } from '../dialect/table.js';
import { Filters, where } from '../sql/filters.js';
import { aggregateSql } from './aggregates.js';

export interface SelectExtras {
  /** Columns that the request may name beside the table's. */
  readonly rowId?: readonly RowIdColumn[];
  readonly conditions?: readonly string[];
  /** In place of the table, a join in which it has the alias `t`. */
  readonly from?: string;
  readonly snapshotClause?: string | undefined;
  readonly lockClause?: string | undefined;
}

export function selectSql(
  database: Database,
  table: SqlTable,
  request: ScanRequest,
  { rowId = [], conditions = [], from: join, snapshotClause, lockClause }: SelectExtras = {},
): string {
  const { sql } = database;
  const known = [...rowId, ...table.columns];
  const { list, keys } = request.aggregates
    ? aggregateSql(database, table, request)!
    : { list: request.columns.map((name) => sql.asText(columnNamed(known, name), 't.')), keys: [] };
  const groupBy = keys.length > 0 ? ` GROUP BY ${keys.join(', ')}` : '';
  const from = join ?? sql.syntax.alias([sql.relation(table), snapshotClause].filter(Boolean).join(' '), 't');
  const filters = new Filters(sql, table).conditions(request.filters);
  // The limit is only advice, and some databases cannot both limit and lock.
  const ending = lockClause ?? (request.limit === undefined ? undefined : sql.syntax.limit(request.limit));
  return `SELECT ${list.join(', ')} FROM ${from}${where([...filters, ...conditions])}${groupBy}${ending ? ` ${ending}` : ''}`;
}

export function columnNamed<C extends SqlColumn>(columns: readonly C[], name: string): C {
  const column = columns.find((candidate) => candidate.name === name);
  if (column) return column;
  throw new MillraceError('COLUMN_NOT_FOUND', `The table has no column ${name}`);
}
