import { MillraceError } from '../errors.js';
import type { Column } from '../types/column.js';
import { isNested, types, type DataType, type RowField, type RowType } from '../types/data-type.js';
import { displayName } from '../util/names.js';

/** Joins the names on the way to a nested field: `FOO$BAR$QUX`. */
export const PATH_SEPARATOR = '$';

/** A leaf of a nested type, as a column. */
export interface FlatColumn extends Column {
  /** The field names from the root to the leaf. A name may itself hold a `$`. */
  readonly path: readonly string[];
}

/**
 * One column for each leaf, depth first. Arrays and maps are leaves and keep their types, and a row with
 * no leaves gives no column. Names that differ only in letter case collide, since SQL cannot tell them apart.
 */
export function flattenType(type: RowType): FlatColumn[] {
  const columns = type.fields.flatMap((field) => leaves(field.type, [field.name]));
  const byName = new Map<string, FlatColumn>();
  for (const column of columns) {
    const rival = byName.get(column.name.toLowerCase());
    if (rival) throw collision(rival.path, column.path, `both are the column ${displayName(column.name)}`);
    byName.set(column.name.toLowerCase(), column);
  }
  return columns;
}

function leaves(type: DataType, path: readonly string[]): FlatColumn[] {
  if (type.kind === 'row') return type.fields.flatMap((field) => leaves(field.type, [...path, field.name]));
  const column = { name: path.join(PATH_SEPARATOR), type, path };
  return [type.kind === 'array' && isNested(type.element) ? { ...column, describedAs: 'ANY ARRAY' } : column];
}

/** Where a column lies in the nested type: its own `path`, or else its name cut at each `$`. */
export function pathOf(column: Column | FlatColumn): readonly string[] {
  return 'path' in column ? column.path : column.name.split(PATH_SEPARATOR);
}

/** The nested type of flat columns. Fields come in the order in which they are first seen. */
export function unflattenType(columns: readonly (Column | FlatColumn)[]): RowType {
  return nest(
    columns.map((column) => ({ path: pathOf(column), type: column.type })),
    0,
  );
}

function nest(all: readonly { path: readonly string[]; type: DataType }[], depth: number): RowType {
  const names = new Set(all.map(({ path }) => path[depth]!));
  const fields = [...names].map((name): RowField => {
    const below = all.filter(({ path }) => path[depth] === name);
    const leaf = below.find(({ path }) => path.length === depth + 1);
    if (!leaf) return { name, type: nest(below, depth + 1) };
    const rival = below.find((other) => other !== leaf);
    if (rival) throw collision(leaf.path, rival.path, 'the first is a column of its own');
    return { name, type: leaf.type };
  });
  return types.row(fields);
}

function collision(first: readonly string[], second: readonly string[], why: string): MillraceError {
  return new MillraceError(
    'INVALID_STATEMENT',
    `The fields ${displayName(...first)} and ${displayName(...second)} collide: ${why}. Rename one of them.`,
  );
}
