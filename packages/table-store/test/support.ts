import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect } from '@jest/globals';
import type { DataType } from '@millrace/core';
import { openTableStore, type NewTable, type ScanOptions, type TableStore } from '@millrace/table-store';

/** A directory that is removed after the file's tests. */
export function temporaryDirectory() {
  const directory = mkdtempSync(join(tmpdir(), 'millrace-store-'));
  afterAll(() => rmSync(directory, { recursive: true, force: true }));
  return directory;
}

export async function collect<T>(items: AsyncIterable<T>) {
  const all: T[] = [];
  for await (const item of items) all.push(item);
  return all;
}

const spell = (value: unknown) =>
  JSON.stringify(value, (_, each) =>
    typeof each === 'bigint' ? `${each}` : each instanceof Map ? [...each] : each,
  );

/** Puts rows in an order that depends only on their values. */
export function sorted<T>(rows: readonly T[]) {
  return rows.toSorted((left, right) => spell(left).localeCompare(spell(right), 'en', { numeric: true }));
}

export function filesUnder(directory: string, pattern = /./) {
  return readdirSync(directory, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name))
    .filter((path) => pattern.test(path.slice(directory.length)))
    .sort();
}

export function columns(definitions: Record<string, DataType>) {
  return Object.entries(definitions).map(([name, type]) => ({ name, type }));
}

/** A warehouse for the file's tests, in which each table gets a name of its own. */
export function useStore() {
  let store: TableStore;
  let tables = 0;
  beforeAll(async () => {
    store = await openTableStore({
      warehouse,
      onWarning: (message) => warnings.push(message),
    });
  });
  afterAll(() => store.close());
  afterEach(() => expect(warnings.splice(0)).toEqual([]));
  const warehouse = temporaryDirectory();
  const warnings: string[] = [];
  return {
    warehouse,
    async create(definitions: Record<string, DataType>, rest: Omit<NewTable, 'columns'> = {}) {
      const name = `t${++tables}`;
      const table = await store.createTable(name, { columns: columns(definitions), ...rest });
      return Object.assign(table, {
        directory: join(warehouse, 'default.db', name),
        rows: async (options?: ScanOptions) => sorted(await collect(table.scan(options))),
        system: (suffix: string): Promise<any[]> => collect(store.table(`${name}$${suffix}`).scan()),
      });
    },
  };
}
