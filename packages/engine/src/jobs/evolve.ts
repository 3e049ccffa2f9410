import {
  displayName,
  hasCode,
  types,
  type Alteration,
  type Column,
  type ColumnDefinition,
} from '@millrace/core';
import type { BoundTable } from '../catalog/bound-table.js';
import { SCHEMA_EVOLUTION } from '../catalog/settings.js';
import { assigned } from '../plan/assignments.js';
import { copiedColumn } from '../plan/columns.js';
import { UNFILLED } from '../plan/pairing.js';
import { planWrite } from '../plan/plan-write.js';
import type { Write } from '../plan/write.js';
import { readTable } from '../query/resolve/relations.js';
import type { Attempt } from '../runtime/attempts.js';
import { applyWrite } from '../write/apply.js';
import { describeEvolution, evolutionsOf, evolve } from '../write/evolve.js';

/** No value has been read yet to choose a type by, and a lake may not raise a scale later. */
const ANY_NUMBER = types.decimal(38, 10);

/** Alters the target as a batch needs, and says whether it has. The job goes on without what the target cannot do. */
export async function evolveTarget(attempt: Attempt, write: Write): Promise<boolean> {
  const target = write.target.bound;
  let hasChanged = false;
  for (const { alteration: given, source } of await evolutionsOf(attempt, write)) {
    const alteration =
      given.kind === 'add-column' ? { ...given, column: definitionFor(target, given.column, source) } : given;
    const what = describeEvolution(alteration, target);
    if (attempt.hasWarned(what)) continue;
    const isAdded = alteration.kind === 'add-column';
    const hasDefault = isAdded && alteration.column.defaultValue !== undefined;
    try {
      const fill = hasDefault ? () => addWithDefault(attempt, target, alteration.column) : undefined;
      await evolve(attempt, target, alteration, fill);
      hasChanged = !attempt.options.dryRun;
      if (isAdded && !hasDefault && source?.hasDefault)
        attempt.warn(
          `The source does not tell the default of ${displayName(alteration.column.name)}, so the rows that ${target.label} already has are NULL there`,
        );
    } catch (error) {
      if (!hasCode(error, 'NOT_SUPPORTED') || (isAdded && write.kind === 'merge')) throw error;
      const outcome = isAdded ? 'leaves it out' : 'stops at a value that does not fit';
      attempt.warn(`Schema evolution cannot ${what}, so the job ${outcome}. ${error.message}`, what);
    }
  }
  return hasChanged;
}

/** Adds a column for one of a stream, whose `initialDefault` the target's rows get. */
export async function addColumnLike(
  attempt: Attempt,
  target: BoundTable,
  name: string,
  source: Column,
): Promise<void> {
  const column = { ...copiedColumn(attempt, source), name, notNull: false };
  await addWithDefault(attempt, target, definitionFor(target, column, source));
}

function definitionFor(
  { connector }: BoundTable,
  column: ColumnDefinition,
  source?: Column,
): ColumnDefinition {
  const isBare = column.type.kind === 'numeric' && !connector!.ddl?.holdsAnyNumeric;
  return {
    ...(isBare ? { name: column.name, type: ANY_NUMBER } : column),
    defaultValue: source?.initialDefault,
  };
}

/** Tells of each column of the source or of the target that has lost its partner. */
export function warnOfUnpaired(attempt: Attempt, { pairing, target }: Write, source: string): void {
  const { label } = target.bound;
  for (const { name } of pairing?.leftOut ?? [])
    attempt.warn(
      `${label} has no column for ${displayName(name)}, which its source has gained, so the job leaves its values out. Add the column, or SET '${SCHEMA_EVOLUTION.key}' = 'true' to have it added.`,
    );
  for (const name of pairing?.orphans ?? [])
    attempt.warn(
      `${source} has dropped or renamed the column that filled ${displayName(name)} of ${label}, which gets no more values`,
    );
}

/**
 * A lake cannot add a column with a default. There it is added under another name, filled, and then renamed, so that
 * a job which is killed on the way finds it missing and does the rest.
 */
async function addWithDefault(attempt: Attempt, target: BoundTable, column: ColumnDefinition): Promise<void> {
  const { connector, name, context } = target;
  const alter = (alteration: Alteration): Promise<unknown> =>
    connector!.ddl!.apply({ kind: 'alter-table', name, alteration }, context);
  const unfilled = column.name + UNFILLED;
  if (!target.table.columns.some((each) => each.name === unfilled)) {
    try {
      return void (await alter({ kind: 'add-column', column: { ...column, hasDefault: true } }));
    } catch (error) {
      if (!hasCode(error, 'NOT_SUPPORTED')) throw error;
    }
    await alter({ kind: 'add-column', column: { ...column, name: unfilled, defaultValue: undefined } });
  }
  const { read } = readTable(attempt, { ...target, table: (await connector!.getTable(name, context))! });
  const slot = read.slots.find((each) => each.name === unfilled)!;
  const assignments = [assigned(slot, { kind: 'value', value: column.defaultValue!, type: column.type })];
  const clause = { number: 1, match: 'matched', action: 'update', assignments, defaults: [] } as const;
  await applyWrite(
    attempt,
    await planWrite(attempt, { kind: 'update', target: read, with: [], clauses: [clause] }),
    {},
  );
  await alter({ kind: 'rename-column', column: unfilled, to: column.name });
}
