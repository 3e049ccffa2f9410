import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { compileJava, freePort, mavenClasspath, ROOT } from '../launcher/index.js';

const FLINK = '1.20.1';
const alone = (artifact) => ({ artifact, exclude: ['*:*'] });

/** What a Flink distribution has in lib/ and opt/, then the jars that the scripts' headers name. The pom.xml lists the same. */
const ARTIFACTS = [
  ...[
    'clients',
    'sql-gateway',
    'table-api-java-bridge',
    'table-planner-loader',
    'table-runtime',
    'connector-base',
    'connector-files',
    'json',
    'csv',
  ].map((module) => `org.apache.flink:flink-${module}:${FLINK}`),
  ...[
    'org.apache.flink:flink-connector-jdbc:3.3.0-1.20',
    'org.postgresql:postgresql:42.7.4',
    'com.mysql:mysql-connector-j:8.4.0',
    'org.apache.flink:flink-sql-avro-confluent-registry:1.20.0',
    'org.apache.paimon:paimon-flink-1.20:1.3.1',
    'org.apache.iceberg:iceberg-flink-runtime-1.20:1.11.0',
  ].map(alone),
  // What flink-sql-connector-kafka and flink-sql-parquet bundle, with their libraries as jars of their own.
  'org.apache.flink:flink-connector-kafka:3.4.0-1.20',
  `org.apache.flink:flink-parquet:${FLINK}`,
  'org.apache.hadoop:hadoop-client-api:3.4.1',
  'org.apache.hadoop:hadoop-client-runtime:3.4.1',
];

const FOLDER = join(ROOT, 'e2e/services/flink');

/** The arguments of `java` that run a class of that folder. */
export const flinkClass = ({ installed, dir }, name) => [
  `@${join(FOLDER, 'jvm.options')}`,
  `-Djava.io.tmpdir=${dir}`,
  '-cp',
  installed,
  name,
];

const variables = (port, output) => ({
  MILLRACE_TEST_FLINK_GATEWAY_URL: `http://127.0.0.1:${port}`,
  MILLRACE_TEST_FLINK_OUTPUT: output,
});

export default {
  variables: ['MILLRACE_TEST_FLINK_GATEWAY_URL', 'MILLRACE_TEST_FLINK_OUTPUT'],
  heavy: true,
  startSeconds: 300,

  install: async () =>
    compileJava(
      ['FlinkNode.java', 'FlinkCluster.java'].map((file) => join(FOLDER, file)),
      await mavenClasspath(ARTIFACTS),
    ),

  async start({ installed, dir, spawn }) {
    const ports = [await freePort(), await freePort()];
    const output = join(dir, 'printed');
    await spawn('java', [...flinkClass({ installed, dir }, 'FlinkNode'), ...ports.map(String), output], {
      env: { AWS_EC2_METADATA_DISABLED: 'true' },
      stopSignal: 'SIGKILL',
    });
    return variables(ports[1], output);
  },

  async compose({ up }) {
    const [cluster, gateway] = [await freePort(), await freePort()];
    const output = join(tmpdir(), `millrace-flink-${gateway}.out`);
    await up({
      FLINK_OUTPUT: output,
      FLINK_PORT: cluster,
      FLINK_GATEWAY_PORT: gateway,
      FLINK_SHARED_DIRECTORY: tmpdir(),
    });
    return variables(gateway, output);
  },

  async ready(env) {
    const response = await fetch(`${env.MILLRACE_TEST_FLINK_GATEWAY_URL}/v1/info`);
    if (!response.ok) throw new Error(`HTTP ${response.status}`);
  },
};
