// Moves the few rows that a cascade concerns between the batch, the copy and `replay`.
import {
  indexOfColumn,
  pageOfRows,
  rowsOfPage,
  types,
  type Column,
  type Predicate,
  type RowKind,
  type Value,
} from '@millrace/core';
import { storageType } from '@millrace/duckdb';
import type { BoundTable } from '../catalog/bound-table.js';
import type { Environment } from '../catalog/environment.js';
import { store } from '../jobs/local-table.js';
import { eventsQuery, valueNames, type Events } from './batch.js';
import { readsBack, type Link } from './cascades-links.js';
import type { Cells, Change, Excerpt, Trigger } from './cascades-replay.js';
import type { Followed } from './followed.js';

/** With more rows than this in memory, comparing the tables is the cheaper way. */
export const MOST_ROWS = 200_000;
/** With more values, the whole copy is read. */
const MOST_LISTED = 10_000;

/** The cascades of a batch cannot be worked out. The message completes "…, because". */
export class Untraceable extends Error {}

export function tooMany(): Untraceable {
  return new Untraceable(`changes have cascaded from or into over ${MOST_ROWS} rows at once`);
}

/** Where a child's rows before the batch are. */
export interface Base {
  readonly table: BoundTable;
  /** It is the source's snapshot, and not the copy. */
  readonly isSource: boolean;
}

/** For each link into a child: the values of its first column whose rows are needed. */
export type Wanted = ReadonlyMap<Link, ReadonlyMap<string, Value>>;

const columnOf = ({ columns }: Followed, name: string): string => `c${indexOfColumn(columns, name)}`;

async function select({ runtime }: Environment, sql: string): Promise<Value[][]> {
  const rows: Value[][] = [];
  for await (const page of runtime.pages(`${sql} LIMIT ${MOST_ROWS + 1}`))
    for (const row of rowsOfPage(page)) rows.push(row);
  if (rows.length > MOST_ROWS) throw tooMany();
  return rows;
}

/** The deletes of the parent, and its updates of the columns that the link refers to. */
export async function triggersOf(
  env: Environment,
  { id, key, parent }: Link,
  { parts }: Events,
): Promise<Trigger[]> {
  const names = key.parentColumns.map((name) => columnOf(parent, name));
  const events = `(SELECT kind, place, ${names.join(', ')} FROM (${parts.join(' UNION ALL ')}))`;
  const list = (alias: string): string => names.map((name) => `${alias}.${name}`).join(', ');
  const differs = names.map((name) => `o.${name} IS DISTINCT FROM n.${name}`).join(' OR ');
  const queries = [
    key.onDelete === 'NO ACTION'
      ? []
      : `SELECT place, false, ${list('o')}, ${list('o')} FROM ${events} o WHERE kind = '-D'`,
    key.onUpdate === 'NO ACTION'
      ? []
      : `SELECT n.place, true, ${list('o')}, ${list('n')} FROM ${events} o JOIN ${events} n ON n.place = o.place + 1 WHERE o.kind = '-U' AND (${differs})`,
  ].flat();
  return (await select(env, queries.join(' UNION ALL '))).map(([place, isUpdate, ...values]) => ({
    link: id,
    place: BigInt(place as bigint),
    from: values.slice(0, names.length),
    to: isUpdate ? values.slice(names.length) : undefined,
  }));
}

export interface Extraction {
  readonly child: Followed;
  readonly traced: readonly Column[];
  readonly wanted: Wanted;
  readonly events: Events | undefined;
  readonly base: Base;
}

export async function excerptOf(env: Environment, extraction: Extraction): Promise<Excerpt> {
  const { child, traced, wanted, events } = extraction;
  const list = traced.map(({ name }) => columnOf(child, name)).join(', ');
  const conditions: string[] = [];
  const parts: string[] = [];
  for (const [{ key }, values] of wanted) {
    const column = child.columns.find(({ name }) => name === key.columns[0])!;
    const { sql } = await env.runtime.load([column], {
      form: 'pages',
      pages: [{ rowCount: values.size, columns: [[...values.values()]] }],
    });
    const condition = `coalesce(${columnOf(child, column.name)} IN (${sql}), false)`;
    const found = events?.truncatedAt === undefined ? await scanBase(env, extraction, column, sql) : [];
    // A row that an earlier link has found must not count twice.
    const own = [condition, ...conditions.map((earlier) => `NOT ${earlier}`)].join(' AND ');
    parts.push(...found.map((rows) => `SELECT ${list} FROM (${rows}) WHERE ${own}`));
    conditions.push(condition);
  }
  const changes = events
    ? await select(
        env,
        `SELECT kind, place, ${list} FROM (${eventsQuery(events)}) WHERE ${conditions.join(' OR ')} ORDER BY place`,
      )
    : [];
  return {
    rows: parts.length > 0 ? await select(env, parts.join(' UNION ALL ')) : [],
    changes: changes.map(([kind, place, ...cells]) => ({
      kind: kind as RowKind,
      place: BigInt(place as bigint),
      cells,
    })),
  };
}

/** Queries for at least the rows in which `column` has one of the values, in the source's types. */
async function scanBase(
  env: Environment,
  { child, traced, base }: Extraction,
  column: Column,
  values: string,
): Promise<string[]> {
  const { table, context } = base.table;
  const { columns, deletedAt } = child.mapping;
  const stored = (source: Column): Column => {
    const name = base.isSource ? source.name : columns.find((each) => each.source === source)?.name;
    const found = table.columns.find((each) => each.name === name);
    if (found && readsBack(source, found)) return found;
    throw new Untraceable(
      "a change has cascaded into it, and its copy's types do not tell which rows that has reached",
    );
  };
  const marker = table.columns.filter(({ name }) => !base.isSource && name === deletedAt);
  const read = [...traced.map(stored), ...marker];
  const listed = await select(
    env,
    `SELECT v FROM (SELECT TRY_CAST(v AS ${storageType(stored(column))}) AS v FROM (${values}) r(v)) WHERE v IS NOT NULL`,
  );
  if (listed.length === 0) return [];
  const filter: Predicate = {
    kind: 'in',
    column: stored(column).name,
    values: listed.flat() as Exclude<Value, null>[],
  };
  const isSent =
    listed.length <= MOST_LISTED && (table.gradeFilter?.(filter) ?? 'unsupported') !== 'unsupported';
  const scan = await table.scan(
    { columns: read.map(({ name }) => name), filters: isSent ? [filter] : [] },
    context,
  );
  const casts = traced.map(
    (each, index) => `CAST(s${index} AS ${storageType(each)}) AS ${columnOf(child, each.name)}`,
  );
  const queries: string[] = [];
  try {
    for (const split of scan.splits) {
      const { sql } = await env.runtime.load(read, await split.read());
      const alive = marker.length > 0 ? ` WHERE s${traced.length} IS NULL` : '';
      const rows = `SELECT ${casts.join(', ')} FROM (${sql}) r(${read.map((_, index) => `s${index}`).join(', ')})${alive}`;
      queries.push(
        `FROM ${await store(env, `FROM (${rows}) WHERE ${columnOf(child, column.name)} IN (${values})`)}`,
      );
    }
  } finally {
    await scan.close?.();
  }
  return queries;
}

/** The logged and the worked-out changes together, with their places numbered anew. */
export async function withChanges(
  env: Environment,
  { child, traced, events }: Pick<Extraction, 'child' | 'traced' | 'events'>,
  changes: readonly Change[],
): Promise<Events> {
  const details = [types.string, types.bigint, types.bigint].map((type, index) => ({
    name: `$${index}`,
    type,
  }));
  // A row that leaves columns out keeps its key, and `netOf` takes a `-U` before such a row for a change of the key.
  const needed = changes.filter(({ kind }) => kind !== '-U' || traced.length === child.columns.length);
  const rows = needed.map(({ cells, kind, place }, step): Cells => [...cells, kind, place, BigInt(step + 1)]);
  const columns = [...traced, ...details];
  const { sql } = await env.runtime.load(columns, {
    form: 'pages',
    pages: [pageOfRows(rows, columns.length)],
  });
  const values = child.columns.map((column, index) =>
    traced.includes(column) ? `c${index}` : `CAST(NULL AS ${storageType(column)}) AS c${index}`,
  );
  const omitted = child.columns.flatMap((column, index) => (traced.includes(column) ? [] : index)).join(',');
  const names = valueNames(child).join(', ');
  const all = [
    `SELECT ${values.join(', ')}, kind, place, step, CAST(${omitted ? `'${omitted}'` : 'NULL'} AS VARCHAR) AS omitted
     FROM (${sql}) r(${traced.map(({ name }) => columnOf(child, name)).join(', ')}, kind, place, step)`,
    ...(events ? [`SELECT ${names}, kind, place, 0, omitted FROM (${eventsQuery(events)})`] : []),
  ];
  const table = await store(
    env,
    `SELECT ${names}, kind, row_number() OVER (ORDER BY place, step) AS place, omitted FROM (${all.join(' UNION ALL ')})`,
  );
  return {
    parts: [`SELECT * FROM ${table}`],
    truncatedAt: events?.truncatedAt === undefined ? undefined : 0n,
  };
}
