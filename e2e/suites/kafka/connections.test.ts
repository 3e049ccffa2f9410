import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { inspect, promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { kafka } from '@millrace/connector-kafka';
import { createEngine } from '@millrace/engine';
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
  beforeAll(async () => {
    const env: any = process.env.MILLRACE_TEST_KAFKA_CA ? process.env : await own.start(['kafka']);
    const login = { 'sasl.username': 'alice', 'sasl.password': 'millrace' };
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

  test('a certificate that is not trusted is refused', async () => {
    await expect(run({ ssl: true, 'ssl.ca': undefined })).rejects.toMatchObject({
      code: 'CONNECTION_FAILED',
      retryable: false,
      message: expect.stringContaining('certificate'),
    });
  });
});
