import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { connect, createServer, type AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { TLSSocket } from 'node:tls';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { all, counts, useEngines } from './engine.js';
import { POSTGRES_URL } from './server.js';

const { engine } = useEngines('tls');
const dir = mkdtempSync(join(tmpdir(), 'millrace-tls-'));
const file = (name: string) => join(dir, name);
const SSL_REQUEST = 80877103;

let offersTls = true;
let encrypted: boolean;

/** A test double for a server with TLS: it ends TLS itself, and passes the rest to the real server. */
const front = createServer((socket) => {
  const { hostname, port } = new URL(POSTGRES_URL);
  socket.on('error', () => {});
  socket.once('data', (first) => {
    const asked = first.readInt32BE(4) === SSL_REQUEST;
    encrypted = asked && offersTls;
    if (asked) socket.write(offersTls ? 'S' : 'N');
    const identity = {
      isServer: true,
      key: readFileSync(file('ours.key')),
      cert: readFileSync(file('ours.pem')),
    };
    const client = encrypted ? new TLSSocket(socket, identity) : socket;
    const server = connect({ host: hostname, port: Number(port) });
    if (!asked) server.write(first);
    for (const end of [client, server])
      end.on('error', () => {}).on('close', () => [client, server].forEach((each) => each.destroy()));
    client.pipe(server).pipe(client);
  });
});

beforeAll(async () => {
  for (const name of ['ours', 'theirs']) {
    const subject = ['-subj', `/CN=${name}`, '-addext', 'subjectAltName=DNS:localhost'];
    const output = ['-keyout', file(`${name}.key`), '-out', file(`${name}.pem`)];
    execFileSync(
      'openssl',
      ['req', '-x509', '-newkey', 'rsa:2048', '-nodes', '-days', '1', ...subject, ...output],
      { stdio: 'pipe' },
    );
  }
  await once(front.listen(0, '127.0.0.1'), 'listening');
});
afterAll(() => {
  front.close();
  rmSync(dir, { recursive: true });
});

const through = (sslmode: string, root?: string, host = '127.0.0.1') =>
  engine({
    catalog: {
      host,
      port: (front.address() as AddressInfo).port,
      sslmode,
      sslrootcert: root && file(`${root}.pem`),
    },
  });

test.each([
  ['disable', true, undefined, '127.0.0.1', 'plain'],
  ['allow', true, undefined, '127.0.0.1', 'plain'],
  ['prefer', true, undefined, '127.0.0.1', 'encrypted'],
  ['prefer', false, undefined, '127.0.0.1', 'plain'],
  ['require', true, undefined, '127.0.0.1', 'encrypted'],
  ['require', false, undefined, '127.0.0.1', 'CONNECTION_FAILED'],
  ['require', true, 'theirs', '127.0.0.1', 'CONNECTION_FAILED'],
  ['verify-ca', true, 'ours', '127.0.0.1', 'encrypted'],
  ['verify-ca', true, 'theirs', '127.0.0.1', 'CONNECTION_FAILED'],
  ['verify-ca', true, undefined, '127.0.0.1', 'INVALID_CONFIG'],
  ['verify-full', true, 'ours', 'localhost', 'encrypted'],
  ['verify-full', true, 'ours', '127.0.0.1', 'CONNECTION_FAILED'],
  ['verify-full', true, undefined, 'localhost', 'CONNECTION_FAILED'],
  ['verify-full', true, 'missing', 'localhost', 'INVALID_CONFIG'],
])('sslmode %s, TLS on offer %s, root %s, host %s: %s', async (sslmode, offered, root, host, expected) => {
  offersTls = offered;
  const tables = all((await through(sslmode, root, host)).query('SHOW TABLES'));
  expect(
    await tables.then(
      () => (encrypted ? 'encrypted' : 'plain'),
      ({ code }) => code,
    ),
  ).toBe(expected);
});

test('COPY runs both ways over TLS', async () => {
  offersTls = true;
  const db = await through('require');
  await db.execute("CREATE TABLE t AS SELECT i AS id, repeat('x', 100) AS pad FROM range(50000) r(i)");
  expect(await db.execute("UPDATE t SET pad = pad || 'y'")).toEqual(counts(0, 50000));
});
