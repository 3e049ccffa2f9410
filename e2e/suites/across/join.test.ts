import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { mysql } from '@millrace/connector-mysql';
import { postgres } from '@millrace/connector-postgres';
import { createEngine } from '@millrace/engine';
import { tableStore } from '@millrace/table-store';
import { lines } from '../../support/lines.js';
import { scratchDatabase } from '../../support/scratch-database.js';
import { useMysql } from '../mysql/server.js';

const my = useMysql();

test('one statement joins PostgreSQL, MySQL and a file, and merges into a lake table', async () => {
  const [pg, directory] = [await scratchDatabase(), await mkdtemp(join(tmpdir(), 'millrace-across-'))];
  const lake = tableStore({ warehouse: join(directory, 'warehouse') });
  const db = await createEngine({
    catalogs: { pg: postgres({ url: pg.url }), my: mysql({ url: my.url }), lake },
  });
  try {
    await pg.client.query(`CREATE TABLE customers (id bigint, name text, closed boolean);
      INSERT INTO customers VALUES (1, 'Ada', false), (2, 'Bo', true), (9007199254740993, 'Çelik', false)`);
    await my.sql(`CREATE TABLE orders (customer bigint unsigned, currency varchar(3), total decimal(12, 2));
      INSERT INTO orders VALUES (1, 'EUR', 10.10), (1, 'GBP', 1), (1, 'eur', 500), (2, 'EUR', 5),
        (9007199254740993, 'GBP', 0.01), (9007199254740992, 'GBP', 7)`);
    const rates = join(directory, 'rates.csv');
    await writeFile(rates, 'currency,rate\nEUR,1.10\nGBP,1.25\n');
    await db.execute(`CREATE SCHEMA lake.shop;
      CREATE TABLE lake.shop.spend (id BIGINT, name STRING, dollars DECIMAL(18, 4), PRIMARY KEY (id) NOT ENFORCED);
      INSERT INTO lake.shop.spend VALUES (1, 'A.', 100), (2, 'Bo', 1), (3, 'Cy', 3)`);

    const merge = `MERGE INTO lake.shop.spend t
      USING (SELECT c.id, c.name, c.closed, sum(o.total * CAST(r.rate AS DECIMAL(4, 2))) AS dollars
             FROM pg.public.customers c JOIN my.${my.schema}.orders o ON o.customer = c.id
             JOIN '${rates}' r ON r.currency = o.currency GROUP BY ALL) s ON t.id = s.id
      WHEN MATCHED AND s.closed THEN DELETE
      WHEN MATCHED THEN UPDATE SET name = s.name, dollars = t.dollars + s.dollars
      WHEN NOT MATCHED THEN INSERT VALUES (s.id, s.name, s.dollars)`;
    for (const alreadyApplied of [false, true])
      expect(await db.execute(merge, { runId: 'spend' })).toMatchObject({
        inserted: 1,
        updated: 1,
        deleted: 1,
        alreadyApplied,
      });
    expect(await lines(db, 'SELECT * FROM lake.shop.spend ORDER BY id')).toEqual([
      '1|Ada|112.3600',
      '3|Cy|3.0000',
      '9007199254740993|Çelik|0.0125',
    ]);
  } finally {
    await db.close();
    await pg.drop();
    await rm(directory, { recursive: true });
  }
});
