import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { inspect, promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { kafka } from '@millrace/connector-kafka';
import { createEngine } from '@millrace/engine';
import { tableStore } from '@millrace/table-store';
import { ROOT, Services } from '../../launcher/index.js';
import { CATALOG, rowsOf } from './support/harness.js';

const roundTrip = (topic = `events.default."${randomUUID()}"`) => [
  `CREATE TABLE ${topic} (n INT); INSERT INTO ${topic} VALUES (1); SELECT * FROM ${topic}`,
  `DROP TABLE ${topic}`,
];

test('the library prints nothing, and leaves nothing open', async () => {
  const [use, drop] = roundTrip();
  const program = `
    import { createEngine } from '@millrace/engine';
    import { kafka } from '@millrace/connector-kafka';
    const db = await createEngine({ catalogs: { events: kafka(${JSON.stringify(CATALOG)}) } });
    for await (const row of db.query(${JSON.stringify(use)}));
    await db.execute(${JSON.stringify(drop)});
    await db.close();
    await new Promise((resolve) => setTimeout(resolve, 50));
    const sockets = process.report.getReport().libuv.filter(({ type }) => type === 'tcp');
    process.exitCode = sockets.length;`;
  const options = { cwd: ROOT, timeout: 120_000, env: { ...process.env, KAFKAJS_LOG_LEVEL: 'debug' } };
  const output = await promisify(execFile)(
    process.execPath,
    ['--input-type=module', '--eval', program],
    options,
  );
  expect(output).toEqual({ stdout: '', stderr: '' });
});

describe('TLS and SASL', () => {
  // Only a broker that the launcher runs as a local process has the secure listener.
  const own = new Services({ own: true });
  let secure: Record<string, string>;
  let plainBrokers: string;
  beforeAll(async () => {
    const env: any = process.env.MILLRACE_TEST_KAFKA_CA ? process.env : await own.start(['kafka']);
    const login = { 'sasl.username': 'alice', 'sasl.password': 'millrace' };
    plainBrokers = env.MILLRACE_TEST_KAFKA_BROKERS;
    secure = {
      brokers: env.MILLRACE_TEST_KAFKA_SECURE_BROKERS,
      'ssl.ca': env.MILLRACE_TEST_KAFKA_CA,
      ...login,
    };
  });
  afterAll(() => own.close());

  async function run(options: object) {
    const engine = await createEngine({ catalogs: { events: kafka({ ...secure, ...options }) } });
    const [use, drop] = roundTrip();
    try {
      const rows = await rowsOf(engine, use!);
      await engine.execute(drop!);
      return rows;
    } finally {
      await engine.close();
    }
  }

  test.each(['plain', 'scram-sha-256', 'scram-sha-512'])(
    '%s lets the right password in, and no other',
    async (mechanism) => {
      expect(await run({ 'sasl.mechanism': mechanism })).toEqual([{ n: 1 }]);
      const error: any = await run({ 'sasl.mechanism': mechanism, 'sasl.password': 'hunter2' }).catch(
        (error) => error,
      );
      expect(error).toMatchObject({
        code: 'CONNECTION_FAILED',
        retryable: false,
        message: expect.stringContaining('refused the login'),
      });
      expect(inspect(error, { depth: 9 })).not.toContain('hunter2');
    },
  );

  test("a lake's log store logs in with the catalog's options, and only at the catalog's address", async () => {
    const { brokers, ...login } = secure;
    const [warehouse, topic] = [mkdtempSync(join(tmpdir(), 'millrace-log-store-')), randomUUID()];
    const lake = tableStore({
      warehouse,
      'table.log-store.enabled': true,
      'table.log-store.address': brokers,
      ...Object.fromEntries(Object.entries(login).map(([key, value]) => [`log-store.${key}`, value])),
    });
    const engine = await createEngine({ catalogs: { lake, events: kafka(secure) }, connectors: { kafka } });
    const fill = (name: string, more = '') =>
      engine.execute(`CREATE TABLE lake.default.${name} (n INT PRIMARY KEY NOT ENFORCED)
        WITH ('log-store.topic' = '${topic}' ${more}); INSERT INTO lake.default.${name} VALUES (1)`);
    try {
      await fill('secure');
      // The same broker's plain listener, which would not answer a client that began with TLS.
      await fill('plain', `, 'log-store.address' = '${plainBrokers}'`);
      expect(await rowsOf(engine, `SELECT n FROM events.default."${topic}"`)).toEqual([{ n: 1 }, { n: 1 }]);
      await engine.execute(`DROP TABLE events.default."${topic}"`);
    } finally {
      await engine.close();
      rmSync(warehouse, { recursive: true });
    }
  });

  const oauth = { 'sasl.username': undefined, 'sasl.password': undefined };
  /** A JSON Web Token with no signature. */
  const token = (seconds: number) =>
    [{ alg: 'none' }, { sub: 'alice', exp: Date.now() / 1000 + seconds }]
      .map((part) => `${Buffer.from(JSON.stringify(part)).toString('base64url')}.`)
      .join('');

  test('a token provider is asked again, so a catalog outlives its first token', async () => {
    const given: string[] = [];
    const provider = async () => ({
      value: given[given.push(token(3)) - 1]!,
      extensions: { logicalCluster: 'a' },
    });
    const events = kafka({ ...secure, ...oauth, 'sasl.token-provider': provider });
    const engine = await createEngine({ catalogs: { events } });
    await rowsOf(engine, 'SHOW TABLES');
    const before = given.length;
    await setTimeout(3200);
    await rowsOf(engine, 'SHOW TABLES').finally(() => engine.close());
    expect(given.length).toBeGreaterThan(before);
  });

  test('a token that is refused, and a provider that fails, are named', async () => {
    await expect(run({ ...oauth, 'sasl.token': token(-60) })).rejects.toMatchObject({
      retryable: false,
      message: expect.stringMatching(/refused the login.*invalid_token/),
    });
    const provider = () => Promise.reject(new Error('no network'));
    await expect(run({ ...oauth, 'sasl.token-provider': provider })).rejects.toThrow(
      /token-provider.*no network/,
    );
  });

  test("a lake table's log logs in with its catalog's options, which no table stores and no other address gets", async () => {
    const { brokers, ...login } = secure;
    const [warehouse, topic] = [mkdtempSync(join(tmpdir(), 'millrace-log-')), randomUUID()];
    const lake = tableStore({
      warehouse,
      'table.log-store.address': brokers!,
      ...Object.fromEntries(Object.entries(login).map(([key, value]) => [`log-store.${key}`, value])),
    });
    const declared: string[] = [];
    const declareTable: typeof kafka.declareTable = (declaration, context) => {
      declared.push(Object.keys(declaration.properties).join());
      if (declaration.properties.brokers !== brokers) throw new Error('Another cluster');
      return kafka.declareTable!(declaration, context);
    };
    const connectors = { kafka: Object.assign((options: any) => kafka(options), { declareTable }) };
    const engine = await createEngine({ catalogs: { lake, events: kafka(secure as any) }, connectors });
    const logged = (table: string, more = '') =>
      engine.execute(`CREATE TABLE lake.default.${table} (id INT, PRIMARY KEY (id) NOT ENFORCED)
        WITH ('log-store.enabled' = 'true', 'log-store.topic' = '${topic}'${more}); INSERT INTO lake.default.${table} VALUES (7)`);
    try {
      await logged('a');
      expect(await rowsOf(engine, `SELECT id FROM events.default."${topic}"`)).toEqual([{ id: 7 }]);
      expect(readFileSync(join(warehouse, 'default.db/a/schema/schema-0'), 'utf8')).not.toContain('sasl');
      await logged('b', ", 'log-store.address' = '127.0.0.1:1'");
      expect(declared.at(-1)).toBe('brokers,format');
      await engine.execute(`DROP TABLE events.default."${topic}"`);
    } finally {
      await engine.close();
      rmSync(warehouse, { recursive: true });
    }
  });

  test('a certificate that is not trusted is refused', async () => {
    await expect(run({ ssl: true, 'ssl.ca': undefined })).rejects.toMatchObject({
      code: 'CONNECTION_FAILED',
      retryable: false,
      message: expect.stringContaining('certificate'),
    });
  });
});
