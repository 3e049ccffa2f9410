import type { MetastoreFactory } from '@millrace/table-store';
import { HiveClient } from './client.js';
import { HiveMetastore } from './hive-metastore.js';
import { readOptions } from './options.js';

/** A Hive metastore, version 3 or later, over Thrift. */
export const hiveMetastore: MetastoreFactory = ({ options, locations }) =>
  new HiveMetastore(new HiveClient(readOptions(options)), locations);

export default hiveMetastore;
