import { expect, test } from '@jest/globals';
import { postgres } from '@millrace/connector-postgres';
import { createEngine } from '@millrace/engine';
import { scratchDatabase } from '../../support/scratch-database.js';

const SUMMARY = 'SELECT count(*), sum(id), sum(price), sum(hashtext(status || id)) FROM';

test('a MERGE over 1.5 million orders updates a third and deletes a third', async () => {
  const database = await scratchDatabase();
  const engine = await createEngine({ catalogs: { pg: postgres({ url: database.url }) } });
  try {
    await database.client.query(`CREATE TABLE orders AS
        SELECT i::bigint AS id, 'open' AS status, (i % 100000 / 100.0)::numeric(12, 2) AS price
        FROM generate_series(1, 1500000) i;
      ALTER TABLE orders ADD PRIMARY KEY (id)`);
    const expected = await database.rows(`${SUMMARY} (
      SELECT id, 'paid' AS status, price * 2 AS price FROM orders WHERE id % 3 = 0
      UNION ALL SELECT * FROM orders WHERE id % 3 = 2) kept`);

    const counts = await engine.execute(`MERGE INTO orders t USING orders s ON t.id = s.id
      WHEN MATCHED AND s.id % 3 = 0 THEN UPDATE SET status = 'paid', price = t.price + s.price
      WHEN MATCHED AND s.id % 3 = 1 THEN DELETE`);

    expect(counts).toMatchObject({ inserted: 0, updated: 500_000, deleted: 500_000 });
    expect(expected[0][0]).toBe('1000000');
    expect(await database.rows(`${SUMMARY} orders`)).toEqual(expected);
  } finally {
    await engine.close();
    await database.drop();
  }
});
