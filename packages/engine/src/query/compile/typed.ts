import {
  isInteger,
  isNested,
  MillraceError,
  typeName,
  types,
  type Column,
  type DataType,
  type DecimalType,
  type OpaqueComparison,
  type OpaqueType,
  type Settings,
  type SqlRuntime,
} from '@millrace/core';
import { duckType, quoteString, type Subject } from '@millrace/duckdb';
import type { Shape } from '../../connectors/records/shape.js';
import type { Cells } from './profile.js';

/** An expression as SQL for DuckDB, with all that its next use must know. */
export interface Typed {
  readonly sql: string;
  readonly type: DataType;
  /** The SQL gives a VARCHAR with the value's text, which must be converted before it is computed on. */
  readonly carried?: boolean;
  /** DuckDB's type, where that is not the usual one for `type`: a HUGEINT, or one that only DuckDB has. */
  readonly duck?: string;
  readonly literal?: { readonly kind: 'string' | 'number' | 'null'; readonly text: string };
  readonly constant?: boolean;
  /** It is the result of a calculation, so an assignment may round it. Any other value must fit exactly. */
  readonly computed?: boolean;
  /** The stored column that it copies. */
  readonly column?: Column;
  readonly subject?: Subject;
  /** It is the very cell of the stored column that is its subject's origin. */
  readonly verbatim?: boolean;
  /** The texts that this SQL gives as scalars, where they are few. They count only while it is the value's SQL. */
  readonly known?: { readonly sql: string; readonly texts: readonly string[] };
  /** It was made from a column that may hold an interval as a count of microseconds. */
  readonly unknownUnit?: boolean;
  /** What takes its place when DuckDB is asked for a type. */
  readonly standIn?: string;
  /** In a grouped query: the SQL that it is grouped by, where that is not its own. */
  readonly groupKey?: string;
  /** Where a carried value's texts come from. */
  readonly cells?: readonly Cells[];
  /** Where it comes from, if it is a cell of a program's rows, whose fields and elements a statement can reach. */
  readonly nestings?: readonly Nesting[];
}

/** A place in a program's rows: a column, or a field or the elements inside one. */
export interface Nesting {
  readonly table: string;
  /** For messages, such as `items[].sku`. */
  readonly path: string;
  /** Absent where no value was seen. */
  readonly shape?: Shape;
  /** `shape` was taken from every value. */
  readonly isComplete: boolean;
  /** The column is declared as JSON, so all its rows may lack a field. */
  readonly isDeclared: boolean;
  /** `SELECT cell FROM from` gives every value. */
  readonly cell: string;
  readonly from: string;
}

/** What typing an expression needs. */
export interface Typing {
  readonly runtime: SqlRuntime;
  readonly settings: Settings;
  /** Inside TRY, a value that does not fit is NULL. */
  readonly lenient?: boolean;
  /** A NULL for a column that is NOT NULL is no failure, since the caller looks for those rows. */
  readonly allowsNulls?: boolean;
  /** In a window's keys, a conversion must fail without a volatile function. */
  readonly steady?: boolean;
  /** A statement gives each message once. */
  readonly warn?: (message: string) => void;
  /** Hears of each conversion of a source's cell. */
  readonly onConversion?: (cell: Typed, type: DataType, mode: 'exact' | 'round' | 'cast') => void;
  /** Whether every cell of its column converts, so that this one needs no check. */
  readonly isProven?: (cell: Typed, type: DataType, mode: 'exact' | 'round' | 'cast') => boolean;
}

/** The type of an interval that was computed from a database's. It is printed as PostgreSQL prints one. */
export const INTERVAL: OpaqueType = { kind: 'opaque', name: 'interval', quantity: { kind: 'interval' } };

/** The type of the elements of `[]` or `['a']`. Beside another list they take its elements' type, as literals do. */
export const LITERAL_STRING: DataType = { kind: 'string' };

export const NULL_VALUE: Typed = {
  sql: 'NULL',
  type: types.string,
  literal: { kind: 'null', text: '' },
  constant: true,
};

export function stringLiteral(text: string): Typed {
  return { sql: quoteString(text), type: types.string, literal: { kind: 'string', text }, constant: true };
}

export const isNull = (value: Omit<Typed, 'sql'>): boolean => value.literal?.kind === 'null';
export const isCell = (value: Typed): boolean => value.type.kind === 'untyped';
export const isStringLiteral = (value: Typed): boolean => value.literal?.kind === 'string';
export const isForeign = (value: Omit<Typed, 'sql'>): boolean => value.type.kind === 'opaque' && !value.duck;
export const isWhole = (value: Typed): boolean => isInteger(value.type) || value.duck === 'HUGEINT';

export const isJsonb = ({ type }: Pick<Typed, 'type'>): boolean =>
  type.kind === 'json' && type.byValue === true;

export function comparisonOf({ type }: Pick<Typed, 'type'>): OpaqueComparison['by'] | undefined {
  return type.kind === 'opaque' ? type.comparison?.by : undefined;
}

export function quantityOf(type: DataType): OpaqueType['quantity'] {
  return type.kind === 'opaque' ? type.quantity : undefined;
}

/** The types inside a nested type that are not nested themselves, or else the type itself. */
export function leavesOf(type: DataType): DataType[] {
  if (!isNested(type)) return [type];
  if (type.kind === 'array') return leavesOf(type.element);
  return (type.kind === 'map' ? [type.key, type.value] : type.fields.map((each) => each.type)).flatMap(
    leavesOf,
  );
}

/** An element or a field of a nested value. */
export function partOf(sql: string, type: DataType, whole?: Typed): Typed {
  const carried = type.kind === 'numeric' || type.kind === 'opaque';
  return { sql, type, carried, subject: whole?.subject, computed: whole?.computed };
}

/** How SQL that checks the value should fail, in the place where it stands. */
export function subjectOf(typing: Typing, value: Typed, given = value.subject): Subject | undefined {
  if (typing.lenient) return { description: '', lenient: true };
  return typing.steady ? { description: '', ...given, steady: true } : given;
}

export function duckTypeOf(value: Omit<Typed, 'sql'>): string {
  return value.duck ?? (value.carried ? 'VARCHAR' : duckType(value.type));
}

/** The value as a column of a subquery, which is no literal any more. */
export function named(value: Typed, sql: string): Typed {
  return {
    ...value,
    sql,
    constant: false,
    groupKey: undefined,
    literal: isNull(value) ? value.literal : undefined,
  };
}

export function resultOf(sql: string, type: DataType, operands: readonly Typed[]): Typed {
  return { sql, type, computed: true, constant: operands.every(({ constant }) => constant) };
}

export function decimalWith(wholeDigits: number, scale: number): DecimalType {
  return types.decimal(Math.min(38, Math.max(1, wholeDigits + scale)), scale);
}

export function describeValue(value: Typed): string {
  return value.subject
    ? `${value.subject.description} (${typeName(value.type)})`
    : `a value of type ${typeName(value.type)}`;
}

export function invalid(message: string): MillraceError {
  return new MillraceError('INVALID_STATEMENT', message);
}
