import { once } from 'node:events';
import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createServer as createSecureServer } from 'node:tls';
import { run } from '@millrace/e2e';

/** A relay on loopback in front of a test server. It can end TLS for it, and cut a connection. */
export async function relayTo(url: string, scheme?: string) {
  const upstream = new URL(url);
  const sockets = new Set<Socket>();
  const state = { cutsAt: (() => false) as (request: Buffer) => boolean };
  const serve = (client: Socket) => {
    const server = connect(Number(upstream.port), upstream.hostname);
    for (const [socket, other] of [
      [client, server],
      [server, client],
    ] as const) {
      sockets.add(socket.setNoDelay());
      socket.on('error', () => {}).on('close', () => other.end());
    }
    // The request still reaches the server, and only its reply is lost.
    client.pipe(server).pipe(client);
    client.on('data', (request: Buffer) => state.cutsAt(request) && client.destroy());
  };

  const dir = await mkdtemp(join(tmpdir(), 'millrace-relay-'));
  const [key, ca] = [join(dir, 'key.pem'), join(dir, 'cert.pem')];
  if (scheme) {
    const kind = ['req', '-x509', '-nodes', '-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256'];
    const subject = ['-subj', '/CN=relay', '-addext', 'subjectAltName=IP:127.0.0.1'];
    await run('openssl', [...kind, ...subject, '-keyout', key, '-out', ca]);
  }
  const relay = scheme
    ? createSecureServer({ key: await readFile(key), cert: await readFile(ca) }, serve)
    : createServer(serve);
  await once(relay.listen(0, '127.0.0.1'), 'listening');
  const relayed = Object.assign(new URL(url), { host: `127.0.0.1:${(relay.address() as AddressInfo).port}` });

  return {
    url: scheme ? relayed.href.replace(/^\w+/, scheme) : relayed.href,
    ca,
    /** Cuts the connection that next carries `text`, once that has gone by `skipping` times. */
    cutAt(text: string, skipping = 0) {
      state.cutsAt = (request) => request.includes(text) && skipping-- === 0;
    },
    async close() {
      relay.close();
      for (const socket of sockets) socket.destroy();
      await rm(dir, { recursive: true });
    },
  };
}
