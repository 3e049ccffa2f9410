// The SQL by which a database works out a write's changes. They are then applied by row id, as the engine's are.
import type { Declined, LoadedRows, ServerClause, ServerMerge } from '@millrace/core';
import type { Database } from '../../connection/database.js';
import type { Step } from '../../dialect/merging.js';
import type { SqlColumn, SqlTable } from '../../dialect/table.js';
import { columnNamed } from '../../read/select.js';
import { Filters, where } from '../../sql/filters.js';
import { integerColumn, tagColumn } from '../../staging/layout.js';
import { setList } from '../steps.js';
import { isSameTable, possibleRowId, type Target } from '../target.js';
import { countedMerge, FEW_ROWS, type CountedMerge } from './own-merge.js';
import { columnsIn, decline, Translation, Untranslatable } from './translation.js';

/** The branch of a row that is matched, and left as it is. */
export const UNCHANGED = -1;

/** Stands for the table of a loaded source until that has a name. No name or constant can hold it. */
export const LOADED = '\0loaded\0';

export type JoinPlan = WholeStatement | ChangesQuery;

/** An UPDATE or DELETE with no source and no subquery. The database itself then deals with rivals. */
export interface WholeStatement {
  readonly kind: 'statement';
  readonly sql: string;
  readonly where: string;
}

export interface ChangesQuery {
  readonly kind: 'changes';
  /** It gives each changed row's branch, its source row's place, the target's `handedBack`, and then the new values. */
  readonly sql: string;
  readonly columns: readonly SqlColumn[];
  /** For each branch: where among `columns` the values of its own are. */
  readonly cells: readonly (readonly number[])[];
  /** The joins that find the target's rows which would change, for `merging.lockRows`. */
  readonly locking: readonly Pick<Step, 'source' | 'on'>[];
  readonly loaded: readonly SqlColumn[] | undefined;
  /** Two source rows could act on one target row, which is a fault. */
  readonly mayRepeat: boolean;
  readonly tables: readonly SqlTable[];
  /** Is tried first. */
  readonly merge: CountedMerge | undefined;
}

export function planJoin(database: Database, target: Target, merge: ServerMerge): JoinPlan | Declined {
  try {
    const reason = database.dialect.merging!.joining!.declines?.(target.table);
    if (reason) decline(reason);
    return wholeStatement(database, target, merge) ?? changesQuery(database, target, merge);
  } catch (error) {
    if (error instanceof Untranslatable) return { declined: error.message };
    throw error;
  }
}

export function explainJoin(plan: JoinPlan | Declined): readonly string[] | Declined {
  if ('declined' in plan) return plan;
  const merge = plan.kind === 'changes' ? plan.merge : undefined;
  const first = merge?.sql(merge.branches.map((_, index) => `<count ${index + 1}>`)).split('\n');
  const lines = first
    ? [...first, `or, for up to ${FEW_ROWS} rows, and after a rival or a fault:`, plan.sql]
    : [plan.sql];
  return lines.map((line) => line.replaceAll(LOADED, '<source>'));
}

function wholeStatement(database: Database, target: Target, merge: ServerMerge): WholeStatement | undefined {
  const { sql, dialect } = database;
  const { table, branches } = target;
  if (merge.source || !merge.unguarded || merge.watched.length > 0 || merge.clauses[0]!.unchanged)
    return undefined;
  const { action, columns, defaults } = branches[0]!;
  const { values } = merge.clauses[0]!;
  const { assignsInTurn, locksWhatItScans } = dialect.merging!.joining!;
  const readsEarlier = values.some((value, index) =>
    columnsIn(value).some(({ name }) => columns.slice(0, index).some((earlier) => earlier.name === name)),
  );
  // Some databases take NULL there for the present time. The table of changes is checked for that.
  const mayFillNull = columns.some(({ notNull, type }, index) => {
    const value = values[index]!;
    return notNull && type.kind === 'timestamptz' && (value.kind !== 'constant' || value.value === null);
  });
  if ((readsEarlier && assignsInTurn) || mayFillNull) return undefined;
  if (action === 'delete' && locksWhatItScans && !database.isNested) return undefined;

  // Not every database takes an alias in DELETE.
  const prefix = `${sql.table(table.name)}.`;
  const translation = new Translation(database);
  translation.defineTable(0, table, prefix);
  const assignments = translation.assignments(columns, values, defaults);
  const condition = where([
    ...new Filters(sql, table, prefix).conditions(merge.filters),
    ...translation.conditions(merge.on),
  ]);
  const name = sql.relation(table);
  const head = action === 'delete' ? `DELETE FROM ${name}` : `UPDATE ${name} SET ${setList(assignments)}`;
  // After a wait for a rival, a database checks the row again, but not what a subquery had found for it.
  return translation.tables.length > 0
    ? undefined
    : { kind: 'statement', sql: head + condition, where: condition };
}

function changesQuery(database: Database, target: Target, merge: ServerMerge): ChangesQuery {
  const { sql, dialect, options } = database;
  const { table, request, rowId, handedBack, witnesses, branches } = target;
  if (options.staging === 'none' || !dialect.staging?.temporary?.(table))
    decline('there is no temporary table to hold the changes');
  if (rowId.columns.length > 0 && !rowId.versioned && !witnesses)
    decline('the rows must be locked as they are read');
  if (database.isNested && dialect.merging!.joining!.locksWhatItScans)
    decline('in a transaction, the server may lock all that it reads');
  if (branches.some(({ action, columns }) => action === 'insert' && columns.length === 0))
    decline('an insert has only defaults');

  const translation = new Translation(database);
  translation.defineTable(0, table, 't.');
  const acts = (match: ServerClause['match']): boolean =>
    merge.clauses.some((clause) => clause.match === match && clause.branch !== undefined);
  const [inserts, sweeps] = [acts('not-matched'), acts('not-matched-by-source')];
  if (sweeps && dialect.merging!.joining!.needsKeys) decline('the server has no FULL JOIN');
  const joins = merge.source !== undefined && request.statement !== 'insert';
  const source = sourceOf(database, translation, table, merge, joins && inserts);
  const on = [...new Filters(sql, table).conditions(merge.filters), ...translation.conditions(merge.on)];
  if (joins) translation.requireKey(0, table, merge.on);
  if (
    rowId.columns.length > 0 &&
    !rowId.versioned &&
    translation.tables.some((each) => isSameTable(each, table))
  )
    decline('it reads its target twice, which takes locks');
  const joined = on.join(' AND ') || '1 = 1';

  const choiceIn = (match: ServerClause['match']): string => {
    const cases = merge.clauses
      .filter((clause) => clause.match === match)
      .map(({ condition, branch = 'NULL', unchanged }) => {
        const then = unchanged
          ? `CASE WHEN ${translation.condition(unchanged)} THEN ${UNCHANGED} ELSE ${branch} END`
          : branch;
        return `WHEN ${condition ? translation.condition(condition) : '1 = 1'} THEN ${then}`;
      });
    return acts(match) ? `CASE ${cases.join(' ')} END` : 'NULL';
  };
  const [matched, unmatched, left] = [
    choiceIn('matched'),
    choiceIn('not-matched'),
    choiceIn('not-matched-by-source'),
  ];
  const aliased = sql.syntax.alias(sql.relation(table), 't');
  let [choice, from, conditions] = [matched, aliased, on];
  if (source && !joins) [choice, from, conditions] = [unmatched, source.sql, []];
  else if (source) {
    // A target with only inserts has no row id, but a row that is matched has its key.
    const marker =
      (rowId.columns.length > 0 ? rowId : possibleRowId(database, table))?.columns[0] ??
      decline('its rows have no id');
    choice = `CASE WHEN ${sql.column(marker, 't.')} IS NULL THEN ${unmatched} WHEN ${source.place} IS NULL THEN ${left} ELSE ${matched} END`;
    const type = inserts ? (sweeps ? 'FULL' : 'LEFT') : sweeps ? 'RIGHT' : 'INNER';
    [from, conditions] = [`${source.sql} ${type} JOIN ${aliased} ON ${joined}`, []];
  }

  const columns: SqlColumn[] = [integerColumn(database, 'branch'), tagColumn(database), ...handedBack];
  const list = [
    choice,
    source && inserts ? source.place : '0',
    ...handedBack.map((each) => sql.column(each, 't.')),
  ];
  const cells = branches.map(({ index, columns: own }) => {
    const { values } = merge.clauses.find(({ branch }) => branch === index)!;
    return own.map((column, position) => {
      const term = values[position]!;
      const value = translation.assigned(term, column);
      // A computation could fail on a row that another clause takes. Branches that copy the same share a column.
      const isCopy = term.kind === 'column' || term.kind === 'constant';
      const entry = isCopy ? value : `CASE WHEN ${choice} = ${index} THEN ${value} END`;
      const shared = list.findIndex((each, cell) => each === entry && columns[cell] === column);
      if (shared >= 0) return shared;
      columns.push(column);
      return list.push(entry) - 1;
    });
  });

  const nothing = sql.syntax.alias('(SELECT 1 AS one)', 'nothing');
  const lacksSource = `NOT EXISTS (SELECT 1 FROM ${source?.sql} WHERE ${joined})`;
  return {
    kind: 'changes',
    // Several source rows may delete one row, if the statement is a DELETE.
    sql: `SELECT ${request.statement === 'delete' && source ? 'DISTINCT ' : ''}${list.join(', ')} FROM ${from}${where([...conditions, `${choice} IS NOT NULL`])}`,
    columns,
    cells,
    locking: [
      ...(acts('matched') ? [{ source: source?.sql ?? nothing, on: `${joined} AND ${matched} >= 0` }] : []),
      ...(sweeps ? [{ source: nothing, on: `${lacksSource} AND ${left} >= 0` }] : []),
    ],
    loaded: source?.loaded,
    mayRepeat:
      joins &&
      acts('matched') &&
      request.statement !== 'delete' &&
      !(merge.source?.kind === 'loaded' && merge.source.distinct),
    tables: translation.tables,
    merge: source && countedMerge(database, target, merge, translation, `${source.sql} ON ${joined}`),
  };
}

/** `place` is never NULL in a row of the source, and gives the rows' order if they are `numbered`. */
function sourceOf(
  database: Database,
  translation: Translation,
  table: SqlTable,
  { source }: ServerMerge,
  numbered: boolean,
): { sql: string; place: string; loaded?: SqlColumn[] } | undefined {
  if (!source) return undefined;
  if (source.kind === 'select') {
    const place = translation.nameAt(source.outputs.length);
    const number = `${numbered ? 'row_number() OVER ()' : '0'} AS ${place}`;
    return { sql: translation.select(source, 's', [number]), place: `s.${place}` };
  }
  const columnOf = ({ type, like }: LoadedRows['columns'][number]): SqlColumn =>
    like === undefined
      ? database.dialect.columnFor({ name: 'value', type })
      : columnNamed(table.columns, like);
  const loaded = source.columns.map(columnOf);
  translation.defineRows(source.id, 's', loaded);
  return { sql: database.sql.syntax.alias(LOADED, 's'), place: `s.${translation.nameAt(0)}`, loaded };
}
