import {
  displayName,
  hasCode,
  messageOf,
  MillraceError,
  type Properties,
  type TableName,
} from '@millrace/core';
import type {
  MetadataOutline,
  MetadataPointer,
  Metastore,
  Registration,
  TableEntry,
  TableFormat,
  TableLocations,
} from '@millrace/table-store';
import type { HiveTable } from './api.js';
import type { HiveClient } from './client.js';
import { describeIceberg, metadataLocation } from './iceberg.js';
import { TableLock } from './lock.js';
import { describePaimon, paimonLocation } from './paimon.js';
import { checkHiveName, Registry } from './registry.js';

/**
 * An Iceberg commit moves the table's `metadata_location`, and a Paimon commit creates a file in the table's
 * directory. Both hold the table's lock, as every change of a registered table does.
 */
export class HiveMetastore implements Metastore {
  private readonly registry: Registry;
  /** Nobody else knows of these tables' directories. */
  private readonly unregistered = new WeakSet<TableEntry>();

  constructor(
    private readonly client: HiveClient,
    private readonly locations: TableLocations,
  ) {
    this.registry = new Registry(client, locations.root);
  }

  listSchemas(): Promise<readonly string[]> {
    return this.registry.databases();
  }

  createSchema(schema: string, properties: Properties): Promise<boolean> {
    return this.registry.createDatabase(schema, properties);
  }

  async dropSchema(schema: string): Promise<void> {
    await this.registry.dropDatabase(schema);
    await this.locations.removeIfEmpty(this.registry.directoryOf(schema));
  }

  async listTables(schema: string): Promise<string[]> {
    const tables = await this.registry.tables(schema);
    const lakeTables = tables.filter((hive) => paimonLocation(hive) ?? metadataLocation(hive));
    return lakeTables.map(({ table }) => table).sort();
  }

  async find(name: TableName): Promise<TableEntry | undefined> {
    const hive = await this.registry.table(name);
    if (!hive) return undefined;
    const entry = await this.entryOf(hive);
    if (entry) return entry;
    const message = `${displayName(hive.schema, hive.table)} is in the Hive metastore, and is no Paimon or Iceberg table`;
    throw new MillraceError('NOT_SUPPORTED', message);
  }

  async locate(name: TableName, format: TableFormat): Promise<TableEntry> {
    const entry = this.locations.create(hiveName(name), format, this.registry.directoryOf(name.schema));
    this.unregistered.add(entry);
    return entry;
  }

  async register(entry: TableEntry, { table, former }: Registration, signal: AbortSignal): Promise<boolean> {
    const describe = (hive: HiveTable): HiveTable => describePaimon(hive, entry.location, table, former);
    if (!this.unregistered.has(entry)) {
      await this.changing(entry, signal, (hive) => this.registry.alter(hive, describe(hive), () => false));
      return true;
    }
    let made: boolean;
    try {
      const hive = describe(this.registry.blank(entry.name));
      made = await this.registry.create(hive, (found) => this.isPaimonTable(found, entry));
    } catch (error) {
      const mayBeMade = hasCode(error, 'COMMIT_OUTCOME_UNKNOWN');
      if (!mayBeMade) await this.locations.removeFiles(entry).catch(() => undefined);
      throw error;
    }
    if (made) this.unregistered.delete(entry);
    else await this.locations.removeFiles(entry);
    return made;
  }

  async rename(entry: TableEntry, to: TableName, signal: AbortSignal): Promise<boolean> {
    const name = hiveName(to);
    if (await this.registry.table(name)) return false;
    await this.registry.createDatabase(name.schema, {});
    return this.changing(entry, signal, async (hive) => {
      const isRenamed = (found: HiveTable): boolean =>
        found.createTime === hive.createTime && found.storage?.location === hive.storage?.location;
      try {
        await this.registry.alter(hive, { ...hive, ...name }, isRenamed);
        return true;
      } catch (error) {
        if (/new table .* already exists/.test(messageOf(error))) return false;
        throw error;
      }
    });
  }

  async drop(entry: TableEntry, signal: AbortSignal): Promise<void> {
    // Paimon's own catalog could not use the name again while a managed table's directory was there.
    const isLeftToHive = entry.format.name === 'paimon' && !this.locations.owns(entry);
    const keepsFiles = await this.changing(entry, signal, async ({ parameters }) => {
      // This is Hive's own name for `gc.enabled`.
      const keeps =
        entry.keepsFiles === true || parameters?.['external.table.purge']?.toLowerCase() === 'false';
      await this.registry.drop(entry.name, isLeftToHive && !keeps);
      return keeps;
    });
    await this.locations.removeFiles({ ...entry, keepsFiles });
  }

  lock<T>(entry: TableEntry, signal: AbortSignal, commit: () => Promise<T>): Promise<T> {
    return this.unregistered.has(entry) ? commit() : this.changing(entry, signal, commit);
  }

  pointer(entry: TableEntry, signal: AbortSignal): MetadataPointer | undefined {
    if (entry.format.name !== 'iceberg') return undefined;
    return {
      current: async () => {
        const hive = await this.registry.table(entry.name);
        if (!hive) return undefined;
        const path = metadataLocation(hive);
        await this.locations.checkSameTable(entry, path);
        return path;
      },
      swap: (expected, next, outline) =>
        TableLock.during(this.client, entry.name, signal, async (lock) => {
          const hive = await this.registry.table(entry.name);
          if (hive ? expected === undefined || metadataLocation(hive) !== expected : expected) return false;
          return lock.guard(() => this.point(hive ?? this.registry.blank(entry.name), next, outline));
        }),
    };
  }

  async close(): Promise<void> {
    this.client.close();
  }

  private async point(hive: HiveTable, path: string, outline: MetadataOutline): Promise<boolean> {
    const next = describeIceberg(hive, path, outline);
    const isMade = ({ parameters }: HiveTable): boolean =>
      [parameters?.metadata_location, parameters?.previous_metadata_location].includes(path);
    const expected = metadataLocation(hive);
    if (expected === undefined) return this.registry.create(next, isMade);
    try {
      // Other writers then rely on this condition, and take no lock. Not every metastore's database can check it.
      const isLockless = hive.parameters?.['engine.hive.lock-enabled']?.toLowerCase() === 'false';
      const condition = { expected_parameter_key: 'metadata_location', expected_parameter_value: expected };
      await this.registry.alter(hive, next, isMade, isLockless ? condition : {});
      return true;
    } catch (error) {
      if (messageOf(error).includes('The table has been modified')) return false;
      throw error;
    }
  }

  /** The lock is on a name, so it protects nothing once the name is another table's, or nobody's. */
  private changing<T>(
    entry: TableEntry,
    signal: AbortSignal,
    change: (hive: HiveTable) => Promise<T>,
  ): Promise<T> {
    return TableLock.during(this.client, entry.name, signal, async (lock) => {
      const hive = await this.registry.table(entry.name);
      if (hive && (await this.entryOf(hive))?.location === entry.location)
        return lock.guard(() => change(hive));
      const message = `${displayName(entry.name.schema, entry.name.table)} was dropped or renamed while this statement ran`;
      throw new MillraceError('TABLE_NOT_FOUND', message);
    });
  }

  private async entryOf(hive: HiveTable): Promise<TableEntry | undefined> {
    const name = { schema: hive.schema, table: hive.table };
    const [location, metadata] = [paimonLocation(hive), metadataLocation(hive)];
    if (location) return this.locations.at(name, location, 'paimon');
    return metadata ? this.locations.ofMetadata(name, metadata) : undefined;
  }

  /** The metastore respells a location, and the last part of ours is unique. */
  private isPaimonTable(hive: HiveTable, { location }: TableEntry): boolean {
    return !!paimonLocation(hive)?.endsWith(location.slice(location.lastIndexOf('/')));
  }
}

/** The metastore keeps names in lower case. */
function hiveName({ schema, table }: TableName): TableName {
  checkHiveName('schema', schema);
  checkHiveName('table', table);
  return { schema: schema.toLowerCase(), table: table.toLowerCase() };
}
