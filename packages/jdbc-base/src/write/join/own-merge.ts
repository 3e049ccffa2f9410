// The database's own MERGE, which spares the table of changes. It is kept only if it met no rival.
import type { ServerClause, ServerMerge } from '@millrace/core';
import type { Database } from '../../connection/database.js';
import type { OwnMerge } from '../../dialect/merging.js';
import type { SqlTable } from '../../dialect/table.js';
import { listOf, setList } from '../steps.js';
import type { Target } from '../target.js';
import type { Translation } from './translation.js';

/**
 * Each WHEN counts the rows that it takes, and the last of each kind takes all that are left. A row that a rival has
 * changed is put to the clauses a second time, so the counts then add up to more than the source has rows.
 */
export interface CountedMerge {
  /** For each WHEN: its branch, unless it does nothing. */
  readonly branches: readonly (number | undefined)[];
  /** `counters` has a name for each WHEN. */
  sql(counters: readonly string[]): string;
}

/** Up to here a table of changes costs less than the counters. */
export const FEW_ROWS = 1000;

interface When {
  readonly match: ServerClause['match'];
  readonly conditions: readonly string[];
  readonly branch?: number | undefined;
  readonly action?: string;
}

/** `using` is the source and the condition, as they follow USING. */
export function countedMerge(
  database: Database,
  target: Target,
  merge: ServerMerge,
  translation: Translation,
  using: string,
): CountedMerge | undefined {
  const { sql, dialect } = database;
  const own = dialect.merging!.joining!.ownMerge;
  if (!own || !mayUse(own, target, merge) || translation.tables.length > 0) return undefined;
  const whens = merge.clauses.flatMap((clause): When[] => {
    const { match, condition, unchanged, branch } = clause;
    const conditions = condition ? [translation.condition(condition)] : [];
    const acting = { match, conditions, branch, action: actionOf(target, clause, translation) };
    return unchanged
      ? [{ match, conditions: [...conditions, translation.condition(unchanged)] }, acting]
      : [acting];
  });
  for (const match of ['matched', 'not-matched'] as const)
    if (!whens.some((when) => when.match === match && when.conditions.length === 0))
      whens.push({ match, conditions: [] });

  const lineOf = ({ match, conditions, action = 'DO NOTHING' }: When, counter: string): string =>
    `WHEN ${match === 'matched' ? '' : 'NOT '}MATCHED AND CASE WHEN ${conditions.join(' AND ') || '1 = 1'} THEN ${own.next(counter, database.isNested)} END > 0 THEN ${action}`;
  return {
    branches: whens.map(({ branch }) => branch),
    sql: (counters) =>
      [
        `MERGE INTO ${sql.syntax.alias(sql.relation(target.table), 't')} USING ${using}`,
        ...whens.map((when, index) => lineOf(when, counters[index]!)),
      ].join('\n'),
  };
}

function mayUse(own: OwnMerge<SqlTable>, { table, request, branches }: Target, merge: ServerMerge): boolean {
  const defaulted = branches.flatMap(({ action, columns, defaults }) =>
    action === 'insert'
      ? table.columns.filter(({ name }) => !columns.some((each) => each.name === name))
      : defaults,
  );
  return (
    request.statement === 'merge' &&
    merge.source?.kind === 'loaded' &&
    merge.unguarded &&
    merge.clauses.every(({ match }) => match !== 'not-matched-by-source') &&
    own.allows(
      table,
      defaulted.map(({ name }) => name),
    )
  );
}

function actionOf(
  { branches }: Target,
  { branch, values }: ServerClause,
  translation: Translation,
): string | undefined {
  if (branch === undefined) return undefined;
  const { action, columns, defaults, overriding = '' } = branches[branch]!;
  if (action === 'delete') return 'DELETE';
  const assignments = translation.assignments(columns, values, defaults);
  return action === 'update'
    ? `UPDATE SET ${setList(assignments)}`
    : `INSERT (${listOf(assignments, 'column')})${overriding} VALUES (${listOf(assignments, 'value')})`;
}
