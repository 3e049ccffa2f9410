import { randomBytes } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll } from '@jest/globals';
import { createEngine, type Engine, type EngineOptions } from '@millrace/engine';
import { pipelines, submit } from '@millrace/flink';

export const gateway = process.env.MILLRACE_TEST_FLINK_GATEWAY_URL;
export const unique = (name: string) => `${name}_${randomBytes(4).toString('hex')}`;

/** An engine, and Flink beside it. */
export function useFlink(optionsIn: (directory: string) => Promise<EngineOptions> | EngineOptions) {
  const directory = mkdtempSync(join(tmpdir(), 'millrace-flink-'));
  let engine: Engine;
  beforeAll(async () => void (engine = await createEngine(await optionsIn(directory))));
  afterAll(async () => {
    await engine.close();
    rmSync(directory, { recursive: true, force: true });
  });
  return {
    directory,
    locally: (sql: string) => engine.execute(sql),
    async onFlink(sql: string, settings = {}) {
      const [job] = await pipelines(engine, sql, { settings });
      return submit(job, { gateway, wait: true });
    },
    /** In an order of their own, with numbers of any type spelled alike. */
    async rows(sql: string) {
      const rows = [];
      for await (const row of engine.query(sql))
        rows.push(
          JSON.stringify(Object.values(row), (_, value) =>
            typeof value === 'bigint' || typeof value === 'number' ? String(value) : value,
          ),
        );
      return rows.sort();
    },
  };
}
