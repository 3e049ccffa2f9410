import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll } from '@jest/globals';
import {
  createEngine,
  memory,
  type EngineOptions,
  type Session,
  type StatementOptions,
} from '@millrace/engine';

/** An engine with the memory catalog `m`, which is closed when the test file ends. */
export function engines() {
  const opened: Session[] = [];
  afterAll(() => Promise.all(opened.map((engine) => engine.close())));
  return async (options: EngineOptions = {}) => {
    const engine = await createEngine({ catalogs: { m: memory({}) }, ...options });
    opened.push(engine);
    return engine;
  };
}

export async function rowsOf(session: Session, sql: string, options?: StatementOptions): Promise<any[][]> {
  const rows = [];
  for await (const row of session.query(sql, options)) rows.push(Object.values(row));
  return rows;
}

export function scratch() {
  const directory = mkdtempSync(join(tmpdir(), 'millrace-test-'));
  afterAll(() => rmSync(directory, { recursive: true, force: true }));
  return (name: string, content?: string) => {
    if (content !== undefined) writeFileSync(join(directory, name), content);
    return join(directory, name);
  };
}
