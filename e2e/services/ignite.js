import { once } from 'node:events';
import { connect } from 'node:net';
import { join } from 'node:path';
import { compileJava, freePort, mavenClasspath, ROOT } from '../launcher/index.js';

const FOLDER = join(ROOT, 'e2e/services/ignite');

/** The pom.xml in that folder lists the same for Compose. */
const ARTIFACTS = ['org.apache.ignite:ignite-core:2.17.0', 'org.apache.ignite:ignite-indexing:2.17.0'];

/** The user and password are those of every new cluster. */
const variables = (port) => ({ MILLRACE_TEST_IGNITE_URL: `ignite://ignite:ignite@127.0.0.1:${port}` });

function sized(bytes) {
  const length = Buffer.alloc(4);
  length.writeInt32LE(bytes.length);
  return [...length, ...bytes];
}

/** The port opens before the cluster is active, and a user can log in only after that. */
async function logIn({ hostname, port, username, password }) {
  const credentials = [username, password].flatMap((text) => [
    9,
    ...sized(Buffer.from(decodeURIComponent(text))),
  ]);
  const socket = connect(Number(port || 10800), hostname);
  try {
    socket.write(Buffer.from(sized([1, 1, 0, 2, 0, 0, 0, 2, ...credentials])));
    const [reply] = await once(socket, 'data', { signal: AbortSignal.timeout(2000) });
    if (reply[4] !== 1) throw new Error(reply.subarray(16, -4).toString());
  } finally {
    socket.destroy();
  }
}

export default {
  variables: ['MILLRACE_TEST_IGNITE_URL'],
  heavy: true,
  startSeconds: 300,

  install: async () => compileJava([join(FOLDER, 'IgniteNode.java')], await mavenClasspath(ARTIFACTS)),

  async start({ installed, spawn }) {
    const ports = [await freePort(), await freePort(), await freePort()];
    const node = ['IgniteNode', '127.0.0.1', ...ports.map(String)];
    await spawn('java', [`@${join(FOLDER, 'jvm.options')}`, '-cp', installed, ...node], {
      stopSignal: 'SIGKILL',
    });
    return variables(ports[0]);
  },

  async compose({ up }) {
    const port = await freePort();
    await up({ IGNITE_PORT: port });
    return variables(port);
  },

  ready: (env) => logIn(new URL(env.MILLRACE_TEST_IGNITE_URL)),
};
