import type { Column, Page, SqlRuntime } from '@millrace/core';

/** The tables and borrowed files behind some queries. A continuous job's runtime lives too long to keep them. */
export class Scratch {
  private readonly cleanUps: (() => unknown)[] = [];

  constructor(readonly runtime: SqlRuntime) {}

  static async use<T>(runtime: SqlRuntime, work: (scratch: Scratch) => Promise<T>): Promise<T> {
    const scratch = new Scratch(runtime);
    try {
      return await work(scratch);
    } finally {
      await scratch.release();
    }
  }

  defer(cleanUp: () => unknown): void {
    this.cleanUps.push(cleanUp);
  }

  /** Runs a query once, and keeps its rows in order. */
  async store(sql: string): Promise<{ readonly name: string; readonly rowCount: number }> {
    const name = await this.runtime.tableName();
    const rowCount = await this.runtime.run(`CREATE TABLE ${name} AS ${sql}`);
    this.defer(() => this.runtime.run(`DROP TABLE ${name}`));
    return { name, rowCount };
  }

  /** Gives a query whose columns have these columns' names, which must be plain words. */
  async load(columns: readonly Column[], pages: AsyncIterable<Page> | Iterable<Page>): Promise<string> {
    const relation = await this.runtime.load(columns, { form: 'pages', pages });
    this.defer(() => relation.release?.());
    return `SELECT * FROM (${relation.sql}) AS loaded(${columns.map(({ name }) => name).join(', ')})`;
  }

  /** What fails to go now goes with the statement. */
  async release(): Promise<void> {
    await Promise.allSettled(this.cleanUps.splice(0).map(async (cleanUp) => await cleanUp()));
  }
}
