import { isNested, type DataType } from '@millrace/core';
import { mapLeaves, transform } from './nested.js';

/** SQL that gives a value's text form, as `valueToText` does in JavaScript. */
export function toText(sql: string, type: DataType): string {
  const text = `CAST(${sql} AS VARCHAR)`;
  switch (type.kind) {
    case 'decimal':
      // DuckDB prints no zero before the point when the type has no digit there.
      return type.precision === type.scale ? `regexp_replace(${text}, '^(-?)\\.', '\\10.')` : text;
    case 'real':
    case 'double':
      return `CASE WHEN isnan(${sql}) THEN 'NaN' WHEN isinf(${sql}) THEN replace(${text}, 'inf', 'Infinity') ELSE ${text} END`;
    case 'binary':
      return `('\\x' || lower(hex(${sql})))`;
    case 'date':
      return withEra(sql, text);
    case 'timestamp':
      return type.precision > 6 ? text : withEra(sql, text);
    case 'timestamptz': {
      if (type.precision > 6) return text;
      // Several times as fast as the cast, which goes through ICU.
      const utc = `make_timestamp(epoch_us(${sql}))`;
      return `CASE WHEN isfinite(${sql}) THEN ${withEra(utc, `CAST(${utc} AS VARCHAR) || '+00'`)} ELSE ${text} END`;
    }
    case 'array':
      return isNested(type.element) ? asJson(sql, type) : inBraces(sql, type.element);
    case 'map':
    case 'row':
      return asJson(sql, type);
    default:
      return text;
  }
}

function withEra(sql: string, text: string): string {
  return `CASE WHEN ${sql} < '0001-01-01' THEN regexp_replace(${text}, ' \\(BC\\)(.*)', '\\1 BC') ELSE ${text} END`;
}

function inBraces(sql: string, element: DataType): string {
  const quoted = transform(
    sql,
    (item) =>
      `coalesce('"' || replace(replace(${toText(item, element)}, '\\', '\\\\'), '"', '\\"') || '"', 'NULL')`,
  );
  return `CASE WHEN ${sql} IS NOT NULL THEN concat('{', list_aggregate(${quoted}, 'string_agg', ','), '}') END`;
}

function asJson(sql: string, type: DataType): string {
  return `CAST(to_json(${mapLeaves(sql, type, toText, { to: 'entries' })}) AS VARCHAR)`;
}
