// The rows of a source from elsewhere, as the target's database gets them for its join.
import {
  isInteger,
  type Column,
  type Condition,
  type LoadedRows,
  type RowSource,
  type ServerMerge,
  type Term,
} from '@millrace/core';
import type { LoadedColumn } from '../plan/server/lowering.js';
import type { LoweredMerge } from '../plan/server/merge.js';
import type { Write } from '../plan/write.js';
import type { Attempt } from '../runtime/attempts.js';
import type { Source } from './sources.js';

/** The rows are converted as they are read, so a bad value may fail the connector's load. */
export async function rowsToLoad(
  attempt: Attempt,
  { target }: Write,
  source: Source,
  lowered: LoweredMerge,
): Promise<{ merge: ServerMerge; rows: RowSource }> {
  const [all, loaded] = [lowered.loaded!, lowered.merge.source as LoadedRows];
  const keys = plainKeys(lowered.merge.on, loaded);
  const isKey = (index: number): boolean => keys.includes(`c${index}`);
  const [{ rowCount, usual }, distinct] = await Promise.all([
    survey(
      attempt,
      source,
      all.filter((each, index) => each.usual && !isKey(index)),
    ),
    areDistinct(
      attempt,
      source,
      all.filter((_, index) => isKey(index)),
    ),
  ]);
  const list = all.map((each, index) => `${usual.includes(each) ? each.usual!.text : each.sql} AS c${index}`);
  const columns = all.map((each): Column => {
    const like = target.bound.table.columns.find(({ name }) => name === each.like);
    if (usual.includes(each)) return { ...like!, mayExceedType: true };
    return like ?? { name: 'value', type: each.type };
  });
  // In the order of their keys, the rows visit each page of the target's index once. Long rows are too costly to sort.
  const order = keys.length > 0 && !attempt.runtime.hasLongRows ? ` ORDER BY ${keys.join(', ')}` : '';
  const query = `${source.with}SELECT ${list.join(', ')} FROM ${source.numbered}${order}`;
  return {
    merge: { ...lowered.merge, source: { ...loaded, distinct } },
    rows: attempt.runtime.rowSource(columns, query, rowCount),
  };
}

/** Finds the columns whose cells can all be sent as they are. Looking costs a fraction of converting and printing them. */
async function survey(
  { runtime }: Attempt,
  source: Source,
  columns: readonly LoadedColumn[],
): Promise<{ rowCount: number; usual: readonly LoadedColumn[] }> {
  const tests = columns.map(
    ({ usual }, index) => `bool_and(regexp_full_match(${usual!.cell}, '${usual!.pattern}')) AS c${index}`,
  );
  const list = ['count(*) AS total', ...tests].join(', ');
  const [found] = await runtime.query(`${source.with}SELECT ${list} FROM ${source.from}`);
  return {
    rowCount: Number(found!.total),
    usual: columns.filter((_, index) => found![`c${index}`] !== false),
  };
}

/** DuckDB tells this in a tenth of the server's time. */
async function areDistinct(
  { runtime }: Attempt,
  source: Source,
  keys: readonly LoadedColumn[],
): Promise<boolean> {
  if (keys.length === 0) return false;
  const list = keys.map(({ sql }, index) => `${sql} AS k${index}`).join(', ');
  const repeats = `SELECT ${list} FROM ${source.from} GROUP BY ${keys.map((_, index) => index + 1).join(', ')} HAVING count(*) > 1 LIMIT 1`;
  return (await runtime.query(source.with + repeats)).length === 0;
}

/** The source's columns that ON matches, and whose equal values have one spelling. */
function plainKeys(on: readonly Condition[], { id }: LoadedRows): string[] {
  return on.flatMap((each) => {
    const sides: readonly Term[] = each.kind === 'compare' && each.operator === '=' ? each.args : [];
    const [first, second] = sides.filter((side) => side.kind === 'column');
    const key = first && second && [first, second].find(({ relation }) => relation === id);
    return key && (isInteger(key.type) || ['string', 'uuid', 'date'].includes(key.type.kind))
      ? [key.name]
      : [];
  });
}
