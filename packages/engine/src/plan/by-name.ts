// How `SET *`, `INSERT *` and `INSERT … BY NAME` pair a source's columns with the target's.
import { COLUMN_MATCHING, displayName, MillraceError, similarNames, type SqlPosition } from '@millrace/core';
import type { Environment } from '../catalog/environment.js';
import { EXTRA_COLUMNS, SCHEMA_EVOLUTION } from '../catalog/settings.js';
import { missingColumn, pickColumn } from '../query/resolve/scope.js';
import type { Slot, TableRead } from '../query/tree.js';
import { visibleSlots } from './assignments.js';

/** The target's slot for each of the source's names. A column that has its very name among them takes no other. */
export function pairByName(
  { settings }: Environment,
  slots: readonly Slot[],
  names: readonly string[],
  position?: SqlPosition,
): (Slot | undefined)[] {
  const alike = new Map<string, Slot[]>();
  for (const slot of slots)
    alike.set(slot.name.toLowerCase(), [...(alike.get(slot.name.toLowerCase()) ?? []), slot]);
  const paired = names.map((text) =>
    pickColumn(alike.get(text.toLowerCase()) ?? [], { text, quoted: true, position }),
  );
  if (settings.get(COLUMN_MATCHING) === 'exact') return paired;
  const free = slots.filter((slot) => !paired.includes(slot));
  const all = names.map((name, index) => {
    const [slot, other] = paired[index] ? [paired[index]] : similarNames(free, name);
    if (other)
      throw ambiguous(
        `${displayName(name)} could fill ${displayName(slot!.name)} or ${displayName(other.name)}`,
      );
    return slot;
  });
  for (const [index, slot] of all.entries()) {
    const first = all.indexOf(slot);
    if (slot && !paired[index] && first < index)
      throw ambiguous(
        `${displayName(names[first]!)} and ${displayName(names[index]!)} could both fill ${displayName(slot.name)}`,
      );
  }
  return all;
}

function ambiguous(fact: string): MillraceError {
  return new MillraceError('INVALID_STATEMENT', `The source's ${fact}. Name the columns in a select list.`);
}

/**
 * For the source's columns that the target lacks: warns that they are left out, or fails with the ways to go on.
 * It also fails if they are all of the `given` ones, since the source is then surely the wrong one.
 */
export function leaveOut(
  env: Environment,
  target: TableRead,
  names: readonly string[],
  {
    given,
    canEvolve,
    position,
  }: { readonly given: number; readonly canEvolve: boolean; readonly position?: SqlPosition },
): void {
  const [name] = names;
  if (name === undefined) return;
  const { label } = target.bound;
  const slots = visibleSlots(target);
  const { settings } = env;
  if (settings.get(EXTRA_COLUMNS) === 'ignore' && names.length < given) {
    const list = names.map((each) => displayName(each)).join(' or ');
    return env.warn(`${label} has no column ${list}, so the source's values there were left out`);
  }
  const isExact = settings.get(COLUMN_MATCHING) === 'exact';
  const misspelled = isExact ? names.find((each) => similarNames(slots, each).length > 0) : undefined;
  const { message } = missingColumn({ text: misspelled ?? name, quoted: true }, label, slots);
  const adding = canEvolve ? `, or SET '${SCHEMA_EVOLUTION.key}' = 'true' to add it` : '';
  const advice =
    misspelled === undefined
      ? settings.get(EXTRA_COLUMNS) === 'ignore'
        ? 'Nor has it any other column of the source.'
        : `SET '${EXTRA_COLUMNS.key}' = 'ignore' to leave it out${adding}.`
      : `SET '${COLUMN_MATCHING.key}' = 'loose' to take it for ${displayName(similarNames(slots, misspelled)[0]!.name)}.`;
  throw new MillraceError('COLUMN_NOT_FOUND', `${message} ${advice}`, { position });
}
