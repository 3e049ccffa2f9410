import { randomBytes } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { afterAll, beforeAll, expect } from '@jest/globals';
import { createEngine, type Engine, type EngineOptions } from '@millrace/engine';
import { pipelines, submit } from '@millrace/flink';
import { GatewaySession } from '../../packages/flink/src/gateway/client.js';

export const gateway = process.env.MILLRACE_TEST_FLINK_GATEWAY_URL;
export const unique = (name: string) => `${name}_${randomBytes(4).toString('hex')}`;

export async function stop(jobId: string) {
  const session = new GatewaySession(gateway, [], new AbortController().signal);
  await session.open({});
  await session.execute(`STOP JOB '${jobId}'`).finally(() => session.close());
}

/** An engine, and Flink beside it. */
export function useFlink(optionsIn: (directory: string) => Promise<EngineOptions> | EngineOptions) {
  const directory = mkdtempSync(join(tmpdir(), 'millrace-flink-'));
  let engine: Engine;
  beforeAll(async () => void (engine = await createEngine(await optionsIn(directory))));
  afterAll(async () => {
    await engine.close();
    rmSync(directory, { recursive: true, force: true });
  });

  /** In an order of their own, with numbers of any type spelled alike. */
  async function rows(sql: string) {
    const rows = [];
    for await (const row of engine.query(sql))
      rows.push(
        JSON.stringify(Object.values(row), (_, value) =>
          typeof value === 'bigint' || typeof value === 'number' ? String(value) : value,
        ),
      );
    return rows.sort();
  }

  /** Waits until the query has as many rows as are expected. */
  async function comesTo(sql: string, expected: string[]) {
    // A directory's files may not be there yet.
    const count = async () => (await rows(sql).catch(() => [])).length;
    for (let tries = 0; tries < 400 && (await count()) < expected.length; tries++) await setTimeout(500);
    expect(await rows(sql)).toEqual(expected);
  }

  return {
    directory,
    rows,
    comesTo,
    locally: (sql: string) => engine.execute(sql),
    async onFlink(sql: string, settings = {}) {
      const [job] = await pipelines(engine, sql, { settings });
      return submit(job, { gateway, wait: true });
    },
    /** Keeps a job that never ends running for as long as `watch` takes. */
    async follow(sql: string, watch: (until: typeof comesTo, jobId: string) => Promise<void>, settings = {}) {
      const [job] = await pipelines(engine, sql, {
        settings: { 'execution.checkpointing.interval': '1 s', ...settings },
      });
      const jobId = await submit(job, { gateway });
      await watch(comesTo, jobId).finally(() => stop(jobId));
    },
  };
}
