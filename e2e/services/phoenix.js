import { delimiter, join } from 'node:path';
import { compileJava, freePort, mavenClasspath, ROOT } from '../launcher/index.js';

const FOLDER = join(ROOT, 'e2e/services/phoenix');

/** The Query Server comes first, for the Jetty in its jar. The pom.xml in that folder lists the same for Compose. */
const ARTIFACTS = [
  { artifact: 'org.apache.phoenix:phoenix-queryserver:6.0.0', exclude: ['*:*'] },
  'org.apache.phoenix:phoenix-core-server:5.2.1',
  { artifact: 'org.apache.phoenix:phoenix-hbase-compat-2.5.4:5.2.0', exclude: ['*:*'] },
  'org.apache.hbase:hbase-server:2.5.10-hadoop3',
  'org.slf4j:slf4j-reload4j:1.7.36',
];

const variables = (port) => ({ MILLRACE_TEST_PHOENIX_URL: `http://127.0.0.1:${port}` });

export default {
  variables: ['MILLRACE_TEST_PHOENIX_URL'],
  heavy: true,
  startSeconds: 400,

  install: async () => compileJava([join(FOLDER, 'PhoenixCluster.java')], await mavenClasspath(ARTIFACTS)),

  async start({ installed, spawn }) {
    const [port, zooKeeperPort] = [await freePort(), await freePort()];
    const addresses = ['-Dhttp.host=127.0.0.1', `-Dhttp.port=${port}`, `-Dzookeeper.port=${zooKeeperPort}`];
    const classpath = [join(FOLDER, 'resources'), installed].join(delimiter);
    await spawn(
      'java',
      [`@${join(FOLDER, 'jvm.options')}`, ...addresses, '-cp', classpath, 'PhoenixCluster'],
      {
        stopSignal: 'SIGKILL',
      },
    );
    return variables(port);
  },

  async compose({ up }) {
    const port = await freePort();
    await up({ PHOENIX_PORT: port });
    return variables(port);
  },

  /** Any reply will do: the Query Server listens only once Phoenix works. */
  async ready(env) {
    const response = await fetch(env.MILLRACE_TEST_PHOENIX_URL, { signal: AbortSignal.timeout(5000) });
    await response.arrayBuffer();
  },
};
