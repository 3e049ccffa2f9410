import { displayName, flinkName, flinkRefusal, type FlinkTable } from '@millrace/core';
import { childrenOf, conjunctsOf, signatureOf, type Assigned, type tree, type Write } from '@millrace/engine';
import { failIf } from '../sql/checks.js';
import { Names } from '../sql/text.js';

/** What a MERGE inserts, if that and replacing the row with the same key is all that it does. */
export function upsertOf({ target, on, clauses }: Write): readonly Assigned[] {
  const refusal = (why: string): Error =>
    flinkRefusal(`run a MERGE that ${why}. It takes only a plain upsert on the target's key.`);
  const key = target.bound.table.primaryKey ?? [];
  if (key.length === 0) throw refusal('has a target with no primary key');
  if (clauses.some(({ assignments }) => assignments.some(({ presence }) => presence)))
    throw refusal('keeps the old values of absent keys');
  if (clauses.some(({ condition }) => condition)) throw refusal('has a condition on a clause');
  const insert = clauses.find(({ action }) => action === 'insert');
  const update = clauses.find(({ action, match }) => action === 'update' && match === 'matched');
  if (!insert || !update || clauses.length > 2 || update.defaults.length > 0)
    throw refusal('has other clauses than one UPDATE and one INSERT');

  const valueIn = ({ assignments }: typeof insert, name: string): string | undefined => {
    const found = assignments.find(({ column }) => column.name === name);
    return found && signatureOf(found.value);
  };
  const keyOf = (side: tree.Expression, other: tree.Expression): string | undefined =>
    side.kind === 'column' &&
    target.slots.includes(side.slot) &&
    valueIn(insert, side.slot.name) === signatureOf(other)
      ? side.slot.name
      : undefined;
  const matched = conjunctsOf(on).map((part) =>
    part.kind === 'compare' && part.operator === '='
      ? (keyOf(...part.args) ?? keyOf(part.args[1], part.args[0]))
      : undefined,
  );
  if (
    matched.some((name) => name === undefined || !key.includes(name)) ||
    key.some((name) => !matched.includes(name))
  )
    throw refusal('matches on anything but the key that it inserts');

  for (const { column, value } of [...insert.assignments, ...update.assignments]) {
    const updated = valueIn(update, column.name);
    if (readsTarget(value, target)) throw refusal(`computes ${displayName(column.name)} from the target`);
    if (updated !== valueIn(insert, column.name) && !(updated === undefined && key.includes(column.name)))
      throw refusal(`updates ${displayName(column.name)} otherwise than it inserts it`);
  }
  return insert.assignments;
}

/** The rows of `select`, unless two have one key. A keyed sink would keep either, where a MERGE fails. */
export function withUniqueKeys(select: string, { columns, primaryKey = [] }: FlinkTable): string {
  const names = new Names();
  const list = columns.map(({ name }) => flinkName(names.take(name))).join(', ');
  const count = flinkName(names.take('rows_of_key'));
  const check = failIf(`${count} > 1`, {
    code: 'MERGE_TARGET_ROW_MULTIPLE_MATCHES',
    message: `Two source rows have one key (${primaryKey.map((name) => displayName(name)).join(', ')})`,
  });
  const counted = `SELECT *, COUNT(*) OVER (PARTITION BY ${primaryKey.map(flinkName).join(', ')}) AS ${count}`;
  return `SELECT ${list} FROM (\n${counted} FROM (\n${select}\n))\nWHERE ${check}`;
}

function readsTarget(expression: tree.Expression, target: tree.TableRead): boolean {
  return expression.kind === 'column'
    ? target.slots.includes(expression.slot)
    : childrenOf(expression).some((child) => readsTarget(child, target));
}
