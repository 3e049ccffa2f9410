import { types, type DataType, type Value } from '@millrace/core';
import { groupBy } from '../data/collections.js';
import { fromDatum, type Datum } from '../data/datum.js';
import { tableOf, type Cell } from '../table/system-table.js';
import type { SystemTable } from '../table/table-format.js';
import { NANOS_PER_MILLI } from './codec/binary-row.js';
import { bytesOf, rowsOf, type DataFile } from './codec/manifest.js';
import { CommitNotes } from './metadata/commit-notes.js';
import type { Snapshot } from './metadata/snapshots.js';
import type { Field } from './schema/layout.js';
import type { TableView } from './table-view.js';

type Nullable<T> = T | null | undefined;

const INSTANT = types.timestamptz(3);
const text = <Item>(of: (item: Item) => Nullable<string>): Cell<Item> => [types.string, of];
const json = <Item>(of: (item: Item) => unknown): Cell<Item> => text((item) => JSON.stringify(of(item)));
const int = <Item>(of: (item: Item) => number): Cell<Item> => [types.integer, of];
const optional =
  (type: DataType, convert: (value: bigint) => Value) =>
  <Item>(of: (item: Item) => Nullable<number | bigint>): Cell<Item> => [
    type,
    (item) => {
      const value = of(item) ?? undefined;
      return value === undefined ? null : convert(BigInt(value));
    },
  ];
const long = optional(types.bigint, (value) => value);
const instant = optional(INSTANT, (millis) => fromDatum(millis * NANOS_PER_MILLI, INSTANT));

function spell(data: readonly (Datum | null)[], fields: readonly Field[], [open, close]: string): string {
  const values = data.map((datum, index) => {
    if (datum === null) return 'null';
    return typeof datum === 'object'
      ? Buffer.from(datum).toString('hex')
      : `${fromDatum(datum, fields[index]!.type) as string}`;
  });
  return `${open}${values.join(', ')}${close}`;
}

/** Columns are named as in Paimon's own system tables. */
export function systemTable(
  name: string,
  { metadata, layout }: TableView,
  snapshot: Snapshot | undefined,
): SystemTable | undefined {
  const files = (): Promise<readonly DataFile[]> => metadata.manifests.liveFiles(snapshot);
  const partition = (file: DataFile): string => spell(layout.partitionOf(file), layout.partition, '{}');
  const key = (end: 'min' | 'max'): Cell<DataFile> =>
    text((file) => (layout.keyed ? spell(layout.keyRange(file)[end], layout.key, '[]') : null));
  switch (name) {
    case 'snapshots':
      return tableOf(() => metadata.snapshots.all(), {
        snapshot_id: long((each) => each.id),
        schema_id: long((each) => each.schemaId),
        commit_user: text((each) => each.commitUser),
        commit_identifier: long((each) => each.commitIdentifier),
        commit_kind: text((each) => each.commitKind),
        commit_time: instant((each) => each.timeMillis),
        base_manifest_list: text((each) => each.baseManifestList),
        delta_manifest_list: text((each) => each.deltaManifestList),
        changelog_manifest_list: text((each) => each.changelogManifestList),
        total_record_count: long((each) => each.totalRecordCount),
        delta_record_count: long((each) => each.deltaRecordCount),
        changelog_record_count: long((each) => each.changelogRecordCount),
        watermark: long((each) => each.watermark),
      });
    case 'schemas':
      return tableOf(() => metadata.schemas.all(), {
        schema_id: long((schema) => schema.id),
        fields: json((schema) => schema.fields),
        partition_keys: json((schema) => schema.partitionKeys),
        primary_keys: json((schema) => schema.primaryKeys),
        options: json((schema) => schema.options),
        comment: text((schema) => schema.comment),
        update_time: instant((schema) => schema.timeMillis),
      });
    case 'files':
      return tableOf(files, {
        partition: text(partition),
        bucket: int((file) => file.bucket),
        file_path: text((file) => layout.pathOf(file)),
        file_format: text((file) => file.name.slice(file.name.lastIndexOf('.') + 1)),
        schema_id: long((file) => file.schemaId),
        level: int((file) => file.level),
        record_count: long((file) => file.rowCount),
        file_size_in_bytes: long((file) => file.size),
        min_key: key('min'),
        max_key: key('max'),
        min_sequence_number: long((file) => file.minSequence),
        max_sequence_number: long((file) => file.maxSequence),
        creation_time: instant((file) => file.record._CREATION_TIME),
        delete_row_count: long((file) => file.record._DELETE_ROW_COUNT),
      });
    case 'manifests':
      return tableOf(() => metadata.manifests.ofSnapshot(snapshot), {
        file_name: text((manifest) => manifest._FILE_NAME),
        file_size: long((manifest) => manifest._FILE_SIZE),
        num_added_files: long((manifest) => manifest._NUM_ADDED_FILES),
        num_deleted_files: long((manifest) => manifest._NUM_DELETED_FILES),
        schema_id: long((manifest) => manifest._SCHEMA_ID),
      });
    case 'partitions':
      return tableOf(async () => [...groupBy(await files(), (file) => file.partitionId).values()], {
        partition: text(([file]) => partition(file!)),
        record_count: long(rowsOf),
        file_size_in_bytes: long(bytesOf),
        file_count: long((group) => group.length),
        last_update_time: instant((group) =>
          group.reduce((last, file) => Math.max(last, Number(file.record._CREATION_TIME)), 0),
        ),
      });
    case 'tags':
      return tableOf(async () => [...(await metadata.tags.all())], {
        tag_name: text(([tag]) => tag),
        snapshot_id: long(([, tagged]) => tagged.id),
        schema_id: long(([, tagged]) => tagged.schemaId),
        commit_time: instant(([, tagged]) => tagged.timeMillis),
        record_count: long(([, tagged]) => tagged.totalRecordCount),
      });
    case 'consumers':
      return tableOf(
        async () => (await metadata.consumers.all()).filter(({ id }) => !CommitNotes.isPin(id)),
        {
          consumer_id: text((consumer) => consumer.id),
          next_snapshot_id: long((consumer) => consumer.nextSnapshot),
        },
      );
    default:
      return undefined;
  }
}
