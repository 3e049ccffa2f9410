import { hasCode, type Properties, type TableName } from '@millrace/core';
import type {
  TableLocations,
  MetadataPointer,
  Metastore,
  TableEntry,
  TableFormat,
} from '@millrace/table-store';
import type { CatalogDatabase } from './database.js';

/** The first version of `iceberg_tables` has no `iceberg_type`, so that column is never named. */
const NO_VIEW = "to_jsonb(t) ->> 'iceberg_type' IS DISTINCT FROM 'VIEW'";
const THE_TABLE = `catalog_name = $1 AND table_namespace = $2 AND table_name = $3 AND ${NO_VIEW}`;

/** A table is a row that holds the path of its metadata file, and a commit compares and swaps that path. */
export class SqlMetastore implements Metastore {
  constructor(
    private readonly database: CatalogDatabase,
    private readonly catalog: string,
    private readonly locations: TableLocations,
  ) {}

  async listSchemas(): Promise<string[]> {
    const sql = `SELECT table_namespace AS value FROM iceberg_tables WHERE catalog_name = $1
      UNION SELECT namespace FROM iceberg_namespace_properties WHERE catalog_name = $1`;
    return (await this.database.read(sql, [this.catalog])).sort();
  }

  async createSchema(schema: string, properties: Properties): Promise<boolean> {
    if ((await this.listSchemas()).includes(schema)) return false;
    return this.database.change(
      `INSERT INTO iceberg_namespace_properties (catalog_name, namespace, property_key, property_value)
       SELECT $1, $2, key, value FROM json_each_text($3)`,
      [this.catalog, schema, JSON.stringify({ ...properties, exists: 'true' })],
    );
  }

  async dropSchema(schema: string): Promise<void> {
    await this.database.change(
      'DELETE FROM iceberg_namespace_properties WHERE catalog_name = $1 AND namespace = $2',
      [this.catalog, schema],
    );
  }

  async listTables(schema: string): Promise<string[]> {
    const sql = `SELECT table_name AS value FROM iceberg_tables t WHERE catalog_name = $1 AND table_namespace = $2 AND ${NO_VIEW}`;
    return (await this.database.read(sql, [this.catalog, schema])).sort();
  }

  async find(name: TableName): Promise<TableEntry | undefined> {
    const path = await this.current(name);
    return path === undefined ? undefined : this.locations.ofMetadata(name, path);
  }

  async locate(name: TableName, format: TableFormat): Promise<TableEntry> {
    return this.locations.createIceberg(name, format);
  }

  rename({ name }: TableEntry, to: TableName): Promise<boolean> {
    return this.database.change(
      `UPDATE iceberg_tables t SET table_namespace = $4, table_name = $5 WHERE ${THE_TABLE}`,
      [...this.keyOf(name), to.schema, to.table],
    );
  }

  async drop(entry: TableEntry): Promise<void> {
    // The name may be another table's by now, and this one's files may be in use under another name.
    const sql = `DELETE FROM iceberg_tables t WHERE ${THE_TABLE} AND metadata_location = $4`;
    for (let path; (path = await this.pointer(entry).current()) !== undefined;) {
      if (await this.database.change(sql, [...this.keyOf(entry.name), path]))
        return this.locations.removeFiles(entry);
    }
  }

  pointer(entry: TableEntry): MetadataPointer {
    const { name } = entry;
    return {
      current: async () => {
        const path = await this.current(name);
        if (path !== undefined) await this.locations.checkSameTable(entry, path);
        return path;
      },
      swap: (expected, next) =>
        this.swap(name, expected, next).catch(async (error: unknown) => {
          if (!hasCode(error, 'COMMIT_OUTCOME_UNKNOWN')) throw error;
          const sql = `SELECT 1 AS value FROM iceberg_tables t WHERE ${THE_TABLE} AND $4 IN (metadata_location, previous_metadata_location)`;
          if ((await this.database.read(sql, [...this.keyOf(name), next]).catch(() => [])).length > 0)
            return true;
          throw error;
        }),
    };
  }

  close(): Promise<void> {
    return this.database.close();
  }

  private async current(name: TableName): Promise<string | undefined> {
    const [path] = await this.database.read(
      `SELECT metadata_location AS value FROM iceberg_tables t WHERE ${THE_TABLE}`,
      this.keyOf(name),
    );
    return path ?? undefined;
  }

  private swap(name: TableName, expected: string | undefined, next: string): Promise<boolean> {
    return expected === undefined
      ? this.database.change(
          'INSERT INTO iceberg_tables (catalog_name, table_namespace, table_name, metadata_location) VALUES ($1, $2, $3, $4)',
          [...this.keyOf(name), next],
        )
      : this.database.change(
          `UPDATE iceberg_tables t SET metadata_location = $4, previous_metadata_location = metadata_location
           WHERE ${THE_TABLE} AND metadata_location = $5`,
          [...this.keyOf(name), next, expected],
        );
  }

  private keyOf({ schema, table }: TableName): string[] {
    return [this.catalog, schema, table];
  }
}
