import { once } from 'node:events';
import { createServer, type AddressInfo, type Socket } from 'node:net';
import { setTimeout } from 'node:timers/promises';
import { inspect } from 'node:util';
import { afterEach, describe, expect, test } from '@jest/globals';
import { OptionReader } from '@millrace/core';
import { readEndpoint } from '@millrace/jdbc-base';
import { damagedBytes, expectOwnErrors } from '../../core/test/damage.js';
import { MessageReader, MessageWriter, type WireType } from '../src/driver/binary.js';
import { Channel } from '../src/driver/channel.js';
import { ignite } from '../src/index.js';
import { skippedIn } from '../src/zones.js';

const hex = (text: string) => Buffer.from(text.replaceAll(' ', ''), 'hex');

describe('the binary format', () => {
  test.each<[WireType, string | null, string]>([
    ['long', '-9223372036854775807', '04 0100000000000080'],
    ['decimal', '1.28', '1e 02000000 02000000 0080'],
    ['decimal', '-0.0127', '1e 04000000 01000000 ff'],
    ['decimal', '0.00', '1e 02000000 01000000 00'],
    ['uuid', '00112233-4455-6677-8899-aabbccddeeff', '0a 7766554433221100 ffeeddccbbaa9988'],
    ['string', 'é', '09 02000000 c3a9'],
    ['double', '-Infinity', '06 000000000000f0ff'],
    ['int', null, '65'],
  ])('%s %s', (type, text, bytes) => {
    expect(new MessageWriter().value(type, text).finish().subarray(4)).toEqual(hex(bytes));
    expect(new MessageReader(hex(bytes)).value()).toBe(text);
  });

  test('a negative scale is spelled out, and a cut value is an error', () => {
    expect(new MessageReader(hex('1e feffffff 01000000 0c')).value()).toBe('1200');
    expect(() => new MessageReader(hex('09 05000000 61')).value()).toThrow(/middle of a value/);
  });

  test('damaged values end only in our own errors', async () => {
    const values = hex('1e 02000000 02000000 0080  09 02000000 c3a9  06 000000000000f0ff  0c 01000000 ff');
    await expectOwnErrors(damagedBytes(values), 1000, (bytes) => {
      const reader = new MessageReader(bytes);
      for (let count = 0; count < 4; count++) reader.value();
    });
  });
});

describe('against a double of a server', () => {
  const cleanups: (() => unknown)[] = [];
  afterEach(() => cleanups.splice(0).forEach((cleanup) => cleanup()));

  async function open(serve: (socket: Socket) => unknown, options = {}) {
    const server = createServer((socket) =>
      serve(
        socket
          .setNoDelay()
          .on('error', () => {})
          .resume(),
      ),
    );
    await once(server.listen(0, '127.0.0.1'), 'listening');
    cleanups.push(() => server.close());
    const url = `ignite://127.0.0.1:${(server.address() as AddressInfo).port}`;
    const syntax = { connector: 'ignite', schemes: ['ignite', 'ignites'], defaultPort: 10800 } as const;
    const channel = await Channel.open(
      readEndpoint(new OptionReader({ url, ...options }, 'the test'), syntax),
    );
    cleanups.push(() => channel.close());
    return channel;
  }

  test('replies may come in any order, a byte at a time', async () => {
    const channel = await open(async (socket) => {
      await once(socket, 'data');
      socket.write(hex('01000000 01'));
      await once(socket, 'data');
      for (const id of [2, 1]) {
        for (const byte of new MessageWriter().long(BigInt(id)).int(0).value('int', `${id}0`).finish()) {
          socket.write(Buffer.of(byte));
          await setTimeout(1);
        }
      }
    });
    const replies = await Promise.all([1, 2].map(() => channel.request(0, () => {})));
    expect(replies.map((reply) => reply.value())).toEqual(['10', '20']);
  });

  test('another protocol, and silence, fail clearly', async () => {
    await expect(open((socket) => socket.write('HTTP/1.1 400 Bad Request\r\n'))).rejects.toThrow(
      /thin-client protocol/,
    );
    await expect(open(() => {}, { connectTimeout: 50 })).rejects.toThrow(/no answer in 50 ms/);
  });
});

test.each([
  'jdbc:ignite:thin://me:hunter2@host',
  'ignite://me:hunter2/x@host',
  'ignite://me:12/hunter2@host',
  'ignite://host?password=hunter2',
  'hunter2',
])('the url %s is refused, and not shown', (url) => {
  expect(() => ignite({ url })).toThrow(/must look like ignite:/);
  expect(() => ignite({ url })).not.toThrow(/hunter2/);
});

test('a catalog shows no password, and takes no certificate without TLS', () => {
  expect(inspect(ignite({ url: 'ignite://me:hunter2@127.0.0.1' }), { depth: null })).not.toContain('hunter2');
  expect(() => ignite({ url: 'ignite://127.0.0.1', 'tls.ca': 'ca.pem' })).toThrow(/ignites:/);
});

test.each([
  ['America/New_York', '2024-03-10 01:59:59.999', false],
  ['America/New_York', '2024-03-10 02:00:00', true],
  ['America/New_York', '2024-03-10T03:00:00', false],
  ['America/New_York', '2024-11-03 01:30:00', false],
  ['Australia/Lord_Howe', '2024-10-06 02:29:59', true],
  ['Pacific/Apia', '2011-12-30 12:00:00', true],
  ['GMT+02:00', '2024-03-31 02:30:00', false],
])('whether %s skips %s', (zone, timestamp, skipped) => {
  expect(skippedIn(zone)(timestamp)).toBe(skipped);
});
