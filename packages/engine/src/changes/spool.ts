import type { Column, Relation, Rows, SqlRuntime } from '@millrace/core';
import { positional } from '@millrace/duckdb';

/** A table in DuckDB, which spills to disk, so neither a table's rows nor a transaction's need fit in memory. */
export class Spool {
  rowCount = 0;
  private table?: Promise<string>;

  constructor(private readonly runtime: SqlRuntime) {}

  /** Calls may overlap. */
  async add(query: string): Promise<void> {
    this.table ??= this.create(query);
    const count = await this.runtime.run(`INSERT INTO ${await this.table} ${query}`);
    this.rowCount += count;
  }

  async load(columns: readonly Column[], rows: Rows): Promise<void> {
    const loaded: Relation = rows.form === 'relation' ? rows : await this.runtime.load(columns, rows);
    await this.add(`FROM ${positional(loaded.sql, columns.length)}`).finally(() => loaded.release?.());
  }

  /** Once something has been added. */
  name(): Promise<string> {
    return this.table!;
  }

  async drop(): Promise<void> {
    await this.table
      ?.then((table) => this.runtime.run(`DROP TABLE IF EXISTS ${table}`))
      .catch(() => undefined);
  }

  private async create(like: string): Promise<string> {
    const table = await this.runtime.tableName();
    await this.runtime.run(`CREATE TABLE ${table} AS FROM (${like}) LIMIT 0`);
    return table;
  }
}

/** The spools of one batch. */
export class Spools {
  private readonly all: Spool[] = [];

  constructor(private readonly runtime: SqlRuntime) {}

  open(): Spool {
    return this.all[this.all.push(new Spool(this.runtime)) - 1]!;
  }

  async drop(): Promise<void> {
    for (const spool of this.all.splice(0)) await spool.drop();
  }
}
