import { once } from 'node:events';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { compileJava, freePort, mavenClasspath } from '../launcher/index.js';

const FOLDER = join(import.meta.dirname, 'hive');

/** The pom.xml in that folder lists the same for Compose. */
export const METASTORE = [
  {
    artifact: 'org.apache.hive:hive-standalone-metastore:3.1.3',
    exclude: ['org.apache.hadoop:*', 'org.apache.orc:*', 'org.apache.logging.log4j:log4j-slf4j-impl'],
  },
  'org.apache.derby:derby:10.14.2.0',
  'commons-collections:commons-collections:3.2.2',
  'org.apache.hadoop:hadoop-client-api:3.3.6',
  'org.apache.hadoop:hadoop-client-runtime:3.3.6',
  { artifact: 'org.apache.hadoop:hadoop-aws:3.3.6', exclude: ['*:*'] },
  'com.amazonaws:aws-java-sdk-s3:1.12.797',
];

const variables = (port) => ({ MILLRACE_TEST_HIVE_URL: `thrift://127.0.0.1:${port}` });

/** Hive's standalone metastore on Derby. It makes tables' directories, so it must see the bucket and temporary files. */
export default {
  variables: Object.keys(variables(0)),
  needs: ['s3'],
  heavy: true,

  install: async () => compileJava([join(FOLDER, 'HiveMetastore.java')], await mavenClasspath(METASTORE)),

  async start({ installed: classpath, env, spawn }) {
    const port = await freePort();
    await spawn('java', [`@${join(FOLDER, 'jvm.options')}`, 'HiveMetastore', `${port}`], {
      env: { ...env, CLASSPATH: classpath, AWS_EC2_METADATA_DISABLED: 'true' },
      stopSignal: 'SIGKILL',
    });
    return variables(port);
  },

  async compose({ env, up }) {
    const port = await freePort();
    await up({ ...env, HIVE_PORT: port, SHARED_DIRECTORY: tmpdir() });
    return variables(port);
  },

  /** It listens only once its database is made. */
  async ready(env) {
    const { hostname, port } = new URL(env.MILLRACE_TEST_HIVE_URL);
    const socket = connect(Number(port), hostname);
    await once(socket, 'connect').finally(() => socket.destroy());
  },
};
