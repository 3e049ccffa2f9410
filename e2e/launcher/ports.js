import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';

/** A loopback port that nothing listens on. */
export async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

/** Fails unless something accepts a connection on the port. */
export async function portAnswers(port, host = '127.0.0.1') {
  const socket = connect(Number(port), host);
  try {
    await once(socket, 'connect', { signal: AbortSignal.timeout(5000) });
  } finally {
    socket.destroy();
  }
}

/** Repeats `probe` while it throws or gives false. An error from `check` ends the wait at once. */
export async function waitUntil(what, probe, { seconds = 60, check } = {}) {
  const deadline = Date.now() + seconds * 1000;
  for (let cause; ; await sleep(100)) {
    check?.();
    try {
      if ((await probe()) !== false) return;
    } catch (error) {
      cause = error;
    }
    if (Date.now() > deadline) {
      throw new Error(`Waited ${seconds} s until ${what}${cause ? `: ${cause.message}` : ''}`, { cause });
    }
  }
}
