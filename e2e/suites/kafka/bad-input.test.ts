import { once } from 'node:events';
import { createServer, type AddressInfo, type Socket } from 'node:net';
import { inspect } from 'node:util';
import { describe, expect, test } from '@jest/globals';
import { kafka } from '@millrace/connector-kafka';
import { createEngine } from '@millrace/engine';
import { bytes, BROKERS, record, rowsOf, useKafka } from './support/harness.js';

const k = useKafka();
const value_schema = record('V', { n: 'int' });
const numbers = (...all: number[]) => all.map((n) => ({ value: { n } }));

describe('a record that cannot be decoded', () => {
  async function topicWithBadRecords() {
    const topic = await k.topic(2);
    const id = (await k.other('register', { subject: `${topic}-value`, schema: value_schema }))
      .toString(16)
      .padStart(8, '0');
    const bad = ['7b7d', '007fffffff02', `00${id}`, `00${id}0202`];
    await k.other('produce', {
      topic,
      value_schema,
      records: numbers(1).map((each) => ({ ...each, partition: 1 })),
    });
    await k.other('produce', { topic, records: bad.map((hex) => ({ partition: 1, value: bytes(hex) })) });
    await k.other('produce', {
      topic,
      value_schema,
      records: numbers(2).map((each) => ({ ...each, partition: 1 })),
    });
    return { topic, bad };
  }

  test('stops the statement and is named', async () => {
    const [{ topic }, target] = [await topicWithBadRecords(), `lake.s.${k.name()}`];
    const reasons = [
      'does not start with a zero',
      'schema id 2147483647',
      'ends in the middle',
      '1 bytes after',
    ];
    for (const [index, reason] of reasons.entries()) {
      const error = await k.failure(`SELECT * FROM ${topic} WHERE _offset > ${index}`);
      expect(error.code).toBe('CORRUPT_DATA');
      expect(error.message).toContain(`topic ${topic}, partition 1, offset ${index + 1}`);
      expect(error.message).toContain(reason);
    }
    await k.failure(`CREATE TABLE ${target} (n INT); INSERT INTO ${target} SELECT * FROM ${topic}`);
    expect(await k.rows(`SELECT * FROM ${target}`)).toEqual([]);
  });

  test('goes to the dead-letter table on request, and is counted', async () => {
    const [{ topic, bad }, target, letters] = [
      await topicWithBadRecords(),
      `lake.s.${k.name()}`,
      `lake.s.${k.name()}`,
    ];
    const result = await k.execute(
      `CREATE TABLE ${target} (n INT); INSERT INTO ${target} SELECT * FROM ${topic}`,
      {
        settings: { 'errors.dead-letter-table': letters },
      },
    );
    expect(await k.cells(`SELECT * FROM ${target} ORDER BY n`)).toEqual([[1], [2]]);
    expect(await k.cells(`SELECT source, place, lower(hex(value)) FROM ${letters} ORDER BY place`)).toEqual(
      bad.map((hex, index) => [topic, `partition 1, offset ${index + 1}`, hex]),
    );
    expect(result).toMatchObject({ inserted: 2, rejected: 4 });
  });
});

describe("a job's position", () => {
  async function job() {
    const [topic, target] = [await k.topic(), `lake.s.${k.name()}`];
    await k.other('produce', { topic, value_schema, records: numbers(1, 2) });
    await k.execute(`CREATE TABLE ${target} (n INT)`);
    const settings = {
      'execution.checkpointing.interval': '100 ms',
      'execution.stop-when-idle': true,
      'pipeline.name': topic,
    };
    const run = (more = {}) =>
      k.execute(`INSERT INTO ${target} SELECT n FROM ${topic}`, { settings: { ...settings, ...more } });
    return { topic, run, copied: async () => (await k.cells(`SELECT * FROM ${target} ORDER BY n`)).flat() };
  }

  test('that retention has removed is an error', async () => {
    const { topic, run, copied } = await job();
    await run();
    await k.other('produce', { topic, value_schema, records: numbers(3, 4, 5) });
    await k.other('delete_records', { topic, partition: 0, before: 4 });
    await expect(run()).rejects.toMatchObject({
      code: 'POSITION_LOST',
      message: expect.stringContaining('offsets 2 to 3 of partition 0'),
    });
    expect(await copied()).toEqual([1, 2]);
  });

  test('in a topic that was deleted and made again is an error', async () => {
    const { topic, run } = await job();
    await run();
    await k.other('delete_topic', { topic });
    await k.other('create_topic', { topic });
    await k.other('produce', { topic, value_schema, records: numbers(7, 8, 9) });
    await expect(run()).rejects.toMatchObject({ code: 'POSITION_LOST' });
  });

  test('takes in partitions that are added', async () => {
    const { topic, run, copied } = await job();
    await run();
    await k.other('add_partitions', { topic, total: 2 });
    await k.other('produce', { topic, value_schema, records: [{ partition: 1, value: { n: 3 } }] });
    await run();
    expect(await copied()).toEqual([1, 2, 3]);
  });

  test.each([
    ['latest-offset', () => ({}), [4]],
    ['specific-offsets', () => ({ 'scan.startup.specific-offsets': 'partition:0,offset:1' }), [2, 3, 4]],
    ['timestamp', (timestamp: number) => ({ 'scan.startup.timestamp-millis': timestamp }), [3, 4]],
  ])('starts at %s once, and then resumes', async (mode, options, expected) => {
    const [{ topic, run, copied }, timestamp] = [await job(), Date.now() + 60_000];
    await k.other('produce', { topic, value_schema, records: [{ timestamp, value: { n: 3 } }] });
    const settings = { 'scan.startup.mode': mode, ...options(timestamp) };
    await run(settings);
    await k.other('produce', { topic, value_schema, records: numbers(4) });
    await run(settings);
    expect(await copied()).toEqual(expected);
  });
});

describe.each(['hangs up', 'never answers'])('a server that %s', (manner) => {
  /** `options` is given the address of a server of this test's own. */
  async function failure(options: (address: string) => object, sql: string) {
    const sockets: Socket[] = [];
    const server = createServer((socket) =>
      manner === 'hangs up' ? socket.destroy() : sockets.push(socket.on('error', () => {})),
    );
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const address = `127.0.0.1:${(server.address() as AddressInfo).port}`;
    const engine = await createEngine({
      catalogs: { events: kafka({ 'connect-timeout': '200 ms', ...options(address) }) },
    });
    try {
      return { address, error: await rowsOf(engine, sql).catch((error) => error) };
    } finally {
      await engine.close();
      for (const socket of sockets) socket.destroy();
      server.close();
    }
  }

  test('is named when it is the broker', async () => {
    const { address, error } = await failure((brokers) => ({ brokers }), 'SELECT * FROM events.default.t');
    expect(error).toMatchObject({
      code: 'CONNECTION_FAILED',
      message: expect.stringContaining(`broker ${address}`),
    });
  });

  test('is named, without its password, when it is the registry', async () => {
    const options = (address: string) => ({
      brokers: BROKERS,
      'schema-registry.url': `http://me:hunter2@${address}`,
    });
    const { address, error } = await failure(options, `SELECT * FROM events.default.${await k.topic()}`);
    expect(error).toMatchObject({
      code: 'CONNECTION_FAILED',
      message: expect.stringContaining(`registry http://${address}`),
    });
    expect(inspect(error, { depth: 9 })).not.toContain('hunter2');
  });
});
