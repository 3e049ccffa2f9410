import {
  hasCode,
  LOCK_TIMEOUT,
  NO_CHANGES,
  type Declined,
  type Joined,
  type MillraceError,
  type RowSource,
  type StatementContext,
} from '@millrace/core';
import type { Database } from '../../connection/database.js';
import { checkDefinition, withDefinitionChecked } from '../../connection/definition.js';
import { undoable } from '../../connection/savepoint.js';
import type { Session } from '../../connection/session.js';
import type { SqlTable } from '../../dialect/table.js';
import { stagedName } from '../../staging/layout.js';
import { stage, stagingLoad } from '../../staging/load.js';
import type { TemporaryStaging } from '../../staging/temporary-staging.js';
import { changesOldRows, plus, SetBasedChanges, type ChangeSet } from '../change-set.js';
import { lockBeforeWriting } from '../locks.js';
import { inApplyOrder, type Target } from '../target.js';
import { FEW_ROWS } from './own-merge.js';
import { LOADED, type ChangesQuery, type JoinPlan, type WholeStatement } from './plan.js';
import { decline, Untranslatable } from './translation.js';

export interface JoinSite {
  readonly database: Database;
  readonly session: Session;
  readonly context: StatementContext;
  readonly target: Target;
  readonly temporary: TemporaryStaging | undefined;
  /** A rival has changed its rows before, so this time they are locked first. */
  readonly contended: boolean;
  readonly watched: readonly string[];
}

export interface Found extends Joined {
  /** Makes them, unless that is done. */
  readonly changes: ChangeSet;
  /** How many rows it has yet to update or delete. */
  readonly pending: number;
}

/** The engine meets such a fault again, and says which value or row is to blame. Or else it was this plan's alone. */
const OWN_FAULTS = [
  'INVALID_VALUE',
  'INVALID_STATEMENT',
  'CONSTRAINT_VIOLATION',
  'NOT_SUPPORTED',
  'LIMIT_EXCEEDED',
  'PERMISSION_DENIED',
  'EXTERNAL_ERROR',
] as const;

function isOwnFault({ session }: JoinSite, error: unknown): error is MillraceError {
  return hasCode(error, ...OWN_FAULTS) && !error.retryable && session.ready;
}

/** A MERGE has met a rival, or a source row that matches several rows. */
class Miscounted extends Error {}

export async function runJoin(site: JoinSite, plan: JoinPlan, rows?: RowSource): Promise<Found | Declined> {
  const { database, session, target } = site;
  const checked = <T>([table, ...others]: readonly SqlTable[], work: () => Promise<T>): Promise<T> =>
    table ? withDefinitionChecked(database, session, table, () => checked(others, work)) : work();
  const run = async (): Promise<Found> => {
    if (plan.kind === 'statement') return checked([target.table], () => runStatement(site, plan));
    const loaded = plan.loaded && (await load(site, plan, rows!));
    const find = (contended: boolean): Promise<Found> =>
      findChanges({ ...site, contended }, plan, loaded ?? '');
    return checked([target.table, ...plan.tables], async () => {
      if (!plan.merge || site.contended || rows!.rowCount <= FEW_ROWS) return find(site.contended);
      try {
        return await undoable(database.dialect, session, () => runMerge(site, plan, loaded!, rows!.rowCount));
      } catch (error) {
        // Its actions come in another order, which a unique key may refuse.
        if (error instanceof Miscounted || isOwnFault(site, error)) return find(error instanceof Miscounted);
        throw error;
      }
    });
  };
  try {
    return await undoable(database.dialect, session, run);
  } catch (error) {
    if (error instanceof Untranslatable) return { declined: error.message };
    if (!isOwnFault(site, error)) throw error;
    await checkDefinition(database, session, target.table);
    return { declined: `the server met a fault (${error.message})` };
  }
}

async function runStatement(site: JoinSite, { sql, where }: WholeStatement): Promise<Found> {
  const { session, target } = site;
  await lockBeforeWriting(site, session, target.table, where);
  const { count } = await session.query(sql);
  return alreadyMade(target, { counts: [count], samples: [] });
}

function alreadyMade({ branches }: Target, joined: Joined): Found {
  const counts = branches.reduce(
    (sum, { action, index }) => plus(sum, action, joined.counts[index]!),
    NO_CHANGES,
  );
  return { ...joined, changes: { apply: async () => counts }, pending: 0 };
}

async function runMerge(
  site: JoinSite,
  plan: ChangesQuery,
  loaded: string,
  rowCount: number,
): Promise<Found> {
  const { database, session, target, temporary, watched } = site;
  const { beforeJoin, joining } = database.dialect.merging!;
  const [own, merge] = [joining!.ownMerge!, plan.merge!];
  const names = namesOf(database, plan);
  const changes = `(${withSource(plan.sql, loaded)}) AS changes (${names.join(', ')})`;
  const counters = merge.branches.map(() => temporary!.newName());
  await session.query([beforeJoin ?? [], own.createCounters(counters)].flat().join('; '));
  const samples = watched.length > 0 ? (await tally(site, plan, changes, names)).samples : [];
  const { count } = await session.query(withSource(merge.sql(counters), loaded));
  const { rows } = await session.query(
    `SELECT ${counters.map((name) => `${own.next(name, database.isNested)} - 1`).join(', ')}`,
  );
  await session.query(own.dropCounters(counters));
  const taken = rows[0]!.map(Number);
  const counts = target.branches.map(({ index }) => taken[merge.branches.indexOf(index)]!);
  const sum = (numbers: readonly number[]): number => numbers.reduce((total, each) => total + each, 0);
  if (sum(taken) !== rowCount || sum(counts) !== count) throw new Miscounted();
  return alreadyMade(target, { counts, samples });
}

const withSource = (text: string, loaded: string): string => text.replaceAll(LOADED, () => loaded);

function namesOf(database: Database, { columns }: ChangesQuery): string[] {
  return columns.map((_, index) => database.sql.name(stagedName(database, index)));
}

async function load(
  { database, session, context, temporary }: JoinSite,
  { loaded }: ChangesQuery,
  rows: RowSource,
): Promise<string> {
  const table = await temporary!.create(loaded!);
  await stage(database, session, stagingLoad(database, table, loaded!, rows), context);
  return table;
}

async function findChanges(site: JoinSite, plan: ChangesQuery, loaded: string): Promise<Found> {
  const { database, session, context, target, temporary } = site;
  const { sql, dialect } = database;
  const { table, handedBack } = target;
  const nameAt = (index: number): string => sql.name(stagedName(database, index));
  const aliased = sql.syntax.alias(sql.relation(table), 't');
  for (const join of site.contended ? plan.locking : []) {
    const lock = dialect.merging!.lockRows?.(
      { ...join, target: aliased },
      table,
      context.settings.get(LOCK_TIMEOUT),
    );
    if (lock) await session.query(withSource(lock, loaded));
  }
  const changes = await temporary!.create(plan.columns);
  const names = namesOf(database, plan);
  await session.query(`INSERT INTO ${changes} (${names.join(', ')}) ${withSource(plan.sql, loaded)}`);

  const ids = names.slice(2, 2 + target.rowId.columns.length);
  if (plan.mayRepeat) {
    const repeats = `SELECT 1 FROM ${changes} WHERE ${ids[0]} IS NOT NULL GROUP BY ${ids.join(', ')} HAVING count(*) > 1`;
    if ((await session.query(`${repeats} ${sql.syntax.limit(1)}`)).rows.length > 0)
      decline('two source rows act on one target row');
  }
  const { counts, samples } = await tally(site, plan, changes, names);

  const parts = inApplyOrder(target).flatMap((branch) => {
    const { index, action } = branch;
    const old = action === 'insert' ? [] : handedBack.map((_, position) => position + 2);
    const list = [...old, ...plan.cells[index]!].map(
      (cell, position) => `${names[cell]} AS ${nameAt(position)}`,
    );
    const order =
      action === 'insert' && target.request.statement !== 'insert' ? ` ORDER BY ${changes}.${names[1]}` : '';
    const source = `(SELECT ${list.join(', ')} FROM ${changes} WHERE ${names[0]} = ${index}${order})`;
    return counts[index]! > 0 ? [{ branch, rowCount: counts[index]!, source: () => source }] : [];
  });
  const pending = parts.filter(changesOldRows).reduce((sum, { rowCount }) => sum + rowCount, 0);
  if (dialect.merging!.beforeJoin && pending > 0) await session.query(dialect.merging!.beforeJoin);
  return { counts, samples, pending, changes: new SetBasedChanges(database, session, target, () => [parts]) };
}

/** Counts each branch's rows, and looks at the values that the engine would have checked. */
async function tally(
  { session, target, watched }: JoinSite,
  { columns, cells }: ChangesQuery,
  changes: string,
  names: readonly string[],
): Promise<Joined> {
  const isWatched = (cell: number): boolean => watched.includes(columns[cell]!.name);
  const isRequired = (cell: number): boolean =>
    columns[cell]!.notNull === true && !columns[cell]!.checksOwnNulls;
  const examined = [...new Set(cells.flat())].filter((cell) => isWatched(cell) || isRequired(cell));
  const aggregates = examined.flatMap((cell) =>
    ['count', 'min', 'max'].map((name) =>
      name === 'count' || isWatched(cell) ? `${name}(${names[cell]})` : 'NULL',
    ),
  );
  const { rows } = await session.query(
    `SELECT ${[names[0], 'count(*)', ...aggregates].join(', ')} FROM ${changes} WHERE ${names[0]} >= 0 GROUP BY ${names[0]}`,
  );
  const counts = target.branches.map(() => 0);
  const samples = rows.flatMap(([index, total, ...found]) => {
    const branch = Number(index);
    counts[branch] = Number(total);
    return examined.flatMap((cell, position) => {
      if (!cells[branch]!.includes(cell)) return [];
      const [present, least = null, greatest = null] = found.slice(position * 3);
      if (present !== total && isRequired(cell)) decline('a column that cannot be NULL gets NULL');
      const texts = isWatched(cell) ? [least, greatest, ...(present === total ? [] : [null])] : [];
      return texts.map((text) => ({ branch, column: columns[cell]!.name, text }));
    });
  });
  return { counts, samples };
}
