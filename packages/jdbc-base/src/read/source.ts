import type { Scan, ScanRequest, StatementContext } from '@millrace/core';
import { purposeOf, type Database } from '../connection/database.js';
import { checkDefinition, throwIfChanged } from '../connection/definition.js';
import type { Session } from '../connection/session.js';
import type { SqlTable } from '../dialect/table.js';
import { widthOf } from './aggregates.js';
import { checkedScan, type SessionLender } from './readings.js';
import { selectSql } from './select.js';

/** A table and where it is read: on any connection of the catalog, or in a snapshot. */
export interface TableSource {
  readonly database: Database;
  readonly table: SqlTable;
  /** On the alias `t`, for every query. */
  readonly conditions: readonly string[];
  lender(context: StatementContext): SessionLender;
}

/** Each query has a connection of its own, and sees the table as it then is. */
export function liveSource(database: Database, table: SqlTable): TableSource {
  const { scanning } = database.dialect;
  return {
    database,
    table,
    conditions: [],
    lender: (context) => ({
      async acquire() {
        const session = await database.open(purposeOf('read', context, table.name));
        try {
          if (scanning?.begin) await session.run((connection) => scanning.begin!(connection));
          return session;
        } catch (error) {
          await session.rollbackAndRelease();
          throw error;
        }
      },
      release: (session) => (scanning?.begin ? session.rollbackAndRelease() : session.release()),
    }),
  };
}

/** One query, for the rows that also meet `conditions`. */
export function scanOf(
  source: TableSource,
  request: ScanRequest,
  conditions: readonly string[],
  context: StatementContext,
): Scan {
  const { database, table } = source;
  const sql = selectSql(database, table, request, { conditions: [...source.conditions, ...conditions] });
  const width = widthOf(request);
  return checkedScan(database, table, { queries: [sql], width }, source.lender(context));
}

/** Streams a query of the table that is no scan. It ends without an error only if the table is as it was described. */
export async function* readChecked<Item>(
  source: TableSource,
  sql: string,
  context: StatementContext,
  read: (session: Session, guard: string | undefined) => AsyncIterable<Item>,
): AsyncGenerator<Item> {
  const { database, table } = source;
  const guard = database.dialect.metadata.guard?.(table, sql);
  const lender = source.lender(context);
  const session = await lender.acquire();
  try {
    try {
      yield* read(session, guard);
    } catch (error) {
      if (!guard) await checkDefinition(database, session, table).catch(throwIfChanged);
      throw error;
    }
    if (!guard) await checkDefinition(database, session, table);
    await lender.confirm?.(session);
  } finally {
    await lender.release?.(session);
  }
}
