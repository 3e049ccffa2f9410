import type { Database } from '../connection/database.js';
import type { TemporaryTables } from '../dialect/merging.js';
import type { SqlColumn } from '../dialect/table.js';
import type { Transaction } from '../write/transaction.js';
import { newRun, stagedColumnsSql, stagingTableName } from './layout.js';

/** Tables that only one transaction sees, and that need no right to create in a schema. */
export class TemporaryStaging {
  private readonly run = newRun();
  private created = 0;

  constructor(
    private readonly database: Database,
    private readonly transaction: Transaction,
    private readonly tables: TemporaryTables,
    private readonly schema: string,
  ) {}

  /** As SQL. */
  newName(): string {
    const { database, tables, schema } = this;
    const table = stagingTableName(database, this.run, `t${this.created++}`);
    return tables.qualify?.(database.sql.name(table)) ?? database.sql.table({ schema, table });
  }

  /** Gives the new table's name as SQL. */
  async create(columns: readonly SqlColumn[]): Promise<string> {
    const { database, tables } = this;
    const name = this.newName();
    await this.transaction.session.query(tables.create(name, stagedColumnsSql(database, columns)));
    if (tables.drop) this.transaction.afterwards(tables.drop(name));
    return name;
  }
}
