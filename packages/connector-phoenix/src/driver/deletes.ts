import { displayName, displayValue, MillraceError } from '@millrace/core';
import type { SqlColumn, TextRow } from '@millrace/jdbc-base';

/**
 * No parameter finds a NULL, and none carries a time exactly to a lookup by key. A DELETE of such rows is spelled out
 * once for each, with constants. Undefined for any other statement.
 */
export function spelledDeletes(
  sql: string,
  columns: readonly SqlColumn[],
  rows: readonly TextRow[],
): string[] | undefined {
  if (!sql.startsWith('DELETE ')) return undefined;
  if (!columns.some(({ type }) => type.kind === 'timestamp') && !rows.some((row) => row.includes(null)))
    return undefined;
  return rows.map((row) => {
    let next = 0;
    return sql.replace(/"[^"]*"|= \?/g, (part) =>
      part.startsWith('"') ? part : condition(columns[next]!, row[next++] ?? null),
    );
  });
}

function condition({ name, sql }: SqlColumn, text: string | null): string {
  if (text === null) return 'IS NULL';
  const constant = sql.literal?.(text);
  if (constant !== undefined) return `= ${constant}`;
  throw new MillraceError(
    'NOT_SUPPORTED',
    `Phoenix cannot be told to delete the row whose ${displayName(name)} is ${displayValue(text)}`,
  );
}
