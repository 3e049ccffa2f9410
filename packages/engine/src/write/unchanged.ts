import { isFloat, type Column } from '@millrace/core';
import { fromText } from '@millrace/duckdb';

/** SQL that is true only if writing `next` over `old` would change nothing. In doubt it is false. */
export function isSame(old: string, next: string, column: Column): string {
  const { type } = column;
  const either = (form: (sql: string) => string): string =>
    `CASE WHEN ${old} IS NOT DISTINCT FROM ${next} THEN true ELSE coalesce(${form(old)} = ${form(next)}, false) END`;
  // Zero and minus zero are equal, but are not the same.
  if (isFloat(type))
    return `(${old} IS NOT DISTINCT FROM ${next} AND (${old} IS DISTINCT FROM 0 OR signbit(${old}) = signbit(${next})))`;
  if (type.kind === 'json') return either(jsonForm(column));
  if (type.kind === 'numeric')
    return either((sql) => `regexp_replace(${sql}, '^(-?\\d+)(?:\\.0*|(\\.\\d*[1-9])0*)$', '\\1\\2')`);
  if (type.kind === 'opaque' && type.comparison?.by === 'ignore-padding')
    return either((sql) => `rtrim(${sql}, ' ')`);
  // The target may spell a value in another way than the engine does.
  if (column.mayExceedType) return either((sql) => fromText(sql, type, { description: '', lenient: true }));
  return `${old} IS NOT DISTINCT FROM ${next}`;
}

const STRING = String.raw`"(?:[^"\\]|\\.)*"`;

/** Spaces never count. The order of keys does not count where the target does not keep it, as in jsonb. */
function jsonForm({ native }: Column): (sql: string) => string {
  const compact = (sql: string): string => `regexp_replace(${sql}, '(${STRING})|\\s+', '\\1', 'g')`;
  if (native?.type !== 'jsonb') return compact;
  // Sorting the keys would take numbers through doubles, so each becomes a string that no text can be mistaken for.
  const fenced = (sql: string): string =>
    `regexp_replace(${sql}, '"((?:[^"\\\\]|\\\\.)*)"|(-?\\d[\\d.eE+-]*)', '"\\1:\\2"', 'g')`;
  return (sql) => `json_normalize(${fenced(sql)})`;
}
