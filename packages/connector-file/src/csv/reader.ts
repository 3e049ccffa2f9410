import { Readable } from 'node:stream';
import { finished } from 'node:stream/promises';
import {
  displayValue,
  messageOf,
  MillraceError,
  types,
  type Column,
  type Relation,
  type StatementContext,
  type TextPage,
} from '@millrace/core';
import { duckErrorOf, positionalNames, project, quoteString } from '@millrace/duckdb';
import { FILE, LINE, passOver, type Reject } from '../format.js';
import { MAX_RECORD_CHARACTERS, place } from '../io/errors.js';
import { exactPathSql } from '../io/paths.js';
import type { TextFile } from '../io/text-file.js';
import type { CsvStructure } from './structure.js';
import { countLineEnds, CsvParser, QUOTES_AS_TEXT, type CsvRecord } from './parser.js';
import { maySwallowRowsSql, swallowedRows } from './stray-quotes.js';

/** Under a LIMIT, only this many bytes for each row are searched for what DuckDB misreads. */
const BYTES_PER_ROW = 64 * 1024;
/** DuckDB's default. */
const LONGEST_USUAL_LINE = 2_000_000;
/** The types of its errors for a file that it cannot read. */
const REFUSALS: readonly unknown[] = ['Invalid Input', 'Not implemented'];

/**
 * What DuckDB's reader gets wrong with no error: it drops the character after a lone CR in a CRLF file,
 * joins `"a" "b"` into one cell, and misses a quote after two spaces.
 */
function misreadByDuckDb({ delimiter, quote }: CsvStructure): RegExp[] {
  const loneReturn = /\r[^\n]/;
  if (quote === '') return [loneReturn];
  const [d, q] = [delimiter, quote].map(
    (character) => `\\x${character.charCodeAt(0).toString(16).padStart(2, '0')}`,
  );
  return [loneReturn, new RegExp(`${q}(?:(?<![${d}\\n].) +${q}|(?<=[${d}\\n] {2,}.))`)];
}

/** The cells of one CSV file: through DuckDB's reader if that takes the file, and otherwise through ours. */
export class CsvReader {
  private readonly stored: { columns: readonly Column[]; sql: string }[] = [];
  private tryDuckDb: boolean;
  private hasMalformed = false;
  private hasWarnedOfQuotes = false;

  constructor(
    readonly file: TextFile,
    readonly structure: CsvStructure,
    private readonly context: StatementContext,
  ) {
    const { skipLines, trim, escape, nullLiteral } = structure;
    this.tryDuckDb = skipLines === 0 && !trim && !escape && nullLiteral === undefined;
  }

  /** Stores the cells, so that if DuckDB's reader fails late in the file, our parser can still take over. */
  async select(names: readonly string[], limit?: number, reject?: Reject): Promise<string> {
    const holds = (columns: readonly Column[]): boolean =>
      names.every((name) => columns.some((each) => each.name === name));
    const earlier = this.stored.find(({ columns }) => holds(columns));
    if (earlier) {
      if (this.hasMalformed) await finished(Readable.from(this.records(reject)).resume());
      return project(earlier.sql, earlier.columns, names);
    }
    const columns = names.map((name) => ({ name, type: name === LINE ? types.bigint : types.string }));
    const sql = await this.load(columns, limit, reject);
    if (limit === undefined) this.stored.push({ columns, sql });
    return sql;
  }

  async locate(column: string, text: string): Promise<string | undefined> {
    const index = this.structure.names.indexOf(column);
    for await (const records of this.records(passOver)) {
      const found = records.find(({ cells }) => cells[index] === text);
      if (found)
        return place(this.file.label, found.line + countLineEnds(found.cells.slice(0, index).join()));
    }
    return undefined;
  }

  async *places(): AsyncGenerator<string> {
    for await (const records of this.records(passOver))
      yield* records.map(({ line }) => place(this.file.label, line));
  }

  private async load(
    columns: readonly Column[],
    limit: number | undefined,
    reject?: Reject,
  ): Promise<string> {
    const names = columns.map(({ name }) => name);
    if (this.tryDuckDb && !names.includes(LINE)) {
      const sql = await this.loadByDuckDb(columns, limit);
      if (sql !== undefined) return sql;
      this.tryDuckDb = false;
    }
    const pages = this.pages(names, limit, reject);
    return (await this.context.runtime.load(columns, { form: 'text', pages })).sql;
  }

  /** Undefined if DuckDB refuses the file, or may have misread it. */
  private async loadByDuckDb(
    columns: readonly Column[],
    limit: number | undefined,
  ): Promise<string | undefined> {
    const { runtime, signal } = this.context;
    const names = columns.map(({ name }) => name);
    const bytes = await this.file.size();
    let refusal = '';
    const load = (sizes: string): Promise<(Relation & { rowCount: number }) | undefined> =>
      runtime
        .load(columns, {
          form: 'relation',
          sql: this.duckDbQuery(names, limit, sizes),
          ...(limit === undefined && { bytes }),
        })
        .catch((error: unknown) => {
          if (signal.aborted || !REFUSALS.includes(duckErrorOf(error)?.type)) throw error;
          refusal = messageOf(error);
          return undefined;
        });
    const search = (length: number): ReturnType<TextFile['search']> =>
      this.file.search(misreadByDuckDb(this.structure), length);

    const loading = load(`max_line_size = ${LONGEST_USUAL_LINE}, buffer_size = ${16 * LONGEST_USUAL_LINE}`);
    const searching =
      limit === undefined
        ? search(Infinity)
        : loading.then((loaded) => search(loaded?.rowCount === limit ? limit * BYTES_PER_ROW : Infinity));
    await Promise.allSettled([loading, searching]);
    const [{ found, longestLine }, loaded] = [await searching, await loading];
    // DuckDB can drop or misread a line that exceeds its limit, with no error. In one buffer it reads any line rightly.
    const hasLongLine = longestLine + 2 >= LONGEST_USUAL_LINE || /line size|unterminated/i.test(refusal);
    if (loaded && !found && !hasLongLine) return loaded.sql;
    await loaded?.release?.();
    if (found || !hasLongLine || bytes > MAX_RECORD_CHARACTERS) return undefined;
    return (await load(`max_line_size = ${bytes + 8}, buffer_size = ${bytes + 72}`))?.sql;
  }

  private duckDbQuery(wanted: readonly string[], limit: number | undefined, sizes: string): string {
    const { names, delimiter, quote, header, emptyAsNull = false } = this.structure;
    const all = positionalNames(names.length);
    const options = [
      `columns = {${all.map((slot) => `${slot}: 'VARCHAR'`).join(', ')}}`,
      `header = ${header}, delim = ${quoteString(delimiter)}`,
      `quote = ${quoteString(quote)}, escape = ${quoteString(quote)}`,
      `auto_detect = false, allow_quoted_nulls = ${emptyAsNull}, hive_partitioning = false`,
      "strict_mode = true, compression = 'none'",
      sizes,
    ];
    const values = wanted.map((name) =>
      name === FILE ? quoteString(this.file.label) : all[names.indexOf(name)],
    );
    // The error hands the file to our parser, which looks closer and knows the line.
    const isRow = `CASE WHEN ${maySwallowRowsSql(all, this.structure)} THEN error('stray quotes') ELSE coalesce(${all.join(', ')}) IS NOT NULL END`;
    return `SELECT ${values.join(', ')}
            FROM read_csv(${exactPathSql(this.file.path)}, ${options.join(', ')})
            WHERE ${isRow} ${limit === undefined ? '' : `LIMIT ${limit}`}`;
  }

  async *pages(names: readonly string[], limit = Infinity, reject?: Reject): AsyncGenerator<TextPage> {
    const readers = names.map((name): ((record: CsvRecord) => string | null) => {
      const index = this.structure.names.indexOf(name);
      if (name === LINE) return ({ line }) => String(line);
      return name === FILE ? () => this.file.label : ({ cells }) => cells[index] ?? null;
    });
    let rowCount = 0;
    for await (const records of this.records(reject)) {
      if (records.length > 0)
        yield { rowCount: records.length, columns: readers.map((read) => records.map(read)) };
      if ((rowCount += records.length) >= limit) return;
    }
  }

  /** The rows below the header, in batches. */
  private async *records(reject: Reject | undefined): AsyncGenerator<CsvRecord[]> {
    const parser = new CsvParser(this.structure, this.file.label, this.structure.skipLines);
    let headers = this.structure.header ? 1 : 0;
    const parse = (chunk: string, last: boolean): CsvRecord[] => {
      const rows: CsvRecord[] = [];
      for (const record of parser.push(chunk, last)) {
        if (headers-- <= 0 && this.isRow(record, reject)) rows.push(record);
      }
      return rows;
    };
    for await (const chunk of this.file.chunks()) yield parse(chunk, false);
    yield parse('', true);
  }

  private isRow(record: CsvRecord, reject: Reject | undefined): boolean {
    const { cells, line, blank, text } = record;
    const { names, delimiter, header } = this.structure;
    // In a file of one column, a line of spaces is a value.
    if (blank) return names.length === 1 && typeof cells[0] === 'string' && cells[0] !== '';
    if (cells.length >= names.length && cells.slice(names.length).every((cell) => !cell?.trim())) {
      this.checkQuotes(record);
      return true;
    }
    const at = place(this.file.label, line);
    const problem = `has ${cells.length} ${cells.length === 1 ? 'cell' : 'cells'}, but the ${header ? 'header' : 'first line'} has ${names.length}`;
    if (reject) {
      this.hasMalformed = true;
      reject({ place: at, reason: `The record ${problem}`, text });
      return false;
    }
    const advice =
      names.length === 1
        ? `If ${displayValue(names[0]!)} is a title, set 'csv.skip-lines'. If cells are not separated by ${displayValue(delimiter)}, set 'csv.field-delimiter'`
        : cells.length < names.length && cells.some((cell) => cell?.includes(delimiter))
          ? QUOTES_AS_TEXT
          : `A cell that holds ${displayValue(delimiter)} or a line break needs quotes`;
    throw new MillraceError('INVALID_VALUE', `The record at ${at} ${problem}. ${advice}`);
  }

  /** Files with tabs are often written with no quoting, so there the doubt stops the statement. */
  private checkQuotes(record: CsvRecord): void {
    const count = swallowedRows(record, this.structure);
    if (count === 0) return;
    const message = `The quote at ${place(this.file.label, record.line)} joins ${count} lines into one row, though each has the cells of a whole row. ${QUOTES_AS_TEXT}, and otherwise to '"'`;
    if (this.structure.delimiter === '\t') throw new MillraceError('INVALID_VALUE', message);
    if (!this.hasWarnedOfQuotes) this.context.warn(message);
    this.hasWarnedOfQuotes = true;
  }
}
