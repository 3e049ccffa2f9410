import { join } from 'node:path';
import { compileJava, freePort, mavenClasspath, portAnswers, ROOT } from '../launcher/index.js';

const VERSION = '2.17.0';

/** Not UTC, to show that no value depends on it. Its clocks skipped an hour on 2024-10-06. */
const ZONE = 'Australia/Sydney';

const OPENED = [
  ...['java.io', 'java.lang', 'java.lang.invoke', 'java.math', 'java.net', 'java.nio', 'java.time'],
  ...['java.util', 'java.util.concurrent', 'java.util.concurrent.atomic', 'java.util.concurrent.locks'],
  ...['jdk.internal.access', 'jdk.internal.misc', 'sun.nio.ch', 'sun.util.calendar'],
].map((name) => `java.base/${name}`);

const JVM = [
  ...['-Xmx512m', '-XX:+UseSerialGC', '-XX:TieredStopAtLevel=1', '-Djava.net.preferIPv4Stack=true'],
  ...['-DIGNITE_UPDATE_NOTIFIER=false', '-DIGNITE_MBEANS_DISABLED=true', '-DIGNITE_NO_ASCII=true'],
  ...[...OPENED, 'java.sql/java.sql', 'jdk.management/com.sun.management.internal'].map(
    (name) => `--add-opens=${name}=ALL-UNNAMED`,
  ),
];

/** The user and password are those of every new cluster. */
const variables = (port) => ({ MILLRACE_TEST_IGNITE_URL: `ignite://ignite:ignite@127.0.0.1:${port}` });

export default {
  variables: ['MILLRACE_TEST_IGNITE_URL'],
  heavy: true,
  startSeconds: 240,

  async install() {
    const artifacts = ['core', 'indexing'].map((name) => `org.apache.ignite:ignite-${name}:${VERSION}`);
    return compileJava([join(ROOT, 'e2e/services/ignite/IgniteNode.java')], await mavenClasspath(artifacts));
  },

  async start({ installed, dir, spawn }) {
    const ports = [await freePort(), await freePort(), await freePort()];
    const zone = `-Duser.timezone=${ZONE}`;
    await spawn('java', [...JVM, zone, '-cp', installed, 'IgniteNode', dir, ...ports.map(String)], {
      stopSignal: 'SIGKILL',
    });
    return variables(ports[0]);
  },

  async compose({ up }) {
    const port = await freePort();
    await up({ IGNITE_PORT: port });
    return variables(port);
  },

  ready(env) {
    const { port, hostname } = new URL(env.MILLRACE_TEST_IGNITE_URL);
    return portAnswers(port || 10800, hostname);
  },
};
