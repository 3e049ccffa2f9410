import { once } from 'node:events';
import { createServer, type AddressInfo, type Socket } from 'node:net';
import { afterAll, expect, test } from '@jest/globals';
import { types } from '@millrace/core';
import { failure, useLake } from '../../table-store/test/support.js';
import { hiveColumns } from '../src/columns.js';
import { bool, i32, i64, Incomplete, Input, list, string, stringMap, struct } from '../src/thrift.js';

const lake = useLake({ metastore: 'hive' });
const schemas = (uri: string, more = {}) => lake.open({ uri, ...more }).rows('SHOW SCHEMAS');

const sockets: Socket[] = [];
const closers: (() => void)[] = [() => sockets.forEach((socket) => socket.destroy())];
afterAll(() => closers.forEach((close) => close()));

/** A double that does `answer` with each request. */
async function serve(answer: (socket: Socket, method: string) => unknown) {
  const server = createServer((socket) => {
    sockets.push(socket);
    socket
      .on('error', () => {})
      .on('data', (data) => answer(socket, string.read(new Input(data.subarray(4)))));
  });
  closers.push(() => server.close());
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return `thrift://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

const newer = struct<any>({
  name: [1, string],
  id: [2, i64],
  parts: [300, list(struct<any>({ on: [1, bool], tags: [2, stringMap] }))],
});
const value = { name: 'é', id: -(2n ** 63n), parts: [{ on: true, tags: { ['__proto__']: 'x' } }] };

test('a struct keeps the fields that only a newer metastore knows', () => {
  const older = struct<{ name: string }>({ name: [1, string] });
  const changed = older.write({ ...older.read(new Input(newer.write(value))), name: 'b' });
  expect(newer.read(new Input(changed))).toEqual({ ...value, name: 'b' });
});

test('no part of a message passes for the whole', () => {
  const bytes = newer.write(value);
  for (let length = 0; length < bytes.length; length++)
    expect(() => newer.read(new Input(bytes.subarray(0, length)))).toThrow(Incomplete);
});

test('a CHAR that Java registered stays one until the column changes', () => {
  const before = [{ name: 'code', type: 'char(3)' }];
  expect(hiveColumns([{ name: 'Code', type: types.varchar(3) }], before)[0].type).toBe('char(3)');
  expect(hiveColumns([{ name: 'Code', type: types.varchar(4) }], before)[0].type).toBe('varchar(4)');
});

test.each([
  '',
  'localhost:9083',
  'http://127.0.0.1',
  'thrift://127.0.0.1:70000',
  'thrift://me:hush@127.0.0.1',
])('the uri "%s" is refused, and not shown', async (uri) => {
  const error = await schemas(uri).catch((thrown) => thrown);
  expect(error).toMatchObject(failure('INVALID_CONFIG', 'thrift://host:port'));
  expect(error.message).not.toContain('hush');
});

test.each<[string, (socket: Socket) => unknown]>([
  ['binary protocol', (socket) => socket.write('HTTP/1.1 400 Bad Request\r\n\r\n')],
  ['closed', (socket) => socket.end()],
  ['no reply within', () => {}],
])('a server that is no metastore gives an error: %s', async (reason, answer) => {
  await expect(schemas(await serve(answer), { 'metastore.timeout': '500 ms' })).rejects.toMatchObject(
    failure('CONNECTION_FAILED', reason),
  );
});

test('the next address is tried, and a reply may come in pieces', async () => {
  const working = await serve(async (socket, method) => {
    const result = struct<any>({ names: [0, list(string)] }).write(
      method === 'setMetaConf' ? {} : { names: ['shop'] },
    );
    const reply = Buffer.concat([i32.write(0x80010002 | 0), string.write(method), i32.write(0), result]);
    for (const byte of reply)
      await new Promise((sent) => socket.setNoDelay().write(Buffer.of(byte), () => setTimeout(sent, 1)));
  });
  expect(await schemas(`${await serve((socket) => socket.end())}, ${working}`)).toEqual([
    ['default'],
    ['shop'],
  ]);
});
