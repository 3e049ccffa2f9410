import { join } from 'node:path';
import { compileJava, mavenClasspath, pythonVenv } from '@millrace/e2e';
import { METASTORE } from '../../services/hive.js';

const alone = (artifact) => ({ artifact, exclude: ['*:*'] });

/** Paimon's HiveCatalog is taken from its bundle for Flink. */
const HIVE_CATALOGS = [
  ...METASTORE,
  alone('org.apache.hive:hive-exec:3.1.3'),
  alone('org.apache.paimon:paimon-flink-1.20:1.3.1'),
  alone('org.apache.iceberg:iceberg-flink-runtime-1.20:1.11.0'),
];

export default {
  slow: true,
  build: true,
  services: ['postgres', 's3', 'iceberg-rest', 'hive'],
  install: async () => ({
    MILLRACE_TEST_CATALOG_PYTHON: await pythonVenv(['pyiceberg[pyarrow,sql-postgres,hive]==0.12.0']),
    MILLRACE_TEST_CATALOG_CLASSPATH: await compileJava(
      [join(import.meta.dirname, 'HivePeer.java')],
      await mavenClasspath(HIVE_CATALOGS),
    ),
  }),
  prepare: () => ({ AWS_EC2_METADATA_DISABLED: 'true' }),
};
