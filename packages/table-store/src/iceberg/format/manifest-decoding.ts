import {
  parseSchema,
  readContainer,
  withoutNull,
  type AvroSchema,
  type Container,
  type Field,
} from '@millrace/avro';
import { hasCode, messageOf } from '@millrace/core';
import type { Datum } from '../../data/datum.js';
import { corrupt } from '../../io/file-system.js';
import { manifestListSchema, manifestSchema, PARTITION_ID } from './manifest-schemas.js';
import { ADDED, DATA, DELETED, type ContentFile, type ManifestEntry, type ManifestFile } from './manifest.js';
import type { BoundSpec } from './partitioning.js';
import { fromAvro } from './single-value.js';

/** Writers of format version 1 may leave out all but these. */
export type StoredManifestFile = Pick<
  ManifestFile,
  'manifest_path' | 'manifest_length' | 'partition_spec_id'
> & {
  readonly [Key in keyof ManifestFile]?: ManifestFile[Key] | null;
};

/** An entry as it is stored, which is the same under every later state of the table. */
export interface StoredEntry {
  readonly status: number;
  readonly snapshot_id: bigint | null;
  readonly sequence_number: bigint | null;
  readonly file_sequence_number: bigint | null;
  readonly data_file: Omit<ContentFile, 'content' | 'partition' | 'equality_ids'> & {
    readonly content: number | null;
    readonly partition: Readonly<Record<string, Datum | null>>;
    readonly equality_ids: readonly bigint[] | null;
  };
}

const LIST_SCHEMA = parseSchema(manifestListSchema('read'), { logicalTypes: false });
const ENTRY_SCHEMA = parseSchema(manifestSchema('read', []), { logicalTypes: false });

export async function decodeManifestList(bytes: Uint8Array, path: string): Promise<StoredManifestFile[]> {
  return (await read(bytes, path, LIST_SCHEMA)).records as unknown as StoredManifestFile[];
}

/** The spec's id is the header's, which only a snapshot with no manifest list needs. */
export async function decodeManifest(
  bytes: Uint8Array,
  path: string,
): Promise<{ specId: number; entries: StoredEntry[] }> {
  const { metadata, records } = await read(bytes, path, ENTRY_SCHEMA);
  const specId = Number(metadata.get('partition-spec-id')?.toString() ?? 0);
  return { specId, entries: records as unknown as StoredEntry[] };
}

async function read(bytes: Uint8Array, source: string, schema: AvroSchema): Promise<Container> {
  try {
    return await readContainer(bytes, {
      source,
      logicalTypes: false,
      readerSchema: (writer) => byId(schema, writer),
    });
  } catch (error) {
    const isOtherShape = hasCode(error, 'INVALID_VALUE');
    throw isOtherShape ? corrupt(source, `is not what Iceberg asks for. ${messageOf(error)}`, error) : error;
  }
}

/**
 * Iceberg knows a field by its id and Avro by its name, so each of ours gets the writer's name as an alias.
 * The partition is read as it was written, with its fields named by their ids.
 */
function byId(reader: AvroSchema, written: AvroSchema): AvroSchema {
  const writer = withoutNull(written);
  if (reader.kind === 'union')
    return { ...reader, branches: reader.branches.map((each) => byId(each, writer)) };
  if (reader.kind === 'array' && writer.kind === 'array')
    return { ...reader, items: byId(reader.items, writer.items) };
  if (reader.kind !== 'record' || writer.kind !== 'record') return reader;
  const idOf = (field: Field): unknown => field.attributes['field-id'];
  const fields = reader.fields.map((field): Field => {
    const twin = writer.fields.find((each) =>
      idOf(each) === undefined ? each.name === field.name : idOf(each) === idOf(field),
    );
    if (!twin) return field;
    const schema = idOf(field) === PARTITION_ID ? namedById(twin.schema) : byId(field.schema, twin.schema);
    return { ...field, aliases: [twin.name], schema };
  });
  return { ...reader, fields };
}

function namedById(partition: AvroSchema): AvroSchema {
  if (partition.kind !== 'record') return partition;
  const fields = partition.fields.map((field, index) => ({
    ...field,
    name: `#${(field.attributes['field-id'] as number | undefined) ?? `at ${index}`}`,
    aliases: [field.name],
  }));
  return { ...partition, fields };
}

export function resolveEntry(
  stored: StoredEntry,
  manifest: Pick<ManifestFile, 'manifest_path' | 'added_snapshot_id' | 'sequence_number'>,
  spec: BoundSpec,
): ManifestEntry {
  const { status, data_file: file } = stored;
  const fault = (what: string): Error => corrupt(manifest.manifest_path, `has an entry with ${what}`);
  if (![status, file.content ?? DATA].every((code) => code >= 0 && code <= 2))
    throw fault('an unknown status or content');
  const inherited = status === ADDED || manifest.sequence_number === 0n ? manifest.sequence_number : null;
  const sequence = stored.sequence_number ?? inherited;
  const fileSequence = stored.file_sequence_number ?? inherited;
  if (sequence === null && status !== DELETED) throw fault('no sequence number');
  const partition = spec.fields.map(({ id, name, type, source }, index) => {
    const value = file.partition[`#${id}` in file.partition ? `#${id}` : `#at ${index}`];
    if (value === undefined) throw fault(`no value for the partition field ${name}`);
    return value === null || !source ? value : fromAvro(value, type);
  });
  return {
    status,
    snapshotId: stored.snapshot_id ?? manifest.added_snapshot_id,
    sequence: Number(sequence),
    fileSequence: fileSequence === null ? null : Number(fileSequence),
    specId: spec.id,
    manifest: manifest.manifest_path,
    file: { ...file, content: file.content ?? DATA, partition, equality_ids: file.equality_ids?.map(Number) },
  };
}
