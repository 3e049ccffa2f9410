import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Kafka, logLevel } from 'kafkajs';
import { freePort, mavenClasspath } from '../launcher/index.js';

const VERSION = '4.1.2';
const CLUSTER_ID = 'bWlsbHJhY2UtZTJlLWlkMQ';
const PASSWORD = 'millrace';

/** The first compiler only: the broker starts sooner, and takes less of the machine from the tests. */
const JVM = ['-XX:+UseSerialGC', '-XX:TieredStopAtLevel=1', '-Dorg.slf4j.simpleLogger.defaultLogLevel=warn'];

/** A self-signed certificate for 127.0.0.1, as a key store for the broker and as PEM for clients. */
async function makeCertificate(dir, run) {
  const [store, pem] = [join(dir, 'broker.p12'), join(dir, 'broker.pem')];
  const entry = ['-keystore', store, '-storepass', PASSWORD, '-alias', 'broker'];
  const subject = ['-dname', 'CN=millrace-e2e', '-ext', 'SAN=ip:127.0.0.1'];
  await run('keytool', ['-genkeypair', '-keyalg', 'EC', ...subject, ...entry]);
  await run('keytool', ['-exportcert', '-rfc', '-file', pem, ...entry]);
  return { store, pem };
}

async function secureListener(dir, run) {
  const [{ store, pem }, port] = [await makeCertificate(dir, run), await freePort()];
  const login = (mechanism) => `listener.name.secure.${mechanism}.sasl.jaas.config`;
  const scram = 'org.apache.kafka.common.security.scram.ScramLoginModule required;';
  return {
    listener: `SECURE://127.0.0.1:${port}`,
    settings: {
      'ssl.keystore.type': 'PKCS12',
      'ssl.keystore.location': store,
      'ssl.keystore.password': PASSWORD,
      'sasl.enabled.mechanisms': 'PLAIN,SCRAM-SHA-256,SCRAM-SHA-512,OAUTHBEARER',
      [login('plain')]:
        `org.apache.kafka.common.security.plain.PlainLoginModule required user_alice="${PASSWORD}";`,
      [login('scram-sha-256')]: scram,
      [login('scram-sha-512')]: scram,
      // It takes tokens with no signature, and ends a session when its token expires.
      [login('oauthbearer')]:
        'org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub="broker";',
      'listener.name.secure.oauthbearer.connections.max.reauth.ms': 600_000,
    },
    users: ['256', '512'].flatMap((bits) => [
      '--add-scram',
      `SCRAM-SHA-${bits}=[name=alice,password=${PASSWORD}]`,
    ]),
    variables: {
      MILLRACE_TEST_KAFKA_SECURE_BROKERS: `127.0.0.1:${port}`,
      MILLRACE_TEST_KAFKA_CA: pem,
    },
  };
}

/** Prepares a node's storage, and gives the arguments of `java` that start the node. */
export async function formatNode({ installed, dir, run }, settings, options = []) {
  const name = join(dir, `node-${settings['node.id']}`);
  const file = `${name}.properties`;
  const lines = Object.entries({ ...settings, 'log.dirs': name }).map(([key, value]) => `${key}=${value}\n`);
  await writeFile(file, lines.join(''));
  const java = [...JVM, '-cp', installed];
  const format = ['format', '--cluster-id', CLUSTER_ID, '--config', file, ...options];
  await run('java', [...java, 'kafka.tools.StorageTool', ...format]);
  return [...java, 'kafka.Kafka', file];
}

/** One KRaft node. Only a local one has the second listener, which wants TLS and SASL. */
async function start({ installed, dir, run, spawn }) {
  const [port, controllerPort] = [await freePort(), await freePort()];
  const secure = await secureListener(dir, run);
  const listeners = [`PLAINTEXT://127.0.0.1:${port}`, secure.listener];
  const settings = {
    'process.roles': 'broker,controller',
    'node.id': 1,
    'controller.quorum.voters': `1@127.0.0.1:${controllerPort}`,
    'controller.listener.names': 'CONTROLLER',
    listeners: [...listeners, `CONTROLLER://127.0.0.1:${controllerPort}`],
    'advertised.listeners': listeners,
    'listener.security.protocol.map': 'PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SECURE:SASL_SSL',
    'auto.create.topics.enable': false,
    'offsets.topic.replication.factor': 1,
    'offsets.topic.num.partitions': 1,
    'transaction.state.log.replication.factor': 1,
    'transaction.state.log.min.isr': 1,
    'transaction.state.log.num.partitions': 1,
    'group.initial.rebalance.delay.ms': 0,
    // Tests wait for these: a compaction, the end of an abandoned transaction, a killed broker's return.
    'log.cleaner.backoff.ms': 500,
    'transaction.abort.timed.out.transaction.cleanup.interval.ms': 1000,
    'broker.heartbeat.interval.ms': 500,
    'broker.session.timeout.ms': 6000,
    ...secure.settings,
  };
  const node = await formatNode({ installed, dir, run }, settings, secure.users);
  await spawn('java', ['-Xmx1g', ...node], { stopSignal: 'SIGKILL' });
  return { MILLRACE_TEST_KAFKA_BROKERS: `127.0.0.1:${port}`, ...secure.variables };
}

/** Throws until `count` brokers are registered. */
export async function kafkaAnswers(brokers, count = 1) {
  const client = new Kafka({
    brokers: brokers.split(','),
    logLevel: logLevel.NOTHING,
    retry: { retries: 0 },
  });
  const admin = client.admin();
  try {
    await admin.connect();
    const { length } = (await admin.describeCluster()).brokers;
    if (length < count) throw new Error(`${length} of ${count} brokers are registered`);
  } finally {
    await admin.disconnect();
  }
}

export default {
  variables: ['MILLRACE_TEST_KAFKA_BROKERS'],
  heavy: true,
  startSeconds: 240,

  install: () => mavenClasspath([`org.apache.kafka:kafka_2.13:${VERSION}`, 'org.slf4j:slf4j-simple:1.7.36']),

  start,

  async compose({ up }) {
    const port = await freePort();
    await up({ KAFKA_PORT: port });
    return { MILLRACE_TEST_KAFKA_BROKERS: `127.0.0.1:${port}` };
  },

  ready: (env) => kafkaAnswers(env.MILLRACE_TEST_KAFKA_BROKERS),
};
