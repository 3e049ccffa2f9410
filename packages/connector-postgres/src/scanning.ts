import type { Scanning, Snapshot } from '@millrace/jdbc-base';
import { guard } from './catalog/guard.js';
import type { PostgresTable } from './catalog/metadata.js';
import { familyOf } from './catalog/queries.js';
import type { PostgresConnection } from './driver/connection.js';
import { quoteRelation, quoteTable, quoteText } from './sql.js';

const MOST_SPLITS = 256;
/** Earlier versions read the whole table for each range of blocks. */
const RANGE_SCANS_SINCE = 140_000;
/** Stands in for the statistics of a table that has never been analysed. */
const GUESSED_ROW_BYTES = 80;
export const BEGIN_READING = 'BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY';

const SIZE = `${familyOf('$1')}
SELECT sum(bytes), max(bytes) / block, sum(bytes * CASE WHEN reltuples > 0 AND relpages > 0
  THEN reltuples / relpages / block ELSE 1.0 / ${GUESSED_ROW_BYTES} END)
FROM family JOIN pg_class USING (oid), pg_relation_size(oid) bytes, CAST(current_setting('block_size') AS int) block
WHERE oid = $1 OR NOT $2 GROUP BY block`;

export function scanning(copy: boolean): Scanning<PostgresConnection, PostgresTable> {
  return {
    csv: copy ? (connection, sql, guard) => connection.copyOut(sql, guard) : undefined,
    rows: (connection, sql, guard) => connection.rows(sql, guard),
    estimateRows: async (connection, table) =>
      isStored(table) ? (await sizeOf(connection, table)).rows : Infinity,
    split,
    aggregates: true,
  };
}

function isStored({ facts }: PostgresTable): boolean {
  return (
    facts !== undefined && facts.kind !== 'view' && facts.kind !== 'foreign table' && !facts.foreignParts
  );
}

/** `blocks` is the length of the longest partition. */
async function sizeOf(
  connection: PostgresConnection,
  { facts, only = false }: PostgresTable,
): Promise<Record<'bytes' | 'blocks' | 'rows', number>> {
  const [bytes = 0, blocks = 0, rows = 0] =
    (await connection.sendWithLockLimit(SIZE, [facts!.oid, String(only)])).rows[0]?.map(Number) ?? [];
  return { bytes, blocks, rows };
}

export function canBeCut(table: PostgresTable): boolean {
  const { facts } = table;
  return (
    facts?.mayReadWhole === true &&
    facts.version >= RANGE_SCANS_SINCE &&
    isStored(table) &&
    // A policy may read other tables, which could not be locked before the snapshot.
    !facts.rowSecurity &&
    facts.kind !== 'materialized view'
  );
}

/** They are read through the parent, so that its grants and policies hold for every partition. */
export function blockRanges(blocks: number, most: number): string[] | undefined {
  const count = Math.min(MOST_SPLITS, blocks, most);
  if (count < 2) return undefined;
  const start = (index: number): string => `'(${Math.floor((blocks * index) / count)},0)'::tid`;
  // The last range is open, since the table may have grown.
  return Array.from({ length: count }, (_, index) =>
    index === count - 1
      ? `t.ctid >= ${start(index)}`
      : `t.ctid >= ${start(index)} AND t.ctid < ${start(index + 1)}`,
  );
}

/** A lock does not keep a new partition out, and only later queries would see its rows. `members` is an array of oids. */
export function amongFamily(members: string): string {
  return `t.tableoid = ANY (${quoteText(members)}::oid[])`;
}

async function split(
  connection: PostgresConnection,
  table: PostgresTable,
  splitBytes: number,
): Promise<Snapshot<PostgresConnection> | undefined> {
  if (!canBeCut(table)) return undefined;
  const { bytes, blocks } = await sizeOf(connection, table);
  const ranges = blockRanges(blocks, Math.ceil(bytes / splitBytes));
  if (!ranges) return undefined;

  // After a TRUNCATE the table would look empty to the snapshot, so the lock comes first.
  const lock = `LOCK TABLE ${quoteRelation(table)} IN ACCESS SHARE MODE`;
  const begin = `${BEGIN_READING}; ${connection.lockLimit}`;
  connection.inTransaction = true;
  const family = `${familyOf(`${quoteText(quoteTable(table.name))}::regclass`)} SELECT array_agg(oid) FROM family`;
  const { rows } = await connection.send(
    `${begin}${lock}; ${guard(table)}; SELECT pg_export_snapshot(), (${family})`,
  );
  const [snapshot, members] = rows[0]!;
  const known = table.facts!.hasChildren ? ` AND ${amongFamily(members!)}` : '';
  return {
    conditions: ranges.map((range) => range + known),
    async join(follower) {
      // Waiting behind DDL that itself waits for the leader would never end.
      await follower.send(
        `${BEGIN_READING}; SET TRANSACTION SNAPSHOT ${quoteText(snapshot!)}; ${lock} NOWAIT`,
      );
    },
  };
}
