import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect } from '@jest/globals';
import { createEngine, type Engine } from '@millrace/engine';
import { parseJson, printJson } from '../../src/io/json.js';
import { tableStore } from '../../src/index.js';

export const ICEBERG = "'table-format' = 'iceberg'";

export const failure = (code: string, message: RegExp) => ({ code, message: expect.stringMatching(message) });

/** A warehouse with the schema `db`, and an engine on it, for one test file. */
export function useLake() {
  const warehouse = mkdtempSync(join(tmpdir(), 'millrace-iceberg-'));
  const engines: Engine[] = [];
  const directory = (table: string) => join(warehouse, 'db', table);
  const metadataPath = (table: string) =>
    join(
      directory(table),
      `metadata/v${readFileSync(join(directory(table), 'metadata/version-hint.text'))}.metadata.json`,
    );

  /** Another engine, which has cached nothing. */
  async function open() {
    const engine = await createEngine({ catalogs: { lake: tableStore({ warehouse }) } });
    engines.push(engine);
    await engine.execute('CREATE SCHEMA IF NOT EXISTS lake.db; USE lake.db');
    return engine;
  }
  beforeAll(open);
  afterAll(async () => {
    await Promise.all(engines.map((engine) => engine.close()));
    rmSync(warehouse, { recursive: true });
  });

  async function rows(sql: string, engine = engines[0]) {
    const found: any[][] = [];
    for await (const row of engine.query(sql)) found.push(Object.values(row));
    return found;
  }
  return {
    warehouse,
    directory,
    metadataPath,
    open,
    rows,
    run: (...args: Parameters<Engine['execute']>) => engines[0].execute(...args),
    column: async (sql: string) => (await rows(sql)).map(([value]) => value),
    metadata: (table: string): any => parseJson(readFileSync(metadataPath(table), 'utf8')),
    edit(table: string, change: (metadata: any) => void) {
      const metadata = this.metadata(table);
      change(metadata);
      writeFileSync(metadataPath(table), printJson(metadata));
    },
    files: (table: string, pattern = /\.\w+$/) =>
      (readdirSync(directory(table), { recursive: true }) as string[])
        .filter((path) => pattern.test(path))
        .map((path) => join(directory(table), path))
        .sort(),
  };
}
