import { bigintFromBytes, formatDate, formatDecimal, formatTime, formatTimestamp } from '@millrace/avro';
import { displayValue, MAX_DECIMAL_PRECISION, MillraceError, types, type DataType } from '@millrace/core';
import type { DebeziumOptions } from '../../config/table-options.js';
import { isObject, member, numberText, printJson } from '../exact-json.js';
import { bytesOf, isNumberText } from '../scalars.js';
import type { ConnectSchema } from './connect-schema.js';

/** Spells out what Debezium encodes, such as a count of days or a decimal's bytes, for `converter` to take. */
export type Spell = (encoded: unknown) => unknown;

interface Meaning {
  readonly type: DataType;
  readonly spell?: Spell;
}

/** Debezium's counts for PostgreSQL's infinite timestamps lie beyond this, and no finite timestamp does. */
const INFINITE_COUNT = 9_223_372_036_825_200_000n;
const INFINITE_DAYS = 2_147_000_000;
const MAX_SCALE = 200_000;

function whole(encoded: unknown): bigint {
  const text = numberText(encoded);
  if (text !== undefined && /^-?\d+$/.test(text)) return BigInt(text);
  throw new MillraceError(
    'INVALID_VALUE',
    `Debezium encodes this type as a whole number, not as ${printJson(encoded ?? null)}`,
  );
}

const infinity = (sign: bigint): string => (sign < 0 ? '-infinity' : 'infinity');
const magnitude = (count: bigint): bigint => (count < 0 ? -count : count);

function days(encoded: unknown): string {
  const count = whole(encoded);
  return magnitude(count) > INFINITE_DAYS ? infinity(count) : formatDate(Number(count));
}

const time = (digits: number): Meaning => ({
  type: types.time(digits),
  spell(encoded) {
    const count = Number(whole(encoded));
    return count >= 0 && count <= 86_400 * 10 ** digits ? formatTime(count, digits) : encoded;
  },
});

const timestamp = (digits: number): Meaning => ({
  type: types.timestamp(digits),
  spell(encoded) {
    const count = whole(encoded);
    return magnitude(count) >= INFINITE_COUNT ? infinity(count) : formatTimestamp(count, digits);
  },
});

function decimal(encoded: unknown, scale: number): unknown {
  const bytes = numberText(encoded) === undefined ? bytesOf(encoded) : undefined;
  return bytes?.length && Math.abs(scale) <= MAX_SCALE
    ? formatDecimal(bigintFromBytes(bytes), scale)
    : encoded;
}

const variableDecimal: Spell = (encoded) =>
  isObject(encoded) ? decimal(encoded.value, Number(whole(encoded.scale))) : encoded;

const withoutZone: Spell = (encoded) => (typeof encoded === 'string' ? encoded.replace(/Z$/, '') : encoded);

const NAMED = new Map<string | undefined, Meaning>([
  ['io.debezium.time.Date', { type: types.date, spell: days }],
  ['io.debezium.time.Time', time(3)],
  ['io.debezium.time.MicroTime', time(6)],
  ['io.debezium.time.NanoTime', time(9)],
  ['io.debezium.time.Timestamp', timestamp(3)],
  ['io.debezium.time.MicroTimestamp', timestamp(6)],
  ['io.debezium.time.NanoTimestamp', timestamp(9)],
  ['io.debezium.time.ZonedTime', { type: types.timetz(6) }],
  ['io.debezium.time.ZonedTimestamp', { type: types.timestamptz(6) }],
  ['io.debezium.time.IsoDate', { type: types.date, spell: withoutZone }],
  ['io.debezium.time.IsoTime', { type: types.time(6), spell: withoutZone }],
  ['io.debezium.time.IsoTimestamp', { type: types.timestamp(6) }],
  ['io.debezium.data.VariableScaleDecimal', { type: types.numeric, spell: variableDecimal }],
  ['io.debezium.data.Json', { type: types.json }],
  ['io.debezium.data.Uuid', { type: types.uuid }],
  ['org.apache.kafka.connect.data.Date', { type: types.date, spell: days }],
  ['org.apache.kafka.connect.data.Time', time(3)],
  ['org.apache.kafka.connect.data.Timestamp', timestamp(3)],
]);

const BASE = new Map<string, DataType>([
  ['boolean', types.boolean],
  ['int8', types.tinyint],
  ['int16', types.smallint],
  ['int32', types.integer],
  ['int64', types.bigint],
  ['float', types.real],
  ['double', types.double],
  ['bytes', types.binary],
]);

/** The type that a Connect schema stands for, and how to spell its values. */
export function meaningOf(schema: ConnectSchema): Meaning {
  if (schema.decodedAs) return { type: schema.decodedAs };
  const named = NAMED.get(schema.name);
  if (named) return named;
  if (schema.name === 'org.apache.kafka.connect.data.Decimal') {
    const scale = Number(schema.parameters?.scale ?? 0);
    const precision = Number(schema.parameters?.['connect.decimal.precision']);
    const fits = precision <= MAX_DECIMAL_PRECISION && scale >= 0 && scale <= precision;
    return {
      type: fits ? types.decimal(precision, scale) : types.numeric,
      spell: (encoded) => decimal(encoded, scale),
    };
  }
  const { fields, items, keys, values } = schema;
  if (fields) return rowMeaning(fields.map((field) => ({ name: field.field, ...meaningOf(field) })));
  if (items) return arrayMeaning(meaningOf(items));
  if (keys && values) return mapMeaning(meaningOf(keys).type, meaningOf(values));
  return { type: BASE.get(schema.type) ?? types.string };
}

/** For events that carry no schema: how Debezium by default encodes a column of this type. */
export function presumedMeaning(type: DataType, decimals: DebeziumOptions['decimals']): Meaning {
  const ifNumber = ({ spell }: Meaning): Meaning => ({
    type,
    spell: (encoded) => (numberText(encoded) === undefined ? withoutZone(encoded) : spell!(encoded)),
  });
  switch (type.kind) {
    case 'row':
      return rowMeaning(type.fields.map(({ name, type }) => ({ name, ...presumedMeaning(type, decimals) })));
    case 'array':
      return arrayMeaning(presumedMeaning(type.element, decimals));
    case 'map':
      return mapMeaning(type.key, presumedMeaning(type.value, decimals));
    case 'date':
      return ifNumber({ type, spell: days });
    case 'time':
    case 'timestamp':
      return ifNumber(
        (type.kind === 'time' ? time : timestamp)(Math.max(3, Math.ceil(type.precision / 3) * 3)),
      );
    case 'numeric':
      return { type, spell: variableDecimal };
    case 'decimal':
      return { type, spell: (encoded) => presumedDecimal(encoded, type.scale, decimals) };
    default:
      return { type };
  }
}

function presumedDecimal(encoded: unknown, scale: number, decimals: DebeziumOptions['decimals']): unknown {
  if (typeof encoded !== 'string' || decimals === 'string') return variableDecimal(encoded);
  if (decimals === undefined && isNumberText(encoded) && bytesOf(encoded)) {
    throw new MillraceError(
      'INVALID_CONFIG',
      `The decimal ${displayValue(encoded)} may be digits or Base64. Set 'debezium.decimal-handling-mode' to 'string' or 'precise'`,
    );
  }
  return decimal(encoded, scale);
}

export function spelled({ spell }: Meaning, encoded: unknown): unknown {
  return spell && encoded !== null && encoded !== undefined ? spell(encoded) : encoded;
}

function rowMeaning(fields: readonly (Meaning & { name: string })[]): Meaning {
  return {
    type: types.row(fields.map(({ name, type }) => ({ name, type }))),
    spell: (encoded) =>
      isObject(encoded)
        ? Object.fromEntries(fields.map((field) => [field.name, spelled(field, member(encoded, field.name))]))
        : encoded,
  };
}

function arrayMeaning(element: Meaning): Meaning {
  return {
    type: types.array(element.type),
    spell: (encoded) => (Array.isArray(encoded) ? encoded.map((item) => spelled(element, item)) : encoded),
  };
}

function mapMeaning(key: DataType, value: Meaning): Meaning {
  const spell: Spell = (encoded) => {
    const pairs: unknown = isObject(encoded)
      ? Object.entries(encoded)
      : encoded instanceof Map
        ? [...encoded]
        : encoded;
    if (!Array.isArray(pairs) || !pairs.every(Array.isArray)) return encoded;
    return pairs.map((pair: unknown[]) => [pair[0], spelled(value, pair[1])]);
  };
  return { type: types.map(key, value.type), spell };
}
