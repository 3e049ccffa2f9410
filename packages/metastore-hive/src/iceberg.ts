import type { MetadataOutline } from '@millrace/table-store';
import type { HiveTable } from './api.js';
import { hiveColumns } from './columns.js';
import { hadoopPath, removals, updatedParameters } from './parameters.js';

const FOR_HIVE = {
  inputFormat: 'org.apache.iceberg.mr.hive.HiveIcebergInputFormat',
  outputFormat: 'org.apache.iceberg.mr.hive.HiveIcebergOutputFormat',
  serde: { library: 'org.apache.iceberg.mr.hive.HiveIcebergSerDe', parameters: {} },
};
const FOR_OTHER_ENGINES = {
  inputFormat: 'org.apache.hadoop.mapred.FileInputFormat',
  outputFormat: 'org.apache.hadoop.mapred.FileOutputFormat',
  serde: { library: 'org.apache.hadoop.hive.serde2.lazy.LazySimpleSerDe', parameters: {} },
};

/** Undefined for a table of another kind. */
export function metadataLocation({ parameters }: HiveTable): string | undefined {
  return parameters?.table_type?.toLowerCase() === 'iceberg' ? parameters.metadata_location : undefined;
}

/** What Iceberg's HiveCatalog would register for the metadata file at `path`. */
export function describeIceberg(hive: HiveTable, path: string, metadata: MetadataOutline): HiveTable {
  const { 'hive.metastore.table.owner': owner, ...properties } = metadata.properties;
  const { snapshot } = metadata;
  // A table that Hive itself made must stay readable by Hive, though no property says so.
  const enabled = properties['engine.hive.enabled']?.toLowerCase();
  const isForHive = enabled === undefined ? !!hive.parameters?.storage_handler : enabled === 'true';
  const json = (value: object | undefined): string | undefined => value && JSON.stringify(value);
  const parameters = updatedParameters(hive.parameters, {
    ...removals(metadata.removedProperties.map(hiveKey)),
    ...Object.fromEntries(Object.entries(properties).map(([key, value]) => [hiveKey(key), value])),
    table_type: 'ICEBERG',
    metadata_location: path,
    previous_metadata_location: metadataLocation(hive),
    storage_handler: isForHive ? 'org.apache.iceberg.mr.hive.HiveIcebergStorageHandler' : undefined,
    uuid: metadata.uuid,
    'current-schema': json(metadata.schema),
    'default-partition-spec': json(metadata.partitionSpec),
    'default-sort-order': json(metadata.sortOrder),
    'snapshot-count': String(metadata.snapshotCount),
    'current-snapshot-id': snapshot?.id.toString(),
    'current-snapshot-timestamp-ms': snapshot?.timestamp.toString(),
    'current-snapshot-summary': json(snapshot?.summary),
    numFiles: snapshot?.summary['total-data-files'],
    numRows: snapshot?.summary['total-records'],
    totalSize: snapshot?.summary['total-files-size'],
    COLUMN_STATS_ACCURATE: undefined,
    DO_NOT_UPDATE_STATS: 'true',
  });
  return {
    ...hive,
    ...(!hive.storage && { type: 'EXTERNAL_TABLE', owner: owner ?? hive.owner }),
    storage: {
      ...hive.storage,
      ...(isForHive ? FOR_HIVE : FOR_OTHER_ENGINES),
      columns: hiveColumns(metadata.columns),
      location: hadoopPath(metadata.location),
    },
    parameters: hive.storage ? parameters : { ...parameters, EXTERNAL: 'TRUE' },
  };
}

function hiveKey(key: string): string {
  return key === 'gc.enabled' ? 'external.table.purge' : key;
}
