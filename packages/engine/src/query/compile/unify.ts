import {
  asDecimal,
  isDateTime,
  isFloat,
  isInteger,
  isNested,
  isNumber,
  sameType,
  typeName,
  types,
  yieldIfBusy,
  type DataType,
  type RowType,
} from '@millrace/core';
import { mapInOrder } from '../walk.js';
import { computable, converted, staysOpaque } from './computable.js';
import { printed } from './convert-scalar.js';
import { cellText, convert, fieldNamed, isCopy } from './convert.js';
import { hasUnknownUnit } from './durations.js';
import { plainlyFits } from './literals.js';
import { profileOfText, profileOfType, type Cells } from './profile.js';
import {
  decimalWith,
  comparisonOf,
  INTERVAL,
  LITERAL_STRING,
  invalid,
  isJsonb,
  quantityOf,
  isCell,
  isForeign,
  isNull,
  isStringLiteral,
  isWhole,
  NULL_VALUE,
  type Typed,
  type Typing,
} from './typed.js';

/** Values brought to one type, as the branches of a CASE or a UNION are. */
export interface Unified {
  readonly sql: readonly string[];
  /** What is known of any one of them. */
  readonly result: Omit<Typed, 'sql'>;
}

const isLoose = (value: Typed): boolean => isCell(value) || isStringLiteral(value);

/** Text that is only carried stays carried where it can, so a CASE copies what a bare column would. */
export async function unify(typing: Typing, values: readonly Typed[], computing = false): Promise<Unified> {
  const given = values.filter((value) => !isNull(value));
  const [first] = given;
  if (!first) return { sql: values.map(() => 'NULL'), result: NULL_VALUE };
  const shared = {
    constant: values.every(({ constant }) => constant),
    computed: given.some(({ computed }) => computed),
    unknownUnit: given.some(hasUnknownUnit),
    subject: given.find(({ subject }) => subject)?.subject,
    column: given.every(({ column }) => column === first.column) ? first.column : undefined,
  };
  await yieldIfBusy();
  const carried = !computing || given.some(staysOpaque) ? await asCarried(typing, values, given) : undefined;
  const { sql, result } = carried ?? (await asComputed(typing, values));
  return { sql, result: { ...result, ...shared } };
}

function cellsOfValue(value: Typed): readonly Cells[] {
  const { literal, type } = value;
  return value.cells ?? [async () => (literal ? profileOfText(literal.text) : profileOfType(type))];
}

async function asCarried(
  typing: Typing,
  values: readonly Typed[],
  given: readonly Typed[],
): Promise<Unified | undefined> {
  const carried = async (type: DataType, text: (value: Typed) => string): Promise<Unified> => ({
    sql: await mapInOrder(values, (value) => (isNull(value) ? 'CAST(NULL AS VARCHAR)' : text(value))),
    result: {
      type,
      carried: true,
      cells: given.some((value) => value.carried && !value.cells) ? undefined : given.flatMap(cellsOfValue),
      nestings: given.every(({ nestings }) => nestings)
        ? given.flatMap(({ nestings }) => nestings!)
        : undefined,
    },
  });
  const firm = given.filter((value) => !isLoose(value));
  const mixedLiterals =
    given.every(({ literal }) => literal) && firm.length > 0 && firm.length < given.length;
  if (mixedLiterals || (firm.length === 0 && given.some(isCell))) {
    const cells = given.flatMap(({ type }) => (type.kind === 'untyped' ? [type] : []));
    const [first] = cells;
    const alike =
      first && cells.every((type) => type.cells === first.cells && type.respell === first.respell);
    const hint =
      alike &&
      cells.every((type) => sameType(type, first)) &&
      (cells.length === given.length || first.hint?.kind === 'string')
        ? first.hint
        : undefined;
    const type: DataType = alike ? { ...first, hint } : { kind: 'untyped', cells: 'text' };
    return carried(type, (value) => {
      if (value.type.kind === 'untyped') return alike ? value.sql : cellText(value.sql, value.type);
      const text = convert(typing, value, types.string);
      return alike && first.cells === 'json' ? `CAST(to_json(${text}) AS VARCHAR)` : text;
    });
  }
  if (
    firm.some(({ type }) => type.kind === 'numeric') &&
    firm.every(({ type }) => isNumber(type) && !isFloat(type))
  ) {
    return carried(types.numeric, (value) =>
      value.carried && isNumber(value.type) ? value.sql : convert(typing, value, types.numeric),
    );
  }
  const lead = firm.find((value) => value.carried);
  const joins = ({ carried: isText, type, literal }: Typed): boolean =>
    isText
      ? isCopy(type, lead!.type)
      : lead!.type.kind === 'decimal' && literal !== undefined && plainlyFits(literal.text, lead!.type);
  if (!lead || !firm.every(joins)) return undefined;
  if (quantityOf(lead.type)?.kind === 'interval' && firm.length < given.length) return undefined;
  return carried(lead.type, (value) => {
    if (value.carried && !isCell(value)) return value.sql;
    return isForeign(lead)
      ? convert(typing, value, lead.type)
      : printed(convert(typing, value, lead.type), lead.type);
  });
}

async function asComputed(typing: Typing, values: readonly Typed[]): Promise<Unified> {
  const firm = values.filter((value) => !isNull(value) && !isLoose(value));
  // A cell beside a column takes that column's type. Beside any other number it is a number of its own type.
  const cellsAdapt = firm.some(({ column, type }) => column && type.kind !== 'numeric');
  // As a decimal, '0.1' would widen a REAL to a DOUBLE that it does not equal.
  const stringsAdapt = firm.every(({ type }) => type.kind === 'real');
  const want = firm.some(({ type }) => isNumber(type) || quantityOf(type)?.kind === 'money')
    ? 'number'
    : undefined;
  const hasInterval = firm.some(({ type }) => quantityOf(type)?.kind === 'interval');
  const ready = await mapInOrder(values, (value) => {
    if (isLoose(value) && hasInterval) return computable(typing, converted(typing, value, INTERVAL));
    const adapts =
      isLoose(value) && firm.length > 0 && (!want || (isCell(value) ? cellsAdapt : stringsAdapt));
    return adapts ? value : computable(typing, value, want);
  });
  const typed = ready.filter((value) => !isNull(value) && !isLoose(value));
  const native =
    typed.find(({ type }) => type === INTERVAL) ??
    typed.find(({ duck }) => duck !== undefined && duck !== 'HUGEINT') ??
    (typed.every(isWhole) ? typed.find(({ duck }) => duck) : undefined);
  if (native) {
    const sql = ready.map(
      (value) =>
        `CAST(${isCell(value) ? convert(typing, value, native.duck === 'HUGEINT' ? native.type : types.string) : value.sql} AS ${native.duck})`,
    );
    return { sql, result: { type: native.type, duck: native.duck } };
  }
  const common = typed.length === 0 ? types.string : typed.map(({ type }) => type).reduce(commonType);
  await yieldIfBusy();
  const type = common.kind === 'string' ? types.string : common;
  const mode = isFloat(type) ? 'round' : 'exact';
  return {
    sql: await mapInOrder(ready, (value) =>
      value.duck
        ? `CAST(${convert(typing, value, type, { mode })} AS ${typeName(type)})`
        : convert(typing, value, type, { mode }),
    ),
    result: { type },
  };
}

/** The type that holds the values of both. DuckDB's own choice may drop a decimal's last digits. */
export function commonType(left: DataType, right: DataType): DataType {
  if (!isNested(left) && (left === right || sameType(left, right)))
    return isJsonb({ type: right }) ? right : left;
  if ([left, right].every((type) => quantityOf(type)?.kind === 'interval')) return INTERVAL;
  if (left.kind === 'opaque' && left.convertsTo) return commonType(left.convertsTo, right);
  if (right.kind === 'opaque' && right.convertsTo) return commonType(left, right.convertsTo);
  if (left.kind === 'string' && right.kind === 'string') return types.string;
  if (isNumber(left) && isNumber(right)) {
    if (left.kind === 'numeric' || right.kind === 'numeric') return types.numeric;
    if (isFloat(left) || isFloat(right)) return types.double;
    const [first, second] = [asDecimal(left), asDecimal(right)];
    if (isInteger(left) && isInteger(right)) return first.precision > second.precision ? left : right;
    return decimalWith(
      Math.max(first.precision - first.scale, second.precision - second.scale),
      Math.max(first.scale, second.scale),
    );
  }
  const precision = Math.max(...[left, right].map((type) => ('precision' in type ? type.precision : 0)));
  if (isDateTime(left) && isDateTime(right))
    return left.kind === 'timestamptz' || right.kind === 'timestamptz'
      ? types.timestamptz(precision)
      : types.timestamp(precision);
  if (left.kind === 'time' && right.kind === 'time') return types.time(precision);
  if (left.kind === 'timetz' && right.kind === 'timetz') return types.timetz(precision);
  // An empty list, and a NULL inside a row, are typed as strings for want of anything better.
  const adapts = (type: DataType, other: DataType): boolean =>
    type.kind === 'string' &&
    other.kind !== 'string' &&
    (type === LITERAL_STRING || comparisonOf({ type: other }) !== 'ignore-case');
  const inner = (first: DataType, second: DataType): DataType =>
    adapts(first, second) ? second : adapts(second, first) ? first : commonType(first, second);
  if (left.kind === 'array' && right.kind === 'array') return types.array(inner(left.element, right.element));
  if (left.kind === 'map' && right.kind === 'map')
    return types.map(inner(left.key, right.key), inner(left.value, right.value));
  if (left.kind === 'row' && right.kind === 'row') {
    // Rows that are written as `(1, 2)` pair their fields by position. Any others get the fields of both.
    const isUnnamed = ({ fields }: RowType): boolean =>
      fields.every(({ name }, index) => name === `f${index}`);
    const byPosition = isUnnamed(left) || isUnnamed(right);
    const [first, second] = isUnnamed(left) ? [right, left] : [left, right];
    const fields = first.fields.map(({ name, type }, index) => {
      const partner = byPosition ? second.fields[index] : fieldNamed(second, name);
      return { name, type: partner ? inner(type, partner.type) : type };
    });
    if (!byPosition)
      return types.row([...fields, ...second.fields.filter(({ name }) => !fieldNamed(first, name))]);
    if (left.fields.length === right.fields.length) return types.row(fields);
  }
  if ([left.kind, right.kind].sort().join() === 'json,string') return left.kind === 'json' ? left : right;
  throw invalid(
    `Values of type ${typeName(left)} and ${typeName(right)} cannot stand in one column. CAST one of them.`,
  );
}
