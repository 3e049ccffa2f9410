// A table's net change as one commit, so that its position can go with it.
import { quoteIdentifier } from '@millrace/core';
import type { WriteResult } from '../api.js';
import { store } from '../jobs/local-table.js';
import { byWholeRow, hasRows } from '../jobs/net-change.js';
import { binderOf } from '../plan/binder.js';
import { planWrite } from '../plan/plan-write.js';
import { resolveWrite } from '../plan/statement.js';
import type { Attempt } from '../runtime/attempts.js';
import { parseStatement } from '../sql/parse.js';
import type { WriteStatement } from '../sql/statements.js';
import { tokenize } from '../sql/tokenizer.js';
import { lookUpAgain, type End } from '../sync/ends.js';
import { withTables } from '../sync/nested.js';
import { TableWrites } from '../sync/table-writes.js';
import { applyWrite } from '../write/apply.js';
import { Unfollowable } from './followed.js';
import type { LoggedChanges } from './logged-changes.js';

/** A log that `mayRepeat` an insert does not tell which rows are new. */
export async function writeAtOnce(
  attempt: Attempt,
  target: End,
  changes: LoggedChanges,
  mayRepeat: boolean,
): Promise<WriteResult> {
  const { difference, marked, pair } = changes;
  const writes = new TableWrites(attempt, target, changes);
  if (!mayRepeat && changes.newRows !== undefined && writes.mayReplace()) {
    // The log has told which rows are new, so the copy need not be read.
    const result = await writes.insert();
    return { ...result, inserted: changes.newRows, updated: result.inserted - changes.newRows };
  }
  if (!difference.extras && !marked) return (await writes.upsert())!;
  if (pair.key.length > 0) return writes.merge(changes.all, changes.goneColumn);

  const result = await writeMultiset(attempt, target, changes);
  if (result.deleted < difference.extra)
    throw new Unfollowable([changes.name], 'the copy lacks a row that the source has deleted');
  return result;
}

async function writeMultiset(
  attempt: Attempt,
  target: End,
  { name, pair, all, stored }: LoggedChanges,
): Promise<WriteResult> {
  if (await hasRows(attempt, `${stored} WHERE unmatched <> 0`))
    throw new Unfollowable([name], 'a value does not fit the copy');
  const values = pair.columns.map((_, index) => `converted${index} AS x${index}, true AS p${index}`);
  const table = await store(
    attempt,
    `SELECT row_number() OVER () AS sequence, if(verdict = 'extra', '-D', '+I') AS kind, ${values.join(', ')} FROM ${stored}`,
  );
  const names = pair.columns.map(({ target: column }) => quoteIdentifier(column.name)).join(', ');
  const sql = `INSERT INTO target$ (${names}) SELECT ${names} FROM changed$`;
  const statement = parseStatement({ sql, tokens: tokenize(sql) }) as WriteStatement;
  const bound = await lookUpAgain(target, name);
  return withTables(attempt, { changed$: all }, async (inner) => {
    const insert = await resolveWrite(binderOf(inner, statement), statement, {
      ...bound,
      connector: target.connector,
    });
    const write = await byWholeRow({ env: inner, write: insert, table });
    return (await applyWrite(inner, await planWrite(inner, write), {})).result;
  });
}
