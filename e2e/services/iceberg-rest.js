import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { compileJava, freePort, mavenClasspath } from '../launcher/index.js';

const FOLDER = join(import.meta.dirname, 'iceberg-rest');

const variables = (port) => ({ MILLRACE_TEST_ICEBERG_REST_URL: `http://127.0.0.1:${port}` });

/** Iceberg's REST catalog. It writes metadata files itself, so it must see the tests' temporary directories. */
export default {
  variables: ['MILLRACE_TEST_ICEBERG_REST_URL'],
  heavy: true,

  /** The pom.xml in that folder lists the same for Compose. */
  async install() {
    const classpath = await mavenClasspath([
      'org.apache.iceberg:iceberg-core:1.11.0',
      'org.apache.iceberg:iceberg-core:1.11.0:tests',
      'org.apache.hadoop:hadoop-client-api:3.4.1',
      'org.apache.hadoop:hadoop-client-runtime:3.4.1',
      'org.eclipse.jetty.ee10:jetty-ee10-servlet:12.0.16',
      'org.xerial:sqlite-jdbc:3.46.1.3',
    ]);
    return compileJava([join(FOLDER, 'RestCatalog.java')], classpath);
  },

  async start({ installed: classpath, dir, spawn }) {
    const port = await freePort();
    const args = [`@${join(FOLDER, 'jvm.options')}`, 'RestCatalog', '127.0.0.1', `${port}`, dir];
    await spawn('java', args, { env: { CLASSPATH: classpath } });
    return variables(port);
  },

  async compose({ up }) {
    const port = await freePort();
    await up({ ICEBERG_REST_PORT: port, SHARED_DIRECTORY: tmpdir() });
    return variables(port);
  },

  async ready(env) {
    const reply = await fetch(`${env.MILLRACE_TEST_ICEBERG_REST_URL}/v1/namespaces`);
    if (!reply.ok) throw new Error(await reply.text());
  },
};
