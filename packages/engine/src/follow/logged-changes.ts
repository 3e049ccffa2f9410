// Turns a table's net change into the copy's, without reading the copy.
import { quoteIdentifier, types, type Column, type SchemaStructure } from '@millrace/core';
import { quoteString, storageType } from '@millrace/duckdb';
import type { BoundTable } from '../catalog/bound-table.js';
import { localTable } from '../jobs/local-table.js';
import { hasSpellings } from '../plan/key-types.js';
import type { Attempt } from '../runtime/attempts.js';
import { constraintsOf, isWritable, type TableChanges, type Unread } from '../sync/changes.js';
import { changedRows, extraRows } from '../sync/compare/find-difference.js';
import { tablesOf } from '../sync/compare/queries.js';
import { readSides, sameKeys, type Sides } from '../sync/compare/sides.js';
import { mentionedIn, pairOf } from '../sync/mapping.js';
import { withTables } from '../sync/nested.js';
import type { SyncOptions } from '../sync/options.js';
import type { ColumnPair, TablePair } from '../sync/pair.js';
import { valueNames } from './batch.js';
import { sharesKey, Unfollowable, type Followed } from './followed.js';
import { hasMoves, netOf, type Net } from './net.js';

const GONE = 'gone$';
const flagOf = (index: number): string => `has$${index}`;

export interface LoggedChanges extends TableChanges {
  readonly unread: Unread;
  /** The changed and the removed rows in one table, for a target that takes them in one write. */
  readonly all: BoundTable;
  /** Says which are removed. */
  readonly goneColumn: string;
  /** The table in DuckDB that has those rows. Where some are removed, each has its key as `converted<n>`, and `unmatched`. */
  readonly stored: string;
  /** How many of the changed rows are new. Given only if they are whole rows, and all that has happened to the table. */
  readonly newRows: number | undefined;
  /** Whether an update has changed a row's key. */
  hasMoves(): Promise<boolean>;
}

export function isLogged(changes: TableChanges): changes is LoggedChanges {
  return changes.unread !== undefined;
}

export interface Destination {
  readonly target: BoundTable;
  readonly options: SyncOptions;
  readonly structure: SchemaStructure | undefined;
}

export async function loggedChanges(
  attempt: Attempt,
  followed: Followed,
  events: string,
  { target, options, structure }: Destination,
): Promise<LoggedChanges> {
  const { name, logging } = followed;
  const mapping = { ...followed.mapping, existing: target, source: unreadable(followed) };
  const whole = pairOf(mapping, target);
  const columns = whole.columns.filter(
    (each) => isWritable(target, each.target) || whole.key.includes(each.target.name),
  );
  if (
    whole.columns.length < mapping.columns.length ||
    columns.some(({ source }) => !followed.columns.includes(source))
  )
    throw new Unfollowable([name], "the copy's columns have changed");
  const pair = { ...whole, columns };
  const isKeyed = pair.key.length > 0;
  const net = await netOf(attempt, followed, events, {
    key: isKeyed ? logging.key : undefined,
    keepsOldRows: !sharesKey(mapping, logging),
  });
  const presences = presencesOf(followed, pair, net);
  const flags = [GONE, ...net.lacking.map(flagOf)];
  const alive = `SELECT ${[...valueNames(followed), 'false', ...net.lacking.map((index) => `has${index}`)].join(', ')} FROM (${net.alive})`;
  // A row that no longer meets the condition leaves the copy too.
  const leaving = [net.dead, isKeyed && pair.where !== undefined && net.hasUpdates ? net.alive : undefined]
    .flatMap((rows) =>
      rows && options.deletes !== 'keep' ? `SELECT ${valueNames(followed).join(', ')} FROM (${rows})` : [],
    )
    .join(' UNION ALL ');

  const table = await attempt.runtime.tableName();
  const [sides, count] = await convert(attempt, followed, pair, alive, flags, async (inner, sides) => {
    const values = sides.columns.map((_, index) => `given${index} AS source${index}`);
    const keys = sides.matched.map(
      (index) => `common${index} AS converted${index}, common${index} AS target${index}`,
    );
    const list = [
      "'missing' AS verdict",
      ...values,
      ...(isKeyed || leaving ? keys : []),
      ...(leaving ? (isKeyed ? sides.keys : ['unmatched']) : []),
    ];
    const rows = leaving ? sides.source : sides.values.source;
    return [
      sides,
      await inner.runtime.run(`CREATE TABLE ${table} AS SELECT ${list.join(', ')} FROM (${rows})`),
    ] as const;
  });
  const removal = isKeyed
    ? { ...pair, where: undefined, columns: sides.matched.map((index) => columns[index]!) }
    : pair;
  const removed = !leaving
    ? 0
    : await convert(attempt, followed, removal, leaving, [], (inner, own) =>
        inner.runtime.run(
          `INSERT INTO ${table} BY NAME ${removedQuery(table, sides, own, { isKeyed, gone: columns.length })}`,
        ),
      );

  const matched = { ...sides, matched: sides.matched.filter((index) => index < columns.length) };
  const extras = removed > 0 ? extraRows(pair, matched, table) : undefined;
  const marks = extras && options.deletes === 'mark';
  const rowsWhere = (condition?: string): BoundTable =>
    withPresences(changedRows(attempt, pair, sides, table, condition), flags, presences);
  const mayUpdate = count > 0 && (net.hasUpdates || net.dead !== undefined);
  const mayInsert =
    net.hasInserts || net.dead !== undefined || pair.where !== undefined || !sharesKey(mapping, logging);
  const isPartial = presences.size > 0 || pair.deletedAt !== undefined || pair.filtersTarget === true;
  const hasLost = removed > 0 || (net.dead !== undefined && options.deletes === 'keep');
  const isMirror = !isPartial && !hasLost && pair.where === undefined && sharesKey(mapping, logging);
  return {
    name,
    mapping,
    pair,
    difference: {
      sourceRows: count,
      targetRows: 0,
      missing: mayInsert ? count : 0,
      different: mayInsert ? 0 : count,
      extra: marks ? 0 : removed,
      changed: count > 0 ? rowsWhere() : undefined,
      extras: marks ? undefined : extras,
      differingColumns: columns.flatMap(({ target: column }) =>
        mayUpdate && isKeyed && !column.generated && !pair.key.includes(column.name) ? column.name : [],
      ),
      examples: [],
    },
    marked: marks ? { count: removed, keys: extras } : undefined,
    isPartial,
    ...constraintsOf(structure, target),
    unread: {
      ...conditionsOf(pair, net),
      removed: 0,
      removesLast:
        removed > 0 &&
        count > 0 &&
        columns.some((each) => pair.key.includes(each.target.name) && hasSpellings(each.target)),
    },
    all: rowsWhere('true'),
    goneColumn: GONE,
    stored: table,
    newRows: isMirror ? net.growth : undefined,
    hasMoves: async () =>
      net.hasUpdates &&
      (!sharesKey(mapping, logging) || (await hasMoves(attempt, followed, events, logging.key!))),
  };
}

/** The source has moved on, so a write that falls back on reading it must fail. */
function unreadable({ name, mapping: { source } }: Followed): BoundTable {
  const { columns, primaryKey } = source.table;
  const scan = (): never => {
    throw new Unfollowable([name], 'the copy cannot remove just one of several equal rows');
  };
  return { ...source, table: { columns, primaryKey, scan } };
}

/** Works on the rows as a comparison would see them: mapped, filtered, and converted to the copy's types. */
function convert<Result>(
  attempt: Attempt,
  followed: Followed,
  pair: TablePair,
  rows: string,
  flags: readonly string[],
  work: (inner: Attempt, sides: Sides) => Promise<Result>,
): Promise<Result> {
  const more = flags.map((name): Column => ({ name, type: types.boolean }));
  const columns: ColumnPair[] = [
    ...pair.columns,
    ...more.map((column) => ({ source: column, target: column })),
  ];
  const theirs = columns.map(({ target }) => target);
  const none = `SELECT ${theirs.map((column) => `CAST(NULL AS ${storageType(column)})`).join(', ')} WHERE false`;
  const tables = {
    source: localTable(pair.source, [...followed.columns, ...more], () => rows),
    target: localTable(pair.target, theirs, () => none),
  };
  const own = { ...pair, columns, filtersTarget: false, deletedAt: undefined };
  return withTables(attempt, tablesOf(tables), async (inner) => work(inner, await readSides(inner, own)));
}

/** `table` has the changed rows, as `changed` has them. A value that does not fit the copy cannot be in it. */
function removedQuery(
  table: string,
  changed: Sides,
  own: Sides,
  { isKeyed, gone }: { isKeyed: boolean; gone: number },
): string {
  const values = own.columns.map((_, index) => {
    const place = changed.matched[index]!;
    return `given${index} AS source${place}, common${index} AS converted${place}, common${index} AS target${place}`;
  });
  const list = `'extra' AS verdict, true AS source${gone}, unmatched, ${values.join(', ')}`;
  if (!isKeyed) return `SELECT ${list} FROM (${own.source}) WHERE unmatched = 0`;
  const renamed = changed.keys.map((key, index) => `${key} AS ${own.keys[index]}`);
  return `SELECT DISTINCT ON (${own.keys.join(', ')}) ${list} FROM (${own.source}) o
    ANTI JOIN (SELECT ${renamed.join(', ')} FROM ${table}) c ON ${sameKeys(own.keys, 'o', 'c')} WHERE o.unmatched = 0`;
}

/** For each column of the copy that some row leaves as it is: the flag that says whether a row has it. */
function presencesOf(followed: Followed, pair: TablePair, { lacking }: Net): Map<string, string> {
  const { name, mapping, columns } = followed;
  const isLacking = (column: Column): boolean => lacking.includes(columns.indexOf(column));
  const refusal = new Unfollowable([name], 'the log has left out a long value that an option computes on');
  if (mentionedIn(mapping, pair.where).some(isLacking)) throw refusal;
  const presences = new Map<string, string>();
  for (const { source, target, expression } of pair.columns) {
    const inputs = new Set(expression === undefined ? [source] : mentionedIn(mapping, expression));
    const input = [...inputs].find(isLacking);
    if (input && (inputs.size > 1 || pair.key.includes(target.name))) throw refusal;
    if (input) presences.set(target.name, flagOf(columns.indexOf(input)));
  }
  return presences;
}

function withPresences(
  rows: BoundTable,
  flags: readonly string[],
  presences: ReadonlyMap<string, string>,
): BoundTable {
  const columns = rows.table.columns.map((column) => ({
    ...column,
    hidden: flags.includes(column.name),
    presence: presences.get(column.name),
  }));
  return { ...rows, lacksValues: presences.size > 0, table: { ...rows.table, columns, locate: undefined } };
}

/** What a comparison would have found out by reading the copy is left to the writes. */
function conditionsOf(pair: TablePair, { lacking }: Net): Pick<Unread, 'inserts' | 'updates' | 'removes'> {
  const failing = (condition: string, message: string): string =>
    `CASE WHEN ${condition} THEN error(${quoteString(message)}) ELSE true END`;
  const fixed = pair.columns.flatMap(({ target: { name, generated } }) =>
    generated && !pair.key.includes(name) ? quoteIdentifier(name) : [],
  );
  // The condition knows the columns by the source's names.
  const renamed = pair.columns.map(
    ({ source, target }) => `t.${quoteIdentifier(target.name)} AS ${quoteIdentifier(source.name)}`,
  );
  const alias = quoteIdentifier(pair.source.name.table);
  const removable = [
    pair.deletedAt === undefined ? [] : `t.${quoteIdentifier(pair.deletedAt)} IS NULL`,
    pair.filtersTarget
      ? `EXISTS (SELECT 1 FROM (SELECT ${renamed.join(', ')}) AS ${alias} WHERE (${pair.where}\n))`
      : [],
  ].flat();
  return {
    inserts:
      lacking.length === 0
        ? undefined
        : failing(
            lacking.map((index) => `NOT s.${quoteIdentifier(flagOf(index))}`).join(' OR '),
            'The log has left out a long value of a row that the copy lacks',
          ),
    updates:
      fixed.length === 0
        ? undefined
        : failing(
            fixed.map((name) => `t.${name} IS DISTINCT FROM s.${name}`).join(' OR '),
            'A row has got another value in a column that is GENERATED ALWAYS',
          ),
    removes: removable.join(' AND ') || undefined,
  };
}
