import { once } from 'node:events';
import { createServer, type IncomingMessage, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { afterEach, describe, expect, test } from '@jest/globals';
import { OptionReader, types } from '@millrace/core';
import { readEndpoint } from '@millrace/jdbc-base';
import { textOf } from '../src/driver/cells.js';
import { PhoenixConnection } from '../src/driver/connection.js';
import { spelledDeletes } from '../src/driver/deletes.js';
import { serverError, translateError } from '../src/driver/errors.js';
import { REP } from '../src/driver/messages.js';
import { columnFor } from '../src/types.js';

test.each([
  ['1E+2', '100'],
  ['-1.25E+1', '-12.5'],
  ['1.2E-8', '0.000000012'],
  ['12.50', '12.50'],
])('the decimal %s is read as %s', (text, plain) => {
  expect(textOf({ isArray: false, elements: [], scalar: { rep: REP.decimal, text } })).toBe(plain);
});

test('a delete by time or by NULL is spelled out, and a name stays a name', () => {
  const columns = [
    columnFor({ name: 'a = ?', type: types.string }),
    columnFor({ name: 't', type: types.timestamp() }),
  ];
  const rows = [
    [null, '2024-03-10T02:30:00.5'],
    ["$&'\\= ?", '0001-01-01 00:00:00.000001'],
  ];
  expect(spelledDeletes('DELETE FROM "x" WHERE "a = ?" = ? AND "t" = ?', columns, rows)).toEqual([
    `DELETE FROM "x" WHERE "a = ?" IS NULL AND "t" = TIMESTAMP '2024-03-10 02:30:00.500'`,
    `DELETE FROM "x" WHERE "a = ?" = '$&''\\\\= ?' AND "t" = TIMESTAMP '0001-01-01 00:00:00.000001'`,
  ]);
});

test('a connection that the server has forgotten may be tried again', () => {
  const traces = ['org.apache.calcite.avatica.NoSuchConnectionException\n\tat JdbcMeta.getConnection'];
  expect(translateError(serverError('host:1', { message: '', traces }))).toMatchObject({
    code: 'CONNECTION_FAILED',
    retryable: true,
  });
});

describe('against a double of a server', () => {
  const cleanups: (() => unknown)[] = [];
  afterEach(() => cleanups.splice(0).forEach((cleanup) => cleanup()));

  async function open(serve: RequestListener, options = {}) {
    const server = createServer(serve);
    await once(server.listen(0, '127.0.0.1'), 'listening');
    cleanups.push(() => server.close().closeAllConnections());
    const url = `http://me:p%2Fw@127.0.0.1:${(server.address() as AddressInfo).port}/gateway/avatica`;
    const syntax = { connector: 'phoenix', schemes: ['http', 'https'], defaultPort: 8765 } as const;
    return PhoenixConnection.open(readEndpoint(new OptionReader({ url, ...options }, 'the test'), syntax));
  }

  test("requests carry the path, the credentials and a load balancer's cookie", async () => {
    const requests: IncomingMessage[] = [];
    const name = 'org.apache.calcite.avatica.proto.Responses$OpenConnectionResponse';
    const connection = await open((request, response) => {
      requests.push(request);
      response
        .setHeader('set-cookie', 'node=b; Path=/')
        .end(Buffer.from(`\n${String.fromCharCode(name.length)}${name}`));
    });
    await connection.close();
    expect(requests.map(({ headers }) => headers.cookie)).toEqual([undefined, 'node=b', 'node=b']);
    expect(requests[0]).toMatchObject({
      url: '/gateway/avatica',
      headers: { authorization: `Basic ${btoa('me:p/w')}` },
    });
  });

  test('a refusal, JSON and silence fail clearly', async () => {
    await expect(open((_, response) => response.writeHead(401).end())).rejects.toMatchObject({
      code: 'PERMISSION_DENIED',
    });
    await expect(open((_, response) => response.writeHead(500).end('{"response":"error"}'))).rejects.toThrow(
      /PROTOBUF/,
    );
    await expect(open(() => {}, { connectTimeout: 50 })).rejects.toThrow(/no answer in 50 ms/);
  });
});
