import { displayName, hasCode, MillraceError, type Properties, type TableName } from '@millrace/core';
import { API, type HiveTable, type Refusal } from './api.js';
import { refusalOf, type HiveClient } from './client.js';
import { hadoopPath } from './parameters.js';

const TABLES_AT_ONCE = 100;
const OWNED_BY_USER = 1;
/** Without this, the metastore fails a whole listing that has one of Hive's insert-only tables. */
const capabilities = { values: [2] };

/** Other characters have meanings to the metastore: `@a#b` names a catalog, and `*` and `|` make patterns. */
const isHiveName = (name: string): boolean => /^\w{1,128}$/.test(name);

export function checkHiveName(kind: 'schema' | 'table', name: string): void {
  if (isHiveName(name)) return;
  throw new MillraceError(
    'INVALID_STATEMENT',
    `${displayName(name)} cannot be the name of a ${kind} in a Hive metastore, which takes up to 128 of a-z, 0-9 and _`,
  );
}

function unless<T>(refusal: Refusal, fallback: T): (error: unknown) => T {
  return (error) => {
    if (refusalOf(error) === refusal) return fallback;
    throw error;
  };
}

/** The metastore's databases and tables, of whatever kind. */
export class Registry {
  constructor(
    private readonly client: HiveClient,
    private readonly warehouse: string,
  ) {}

  databases(): Promise<readonly string[]> {
    return this.client.ask(API.listDatabases, {});
  }

  directoryOf(schema: string): string {
    return `${this.warehouse}/${schema.toLowerCase()}.db`;
  }

  /** Gives false if it exists already. */
  async createDatabase(name: string, properties: Properties): Promise<boolean> {
    checkHiveName('schema', name);
    const exists = (): Promise<boolean> =>
      this.client.ask(API.getDatabase, { name }).then(() => true, unless('missing', false));
    if (await exists()) return false;
    const { comment: description, owner = this.client.options.user, ...parameters } = properties;
    if ('location' in parameters)
      throw new MillraceError(
        'NOT_SUPPORTED',
        "A schema is in its catalog's warehouse, so it takes no 'location'",
      );
    const location = hadoopPath(this.directoryOf(name));
    const database = { name, description, location, parameters, owner, ownerType: OWNED_BY_USER };
    try {
      await this.client.change(API.createDatabase, { database });
      return true;
    } catch (error) {
      if (await exists().catch(() => false)) return hasCode(error, 'COMMIT_OUTCOME_UNKNOWN');
      throw error;
    }
  }

  async dropDatabase(name: string): Promise<void> {
    checkHiveName('schema', name);
    const [stranger] = await this.client.ask(API.listTables, { schema: name });
    if (stranger !== undefined) {
      const message = `${displayName(name, stranger)} is no Paimon or Iceberg table, so it is left alone. Drop it in Hive to drop its schema`;
      throw new MillraceError('INVALID_STATEMENT', message);
    }
    await this.client
      .change(API.dropDatabase, { name, deleteData: false, cascade: false })
      .catch(unless('missing', undefined));
  }

  async tables(schema: string): Promise<HiveTable[]> {
    const names = isHiveName(schema) ? await this.client.ask(API.listTables, { schema }) : [];
    const found: HiveTable[] = [];
    for (let start = 0; start < names.length; start += TABLES_AT_ONCE) {
      const request = { schema, tables: names.slice(start, start + TABLES_AT_ONCE), capabilities };
      found.push(...(await this.client.ask(API.getTables, { request })).tables);
    }
    return found;
  }

  async table({ schema, table }: TableName): Promise<HiveTable | undefined> {
    if (!isHiveName(schema) || !isHiveName(table)) return undefined;
    const request = { schema, table, capabilities };
    return (await this.client.ask(API.getTable, { request }).catch(unless('missing', undefined)))?.table;
  }

  /** What a format completes to make a new table. */
  blank(name: TableName): HiveTable {
    const now = Math.floor(Date.now() / 1000);
    const times = { createTime: now, lastAccessTime: now, retention: 2 ** 31 - 1 };
    return { ...name, ...times, owner: this.client.options.user, partitionKeys: [] };
  }

  /** Gives false if the name is taken. `isMade` tells this table from any other. */
  async create(table: HiveTable, isMade: (found: HiveTable) => boolean): Promise<boolean> {
    await this.createDatabase(table.schema, {});
    const creating = this.client.change(API.createTable, { table });
    try {
      await this.settle(creating, table, (found) => !!found && isMade(found));
      return true;
    } catch (error) {
      if (refusalOf(error) === 'exists') return false;
      // The loser of a close race gets the error of the metastore's database.
      const found = await this.table(table).catch(() => undefined);
      if (found) return isMade(found);
      throw error;
    }
  }

  /** `next` may have another name. Hive 3 ignores `conditions`. */
  alter(
    { schema, table }: TableName,
    next: HiveTable,
    isMade: (found: HiveTable) => boolean,
    conditions?: Properties,
  ): Promise<void> {
    const context = { properties: { DO_NOT_UPDATE_STATS: 'true', ...conditions } };
    const altering = this.client.change(API.alterTable, { schema, table, next, context });
    return this.settle(altering, next, (found) => !!found && isMade(found));
  }

  /** Even with `deleteData`, the metastore deletes only the files of a table that it manages. */
  drop(name: TableName, deleteData: boolean): Promise<void> {
    return this.settle(this.client.change(API.dropTable, { ...name, deleteData }), name, (found) => !found);
  }

  /** A call can take effect and still fail. That a lost one has not proves nothing, since it may be on its way. */
  private async settle(
    change: Promise<void>,
    name: TableName,
    isMade: (found: HiveTable | undefined) => boolean,
  ): Promise<void> {
    try {
      await change;
    } catch (cause) {
      if (hasCode(cause, 'CONNECTION_FAILED')) throw cause;
      const made = await this.table(name).then(isMade, () => undefined);
      if (made) return;
      if (made === false && !hasCode(cause, 'COMMIT_OUTCOME_UNKNOWN')) throw cause;
      throw new MillraceError(
        'COMMIT_OUTCOME_UNKNOWN',
        `The Hive metastore did not say whether it has changed ${displayName(name.schema, name.table)}. Repeat the statement with its run id, or look at the table`,
        { cause },
      );
    }
  }
}
