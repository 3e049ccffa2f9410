import type { Properties, Table } from '@millrace/core';
import type { HiveTable } from './api.js';
import { hiveColumns } from './columns.js';
import { hadoopPath, removals, updatedParameters } from './parameters.js';

const INPUT_FORMAT = 'org.apache.paimon.hive.mapred.PaimonInputFormat';
const OUTPUT_FORMAT = 'org.apache.paimon.hive.mapred.PaimonOutputFormat';

/** Undefined for a table of another kind. */
export function paimonLocation({ storage, parameters }: HiveTable): string | undefined {
  const isPaimon = storage?.inputFormat === INPUT_FORMAT && storage.outputFormat === OUTPUT_FORMAT;
  return isPaimon ? (parameters?.paimon_location ?? storage.location) : undefined;
}

/** What Paimon's HiveCatalog would register. `former` are the properties that the table had before this change. */
export function describePaimon(
  hive: HiveTable,
  location: string,
  table: Table,
  former: Properties,
): HiveTable {
  const { properties = {}, primaryKey = [], partitioning = [] } = table;
  const partitions = partitioning.map(({ column }) => column);
  const columns = hiveColumns(table.columns, hive.storage?.columns);
  // Partition keys cannot be altered, and they are ordinary columns unless a new table asks for more.
  const isPartitioned = !hive.storage && properties['metastore.partitioned-table']?.toLowerCase() === 'true';
  const partitionKeys = isPartitioned
    ? partitions.map((key) => columns.find(({ name }) => name === key)!)
    : (hive.partitionKeys ?? []);
  const bucketKey = properties['bucket-key'] ?? primaryKey.filter((key) => !partitions.includes(key)).join();
  return {
    ...hive,
    type: hive.type ?? 'MANAGED_TABLE',
    partitionKeys,
    storage: {
      ...(hive.storage ?? {
        location: hadoopPath(location),
        inputFormat: INPUT_FORMAT,
        outputFormat: OUTPUT_FORMAT,
        serde: { library: 'org.apache.paimon.hive.PaimonSerDe', parameters: {} },
      }),
      columns: columns.filter(
        ({ name }) => !partitionKeys.some((key) => key.name.toLowerCase() === name.toLowerCase()),
      ),
    },
    parameters: updatedParameters(hive.parameters, {
      ...removals(Object.keys(former)),
      ...properties,
      'primary-key': primaryKey.join() || undefined,
      partition: partitions.join() || undefined,
      'bucket-key': bucketKey || undefined,
      comment: table.comment,
      table_type: 'PAIMON',
      storage_handler: 'org.apache.paimon.hive.PaimonStorageHandler',
    }),
  };
}
