import { isFloat, isNested, isNumber, sameType, types, type DataType, type OpaqueType } from '@millrace/core';
import type { Comparison } from '../tree.js';
import { computable, converted, opaqueKey, ownType, refuse } from './computable.js';
import { convert } from './convert.js';
import { naturalType, profileOfText } from './profile.js';
import {
  describeValue,
  duckTypeOf,
  invalid,
  isCell,
  isDateTime,
  isForeign,
  isNull,
  isStringLiteral,
  type Typed,
  type Typing,
} from './typed.js';

type Pair = readonly [string, string];

/** SQL for two values, such that DuckDB's comparison of them is the right one. */
export async function comparable(
  typing: Typing,
  left: Typed,
  right: Typed,
  operator: Comparison,
): Promise<Pair> {
  // The side whose type is less settled adapts to the other.
  if (firmness(left) > firmness(right)) {
    const [second, first] = await comparable(typing, right, left, operator);
    return [first, second];
  }
  if (isNull(left)) return [`CAST(NULL AS ${duckTypeOf(right)})`, right.sql];
  if (right.type.kind === 'opaque' && isForeign(right))
    return withOpaque(typing, left, right, right.type, /^[<>]=?$/.test(operator));
  if (isCell(right)) return withCell(typing, left, right);
  const firm = await computable(typing, right);
  return plain(typing, await adapted(typing, left, firm, right), firm);
}

function firmness(value: Typed): number {
  return [
    isNull,
    isStringLiteral,
    isCell,
    ({ type }: Typed) => type.kind === 'string',
    (each: Typed) => !isForeign(each),
    () => true,
  ].findIndex((test) => test(value));
}

async function withOpaque(
  typing: Typing,
  other: Typed,
  opaque: Typed,
  type: OpaqueType,
  ordered: boolean,
): Promise<Pair> {
  const by = type.comparison?.by;
  // As in PostgreSQL, TEXT makes a citext or char(n) a text, and VARCHAR(n) takes the padding of char(n).
  const textAdapts =
    other.type.kind === 'string' &&
    (by === 'text' || by === 'labels' || (by === 'ignore-padding' && other.type.length !== undefined));
  if (isStringLiteral(other) || isCell(other) || sameType(other.type, type) || textAdapts) {
    const keys = [convert(typing, other, type), opaque.sql].map((text) => opaqueKey(text, type, ordered));
    if (keys[0] !== undefined && keys[1] !== undefined) return [keys[0], keys[1]];
  }
  if (!type.convertsTo) refuse(opaque, ordered ? 'sort' : 'compare');
  return comparable(typing, other, await computable(typing, opaque), '=');
}

/** Two cells, or a cell and a string literal, meet in the narrowest type that holds both. */
async function withCell(typing: Typing, other: Typed, cell: Typed): Promise<Pair> {
  const text = other.literal?.text;
  const literalCells = text === undefined ? undefined : [async () => profileOfText(text)];
  const hint = cell.type.kind === 'untyped' ? cell.type.hint : undefined;
  const joint =
    literalCells && hint?.kind === 'string'
      ? hint
      : await ownType([{ ...other, cells: literalCells ?? other.cells }, cell]);
  const type = joint.kind === 'json' ? types.string : joint;
  const side = async (value: Typed): Promise<string> =>
    (await computable(typing, converted(typing, value, type))).sql;
  return [await side(other), await side(cell)];
}

async function adapted(typing: Typing, value: Typed, firm: Typed, original: Typed): Promise<Typed> {
  const { type } = firm;
  const loose = isCell(value) || value.type.kind === 'string';
  if (!loose) return computable(typing, value);
  if (type.kind === 'string' || type.kind === 'json') return converted(typing, value, types.string);
  if (firm.duck && type.kind === 'opaque')
    return { ...firm, sql: `CAST(${convert(typing, value, types.string)} AS ${firm.duck})` };
  const isColumn =
    !original.constant &&
    !original.computed &&
    original.type.kind !== 'numeric' &&
    original.column !== undefined;
  if (isNumber(type) && !isFloat(type)) {
    if (isStringLiteral(value) || (isCell(value) && !isColumn)) return computable(typing, value, 'number');
    return converted(
      typing,
      value,
      isColumn ? type : types.decimal(38, Math.max(12, type.kind === 'decimal' ? type.scale : 0)),
    );
  }
  if (isDateTime(type) && !(isCell(value) && isColumn)) {
    const own = value.literal
      ? naturalType(profileOfText(value.literal.text))
      : isCell(value)
        ? await ownType([value])
        : type;
    // A literal's offset means nothing beside a timestamp with no zone, so such a literal is refused.
    if (isDateTime(own) && (own.kind !== 'timestamptz' || type.kind === 'timestamptz'))
      return converted(typing, value, own);
  }
  const finest =
    'precision' in type && type.kind !== 'decimal' && !isCell(value)
      ? { ...type, precision: Math.max(6, type.precision) }
      : type;
  return converted(typing, value, finest);
}

function plain(typing: Typing, left: Typed, right: Typed): Pair {
  const [first, second] = [familyOf(left.type), familyOf(right.type)];
  if (first !== second)
    throw invalid(`Cannot compare ${describeValue(left)} with ${describeValue(right)}. CAST one of them.`);
  if (
    first === 'number' &&
    (isFloat(left.type) || isFloat(right.type)) &&
    left.type.kind !== right.type.kind
  ) {
    return [
      convert(typing, left, types.double, { mode: 'round' }),
      convert(typing, right, types.double, { mode: 'round' }),
    ];
  }
  // DuckDB would round one side to microseconds.
  const nanoseconds = [left, right].find(
    ({ type }) => type.kind !== 'decimal' && 'precision' in type && type.precision > 6,
  );
  return nanoseconds
    ? [convert(typing, left, nanoseconds.type), convert(typing, right, nanoseconds.type)]
    : [left.sql, right.sql];
}

function familyOf(type: DataType): string {
  if (isNumber(type)) return 'number';
  if (isDateTime(type)) return 'date';
  if (type.kind === 'json') return 'string';
  return isNested(type) || type.kind !== 'timetz' ? type.kind : 'time';
}
