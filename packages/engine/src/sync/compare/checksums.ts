// Has both servers sum their rows in buckets, so that only the buckets that differ are read.
import { randomInt } from 'node:crypto';
import {
  ignoring,
  isInteger,
  mapConcurrently,
  type Bucketing,
  type BucketSum,
  type EncodedColumn,
  type Predicate,
  type Table,
  type TableExtent,
} from '@millrace/core';
import type { BoundTable } from '../../catalog/bound-table.js';
import { PUSHDOWN } from '../../catalog/settings.js';
import { conjunctsOf } from '../../query/walk.js';
import type { Attempt } from '../../runtime/attempts.js';
import { planText, withTables } from '../nested.js';
import type { ColumnPair, TablePair } from '../pair.js';
import { sourceQuery, tablesOf, targetQuery } from './queries.js';
import type { Side } from './sides.js';

const SIDES = ['source', 'target'] as const;
const BUCKET_ROWS = 256;
/** The least also serves a table whose statistics are far too low. The most bounds the sums that JavaScript holds. */
const LEAST_BUCKETS = 1024;
const MOST_BUCKETS = 16_384;
/** Keys that leave more gaps than this may crowd into a few ranges. */
const MOST_KEYS_PER_ROW = 8;

type BySide<Value> = Readonly<Record<Side, Value>>;

export interface Narrowed {
  /** The rows of the equal buckets, on each side. */
  readonly equalRows: number;
  /** Both tables without those rows. Absent if none is left. */
  readonly rest?: BySide<BoundTable>;
}

export async function narrowByChecksums(attempt: Attempt, pair: TablePair): Promise<Narrowed> {
  const whole = { equalRows: 0, rest: pair };
  const encodings = attempt.settings.get(PUSHDOWN) && commonEncodings(pair);
  const filters = encodings && (await exactFilters(attempt, pair));
  if (!encodings || !filters) return whole;
  const encoded = (side: Side, columns: readonly ColumnPair[]): EncodedColumn[] =>
    columns.map((column) => ({ name: column[side].name, encoding: encodings.get(column)! }));
  const bucketings = await chooseBucketing(pair, encoded);
  const salt = randomInt(2 ** 31);
  attempt.progress({ phase: 'compute', table: pair.target.label, rows: 0 });
  const sums = await onBothSides((side) => {
    const { table, context } = pair[side];
    const columns = encoded(side, pair.columns);
    return table.checksums!.sum(
      { columns, bucketing: bucketings[side], filters: filters[side], salt },
      context,
    );
  }).catch(ignoring('NOT_SUPPORTED'));
  if (!sums) return whole;

  const equal = equalBuckets(sums);
  const equalRows = rowsIn(sums.source.filter(({ bucket }) => equal.has(bucket)));
  const all = [...sums.source, ...sums.target];
  const differing = [...new Set(all.map(({ bucket }) => bucket))].filter((bucket) => !equal.has(bucket));
  if (differing.length === 0) return { equalRows };
  // Where more than half of the rows are left, a plain scan is the faster.
  if (4 * equalRows < rowsIn(all)) return whole;
  const rest = (side: Side): BoundTable => withBuckets(pair[side], bucketings[side], differing);
  return { equalRows, rest: { source: rest('source'), target: rest('target') } };
}

async function onBothSides<Result>(work: (side: Side) => Promise<Result>): Promise<BySide<Result>> {
  const [source, target] = await mapConcurrently(SIDES, 2, work);
  return { source: source!, target: target! };
}

function commonEncodings(pair: TablePair): Map<ColumnPair, string> | undefined {
  const [source, target] = SIDES.map((side) => pair[side].table.checksums);
  if (!source || !target || pair.columns.length === 0) return undefined;
  const encodings = new Map<ColumnPair, string>();
  for (const column of pair.columns) {
    if (column.expression !== undefined) return undefined;
    const offered = target.encodings(column.target.name);
    const encoding = source.encodings(column.source.name).find((each) => offered.includes(each));
    if (encoding === undefined) return undefined;
    encodings.set(column, encoding);
  }
  return encodings;
}

/** Undefined unless each server can pick exactly the rows that count. */
async function exactFilters(
  attempt: Attempt,
  pair: TablePair,
): Promise<BySide<readonly Predicate[]> | undefined> {
  const unmarked: Predicate[] =
    pair.deletedAt === undefined ? [] : [{ kind: 'is-null', column: pair.deletedAt }];
  if (unmarked.some((filter) => pair.target.table.gradeFilter?.(filter) !== 'exact')) return undefined;
  if (pair.where === undefined) return { source: [], target: unmarked };
  return withTables(attempt, tablesOf(pair), async (inner) => {
    const source = await pushedDown(inner, sourceQuery(pair));
    const target = pair.filtersTarget ? await pushedDown(inner, targetQuery(pair)) : unmarked;
    return source && target && { source, target };
  });
}

async function pushedDown(attempt: Attempt, sql: string): Promise<readonly Predicate[] | undefined> {
  const { query, scans } = await planText(attempt, sql);
  const isExact =
    query.kind === 'select' && conjunctsOf(query.where).every((each) => scans.applied.has(each));
  return isExact ? scans.requestFor([...scans.reads][0]!).filters : undefined;
}

/** Ranges are cheaper to sum, and an index finds their rows. A hash spreads any key. */
async function chooseBucketing(
  pair: TablePair,
  encoded: (side: Side, columns: readonly ColumnPair[]) => EncodedColumn[],
): Promise<BySide<Bucketing>> {
  const key = pair.key.map((name) => pair.columns.find(({ target }) => target.name === name)!);
  const leading =
    key[0] && isInteger(key[0].source.type) && isInteger(key[0].target.type) ? key[0] : undefined;
  const extents = await onBothSides((side) =>
    pair[side].table.checksums!.extent(leading?.[side].name, pair[side].context),
  );
  const rows = Math.max(...SIDES.map((side) => extents[side].estimatedRows ?? 0));
  const count = Math.min(MOST_BUCKETS, Math.max(LEAST_BUCKETS, Math.ceil(rows / BUCKET_ROWS)));
  const width = leading && rangeWidth(extents, rows, key.length === 1 ? undefined : count);
  const bucketing = (side: Side): Bucketing =>
    width
      ? { by: 'range', column: leading[side].name, width }
      : { by: 'hash', columns: encoded(side, key.length > 0 ? key : pair.columns), count };
  return { source: bucketing('source'), target: bucketing('target') };
}

/** `count` is the number of buckets wanted of a column that only leads the key, and so may have few values. */
function rangeWidth(
  { source, target }: BySide<TableExtent>,
  rows: number,
  count?: number,
): bigint | undefined {
  if (!source.range || !target.range) return undefined;
  const ends = [source.range, target.range].flatMap(({ min, max }) => [min, max]);
  const span = Number(ends.reduce((a, b) => (a > b ? a : b)) - ends.reduce((a, b) => (a < b ? a : b))) + 1;
  if (span > MOST_KEYS_PER_ROW * Math.max(rows, MOST_BUCKETS * BUCKET_ROWS)) return undefined;
  if (count === undefined) return BigInt(Math.max(BUCKET_ROWS, Math.ceil(span / MOST_BUCKETS)));
  return span < count ? undefined : BigInt(Math.ceil(span / count));
}

function equalBuckets({ source, target }: BySide<readonly BucketSum[]>): Set<bigint> {
  const theirs = new Map(target.map((each) => [each.bucket, each]));
  const isEqual = ({ bucket, rows, sum }: BucketSum): boolean =>
    theirs.get(bucket)?.rows === rows && theirs.get(bucket)?.sum === sum;
  return new Set(source.filter(isEqual).map(({ bucket }) => bucket));
}

function rowsIn(sums: readonly BucketSum[]): number {
  return sums.reduce((total, { rows }) => total + rows, 0);
}

function withBuckets(bound: BoundTable, bucketing: Bucketing, buckets: readonly bigint[]): BoundTable {
  const { table } = bound;
  const narrowed: Table = {
    columns: table.columns,
    primaryKey: table.primaryKey,
    gradeFilter: table.gradeFilter?.bind(table),
    scan: (request, context) => table.checksums!.scan(request, bucketing, buckets, context),
  };
  return { ...bound, table: narrowed };
}
