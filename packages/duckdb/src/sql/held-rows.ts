import { randomBytes } from 'node:crypto';
import { quoteIdentifier } from '@millrace/core';

export type TextRow = readonly (string | null)[];

/** Up to these sizes, rows are written into the SQL that reads them. A table and a spool file would cost more. */
export const MOST_HELD_ROWS = 500;
export const MOST_HELD_BYTES = 2 ** 15;

/** No user's text can hold it, so it tells our literals from look-alikes. */
const MARK = randomBytes(8).toString('hex');
const LITERAL = new RegExp(`from_json\\('(\\[[^']*)' /\\*${MARK}\\*/`, 'g');

/** A query of these rows, whose cells are DuckDB's own texts of the types. Undefined if they are too long. */
export function heldRows(
  columns: readonly { readonly name: string; readonly duckType: string }[],
  rows: readonly TextRow[],
): string | undefined {
  // Printable ASCII with no quote is safe both in a literal and in a comment.
  const json = JSON.stringify(rows).replace(
    /[^ -&(-~]/g,
    (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
  if (json.length > 2 * MOST_HELD_BYTES) return undefined;
  const values = columns.map(
    ({ name, duckType }, index) => `CAST(cells[${index + 1}] AS ${duckType}) AS ${quoteIdentifier(name)}`,
  );
  return `SELECT ${values.join(', ')} FROM (SELECT unnest(from_json('${json}' /*${MARK}*/, '[["VARCHAR"]]')) AS cells)`;
}

export function holdsRows(sql: string): boolean {
  return sql.includes(MARK);
}

/**
 * Parts a query from the rows that it holds, so that its plan can serve other rows. DuckDB plans a prepared
 * statement again if it has a parameter or reads a table, so the rows travel as comments of the EXECUTE.
 */
export function withoutRows(sql: string): { readonly query: string; readonly comments: string } {
  const lines: string[] = [];
  const query = sql.replace(LITERAL, (_, json: string) => {
    const line = lines.indexOf(json) + 1 || lines.push(json);
    return `from_json(split_part(current_query(), chr(10), ${line + 1})[3:]`;
  });
  return { query, comments: `\n${lines.map((json) => `--${json}\n`).join('')}` };
}
