import { createReadStream } from 'node:fs';
import { rm } from 'node:fs/promises';
import {
  isCarriedAsText,
  isNumber,
  pageOfRows,
  type Column,
  type Page,
  type RowSource,
  type TextPage,
} from '@millrace/core';
import type { TextRow } from '../sql/held-rows.js';
import { quoteString } from '../sql/literal.js';
import { toText } from '../sql/to-text.js';
import { asText, encodeCsv } from '../values/csv.js';
import type { StatementRuntime } from './statement-runtime.js';

/** A memory limit within which several threads can each print 122,880 rows of a few kilobytes. */
const ROOM_FOR_ROW_GROUPS = 2 ** 33;

function isPrintedPlainly(column: Column): boolean {
  return isCarriedAsText(column) || toText('x', column.type) === 'CAST(x AS VARCHAR)';
}

export function rowSource(
  scope: StatementRuntime,
  columns: readonly Column[],
  query: string,
  rowCount: number,
  /** DuckDB's own texts of the rows, where they are at hand. */
  printed?: readonly TextRow[],
): RowSource {
  const names = columns.map((_, index) => `c${index}`);
  const from = `FROM (${query}) AS r(${names.join(', ')})`;
  const sql = `SELECT ${names.join(', ')} ${from}`;
  const textSql = (): string => {
    const texts = columns.map((column, index) =>
      isCarriedAsText(column) ? `c${index}` : toText(`c${index}`, column.type),
    );
    return `SELECT ${texts.map((text, index) => `${text} AS t${index}`).join(', ')} ${from}`;
  };
  async function* pagesOf(select: string): AsyncGenerator<Page> {
    yield* printed ? (await scope.whole(select)).pages : scope.pages(select);
  }
  async function* text(): AsyncGenerator<TextPage> {
    if (!printed || !columns.every(isPrintedPlainly)) yield* pagesOf(textSql()) as AsyncIterable<TextPage>;
    else if (rowCount > 0) yield pageOfRows(printed, columns.length);
  }

  async function* encoded(): AsyncGenerator<Uint8Array> {
    const writers = columns.map(() => asText);
    for await (const page of text()) yield* encodeCsv(page, writers);
  }

  async function* spooled(): AsyncGenerator<Uint8Array> {
    const path = await scope.spoolPath('.csv');
    // A line of just `\.` ends PostgreSQL's COPY unless it is quoted.
    const force = columns.length === 1 && !isNumber(columns[0]!.type) ? ', FORCE_QUOTE *' : '';
    // DuckDB prints a batch of rows in memory. Its own batches are whole row groups, or the slices of long rows.
    const batch =
      scope.hasLongRows || scope.memoryLimit >= ROOM_FOR_ROW_GROUPS ? '' : ', ROW_GROUP_SIZE 4096';
    try {
      await scope.run(
        `COPY (${textSql()}) TO ${quoteString(path)} (FORMAT csv, HEADER false, NEW_LINE '\\n'${force}${batch})`,
      );
      yield* createReadStream(path, { highWaterMark: 2 ** 18 }) as AsyncIterable<Buffer>;
    } finally {
      await rm(path, { force: true });
    }
  }

  return {
    columns,
    rowCount,
    sql,
    text,
    pages: () => pagesOf(sql),
    // Any other rows may be few and yet too wide or too long for the event loop.
    csv: printed || rowCount === 0 ? encoded : spooled,
  };
}
