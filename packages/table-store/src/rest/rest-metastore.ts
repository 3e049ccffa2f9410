import { displayName, MillraceError, type Properties, type TableName } from '@millrace/core';
import type { Metastore, TableEntry } from '../catalog/metastore.js';
import { nameTaken, type TableLocations } from '../catalog/table-locations.js';
import type { FileSystem } from '../io/file-system.js';
import { normalised, schemeOf } from '../io/paths.js';
import type { MetastoreFactory, MetastoreRequest } from '../plugins/metastores.js';
import type { MetadataService, ServedMetadata, StagedTable, TableFormat } from '../table/table-format.js';
import { CONFLICT, isAddressable, Namespaces, NOT_FOUND } from './namespaces.js';
import { RestClient } from './rest-client.js';
import { isToken, readRestOptions, type RestOptions } from './rest-options.js';
import { VendedKeys, type TableAccess } from './vended-keys.js';

type LoadedTable = ServedMetadata & TableAccess;

const labelOf = ({ schema, table }: TableName): string => displayName(schema, table);

export const restMetastore: MetastoreFactory = (request) => new RestMetastore(request);

/** Iceberg's REST catalog. */
class RestMetastore implements Metastore {
  private readonly options: RestOptions;
  private readonly client: RestClient;
  private readonly namespaces: Namespaces;
  private readonly locations: TableLocations;
  private readonly keys: VendedKeys;

  constructor({ options, locations, fileSystemWith }: MetastoreRequest) {
    this.options = readRestOptions(options);
    this.client = new RestClient(this.options);
    this.namespaces = new Namespaces(this.client, this.options.nestsNamespaces);
    this.locations = locations;
    this.keys = new VendedKeys(fileSystemWith, (entry) => this.loadSame(entry));
  }

  listSchemas(): Promise<string[]> {
    return this.namespaces.list();
  }

  createSchema(schema: string, properties: Properties): Promise<boolean> {
    return this.namespaces.create(schema, properties);
  }

  async dropSchema(schema: string): Promise<void> {
    const path = await this.namespaces.pathOf(schema);
    if (path) await this.client.call('DELETE', path, { tolerated: [NOT_FOUND] });
  }

  async listTables(schema: string): Promise<string[]> {
    const path = await this.namespaces.pathOf(schema);
    const listed = path ? await this.client.list<{ name: string }>(`${path}/tables`, 'identifiers') : [];
    return listed.map(({ name }) => name).sort();
  }

  async find(name: TableName): Promise<TableEntry | undefined> {
    const loaded = await this.load(name);
    return loaded && this.entryOf(name, loaded);
  }

  /** It is only a proposal: the server has the last word when the table is staged. */
  async locate(name: TableName, format: TableFormat): Promise<TableEntry> {
    const directory = this.namespaces.levelsOf(name.schema).join('/');
    return { ...this.locations.createIceberg({ ...name, schema: directory }, format), name };
  }

  async rename({ name }: TableEntry, to: TableName): Promise<boolean> {
    await this.namespaces.ensure(to.schema);
    const body = { source: this.identifier(name), destination: this.identifier(to) };
    return (
      (await this.client.call('POST', 'tables/rename', { tolerated: [CONFLICT], body })).status !== CONFLICT
    );
  }

  async drop(entry: TableEntry): Promise<void | 'purged'> {
    // The protocol drops by name, and the name may be another table's by now.
    if (!(await this.loadSame(entry))) return undefined;
    const purges = this.options.purges && entry.keepsFiles !== true;
    const path = `${await this.tablePath(entry.name)}${purges ? '?purgeRequested=true' : ''}`;
    const { status } = await this.client.call('DELETE', path, { tolerated: [NOT_FOUND] });
    if (purges) return 'purged';
    if (status !== NOT_FOUND) await this.locations.on(this.fileSystemOf(entry)).removeFiles(entry);
    return undefined;
  }

  fileSystemOf(entry: TableEntry): FileSystem | undefined {
    return this.isVended(entry.location) ? this.keys.fileSystemOf(entry) : undefined;
  }

  pointer(entry: TableEntry): MetadataService {
    const { name } = entry;
    let token: string | undefined;
    return {
      load: async () => {
        const loaded = await this.loadSame(entry);
        const { token: given, 'scan-planning-mode': planning } = loaded?.config ?? {};
        if (planning === 'server')
          throw new MillraceError(
            'NOT_SUPPORTED',
            `The REST catalog demands to plan the scans of ${labelOf(name)} itself, which is not supported`,
          );
        token = isToken(given) ? given : undefined;
        return loaded;
      },
      commit: async (requirements, updates) => {
        const isNew = requirements.some(({ type }) => type === 'assert-create');
        const { status, body } = await this.client.call<ServedMetadata>(
          'POST',
          (await this.tablePath(name))!,
          {
            tolerated: isNew ? [CONFLICT] : [CONFLICT, NOT_FOUND],
            body: { identifier: this.identifier(name), requirements, updates },
            token,
          },
        );
        return status === CONFLICT || status === NOT_FOUND ? undefined : body;
      },
      stage: (definition) => this.stage(entry, definition),
    };
  }

  close(): Promise<void> {
    return this.keys.close();
  }

  private async stage({ name, location }: TableEntry, definition: object): Promise<StagedTable> {
    const { stagesTables, placesTables } = this.options;
    const path = `${await this.namespaces.ensure(name.schema)}/tables`;
    const { status, body } = await this.client
      .call<LoadedTable>('POST', path, {
        tolerated: [CONFLICT],
        body: {
          ...definition,
          name: name.table,
          ...(!placesTables && { location }),
          'stage-create': stagesTables,
        },
        isSafe: stagesTables,
        wantsKeys: true,
      })
      .catch((error: unknown) => {
        if (!stagesTables || !(error instanceof MillraceError) || !/answered 4.*stag/is.test(error.message))
          throw error;
        throw new MillraceError(
          error.code,
          `${error.message}. If it cannot stage tables, set 'metastore.stage-create' = 'false'`,
        );
      });
    if (status === CONFLICT) {
      if (await this.load(name)) throw nameTaken(name);
      throw new MillraceError(
        'ALREADY_EXISTS',
        `The REST catalog has given the name ${labelOf(name)} to something else, such as a view`,
      );
    }
    if (typeof body.metadata?.location !== 'string') throw noMetadata(name);
    const entry = this.entryOf(name, body);
    return {
      location: entry.location,
      fileSystem: this.fileSystemOf(entry),
      pointer: this.pointer(entry),
      metadata: body.metadata,
      ...(!stagesTables && { drop: async () => void (await this.drop(entry)) }),
    };
  }

  private async load(name: TableName): Promise<LoadedTable | undefined> {
    const path = await this.tablePath(name);
    if (!path) return undefined;
    const { status, body } = await this.client.call<LoadedTable>('GET', path, {
      tolerated: [NOT_FOUND],
      wantsKeys: true,
    });
    if (status === NOT_FOUND) return undefined;
    if (typeof body.metadata?.location === 'string' && typeof body['metadata-location'] === 'string')
      return body;
    throw noMetadata(name);
  }

  /** Rejects if the name now leads to another table. */
  private async loadSame({
    name,
    location,
  }: Pick<TableEntry, 'name' | 'location'>): Promise<LoadedTable | undefined> {
    const loaded = await this.load(name);
    if (loaded && this.placeOf(name, loaded).location !== location) throw nameTaken(name);
    return loaded;
  }

  private entryOf(name: TableName, loaded: LoadedTable): TableEntry {
    const entry = this.placeOf(name, loaded);
    if (this.isVended(entry.location)) this.keys.offer(entry, loaded);
    return entry;
  }

  private placeOf(name: TableName, { metadata: { location } }: LoadedTable): TableEntry {
    return this.isVended(location)
      ? this.locations.elsewhere(name, location)
      : this.locations.at(name, location);
  }

  private isVended(location: string): boolean {
    return this.options.vendsCredentials && schemeOf(normalised(location)) === 's3';
  }

  private async tablePath({ schema, table }: TableName): Promise<string | undefined> {
    const path = isAddressable(table) ? await this.namespaces.pathOf(schema) : undefined;
    return path && `${path}/tables/${encodeURIComponent(table)}`;
  }

  private identifier({ schema, table }: TableName): object {
    return { namespace: this.namespaces.levelsOf(schema), name: table };
  }
}

function noMetadata(name: TableName): MillraceError {
  return new MillraceError('EXTERNAL_ERROR', `The REST catalog gave no metadata for ${labelOf(name)}`);
}
