import { types, type Column } from '@millrace/core';

/** The hidden column that says whether a row has `name`. Its own name is none of `taken`. */
export function presenceColumn(name: string, taken: readonly string[]): Column {
  let prefix = '$has$';
  while (taken.some((other) => other.toLowerCase().startsWith(prefix))) prefix += '$';
  return { name: prefix + name, type: types.boolean, hidden: true };
}
