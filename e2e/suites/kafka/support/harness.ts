import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { afterAll, beforeAll, expect } from '@jest/globals';
import { kafka } from '@millrace/connector-kafka';
import {
  createEngine,
  type Engine,
  type EngineOptions,
  type Session,
  type StatementOptions,
} from '@millrace/engine';
import { tableStore } from '@millrace/table-store';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { waitUntil } from '../../../launcher/index.js';

export const BROKERS = process.env.MILLRACE_TEST_KAFKA_BROKERS!;
export const REGISTRY = process.env.MILLRACE_TEST_SCHEMA_REGISTRY_URL!;
export const CATALOG = { brokers: BROKERS, 'schema-registry.url': REGISTRY };
export const CONNECTION = `'connector' = 'kafka', 'brokers' = '${BROKERS}', 'schema-registry.url' = '${REGISTRY}'`;

export const bytes = (hex: string) => ({ $bytes: hex });
export const textOf = (tagged: { $bytes: string } | null) =>
  tagged && Buffer.from(tagged.$bytes, 'hex').toString();
export const record = (name: string, fields: Record<string, unknown>, attributes = {}) => ({
  type: 'record',
  name,
  fields: Object.entries(fields).map(([name, type]) => ({
    name,
    type,
    ...(Array.isArray(type) && type[0] === 'null' && { default: null }),
  })),
  ...attributes,
});

export async function rowsOf(session: Session, sql: string, options?: StatementOptions): Promise<any[]> {
  const rows = [];
  for await (const row of session.query(sql, options)) rows.push(row);
  return rows;
}

interface RunningJob {
  /** Waits until the query gives these cells. */
  shows(query: string, cells: unknown[][]): Promise<void>;
  /** Throws if the job has failed. */
  check(): void;
  /** How many records it has committed, by its own count. */
  records(): number;
}

/** An engine with the catalogs `events`, `lake` and any `more`, and Confluent's Python client beside it. */
export function useKafka(more?: () => Promise<EngineOptions['catalogs']>) {
  const topics: string[] = [];
  const warehouse = mkdtempSync(join(tmpdir(), 'millrace-kafka-test-'));
  let engine: Engine;
  let python: ReturnType<typeof spawn>;
  let replies: AsyncIterator<string>;

  beforeAll(async () => {
    const script = fileURLToPath(new URL('other_client.py', import.meta.url));
    python = spawn(process.env.MILLRACE_TEST_KAFKA_PYTHON!, ['-W', 'ignore', script], {
      stdio: ['pipe', 'pipe', 'inherit'],
    });
    replies = createInterface(python.stdout!)[Symbol.asyncIterator]();
    const catalogs = { events: kafka(CATALOG), lake: tableStore({ warehouse }), ...(await more?.()) };
    engine = await createEngine({ catalogs, connectors: { kafka } });
    await engine.execute('CREATE SCHEMA lake.s; USE events.default');
  });

  afterAll(async () => {
    python.stdin!.end();
    await once(python, 'exit');
    for (const topic of topics)
      await engine.execute(`DROP TABLE IF EXISTS events.default."${topic}"`).catch(() => {});
    await engine.close();
    rmSync(warehouse, { recursive: true, force: true });
  });

  async function other(name: string, args: object = {}): Promise<any> {
    const tagged = (_: string, value: unknown) =>
      typeof value === 'bigint' ? { $long: String(value) } : value;
    python.stdin!.write(`${JSON.stringify([name, args], tagged)}\n`);
    const { result, error } = JSON.parse((await replies.next()).value);
    if (error) throw new Error(`The other client failed: ${error}`);
    return result;
  }

  function name(): string {
    topics.push(`t${randomBytes(6).toString('hex')}`);
    return topics.at(-1)!;
  }

  return {
    other,
    warehouse,
    /** A name for a topic or a table. A topic of that name is dropped at the end. */
    name,
    /** A topic that the other client has made. */
    async topic(partitions = 1, config = {}, topic = name()): Promise<string> {
      if (!topics.includes(topic)) topics.push(topic);
      await other('create_topic', { topic, partitions, config });
      return topic;
    },
    execute: (sql: string, options?: StatementOptions) => engine.execute(sql, options),
    rows: (sql: string, options?: StatementOptions) => rowsOf(engine, sql, options),
    /** The rows as arrays. */
    cells: async (sql: string, options?: StatementOptions) =>
      (await rowsOf(engine, sql, options)).map(Object.values),
    /** Runs a job until `work` is done, or else until it ends, and gives its warnings. */
    async during(
      sql: string,
      settings: object,
      work?: (job: RunningJob) => Promise<void>,
    ): Promise<string[]> {
      const [stop, warnings] = [new AbortController(), [] as string[]];
      let failure: unknown;
      let records = 0;
      const check = () => {
        if (failure) throw failure;
      };
      const job = engine
        .execute(sql, {
          settings: { 'execution.checkpointing.interval': '50 ms', ...settings },
          signal: stop.signal,
          onWarning: (message) => warnings.push(message),
          onProgress: ({ phase, rows }) => void (phase === 'stream' && (records = rows)),
        })
        .catch((error) => stop.signal.aborted || (failure = error));
      const shows = (query: string, cells: unknown[][]) =>
        waitUntil(
          query,
          async () => expect((await rowsOf(engine, query)).map(Object.values)).toEqual(cells),
          { seconds: 60, check },
        );
      await work?.({ shows, check, records: () => records }).finally(() => (stop.abort(), job));
      await job;
      check();
      return warnings;
    },
    failure: (sql: string, options?: StatementOptions): Promise<any> =>
      rowsOf(engine, sql, options).then(
        () => Promise.reject(new Error(`It did not fail: ${sql}`)),
        (error) => error,
      ),
  };
}
