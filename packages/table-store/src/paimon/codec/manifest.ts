import {
  parseSchema,
  readContainer,
  writeContainer,
  type AvroSchema,
  type SchemaObject,
} from '@millrace/avro';
import { MillraceError, type Value } from '@millrace/core';
import { sumOf } from '../../data/collections.js';
import { corrupt } from '../../io/file-system.js';
import { MANIFEST, MANIFEST_LIST } from './manifest-schemas.js';

/** The bounds are BinaryRows. */
export interface StatsRecord {
  readonly _MIN_VALUES: Uint8Array;
  readonly _MAX_VALUES: Uint8Array;
  readonly _NULL_COUNTS: readonly (bigint | null)[] | null;
}

export interface ManifestRecord {
  readonly _VERSION: number;
  readonly _FILE_NAME: string;
  readonly _FILE_SIZE: bigint;
  readonly _NUM_ADDED_FILES: bigint;
  readonly _NUM_DELETED_FILES: bigint;
  readonly _PARTITION_STATS: StatsRecord;
  readonly _SCHEMA_ID: bigint;
  readonly _MIN_BUCKET: number | null;
  readonly _MAX_BUCKET: number | null;
  readonly _MIN_LEVEL: number | null;
  readonly _MAX_LEVEL: number | null;
}

export interface FileRecord {
  readonly _FILE_NAME: string;
  readonly _FILE_SIZE: bigint;
  readonly _ROW_COUNT: bigint;
  readonly _MIN_KEY: Uint8Array;
  readonly _MAX_KEY: Uint8Array;
  readonly _KEY_STATS: StatsRecord;
  readonly _VALUE_STATS: StatsRecord;
  readonly _MIN_SEQUENCE_NUMBER: bigint;
  readonly _MAX_SEQUENCE_NUMBER: bigint;
  readonly _SCHEMA_ID: bigint;
  readonly _LEVEL: number;
  readonly _EXTRA_FILES: readonly string[];
  readonly _CREATION_TIME: bigint | null;
  readonly _DELETE_ROW_COUNT: bigint | null;
  readonly _FILE_SOURCE: number | null;
  readonly _VALUE_STATS_COLS: readonly string[] | null;
  readonly _EXTERNAL_PATH: string | null;
}

interface EntryRecord {
  readonly _VERSION: number;
  readonly _KIND: number;
  readonly _PARTITION: Uint8Array;
  readonly _BUCKET: number;
  readonly _TOTAL_BUCKETS: number;
  readonly _FILE: FileRecord;
}

export interface BucketPlace {
  readonly partition: Uint8Array;
  readonly bucket: number;
  readonly totalBuckets: number;
}

export function placeIds({
  partition,
  bucket,
}: Pick<BucketPlace, 'partition' | 'bucket'>): Record<'partitionId' | 'bucketId', string> {
  const partitionId = Buffer.from(partition).toString('base64');
  return { partitionId, bucketId: `${partitionId}/${bucket}` };
}

/** A data file in its bucket. It keeps its record whole, since deleting a file repeats all of it. */
export class DataFile implements BucketPlace {
  readonly partition: Uint8Array;
  readonly bucket: number;
  readonly totalBuckets: number;
  readonly name: string;
  readonly size: number;
  readonly rowCount: number;
  readonly level: number;
  readonly schemaId: number;
  readonly minSequence: bigint;
  readonly maxSequence: bigint;
  readonly mayRetract: boolean;
  readonly partitionId: string;
  readonly bucketId: string;
  /** The same bytes at another level are another file. */
  readonly id: string;

  constructor(
    place: BucketPlace,
    readonly record: FileRecord,
  ) {
    this.partition = place.partition;
    this.bucket = place.bucket;
    this.totalBuckets = place.totalBuckets;
    this.name = record._FILE_NAME;
    this.size = Number(record._FILE_SIZE);
    this.rowCount = Number(record._ROW_COUNT);
    this.level = record._LEVEL;
    this.schemaId = Number(record._SCHEMA_ID);
    this.minSequence = record._MIN_SEQUENCE_NUMBER;
    this.maxSequence = record._MAX_SEQUENCE_NUMBER;
    this.mayRetract = record._DELETE_ROW_COUNT !== 0n;
    const { partitionId, bucketId } = placeIds(place);
    this.partitionId = partitionId;
    this.bucketId = bucketId;
    this.id = [this.bucketId, this.level, this.name, ...record._EXTRA_FILES].join('/');
  }

  with(changes: Partial<FileRecord>): DataFile {
    return new DataFile(this, { ...this.record, ...changes });
  }
}

export const rowsOf = (files: readonly DataFile[]): number => sumOf(files, (file) => file.rowCount);

export const bytesOf = (files: readonly DataFile[]): number => sumOf(files, (file) => file.size);

export interface ManifestEntry {
  readonly kind: 'add' | 'delete';
  readonly file: DataFile;
}

export const MANIFEST_VERSION = 2;

export function filesOf(entries: readonly ManifestEntry[], kind: ManifestEntry['kind']): DataFile[] {
  return entries.flatMap((entry) => (entry.kind === kind ? [entry.file] : []));
}

export async function decodeManifestList(bytes: Uint8Array, path: string): Promise<ManifestRecord[]> {
  const records = await decodeRecords<ManifestRecord>(MANIFEST_LIST, bytes, path);
  for (const record of records) check(record._VERSION, [record._FILE_NAME], path);
  return records;
}

export async function decodeManifest(bytes: Uint8Array, path: string): Promise<ManifestEntry[]> {
  return (await decodeRecords<EntryRecord>(MANIFEST, bytes, path)).map((entry) => {
    check(entry._VERSION, [entry._FILE._FILE_NAME, ...entry._FILE._EXTRA_FILES], path);
    const place = { partition: entry._PARTITION, bucket: entry._BUCKET, totalBuckets: entry._TOTAL_BUCKETS };
    return { kind: entry._KIND === 0 ? 'add' : 'delete', file: new DataFile(place, entry._FILE) };
  });
}

export function encodeManifestList(records: readonly ManifestRecord[]): Promise<Uint8Array> {
  return encodeRecords(MANIFEST_LIST, records);
}

export function encodeManifest(entries: readonly ManifestEntry[]): Promise<Uint8Array> {
  const records = entries.map(({ kind, file }): EntryRecord => ({
    _VERSION: MANIFEST_VERSION,
    _KIND: kind === 'add' ? 0 : 1,
    _PARTITION: file.partition,
    _BUCKET: file.bucket,
    _TOTAL_BUCKETS: file.totalBuckets,
    _FILE: file.record,
  }));
  return encodeRecords(MANIFEST, records);
}

/** Upkeep deletes the files that metadata names, so a name must not lead out of the table. */
export function checkFileName(name: unknown, namedBy: string): void {
  if (typeof name === 'string' && /^[^/\\]+$/.test(name) && !/^\.\.?$/.test(name)) return;
  throw corrupt(namedBy, `is damaged: ${JSON.stringify(name)} is not the name of a file`);
}

function check(version: number, names: readonly string[], path: string): void {
  if (version !== MANIFEST_VERSION) {
    throw new MillraceError(
      'NOT_SUPPORTED',
      `${path} has entries of version ${version}, and only version 2 can be read`,
    );
  }
  for (const name of names) checkFileName(name, path);
}

const parsed = new Map<SchemaObject, AvroSchema>();

export async function decodeRecords<T>(
  schema: SchemaObject,
  bytes: Uint8Array,
  source: string,
): Promise<T[]> {
  if (Buffer.from(bytes.subarray(0, 3)).toString() === 'ORC') {
    throw new MillraceError('NOT_SUPPORTED', `${source} is an ORC manifest, and ORC is not supported`);
  }
  if (!parsed.has(schema)) parsed.set(schema, parseSchema(schema, { logicalTypes: false }));
  const { records } = await readContainer(bytes, {
    source,
    logicalTypes: false,
    readerSchema: parsed.get(schema),
  });
  return records as T[];
}

export function encodeRecords(schema: SchemaObject, records: readonly object[]): Promise<Uint8Array> {
  // Every reader has deflate, and so has Node.
  return writeContainer(schema, records as readonly Value[], {
    codec: 'deflate',
    logicalTypes: false,
    checksum: true,
  });
}
