import type { Predicate, Scan, ScanRequest, StatementContext } from '@millrace/core';
import { purposeOf, type Database } from '../connection/database.js';
import { checkDefinition } from '../connection/definition.js';
import type { Purpose, Session } from '../connection/session.js';
import type { Connection } from '../dialect/driver.js';
import type { Snapshot } from '../dialect/scanning.js';
import type { SqlTable } from '../dialect/table.js';
import { Readings, type Reading } from './readings.js';
import { selectSql } from './select.js';

export const MOST_PARALLEL_READS = 4;

/** Several queries under one snapshot. Undefined where that is not worth it, or would crowd the pool. */
export async function splitScan(
  database: Database,
  table: SqlTable,
  request: ScanRequest,
  context: StatementContext,
): Promise<Scan | undefined> {
  const { dialect, options, pool } = database;
  const crowded = pool.spare < Math.max(2, options.poolSize / 2);
  const givesFewRows = request.limit !== undefined || request.aggregates || request.filters.some(isLookup);
  if (!dialect.scanning?.split || crowded || givesFewRows) return undefined;
  const purpose = purposeOf('read', context, table.name);
  const leader = await database.openSpare(purpose);
  if (!leader) return undefined;
  const snapshot = await leader
    .run((connection) => dialect.scanning!.split!(connection, table, options.splitSize))
    .catch(async (error: unknown) => {
      await leader.rollbackAndRelease();
      throw error;
    });
  if (!snapshot) {
    await leader.release();
    return undefined;
  }

  const readings = new Readings(database, request.columns.length);
  const reading = (condition: string): Reading =>
    async function* (read) {
      const sql = selectSql(database, table, request, {
        conditions: [condition],
        snapshotClause: snapshot.clause,
      });
      const follower = await follow(database, purpose, snapshot);
      try {
        yield* read(follower ?? leader, sql);
      } finally {
        if (follower) await follower.rollbackAndRelease();
      }
    };
  return {
    splits: snapshot.conditions.map((condition) => ({ read: () => readings.rows(reading(condition)) })),
    parallelism: Math.max(1, Math.min(MOST_PARALLEL_READS, pool.spare)),
    statistics: () => ({ splits: snapshot.conditions.length }),
    async close() {
      await readings.close();
      try {
        if (!dialect.metadata.guard) await checkDefinition(database, leader, table);
      } finally {
        await leader.rollbackAndRelease();
      }
    },
  };
}

export function isLookup(filter: Predicate): boolean {
  return filter.kind === 'in' || (filter.kind === 'compare' && filter.operator === '=');
}

/** The snapshot dies with its leader, so the leader reads only when nobody else can. */
async function follow(
  database: Database,
  purpose: Purpose,
  snapshot: Snapshot<Connection>,
): Promise<Session | undefined> {
  const session = await database.openSpare(purpose);
  if (!session) return undefined;
  try {
    await session.run(async (connection) => snapshot.join?.(connection));
    return session;
  } catch {
    await session.rollbackAndRelease();
    return undefined;
  }
}
