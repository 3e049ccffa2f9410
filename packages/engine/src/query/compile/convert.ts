import {
  isFloat,
  isInteger,
  isNested,
  isNumber,
  sameType,
  typeName,
  types,
  type DataType,
  type TemporalType,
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
import { toJson } from './to-json.js';
import { plainlyFits } from './literals.js';
import { asDecimal, describeValue, invalid, isDateTime, isNull, type Typed, type Typing } from './typed.js';

export interface Conversion {
  /** `exact` fails unless the value stays the same. `round` rounds digits away. `cast` does what CAST does. */
  readonly mode: 'exact' | 'round' | 'cast';
  readonly subject?: Subject;
}

/** SQL for the value as the type. A type that is carried as text gets its text. */
export function convert(
  typing: Typing,
  value: Typed,
  type: DataType,
  conversion: Conversion = { mode: 'exact' },
): string {
  const given = conversion.subject ?? value.subject;
  const steady = typing.steady && !value.constant ? { description: '', ...given, steady: true } : given;
  const subject = typing.lenient ? { description: '', lenient: true } : steady;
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
  return sql;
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
  if (value.duck && from.kind === 'opaque') return parse(`CAST(${sql} AS VARCHAR)`, type, conversion);
  if (!value.carried) return convertPlain(sql, from, type, conversion);
  if (from.kind === 'opaque') {
    const padded = from.comparison?.by === 'ignore-padding' && type.kind !== 'opaque';
    return parse(padded ? `rtrim(${sql}, ' ')` : sql, type, conversion);
  }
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
  const asText =
    type.kind === 'opaque' ||
    (type.kind === 'string' && !isDateTime(from)) ||
    (isNumber(from) && isNumber(type));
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
      parse(text, type, { ...conversion, subject: { description: '', lenient: true } }),
      text,
      misfit(cellText(sql, from), type, subject),
    ),
  );
}

function parse(text: string, type: DataType, { mode, subject }: Conversion, cheap = false): string {
  if (type.kind === 'string' && type.length !== undefined && mode === 'cast')
    return `left(${text}, ${type.length})`;
  if (fromText('x', type) === 'x') return text;
  const body = (name: string): string => {
    const rounds = mode !== 'exact' && (type.kind === 'decimal' || isDateTime(type) || type.kind === 'time');
    if (!rounds) return fromText(name, type, subject);
    const lax = `TRY_CAST(${name} AS ${duckType(type)})`;
    const rounded = 'precision' in type && type.kind !== 'decimal' ? roundTime(lax, type) : lax;
    return checked(
      `${fromText(name, type, { description: '', lenient: true })}, ${rounded}`,
      name,
      misfit(name, type, subject),
    );
  };
  return cheap && text.length < 60 ? body(text) : bind(text, body);
}

function checked(attempt: string, original: string, fail: string): string {
  return `coalesce(${attempt}, CASE WHEN ${original} IS NOT NULL THEN ${fail} END)`;
}

function convertPlain(
  sql: string,
  from: DataType,
  type: DataType,
  conversion: Conversion,
): string | undefined {
  const { mode, subject } = conversion;
  if (sameType(from, type)) return sql;
  if (from.kind === 'string' || from.kind === 'opaque' || from.kind === 'numeric')
    return parse(sql, type, conversion);
  if (type.kind === 'string' || type.kind === 'opaque' || type.kind === 'untyped')
    return parse(show(sql, from, type, conversion), type, conversion);
  if (from.kind === 'json')
    return bind(`CAST(${sql} AS VARCHAR)`, (text) => fromJson(`trim(${text})`, type, subject));
  if (type.kind === 'json')
    return isNumber(from)
      ? parse(
          bind(sql, (name) => toText(name, from)),
          type,
          conversion,
        )
      : toJson(sql, from);
  if (isNumber(from) && isNumber(type)) return convertNumber(sql, from, type, conversion);
  const isClock = ({ kind }: DataType): boolean => kind === 'time' || kind === 'timetz';
  if ((isDateTime(from) && isDateTime(type)) || (isClock(from) && isClock(type)))
    return convertTime(sql, from, type, conversion);
  if (isNested(from) && isNested(type)) return convertNested(sql, from, type, conversion);
  if (mode !== 'cast') return undefined;
  // DuckDB has no cast from an instant to a time of day.
  const source = from.kind === 'timestamptz' && type.kind === 'time' ? `CAST(${sql} AS TIMESTAMP)` : sql;
  return `${subject?.lenient ? 'TRY_CAST' : 'CAST'}(${source} AS ${duckType(type)})`;
}

function show(sql: string, from: DataType, type: DataType, { mode, subject }: Conversion): string {
  const viaName = (body: (name: string) => string): string => bind(sql, body);
  if (type.kind === 'string' && from.kind === 'binary')
    return viaName((name) =>
      checked(`try(decode(${name}))`, name, misfit(toText(name, from), type, subject)),
    );
  if (type.kind === 'string' && isNested(from))
    return `CAST(${mode === 'cast' ? sql : toJson(sql, from)} AS VARCHAR)`;
  return toText('x', from) === 'CAST(x AS VARCHAR)'
    ? toText(sql, from)
    : viaName((name) => toText(name, from));
}

function convertNumber(sql: string, from: DataType, type: DataType, conversion: Conversion): string {
  const target = duckType(type);
  if (type.kind === 'numeric') return bind(sql, (name) => toText(name, from));
  // Through text, a decimal becomes the nearest float.
  const source = (name: string): string =>
    from.kind === 'decimal' && isFloat(type) ? `CAST(${name} AS VARCHAR)` : name;
  if (widens(from, type)) return `CAST(${source(sql)} AS ${target})`;
  return bind(sql, (name) => {
    const text = toText(name, from);
    if (isFloat(from) && type.kind === 'decimal') return parse(text, type, conversion);
    const attempt = `TRY_CAST(${source(name)} AS ${target})`;
    const same = [`TRY_CAST(${attempt} AS ${duckType(from)}) = ${name}`];
    if (isFloat(from) && isFloat(type))
      same.push(`TRY_CAST(CAST(${attempt} AS VARCHAR) AS DOUBLE) = ${name}`);
    const result =
      conversion.mode === 'exact' ? `CASE WHEN ${same.join(' OR ')} THEN ${attempt} END` : attempt;
    return checked(result, name, misfit(text, type, conversion.subject));
  });
}

/** A fraction is taken to fit a float: nobody who asks for one expects 0.1 exactly. */
function widens(from: DataType, type: DataType): boolean {
  if (isFloat(from)) return type.kind === 'double';
  const source = asDecimal(from);
  if (isFloat(type)) return source.scale > 0 || source.precision <= (type.kind === 'real' ? 7 : 15);
  const target = asDecimal(type);
  const spare = isInteger(type) && !isInteger(from) ? 1 : 0;
  return (
    source.scale <= target.scale && source.precision - source.scale + spare <= target.precision - target.scale
  );
}

function convertTime(sql: string, from: DataType, type: DataType, conversion: Conversion): string {
  const digits = (of: DataType): number => ('precision' in of ? of.precision : -1);
  const widening =
    digits(from) <= digits(type) &&
    digits(from) > 6 === digits(type) > 6 &&
    (from.kind === type.kind || digits(type) <= 6);
  if (widening && (from.kind !== 'timetz' || type.kind === 'timetz'))
    return `CAST(${sql} AS ${duckType(type)})`;
  if (conversion.mode !== 'exact' && digits(type) <= 6 && digits(from) <= 6) {
    const cast = `CAST(${sql} AS ${duckType(type)})`;
    return type.kind === 'date' ? cast : roundTime(cast, type as TemporalType);
  }
  return parse(
    bind(sql, (name) => toText(name, from)),
    type,
    conversion,
  );
}

function roundTime(sql: string, type: TemporalType): string {
  if (type.precision >= 6) return sql;
  const later = `CAST(${sql} + INTERVAL ${5 * 10 ** (5 - type.precision)} MICROSECOND AS VARCHAR)`;
  return `CAST(regexp_replace(${later}, '(\\.\\d{0,${type.precision}})\\d*', '\\10') AS ${duckType(type)})`;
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
    possible = from.kind === 'row' && type.kind === 'row' && from.fields.length === type.fields.length;
    if (!possible || from.kind !== 'row' || type.kind !== 'row') return 'NULL';
    // Fields pair by name where all the names agree, and else by position.
    const byName = type.fields.map((wanted) =>
      from.fields.find((each) => each.name.toLowerCase() === wanted.name.toLowerCase()),
    );
    const sources = byName.every((each) => each !== undefined) ? byName : from.fields;
    const row = packRow(type.fields, (wanted) => {
      const source = sources[type.fields.indexOf(wanted)]!;
      return inner(field(name, source.name), source.type, wanted.type);
    });
    return `CASE WHEN ${name} IS NOT NULL THEN ${row} END`;
  });
  return possible ? `CAST(${converted} AS ${duckType(type)})` : undefined;
}
