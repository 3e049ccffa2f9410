// A table as a snapshot has it, brought forward by the events that followed. It can so be compared with a copy that
// stands at any later position of the log.
import {
  isCarriedAsText,
  isInteger,
  mapConcurrently,
  type Checksums,
  type Predicate,
  type Scan,
  type ScanRequest,
  type Table,
  type Value,
} from '@millrace/core';
import { scanOfQuery } from '@millrace/duckdb';
import type { Environment } from '../catalog/environment.js';
import { store } from '../jobs/local-table.js';
import { eventsQuery, valueNames, type Events } from './batch.js';
import { Unfollowable, type Followed } from './followed.js';
import { identityOf, netOf } from './net.js';

/** With more rows touched, few buckets would be left equal. */
const MOST_TOUCHED = 10_000;

/** The mapping's source must be the snapshot's table, unless the events begin by emptying it. */
export async function advancedTable(
  env: Environment,
  followed: Followed,
  events: Events | undefined,
): Promise<Table> {
  const { table, context } = followed.mapping.source;
  if (!events) return table;
  const whole: ScanRequest = { columns: followed.columns.map(({ name }) => name), filters: [] };
  const advance = async (request: ScanRequest, scan: Scan): Promise<Scan> => {
    const rows = await advancedRows(env, followed, await loadScan(env, followed, scan), eventsQuery(events));
    const sql = `SELECT ${request.columns.map((name) => `c${whole.columns.indexOf(name)}`).join(', ')} FROM (${rows})`;
    return scanOfQuery(() => ({ kind: 'table', sql }));
  };
  const shape = { columns: table.columns, primaryKey: table.primaryKey };
  if (events.truncatedAt !== undefined)
    return { ...shape, scan: (request) => advance(request, { splits: [] }) };

  const { checksums } = table;
  const touched = checksums && (await touchedRows(env, followed, eventsQuery(events)));
  return {
    ...shape,
    scan: async (request) => advance(request, await table.scan(whole, context)),
    hidesRows: table.hidesRows?.bind(table),
    checksums: touched && {
      encodings: (column) => checksums.encodings(column),
      extent: (column) => checksums.extent(column, context),
      sum: async (request) =>
        withUnequalSums(
          await checksums.sum(request, context),
          await checksums.sum({ ...request, filters: [touched] }, context),
        ),
      scan: async (request, bucketing, buckets) =>
        advance(request, await checksums.scan(whole, bucketing, buckets, context)),
    },
  };
}

type Sums = Awaited<ReturnType<Checksums['sum']>>;

/** The buckets of the touched rows get a sum that no copy has. So does one more, or new rows alone would not be read. */
function withUnequalSums(all: Sums, touched: Sums): Sums {
  const buckets = new Set([0n, ...touched.map(({ bucket }) => bucket)]);
  const rows = new Map(all.map((each) => [each.bucket, each.rows]));
  return [
    ...all.filter(({ bucket }) => !buckets.has(bucket)),
    ...Array.from(buckets, (bucket) => ({ bucket, rows: rows.get(bucket) ?? 0, sum: -1n })),
  ];
}

/** A filter that the server can apply, and that at least the rows which the events change or remove meet. */
async function touchedRows(
  env: Environment,
  followed: Followed,
  events: string,
): Promise<Predicate | undefined> {
  const { columns, logging, mapping } = followed;
  const candidates = columns.filter(
    (column) =>
      (logging.key?.includes(column.name) ?? true) &&
      !isCarriedAsText(column) &&
      (isInteger(column.type) || ['uuid', 'string', 'date', 'decimal'].includes(column.type.kind)),
  );
  for (const column of candidates.slice(0, 3)) {
    const rows = await env.runtime.query(
      `SELECT DISTINCT c${columns.indexOf(column)} AS value FROM (${events}) LIMIT ${MOST_TOUCHED + 1}`,
    );
    const values = rows
      .map(({ value }) => value)
      .filter((value): value is Exclude<Value, null> => value !== null);
    if (rows.length > MOST_TOUCHED || values.length === 0) continue;
    const listed: Predicate = { kind: 'in', column: column.name, values };
    const filter: Predicate =
      values.length === rows.length
        ? listed
        : { kind: 'or', operands: [listed, { kind: 'is-null', column: column.name }] };
    if (mapping.source.table.gradeFilter?.(filter) === 'exact') return filter;
  }
  return undefined;
}

async function loadScan(
  { runtime }: Environment,
  { columns, mapping }: Followed,
  scan: Scan,
): Promise<string[]> {
  try {
    return await mapConcurrently(scan.splits, scan.parallelism ?? 1, async (split) => {
      const { sql } = await runtime.load(columns, await split.read(), { owner: mapping.source.label });
      return sql;
    });
  } finally {
    await scan.close?.();
  }
}

async function advancedRows(
  env: Environment,
  followed: Followed,
  parts: readonly string[],
  events: string,
): Promise<string> {
  const { key } = followed.logging;
  const values = valueNames(followed).join(', ');
  const base = [`SELECT ${values} FROM (${events}) WHERE false`, ...parts].join(' UNION ALL ');
  const identity = identityOf(followed, key);
  const keyed = (rows: string): string =>
    `SELECT *, ${identity.map((sql, index) => `${sql} AS key${index}`).join(', ')} FROM (${rows})`;
  const equal = identity.map((_, index) => `b.key${index} IS NOT DISTINCT FROM e.key${index}`).join(' AND ');
  const join = (kind: string): string =>
    `SELECT ${values} FROM (${keyed(base)}) b ${kind} JOIN (${keyed(events)}) e ON ${equal}`;
  const before = await store(
    env,
    `SELECT *, '+I' AS kind, -2 * row_number() OVER () AS place, CAST(NULL AS VARCHAR) AS omitted FROM (${join('SEMI')})`,
  );
  const { alive, lacking } = await netOf(
    env,
    followed,
    `SELECT * FROM ${before} UNION ALL SELECT * FROM (${events})`,
    { key },
  );
  if (lacking.length > 0) throw new Unfollowable([followed.name], 'the log has left out a value');
  return `FROM ${await store(env, `${join('ANTI')} UNION ALL SELECT ${values} FROM (${alive})`)}`;
}
