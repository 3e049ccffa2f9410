// After `npm run build`, this adds the present version's warehouse beside it. One that was released never changes.
import { cpSync, existsSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createEngine } from '@millrace/engine';
import { tableStore } from '@millrace/table-store';
import { jobOf, loadOf, setUpOf, TABLE_FORMATS } from './statements.js';

const { version } = JSON.parse(readFileSync(new URL('../../package.json', import.meta.url), 'utf8'));
const kept = join(import.meta.dirname, 'warehouses', version);
if (existsSync(kept)) throw new Error(`${kept} exists already`);

// Iceberg records where it was written, and that should be no one's checkout.
const warehouse = mkdtempSync(join(tmpdir(), 'warehouse-'));
const db = await createEngine({ catalogs: { lake: tableStore({ warehouse }) } });
try {
  await db.execute(`CREATE TABLE sales (id INT PRIMARY KEY NOT ENFORCED, shop STRING, amount DECIMAL(8, 2));
    INSERT INTO sales VALUES (1, 'north', 1.50), (2, 'north', 9.25), (3, 'south', 4)`);
  for (const format of TABLE_FORMATS) {
    await db.execute(setUpOf(format));
    await db.execute(loadOf(format), { runId: `load-${format}` });
    await db.session().execute(jobOf(format));
  }
  cpSync(warehouse, kept, { recursive: true });
} finally {
  await db.close();
  rmSync(warehouse, { recursive: true });
}
