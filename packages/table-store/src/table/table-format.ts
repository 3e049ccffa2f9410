import type {
  Alteration,
  Column,
  CreatePlan,
  Outcome,
  Properties,
  Receipt,
  ReceiptKey,
  StatementContext,
  StoredReceipt,
  Table,
  TableDefinition,
  TableName,
  TableStream,
  TableVersion,
  Value,
  WritePlan,
} from '@millrace/core';
import type { FileCache } from '../io/file-cache.js';
import type { FileSystem } from '../io/file-system.js';

/** One way of laying a table out in files. The property `table-format` chooses it at CREATE. */
export interface TableFormat {
  readonly name: string;
  /** What follows a schema's name in the name of its directory, such as `.db`. */
  readonly schemaSuffix: string;
  /** The one of a table's directories that `holdsTable` looks at. */
  readonly markerDirectory: string;
  /** The files in it that make the directory a table. The first group is a file's version, if it has one. */
  readonly markerFiles: RegExp;
  /** Its metadata holds absolute paths, so its directory cannot move. */
  readonly pinnedToLocation?: boolean;
  holdsTable(fileSystem: FileSystem, location: string): Promise<boolean>;
  /** The format's code, which only a statement on one of its tables needs. */
  load(): Promise<TableFormatCode>;
}

/** A definition's properties hold no `table-format`. With `replace`, the table exists and has this format. */
export interface TableFormatCode {
  /** Reads the table as it is now, for one statement. Gives undefined if there is none. */
  open(site: TableSite, context: StatementContext): Promise<StoredTable | undefined>;
  /** Stores the receipt with the table. Throws `ALREADY_EXISTS` if a rival came first. */
  create(
    site: TableSite,
    definition: TableDefinition,
    context: StatementContext,
    receipt?: Receipt,
  ): Promise<Outcome>;
  planCreate(site: TableSite, definition: TableDefinition, context: StatementContext): Promise<CreatePlan>;
}

/** Where a table is, or is to be. */
export interface TableSite {
  readonly name: TableName;
  /** The full name as the user knows it, for messages. */
  readonly label: string;
  /** The table's directory, with no slash at its end. */
  readonly location: string;
  readonly fileSystem: FileSystem;
  /** Shared by the warehouse's statements. Use it only for files whose names are never used again. */
  readonly cache: FileCache;
  /** Properties that are not stored. The table's own win over `defaults`, and `overrides` win over both. */
  readonly defaults: Properties;
  readonly overrides: Properties;
  /** Set where a metastore, and not the directory, says which metadata file is the current one. */
  readonly pointer?: MetadataPointer | MetadataService;
}

export interface MetadataPointer {
  current(): Promise<string | undefined>;
  /** The commit. Gives false if the pointer is no longer `expected`, which is undefined for a new table. */
  swap(expected: string | undefined, next: string, outline: MetadataOutline): Promise<boolean>;
}

/** What a metastore may copy from an Iceberg metadata file. Each `object` is in Iceberg's JSON form. */
export interface MetadataOutline {
  readonly uuid?: string;
  readonly location: string;
  readonly columns: readonly Column[];
  readonly properties: Properties;
  /** Those that the previous file had. */
  readonly removedProperties: readonly string[];
  readonly schema: object;
  readonly partitionSpec?: object;
  readonly sortOrder?: object;
  readonly snapshotCount: number;
  readonly snapshot?: { readonly id: bigint; readonly timestamp: number; readonly summary: Properties };
}

/** A catalog that writes a table's metadata itself. The shapes are those of Iceberg's REST protocol. */
export interface MetadataService {
  load(): Promise<ServedMetadata | undefined>;
  /** Gives undefined if a requirement no longer holds. */
  commit(
    requirements: readonly Requirement[],
    updates: readonly object[],
  ): Promise<ServedMetadata | undefined>;
  /** Begins a new table. `definition` has its `schema`, `partition-spec`, `write-order` and `properties`. */
  readonly stage?: (definition: object) => Promise<StagedTable>;
}

/** A table that exists once `pointer` has committed it. */
export interface StagedTable extends Pick<ServedMetadata, 'metadata'> {
  readonly location: string;
  readonly pointer: MetadataService;
  /** Where it is not the warehouse's. */
  readonly fileSystem?: FileSystem;
  /** Set by a catalog that cannot stage, and so has created the table already. */
  readonly drop?: () => Promise<void>;
}

export interface ServedMetadata {
  readonly 'metadata-location': string;
  readonly metadata: { readonly location: string };
}

export interface Requirement {
  readonly type: string;
  readonly [field: string]: unknown;
}

/** A table as one statement found it. Each method that changes it checks against its newest state. */
export interface StoredTable {
  /** As they are stored. */
  readonly properties: Properties;
  /** Whether a property says how the rows are stored, so that a session cannot override it. */
  isFixed?(key: string): boolean;
  /** With a version: read-only, and with the schema of that time. An unknown version is an error. */
  table(version?: TableVersion): Promise<Table>;
  /** What the log store publishes, where the table has no `stream`. */
  readonly changes?: TableStream;
  /** `t$changes`, where the table itself is no stream. */
  changesTable?(): Table;
  /** `snapshots` for `t$snapshots`. The catalog answers `options` itself. */
  systemTable(name: string, version?: TableVersion): Promise<SystemTable | undefined>;
  /** A write with one insert branch: all columns, and then each row's `RowKind`. */
  planChangelog?(): Promise<WritePlan>;
  /** Stores the receipt with the change. */
  alter(alteration: Exclude<Alteration, { kind: 'rename-table' }>, receipt?: Receipt): Promise<Outcome>;

  findReceipt(key: ReceiptKey): Promise<StoredReceipt | undefined>;
  /** All of them, so that the warehouse can remember them when the table is dropped or renamed. */
  listReceipts(): Promise<readonly (ReceiptKey & StoredReceipt)[]>;

  /** `full` is what CALL compact does. Without it, only what is due is compacted. */
  compact(request: { readonly full: boolean }): Promise<Compaction>;
  /** What is left out is as the table's properties say. Gives the number of expired snapshots. */
  expireSnapshots(request: ExpiryRequest): Promise<number>;
  /** Drops the partitions that the table's properties say are too old, and gives their names. */
  expirePartitions?(): Promise<readonly string[]>;
  /** Gives the paths of the files that nothing needs and that were last changed before `olderThan`. */
  removeOrphanFiles(request: {
    readonly olderThan: number;
    readonly dryRun: boolean;
  }): Promise<readonly string[]>;
  /** Of the newest snapshot, unless one is named. */
  createTag(tag: string, snapshot?: bigint): Promise<void>;
  deleteTag(tag: string): Promise<void>;
  /** To a snapshot or a tag. */
  rollbackTo(version: bigint | string): Promise<void>;
  /** Ends a stream reader's hold on expiry, and says whether it had one. */
  dropConsumer?(id: string): Promise<boolean>;
}

export interface Compaction {
  readonly filesRemoved: number;
  readonly filesAdded: number;
}

export interface ExpiryRequest {
  readonly retainMin?: number;
  readonly retainMax?: number;
  /** In milliseconds since 1970. */
  readonly olderThan?: number;
}

export interface SystemTable {
  readonly columns: readonly Column[];
  rows(): Promise<readonly (readonly Value[])[]>;
}
