import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach, beforeEach, describe, expect, test } from '@jest/globals';
import { createEngine, type Engine } from '@millrace/engine';
import { tableStore } from '@millrace/table-store';
import { jobOf, loadOf, TABLE_FORMATS } from './statements.js';

const KEPT = join(import.meta.dirname, 'warehouses');

/** A position names its source by its path, so a job would take the copy's table for another one. */
function relocateSources(warehouse: string) {
  const source = /table-store:[^"]*?(?=\/default\.db\/sales)/;
  for (const entry of readdirSync(warehouse, { recursive: true, withFileTypes: true })) {
    const path = join(entry.parentPath, entry.name);
    const text = entry.isFile() ? readFileSync(path, 'utf8') : '';
    if (source.test(text))
      writeFileSync(path, text.replace(new RegExp(source, 'g'), `table-store:${warehouse}`));
  }
}

describe.each(readdirSync(KEPT))('the warehouse that version %s wrote', (version) => {
  let [warehouse, db]: [string?, Engine?] = [];

  async function lines(sql: string) {
    const rows: string[] = [];
    for await (const row of db.query(sql)) rows.push(Object.values(row).join('|'));
    return rows;
  }

  beforeEach(async () => {
    warehouse = mkdtempSync(join(tmpdir(), 'millrace-released-'));
    cpSync(join(KEPT, version), warehouse, { recursive: true });
    relocateSources(warehouse);
    db = await createEngine({ catalogs: { lake: tableStore({ warehouse }) } });
  });
  afterEach(async () => {
    await db.close();
    rmSync(warehouse, { recursive: true });
  });

  test.each(TABLE_FORMATS)('%s: has its rows, knows its run id, and takes writes', async (format) => {
    const accounts = () =>
      lines(`SELECT id, region, balance, seen::STRING, tags::STRING FROM accounts_${format} ORDER BY id`);
    const stored = ['1|eu|11.25||[a, NULL]', '9007199254740993|türkiye|7.00|2024-02-29 01:02:03.456789|[]'];
    expect(await accounts()).toEqual(stored);

    expect(await db.execute(loadOf(format), { runId: `load-${format}` })).toMatchObject({
      inserted: 1,
      updated: 1,
      deleted: 1,
      alreadyApplied: true,
    });
    await db.execute(`DELETE FROM accounts_${format} WHERE id > 1`);
    expect(await accounts()).toEqual(stored.slice(0, 1));
  });

  test.each(TABLE_FORMATS)('%s: a job resumes from its position, with its state', async (format) => {
    const totals = () => lines(`SELECT * FROM totals_${format} ORDER BY shop`);
    expect(await totals()).toEqual(['north|2|10.75|9.25|5.38', 'south|1|4.00|4.00|4.00']);

    // A job that began anew would write south again. Only the state knows north's second largest sale.
    await db.execute(`DELETE FROM totals_${format} WHERE shop = 'south';
      DELETE FROM sales WHERE id = 2; INSERT INTO sales VALUES (4, 'north', 0.50)`);
    await db.session().execute(jobOf(format));
    expect(await totals()).toEqual(['north|2|2.00|1.50|1.00']);
  });
});
