import {
  isDateTime,
  isNested,
  isNumber,
  sameType,
  typeName,
  types,
  type DataType,
  type OpaqueType,
  type RowField,
  type RowType,
  type UntypedType,
} from '@millrace/core';
import {
  bind,
  duckType,
  field,
  fromJson,
  fromText,
  misfit,
  packRow,
  quoteString,
  toText,
  transform,
  type Subject,
} from '@millrace/duckdb';
import { convertNumber, convertTime, printed } from './convert-scalar.js';
import { plainlyFits } from './literals.js';
import {
  checked,
  LENIENT,
  parse,
  parseNumber,
  parseString,
  roundTime,
  storedInterval,
  type Conversion,
} from './parse-text.js';
import { intervalText, tryInterval } from './quantities/interval.js';
import { amountType, moneyAmount } from './quantities/money.js';
import { toJson } from './to-json.js';
import {
  comparisonOf,
  describeValue,
  INTERVAL,
  invalid,
  isNull,
  quantityOf,
  subjectOf,
  type Typed,
  type Typing,
} from './typed.js';

/** SQL for the value as the type. A type that is carried as text gets its text. */
export function convert(
  typing: Typing,
  value: Typed,
  type: DataType,
  conversion: Conversion = { mode: 'exact' },
): string {
  const given = conversion.subject ?? value.subject;
  const subject = subjectOf(typing, value, given);
  if (isNull(value)) return `CAST(NULL AS ${duckType(type)})`;
  if (value.literal && plainlyFits(value.literal.text, type))
    return `CAST(${quoteString(value.literal.text)} AS ${duckType(type)})`;
  if (value.verbatim && !subject?.lenient) typing.onConversion?.(value, type, conversion.mode);
  const known = value.type.kind === 'untyped' ? value.known : undefined;
  const isScalar = !['string', 'json', 'opaque', 'untyped', 'binary'].includes(type.kind) && !isNested(type);
  if (known?.sql === value.sql && isScalar && known.texts.every((text) => plainlyFits(text, type)))
    return `CAST(trim(${value.sql}, '"') AS ${duckType(type)})`;
  const sql = convertValue(value, type, { mode: conversion.mode, subject });
  if (sql === undefined)
    throw invalid(
      `Cannot convert ${describeValue(value)} to ${typeName(type)}${given && given !== value.subject ? `. ${given.advice ?? `It is for ${given.description}`}` : ''}`,
    );
  return value.verbatim && !subject?.lenient && typing.isProven?.(value, type, conversion.mode)
    ? convertValue(value, type, { mode: conversion.mode, subject: LENIENT })!
    : sql;
}

/** A cell as a string: a JSON string loses its quotes. */
export function cellText(sql: string, { cells }: UntypedType): string {
  return cells === 'json' ? fromJson(sql, types.string) : sql;
}

/** A cell as the text of a number, a date or the like. Those hold no escapes, so trimming is enough. */
export function scalarText(sql: string, type: UntypedType): string {
  if (type.respell) return type.respell(cellText(sql, type));
  return type.cells === 'json' ? `trim(nullif(${sql}, 'null'), '"')` : sql;
}

function convertValue(value: Typed, type: DataType, conversion: Conversion): string | undefined {
  const { sql, type: from } = value;
  const { subject } = conversion;
  if (from.kind === 'untyped') return convertCell(sql, from, type, conversion);
  if (value.duck === 'INTERVAL' && type.kind === 'opaque') return storedInterval(sql, type, conversion);
  if (value.duck && from.kind === 'opaque') return parse(duckText(sql, from), type, conversion);
  if (!value.carried || from.kind === 'opaque') return convertPlain(sql, from, type, conversion);
  if (
    value.verbatim &&
    sameType(from, type) &&
    (type.kind === 'decimal' || type.kind.startsWith('timestamp'))
  ) {
    // Its own database printed it in this type, so the plain cast is exact. That knows no NaN, and misreads an era.
    const plain = `TRY_CAST(${sql} AS ${duckType(type)})`;
    return type.kind === 'decimal'
      ? checked(plain, sql, misfit(sql, type, subject))
      : `coalesce(CASE WHEN NOT suffix(${sql}, 'BC') THEN ${plain} END, ${parse(sql, type, conversion)})`;
  }
  if (isNumber(from) && isNumber(type)) return parseNumber(sql, type, conversion);
  const asText =
    (type.kind === 'opaque' && !(type.listOf && from.kind === 'array')) ||
    (type.kind === 'string' && !isDateTime(from));
  if (asText || sameType(from, type)) return parse(sql, type, conversion);
  if (from.kind === 'numeric') return type.kind === 'json' ? fromText(sql, type, subject) : undefined;
  return convertPlain(fromText(sql, from, subject), from, type, conversion);
}

function convertCell(sql: string, from: UntypedType, type: DataType, conversion: Conversion): string {
  const { subject } = conversion;
  if (type.kind === 'json' && from.cells === 'json') return `CAST(${sql} AS JSON)`;
  if (isNested(type) && from.cells === 'json') return fromJson(sql, type, subject);
  const asItIs = isNested(type) || ['string', 'opaque', 'json', 'binary', 'untyped'].includes(type.kind);
  if (asItIs) return parse(cellText(sql, from), type, conversion);
  if (!from.respell) return parse(scalarText(sql, from), type, conversion, true);
  // The message shows the cell as the file has it.
  return bind(scalarText(sql, from), (text) =>
    checked(
      parse(text, type, { ...conversion, subject: LENIENT }),
      text,
      misfit(cellText(sql, from), type, subject),
    ),
  );
}

function convertPlain(
  sql: string,
  from: DataType,
  type: DataType,
  conversion: Conversion,
): string | undefined {
  const { mode, subject } = conversion;
  if (isCopy(from, type)) return sql;
  if (from.kind === 'opaque') return convertOpaque(sql, from, type, conversion);
  if (from.kind === 'numeric') return parseNumber(sql, type, conversion);
  if (from.kind === 'string') return parseString(sql, type, conversion);
  if (type.kind === 'opaque' && type.bits && isNumber(from))
    return `bin(CAST(${convertNumber(sql, from, types.decimal(20, 0), { ...conversion, mode: 'exact' })} AS UBIGINT))`;
  if (type.kind === 'opaque' && type.listOf && from.kind === 'array')
    return numberList(sql, from, type.listOf, conversion);
  if (type.kind === 'string' || type.kind === 'opaque' || type.kind === 'untyped')
    return parse(show(sql, from, type, conversion), type, conversion);
  if (from.kind === 'json')
    return bind(`trim(CAST(${sql} AS VARCHAR), ' ' || chr(9) || chr(10) || chr(13))`, (text) =>
      isNumber(type)
        ? `CASE WHEN regexp_matches(${text}, '^[-\\d]') THEN ${parseNumber(text, type, conversion)} ELSE ${fromJson(text, type, subject)} END`
        : fromJson(text, type, subject),
    );
  if (type.kind === 'json')
    return isNumber(from) ? parse(printed(sql, from), type, conversion) : toJson(sql, from);
  if (isNumber(from) && isNumber(type)) return convertNumber(sql, from, type, conversion);
  const isClock = ({ kind }: DataType): boolean => kind === 'time' || kind === 'timetz';
  if ((isDateTime(from) && isDateTime(type)) || (isClock(from) && isClock(type)))
    return convertTime(sql, from, type, conversion);
  if (isNested(from) && isNested(type)) return convertNested(sql, from, type, conversion);
  if (mode !== 'cast') return undefined;
  // DuckDB has no cast from an instant to a time of day.
  const source = from.kind === 'timestamptz' && type.kind === 'time' ? `CAST(${sql} AS TIMESTAMP)` : sql;
  const cast = `${subject?.lenient ? 'TRY_CAST' : 'CAST'}(${source} AS ${duckType(type)})`;
  return type.kind === 'time' || type.kind === 'timetz' ? roundTime(cast, type) : cast;
}

/** An array as the text `[1,2.5]`. */
function numberList(
  sql: string,
  from: DataType,
  element: DataType,
  conversion: Conversion,
): string | undefined {
  const numbers = convertPlain(sql, from, types.array(element), conversion);
  return numbers && `replace(CAST(${numbers} AS VARCHAR), ' ', '')`;
}

/** Whether a text of the one type is the same value in the other. Money of two locales is not. */
export function isCopy(from: DataType, type: DataType): boolean {
  return sameType(from, type) && JSON.stringify(quantityOf(from)) === JSON.stringify(quantityOf(type));
}

/** The text of a value whose type only DuckDB has. */
function duckText(sql: string, { quantity }: OpaqueType): string {
  return quantity?.kind === 'interval' ? intervalText(sql, quantity) : `CAST(${sql} AS VARCHAR)`;
}

function convertOpaque(
  sql: string,
  from: OpaqueType,
  type: DataType,
  conversion: Conversion,
): string | undefined {
  const { quantity } = from;
  const toSameKind = quantity && quantityOf(type)?.kind === quantity.kind;
  if (quantity?.kind === 'money' && (isNumber(type) || toSameKind))
    return convertPlain(moneyAmount(sql, quantity), amountType(quantity), type, conversion);
  if (quantity?.kind === 'interval' && toSameKind && type.kind === 'opaque')
    return storedInterval(readInterval(sql, from, conversion.subject), type, conversion);
  if (from.bits && isNumber(type)) {
    const number = (bits: string): string => `CAST(TRY_CAST('0b' || ${bits} AS UBIGINT) AS VARCHAR)`;
    return parse(
      bind(sql, (bits) => checked(number(bits), bits, misfit(bits, type, conversion.subject))),
      type,
      conversion,
    );
  }
  const padded =
    comparisonOf({ type: from }) === 'ignore-padding' && comparisonOf({ type }) !== 'ignore-padding';
  return parse(padded ? `rtrim(${sql}, ' ')` : sql, type, conversion);
}

/** SQL for the INTERVAL in a text of this interval type. */
export function readInterval(text: string, type: OpaqueType, subject?: Subject): string {
  const quantity = type.quantity?.kind === 'interval' ? type.quantity : ({ kind: 'interval' } as const);
  return bind(text, (name) => checked(tryInterval(name, quantity), name, misfit(name, INTERVAL, subject)));
}

function show(sql: string, from: DataType, type: DataType, { mode, subject }: Conversion): string {
  if (type.kind === 'string' && from.kind === 'binary')
    return bind(sql, (name) =>
      checked(`try(decode(${name}))`, name, misfit(toText(name, from), type, subject)),
    );
  if (type.kind === 'string' && isNested(from))
    return `CAST(${mode === 'cast' ? sql : toJson(sql, from)} AS VARCHAR)`;
  return toText('x', from) === 'CAST(x AS VARCHAR)' ? toText(sql, from) : printed(sql, from);
}

function convertNested(
  sql: string,
  from: DataType,
  type: DataType,
  conversion: Conversion,
): string | undefined {
  let possible = true;
  const inner = (part: string, partFrom: DataType, partType: DataType): string => {
    const converted = convertPlain(part, partFrom, partType, conversion);
    possible &&= converted !== undefined;
    return converted ?? 'NULL';
  };
  const converted = bind(sql, (name) => {
    if (from.kind === 'array' && type.kind === 'array')
      return transform(name, (element) => inner(element, from.element, type.element));
    if (from.kind === 'map' && type.kind === 'map') {
      const keys = transform(`map_keys(${name})`, (key) => inner(key, from.key, type.key));
      return `map(${keys}, ${transform(`map_values(${name})`, (entry) => inner(entry, from.value, type.value))})`;
    }
    const sources =
      from.kind === 'row' && type.kind === 'row' ? pairFields(from, type, conversion) : undefined;
    possible = sources !== undefined;
    if (!sources || type.kind !== 'row') return 'NULL';
    const row = packRow(type.fields, (wanted) => {
      const source = sources[type.fields.indexOf(wanted)];
      return source ? inner(field(name, source.name), source.type, wanted.type) : 'NULL';
    });
    return `CASE WHEN ${name} IS NOT NULL THEN ${row} END`;
  });
  return possible ? `CAST(${converted} AS ${duckType(type)})` : undefined;
}

export function fieldNamed({ fields }: RowType, name: string): RowField | undefined {
  return fields.find((each) => each.name.toLowerCase() === name.toLowerCase());
}

/** The source of each of the type's fields: by name, or by position if no name is shared. Only CAST may drop a field. */
function pairFields(
  from: RowType,
  type: RowType,
  { mode }: Conversion,
): readonly (RowField | undefined)[] | undefined {
  const byName = type.fields.map(({ name }) => fieldNamed(from, name));
  const shared = byName.filter((each) => each !== undefined).length;
  if (shared === 0) return from.fields.length === type.fields.length ? from.fields : undefined;
  return shared === from.fields.length || mode === 'cast' ? byName : undefined;
}
