import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll } from '@jest/globals';
import { kafka } from '@millrace/connector-kafka';
import { postgres } from '@millrace/connector-postgres';
import { createEngine, type Engine } from '@millrace/engine';
import { tableStore } from '@millrace/table-store';
import { ROOT, waitUntil } from '../../../launcher/index.js';

type Variables = Record<string, string | undefined>;

export const EVERY_100_MS = "SET 'execution.checkpointing.interval' = '100 ms';";
export const UNTIL_IDLE = "SET 'execution.stop-when-idle' = 'true';";

/** A `millrace sql` process. */
export class Job {
  stdout = '';
  stderr = '';
  readonly exit: Promise<number | null>;
  private readonly child;

  constructor(directory: string, sql: string) {
    this.child = spawn(process.execPath, [join(ROOT, 'packages/cli/bin/millrace.js'), 'sql', sql], {
      cwd: directory,
    });
    this.child.stdout.setEncoding('utf8').on('data', (text) => (this.stdout += text));
    this.child.stderr.setEncoding('utf8').on('data', (text) => (this.stderr += text));
    this.exit = once(this.child, 'close').then(([code]) => code);
  }

  get isRunning(): boolean {
    return this.child.exitCode === null && this.child.signalCode === null;
  }

  /** Fails if the process ends first. */
  until(what: string, probe: () => unknown): Promise<void> {
    const check = () => {
      if (!this.isRunning) throw new Error(`The job ended before ${what}: ${this.stderr}`);
    };
    return waitUntil(what, probe, { seconds: 120, check });
  }

  /** A job says at its start where it resumes. */
  started(): Promise<void> {
    return this.until('it starts', () => this.stderr !== '');
  }

  async succeeds(): Promise<void> {
    if ((await this.exit) !== 0) throw new Error(`The job failed: ${this.stderr}`);
  }

  async kill(): Promise<void> {
    this.child.kill('SIGKILL');
    await this.exit;
  }
}

/** The catalogs `events`, `pg` and `lake`, in this process and in the jobs that it starts. */
export function useJobs(servers: () => Promise<Variables> | Variables = () => process.env) {
  const directory = mkdtempSync(join(tmpdir(), 'millrace-streams-'));
  const prefix = `s${randomBytes(4).toString('hex')}`;
  const [jobs, tables]: [Job[], string[]] = [[], []];
  let engine: Engine;

  beforeAll(async () => {
    const env = await servers();
    const events = {
      brokers: env.MILLRACE_TEST_KAFKA_BROKERS,
      'schema-registry.url': process.env.MILLRACE_TEST_SCHEMA_REGISTRY_URL,
    };
    const catalogs = {
      events: { connector: 'kafka', ...events },
      pg: { connector: 'postgres', url: env.MILLRACE_TEST_POSTGRES_URL },
      lake: { connector: 'table-store', warehouse: join(directory, 'warehouse') },
    };
    writeFileSync(join(directory, 'millrace.yaml'), JSON.stringify({ catalogs }));
    engine = await createEngine({ catalogs, connectors: { kafka, postgres, 'table-store': tableStore } });
    await engine.execute(`CREATE SCHEMA lake.${prefix}; CREATE SCHEMA pg.${prefix}`);
  });

  afterEach(() => Promise.all(jobs.splice(0).map((job) => job.kill())));

  afterAll(async () => {
    for (const topic of tables.filter((name) => name.startsWith('events.')))
      await engine.execute(`DROP TABLE ${topic}`);
    await engine.execute(`DROP SCHEMA pg.${prefix} CASCADE`);
    await engine.close();
    rmSync(directory, { recursive: true, force: true });
  });

  return {
    directory,
    execute: (sql: string) => engine.execute(sql),
    async cells(sql: string): Promise<any[][]> {
      const rows = [];
      for await (const row of engine.query(sql)) rows.push(Object.values(row));
      return rows;
    },
    /** Creates a table, and gives its name. A topic has three partitions. */
    async table(catalog: 'events' | 'pg' | 'lake', columns: string): Promise<string> {
      const name =
        catalog === 'events'
          ? `events.default.${prefix}_${tables.length}`
          : `${catalog}.${prefix}.t${tables.length}`;
      tables.push(name);
      await engine.execute(
        `CREATE TABLE ${name} (${columns}) ${catalog === 'events' ? "WITH ('partitions' = '3')" : ''}`,
      );
      return name;
    },
    start(sql: string): Job {
      jobs.push(new Job(directory, sql));
      return jobs.at(-1)!;
    },
  };
}

export type Jobs = ReturnType<typeof useJobs>;

export const NUMBERS = 'n BIGINT, text STRING';
const ROWS_PER_INSERT = 200;

/** Fills a table of `NUMBERS` with 0, 1, 2 and so on, some at a time. */
export class Feed {
  count = 0;

  constructor(
    private readonly jobs: Jobs,
    private readonly table: string,
  ) {}

  async more(): Promise<void> {
    const range = `range(${this.count}, ${(this.count += ROWS_PER_INSERT)})`;
    await this.jobs.execute(`INSERT INTO ${this.table} SELECT range, 'row ' || range FROM ${range}`);
  }

  /** Keeps feeding while `work` runs. */
  async during(work: () => Promise<void>): Promise<void> {
    let isDone = false;
    const feeding = async () => {
      while (!isDone) await Promise.all([this.more(), new Promise((resolve) => setTimeout(resolve, 150))]);
    };
    await Promise.all([feeding(), work().finally(() => (isDone = true))]);
  }

  /** What a copy lacks or repeats, in words. */
  async faultsOf(copy: string): Promise<string> {
    const [[rows, distinct]] = (await this.jobs.cells(
      `SELECT count(*), count(DISTINCT n) FILTER (n < ${this.count} AND text = 'row ' || n) FROM ${copy}`,
    )) as [[bigint, bigint]];
    return `${this.count - Number(distinct)} lost, ${rows - distinct} too many`;
  }
}

export const EXACT = '0 lost, 0 too many';
