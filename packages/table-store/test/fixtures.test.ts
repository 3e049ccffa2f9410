import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { openTableStore, type ScanOptions, type TableStore } from '@millrace/table-store';
import { collect, temporaryDirectory } from './support.js';

const fixtures = process.env.MILLRACE_FIXTURES;

(fixtures ? describe : describe.skip)('tables that other implementations wrote', () => {
  const warehouse = temporaryDirectory();
  let store: TableStore;
  beforeAll(async () => {
    cpSync(join(fixtures!, 'paimon'), warehouse, { recursive: true });
    store = await openTableStore({ warehouse });
  });
  afterAll(() => store.close());

  async function lines(table: string, options?: ScanOptions) {
    const cell = (value: any) =>
      ArrayBuffer.isView(value) ? Buffer.from(value as Uint8Array).toString() : `${value ?? ''}`;
    const rows = await collect(store.table(`samples.${table}`).scan(options));
    return rows
      .map((row) =>
        Object.values(row)
          .map((value) => cell(value).replaceAll(',', ';'))
          .join(),
      )
      .sort();
  }

  function expected(name: string) {
    const [, ...rows] = readFileSync(join(fixtures!, 'expected', `${name}.csv`), 'utf8')
      .trim()
      .split(/\r?\n/);
    const timestamp = (_: string, clock: string, fraction: string) =>
      `T${clock}${fraction.replace(/\.?0*$/, '')}`;
    return rows
      .map((row) =>
        row
          .replace(/"(.*?)"/g, (_, text) => text.replaceAll(',', ';'))
          .replace(/ (\d\d:\d\d:\d\d)(\.\d+)/, timestamp)
          .replace(/\.0(?=,|$)/g, ''),
      )
      .sort();
  }

  test.each([
    'pk_table_scan_and_read_mor',
    'pk_table_scan_and_read_dv',
    'pk_table_partial_update',
    'append_table_with_alter_table',
    'append_complex_data',
  ])('%s gives its rows', async (table) => {
    expect(await lines(table)).toEqual(expected(table));
  });

  test('an old snapshot gives its rows', async () => {
    expect(await lines('pk_table_scan_and_read_mor$snapshot$1')).toEqual(
      expected('pk_table_scan_and_read_mor.snapshot-1'),
    );
  });

  test.each([
    ['pk_table_scan_and_read_mor', 'f2', 2],
    ['pk_table_scan_and_read_mor', 'f3', 3],
    ['append_table_with_alter_table', 'a', 5],
    ['append_table_with_alter_table', 'k', 2],
    ['append_table_with_alter_table', 'd', 4],
  ])('pruning %s by %s loses no row', async (table, column, place) => {
    const all = expected(table);
    for (const value of new Set(all.map((row) => row.split(',')[place]).filter(Boolean))) {
      const filters = [{ kind: 'compare', column, operator: '=', value: Number(value) }] as const;
      expect(await lines(table, { filters })).toEqual(all.filter((row) => row.split(',')[place] === value));
    }
  });

  test('we write to their buckets, and compact them', async () => {
    const name = 'pk_table_scan_and_read_mor';
    const table = store.table(`samples.${name}`);
    const rows = await collect(table.scan());
    await table.write(rows.map((row) => ({ ...row, f3: -1 })));
    await table.compact();
    expect(await lines(name)).toEqual(expected(name).map((row) => row.replace(/[^,]*$/, '-1')));
  });

  test('ORC and deletion vectors are refused by name', async () => {
    await expect(lines('append_09')).rejects.toMatchObject({
      code: 'NOT_SUPPORTED',
      message: expect.stringContaining('ORC'),
    });
    await expect(
      store.table('samples.pk_table_scan_and_read_dv').write([{ f0: 'a', f1: 1, f2: 1 }]),
    ).rejects.toThrow('deletion-vectors.enabled');
  });
});
