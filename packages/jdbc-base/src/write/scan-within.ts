import type { Scan, ScanRequest, StatementContext } from '@millrace/core';
import type { Database } from '../connection/database.js';
import { checkDefinition } from '../connection/definition.js';
import type { Session } from '../connection/session.js';
import type { SqlTable } from '../dialect/table.js';
import { widthOf } from '../read/aggregates.js';
import { keyLists, narrowByKeys, type KeyScope } from '../read/keys.js';
import { checkedScan } from '../read/readings.js';
import { selectSql, type SelectExtras } from '../read/select.js';

interface Site {
  readonly database: Database;
  readonly session: Session;
  readonly createKeyTable: KeyScope['createKeyTable'] | undefined;
  readonly context: StatementContext;
}

export interface Locking extends Pick<SelectExtras, 'rowId' | 'lockClause'> {
  /** One query takes the locks, and another reads. */
  readonly locksFirst?: boolean;
}

/** Reads a table in a write's transaction, and as few of its rows as the request's keys allow. */
export async function scanWithin(
  { database, session, createKeyTable, context }: Site,
  table: SqlTable,
  request: ScanRequest,
  { rowId, lockClause, locksFirst }: Locking = {},
): Promise<Scan> {
  const { keys } = request;
  const locks = lockClause !== undefined;
  const narrowed =
    keys &&
    createKeyTable &&
    (await narrowByKeys({ database, session, createKeyTable, context }, table, keys, locks));
  const needsLists = !narrowed && (locks || !database.dialect.transactions);
  const lists = keys && needsLists ? await keyLists(database, table, keys) : undefined;
  const queriesWith = (clause?: string): string[] =>
    (lists?.map((list) => ({ conditions: [list] })) ?? [narrowed]).map((narrowing) =>
      selectSql(database, table, request, { ...narrowing, rowId, lockClause: clause }),
    );
  for (const query of locksFirst ? queriesWith(lockClause) : []) {
    await checkDefinition(database, session, table);
    await session.query(`SELECT count(*) FROM ${database.sql.syntax.alias(`(${query})`, 'locked')}`);
  }
  const queries = queriesWith(locksFirst ? undefined : lockClause);
  const width = widthOf(request);
  return checkedScan(database, table, { queries, width }, { acquire: async () => session });
}
