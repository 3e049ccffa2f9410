import { freePort, portAnswers } from '../../../launcher/index.js';

const SERVER = "require('net').createServer((socket) => socket.end()).listen(process.argv[1], '127.0.0.1')";

export default {
  variables: ['ECHO_PORT'],
  heavy: true,
  async start({ dir, spawn }) {
    const port = String(await freePort());
    await spawn(process.execPath, ['-e', SERVER, port]);
    return { ECHO_PORT: port, ECHO_DIR: dir };
  },
  ready: (env) => portAnswers(env.ECHO_PORT),
};
