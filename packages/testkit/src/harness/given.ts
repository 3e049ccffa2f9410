import {
  indexOfColumn,
  pageOfRows,
  SPI_VERSION,
  types,
  type Column,
  type Connector,
  type StatementContext,
  type Table,
  type Value,
} from '@millrace/core';
import type { TestRows } from './tables.js';

/** The read-only catalog `given`, from which checks take typed rows without relying on the subject. */
export class GivenCatalog implements Connector {
  readonly spiVersion: number = SPI_VERSION;
  readonly name: string = 'given';
  private readonly tables = new Map<string, Table>();

  /** Gives the new table's name in SQL. */
  add(columns: readonly Column[], rows: TestRows): string {
    const name = `rows_${this.tables.size}`;
    this.tables.set(name, {
      columns: columns.map(({ name, type }) => ({ name, type })),
      async scan(request) {
        const indexes = request.columns.map((wanted) => indexOfColumn(columns, wanted));
        const cells = rows.map((row) => indexes.map((index) => row[index] as Value));
        const pages = rows.length > 0 ? [pageOfRows(cells, indexes.length)] : [];
        return { splits: [{ read: () => ({ form: 'pages', pages }) }] };
      },
    });
    return `given.test.${name}`;
  }

  /** Gives the name of an empty table whose scan runs `work` first. */
  addCall(work: (context: StatementContext) => Promise<void>): string {
    const name = `call_${this.tables.size}`;
    this.tables.set(name, {
      columns: [{ name: 'id', type: types.integer }],
      scan: (_request, context) => work(context).then(() => ({ splits: [] })),
    });
    return `given.test.${name}`;
  }

  async listSchemas(): Promise<string[]> {
    return ['test'];
  }

  async listTables(): Promise<string[]> {
    return [...this.tables.keys()];
  }

  async getTable({ table }: { readonly table: string }): Promise<Table | undefined> {
    return this.tables.get(table);
  }
}
