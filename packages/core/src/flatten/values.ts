import type { Column } from '../types/column.js';
import type { Row, Value } from '../types/value.js';
import { pathOf, type FlatColumn } from './types.js';

/** The value at the end of a path. Everything below a null row is null. */
export function valueAt(root: Value, path: readonly string[]): Value {
  let value = root;
  for (const name of path) {
    if (value === null || !Object.hasOwn(value as Row, name)) return null;
    value = (value as Row)[name] ?? null;
  }
  return value;
}

/** One value for each column. */
export function flattenValue(row: Row | null, columns: readonly (Column | FlatColumn)[]): Value[] {
  return columns.map((column) => valueAt(row, pathOf(column)));
}

/**
 * Gives a function that rebuilds a nested row from one value for each column.
 *
 * A null row and a row of nulls look alike when flat. A nested row whose leaves are all null is rebuilt as
 * null, unless `isRequired` says that the row at its path cannot be null. The root is never null.
 */
export function valueUnflattener(
  columns: readonly (Column | FlatColumn)[],
  isRequired: (path: readonly string[]) => boolean = () => false,
): (values: readonly Value[]) => Row {
  type Leaf = { readonly path: readonly string[]; readonly index: number };

  function rowOf(leaves: readonly Leaf[], depth: number): (values: readonly Value[]) => Row {
    const fields = [...new Set(leaves.map(({ path }) => path[depth]!))].map((name) => {
      const below = leaves.filter(({ path }) => path[depth] === name);
      return { name, build: fieldOf(below, depth + 1) };
    });
    // Not by assignment, which would lose a field named `__proto__`.
    return (values) => Object.fromEntries(fields.map(({ name, build }) => [name, build(values)]));
  }

  function fieldOf(leaves: readonly Leaf[], depth: number): (values: readonly Value[]) => Value {
    const { path, index } = leaves[0]!;
    if (path.length === depth) return (values) => values[index] ?? null;
    const build = rowOf(leaves, depth);
    if (isRequired(path.slice(0, depth))) return build;
    return (values) => (leaves.every((leaf) => (values[leaf.index] ?? null) === null) ? null : build(values));
  }

  return rowOf(
    columns.map((column, index) => ({ path: pathOf(column), index })),
    0,
  );
}
