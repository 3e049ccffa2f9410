import { once } from 'node:events';
import { connect, createServer } from 'node:net';

/** What a line holds before its sender must wait. */
const BUFFER_MS = 50;

function carry(from, to, { delayMs, megabits }) {
  let freeAt = 0;
  const queue = [];
  const deliver = () => {
    while (queue[0]?.at <= performance.now()) queue.shift().arrive();
    if (queue.length > 0) setTimeout(deliver, queue[0].at - performance.now());
    if (freeAt - performance.now() < BUFFER_MS) from.resume();
  };
  const send = (bytes, arrive) => {
    freeAt = Math.max(freeAt, performance.now()) + (bytes * 8) / (megabits * 1000);
    if (freeAt - performance.now() > BUFFER_MS) from.pause();
    if (queue.push({ at: freeAt + delayMs, arrive }) === 1) deliver();
  };
  from.setNoDelay();
  from.on('data', (chunk) => send(chunk.length, () => to.write(chunk)));
  from.on('close', () => send(0, () => to.end()));
  from.on('error', () => to.destroy());
}

/** A loopback proxy that makes a server seem far away: each direction has the delay, and each connection the speed. */
export async function atDistance(url, line) {
  const { hostname, port } = new URL(url);
  const server = createServer((near) => {
    const far = connect(Number(port), hostname);
    carry(near, far, line);
    carry(far, near, line);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const host = `127.0.0.1:${server.address().port}`;
  return { url: Object.assign(new URL(url), { host }).href, close: () => server.close() };
}
