// The part of Hive's hive_metastore.thrift that is used. Hive 4 has dropped the older calls that get tables.
import type { Properties } from '@millrace/core';
import { bool, i32, i64, list, string, stringMap, struct, type Codec, type Fields } from './thrift.js';

export interface HiveColumn {
  readonly name: string;
  readonly type: string;
  readonly comment?: string;
}

export interface Storage {
  readonly columns?: readonly HiveColumn[];
  readonly location?: string;
  readonly inputFormat?: string;
  readonly outputFormat?: string;
  readonly serde?: { readonly library?: string; readonly parameters?: Properties };
}

export interface HiveTable {
  readonly table: string;
  readonly schema: string;
  readonly owner?: string;
  readonly createTime?: number;
  readonly lastAccessTime?: number;
  readonly retention?: number;
  readonly storage?: Storage;
  readonly partitionKeys?: readonly HiveColumn[];
  readonly parameters?: Properties;
  readonly type?: string;
}

export interface HiveDatabase {
  readonly name: string;
  readonly description?: string;
  readonly location?: string;
  readonly parameters?: Properties;
  readonly owner?: string;
  readonly ownerType?: number;
}

export interface LockState {
  readonly id: bigint;
  readonly state: number;
}

/** The exceptions that are told apart. */
export type Refusal = 'missing' | 'exists';

export interface Method<Arguments, Result> {
  readonly name: string;
  readonly arguments: Codec<Arguments>;
  readonly result?: Codec<Result>;
  /** By their ids in the reply. */
  readonly refusals: Readonly<Record<number, Refusal>>;
}

function method<Arguments extends object, Result = void>(
  name: string,
  fields: Fields<Arguments>,
  result?: Codec<Result>,
  refusals: Method<Arguments, Result>['refusals'] = {},
): Method<Arguments, Result> {
  return { name, arguments: struct<Arguments>(fields), result, refusals };
}

const strings = list(string);
const columns = list(struct<HiveColumn>({ name: [1, string], type: [2, string], comment: [3, string] }));
const table = struct<HiveTable>({
  table: [1, string],
  schema: [2, string],
  owner: [3, string],
  createTime: [4, i32],
  lastAccessTime: [5, i32],
  retention: [6, i32],
  storage: [
    7,
    struct<Storage>({
      columns: [1, columns],
      location: [2, string],
      inputFormat: [3, string],
      outputFormat: [4, string],
      serde: [7, struct<NonNullable<Storage['serde']>>({ library: [2, string], parameters: [3, stringMap] })],
    }),
  ],
  partitionKeys: [8, columns],
  parameters: [9, stringMap],
  type: [12, string],
});
const database = struct<HiveDatabase>({
  name: [1, string],
  description: [2, string],
  location: [3, string],
  parameters: [4, stringMap],
  owner: [6, string],
  ownerType: [7, i32],
});
const capabilities = struct({ values: [1, list(i32)] });
const lockId = struct({ id: [1, i64] });
const lockState = struct<LockState>({ id: [1, i64], state: [2, i32] });
const lockComponent = struct({ type: [1, i32], level: [2, i32], schema: [3, string], table: [4, string] });

export const API = {
  setUser: method('set_ugi', { user: [1, string], groups: [2, strings] }, strings),
  configure: method('setMetaConf', { key: [1, string], value: [2, string] }),

  listDatabases: method('get_all_databases', {}, strings),
  getDatabase: method('get_database', { name: [1, string] }, database, { 1: 'missing' }),
  createDatabase: method('create_database', { database: [1, database] }),
  dropDatabase: method(
    'drop_database',
    { name: [1, string], deleteData: [2, bool], cascade: [3, bool] },
    undefined,
    { 1: 'missing' },
  ),

  listTables: method('get_all_tables', { schema: [1, string] }, strings),
  getTable: method(
    'get_table_req',
    { request: [1, struct({ schema: [1, string], table: [2, string], capabilities: [3, capabilities] })] },
    struct({ table: [1, table] }),
    { 2: 'missing' },
  ),
  getTables: method(
    'get_table_objects_by_name_req',
    { request: [1, struct({ schema: [1, string], tables: [2, strings], capabilities: [3, capabilities] })] },
    struct({ tables: [1, list(table)] }),
  ),
  createTable: method('create_table', { table: [1, table] }, undefined, { 1: 'exists' }),
  alterTable: method('alter_table_with_environment_context', {
    schema: [1, string],
    table: [2, string],
    next: [3, table],
    context: [4, struct({ properties: [1, stringMap] })],
  }),
  dropTable: method('drop_table', { schema: [1, string], table: [2, string], deleteData: [3, bool] }),

  lock: method(
    'lock',
    {
      request: [
        1,
        struct({
          components: [1, list(lockComponent)],
          user: [3, string],
          host: [4, string],
          agent: [5, string],
        }),
      ],
    },
    lockState,
  ),
  checkLock: method('check_lock', { lock: [1, lockId] }, lockState, { 3: 'missing' }),
  heartbeat: method('heartbeat', { lock: [1, lockId] }, undefined, { 1: 'missing' }),
  unlock: method('unlock', { lock: [1, lockId] }),
  showLocks: method(
    'show_locks',
    { request: [1, struct({ schema: [1, string], table: [2, string] })] },
    struct({ locks: [1, list(struct({ id: [1, i64], agent: [13, string] }))] }),
  ),
};
