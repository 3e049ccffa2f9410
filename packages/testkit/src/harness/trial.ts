import { mapConcurrently, rowsOfPage, type Column, type ErrorCode, type WriteCounts } from '@millrace/core';
import type { SettingValues, StatementOptions, WriteResult } from '@millrace/engine';
import type { Capability } from '../capabilities.js';
import { expectCounts, expectError, expectLines } from './expect.js';
import type { Rig } from './rig.js';
import { showRow } from './show.js';

/** One check's statements and expectations. Rows are compared as the lines of `showRow`. */
export class Trial {
  lastSql: string = 'none';

  constructor(
    readonly rig: Rig,
    private readonly settings: SettingValues = {},
  ) {}

  has(capability: Capability): boolean {
    return this.rig.subject.capabilities.includes(capability);
  }

  private prepare(sql: string, options: StatementOptions = {}): StatementOptions {
    this.lastSql = sql;
    return { ...options, settings: { ...this.settings, ...options.settings } };
  }

  execute(sql: string, options?: StatementOptions): Promise<WriteResult> {
    return this.rig.engine.execute(sql, this.prepare(sql, options));
  }

  /** Waits for them all, also when one fails. */
  async executeAtOnce(statements: readonly string[], options?: StatementOptions): Promise<WriteResult[]> {
    return mapConcurrently(statements, statements.length, (sql) => this.execute(sql, options));
  }

  async query(
    sql: string,
    options?: StatementOptions,
  ): Promise<{ columns: readonly Column[]; lines: string[] }> {
    let columns: readonly Column[] = [];
    const lines: string[] = [];
    for await (const result of this.rig.engine.script(sql, this.prepare(sql, options))) {
      if (result.kind !== 'rows') continue;
      columns = result.columns;
      for await (const page of result.pages) {
        for (const row of rowsOfPage(page)) lines.push(showRow(row, columns));
      }
    }
    return { columns, lines };
  }

  /** In any order, unless the query ends with an ORDER BY. */
  async expectRows(sql: string, expected: readonly string[], options?: StatementOptions): Promise<void> {
    const arrange = (lines: readonly string[]): readonly string[] =>
      /ORDER BY[^()]*$/.test(sql) ? lines : lines.toSorted();
    const settings = options?.settings ? ` with ${JSON.stringify(options.settings)}` : '';
    expectLines(`${sql}${settings}`, arrange((await this.query(sql, options)).lines), arrange(expected));
  }

  async expectTable(table: string, expected: readonly string[]): Promise<void> {
    const what = `${table} after ${this.lastSql}`;
    expectLines(what, await this.contents(table), expected.toSorted());
  }

  async contents(table: string): Promise<string[]> {
    const { lastSql } = this;
    const { lines } = await this.query(`SELECT * FROM ${table}`);
    this.lastSql = lastSql;
    return lines.sort();
  }

  async expectWrite(
    sql: string,
    counts: Partial<WriteCounts>,
    options?: StatementOptions,
  ): Promise<WriteResult> {
    const result = await this.execute(sql, options);
    expectCounts(sql, result, counts);
    return result;
  }

  expectFailure(sql: string, code: ErrorCode, message?: RegExp, options?: StatementOptions): Promise<void> {
    return expectError(sql, this.execute(sql, options), code, message);
  }
}
