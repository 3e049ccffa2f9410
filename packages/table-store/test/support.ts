import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll } from '@jest/globals';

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
