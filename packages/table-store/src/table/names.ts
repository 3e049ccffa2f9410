import { displayName, MillraceError, type ColumnPlace } from '@millrace/core';

/** Whether a name is one step down from a directory, and not one that the store hides. */
export function isPathSafe(name: string): boolean {
  return /^[^./\\\p{Cc}][^/\\\p{Cc}]*$/u.test(name) && name.isWellFormed() && Buffer.byteLength(name) <= 200;
}

export function checkName(kind: 'schema' | 'table' | 'tag' | 'consumer', name: string): void {
  const refuse = (rule: string): MillraceError =>
    new MillraceError('INVALID_STATEMENT', `${displayName(name)} cannot be the name of a ${kind}: ${rule}`);
  if (!isPathSafe(name)) {
    throw refuse(
      'it names a file, so it has 1 to 200 bytes, no slash or control character, and no dot at its start',
    );
  }
  if (kind === 'table' && name.includes('$')) throw refuse('$ marks system tables and snapshots');
  if (kind === 'schema' && name.endsWith('.db')) throw refuse("'.db' marks a schema's directory");
  if (kind === 'tag' && /^\d+$/.test(name)) throw refuse('a number names a snapshot');
}

/** Moves one of a schema's fields to where FIRST or AFTER says. `named` finds a field, or throws. */
export function placed<Field extends { readonly id: number; readonly name: string }>(
  fields: Field[],
  field: Field,
  place: ColumnPlace | undefined,
  named: (name: string) => { readonly id: number },
): Field[] {
  if (!place || (place !== 'first' && place.after === field.name)) return fields;
  const others = fields.filter((other) => other !== field);
  const index = place === 'first' ? 0 : others.findIndex(({ id }) => id === named(place.after).id) + 1;
  return others.toSpliced(index, 0, field);
}
