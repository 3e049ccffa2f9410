import { join } from 'node:path';
import { postgres } from '@millrace/connector-postgres';
import { createEngine } from '@millrace/engine';
import { changesOf, merge, writeCsv } from '../data/customers.js';
import { withPostgres } from '../data/postgres.js';
import { figure } from '../runner/tools.js';

async function intoLargeTable({ dir, size, compare }, database) {
  const side = async (rows) => {
    const [table, file] = [`${database.schema}.of_${rows}`, join(dir, `few-${rows}.csv`)];
    // Spread over the whole table.
    const changes = [...changesOf(100, 100)].map((row) => ({
      ...row,
      id: row.id > 1e9 ? row.id : (row.id * rows) / 100,
    }));
    await writeCsv(file, changes);
    await database.fill(table, rows);
    const closed = changes.filter(({ closed }) => closed).map(({ id }) => id);
    const undo = `DELETE FROM ${table} WHERE id > 1000000000;
      INSERT INTO ${table} SELECT unnest(ARRAY[${closed}]), 'back', 0 ON CONFLICT DO NOTHING`;
    return {
      ...database.cli(merge(`pg.${table}`, `'${file}'`)),
      name: `into ${figure(rows)} rows`,
      before: () => database.client.query(undo),
      rows: String,
    };
  };
  await compare({
    title: '100 changes into a large and a small PostgreSQL table',
    subject: await side(size(10_000_000)),
    peer: await side(size(100_000, 100)),
    atMost: 1.5,
    runs: 5,
  });
}

async function onWarmEngine({ size, compare, report }, { url, schema, client, fill }) {
  const [table, rows] = [`${schema}.customers`, size(100_000)];
  await fill(table, rows);
  // Each call has other rows than the one before, as in an application.
  const batches = Array.from({ length: 7 }, (_, batch) =>
    [...changesOf(70, rows)].slice(batch * 10, batch * 10 + 10),
  );
  const side = (name, run) => {
    let [calls, changes, ids] = [0];
    return {
      name,
      before() {
        changes = batches[calls++ % batches.length];
        ids = changes.map(({ id }) => id);
        return client.query(`DELETE FROM ${table} WHERE id IN (${ids});
          INSERT INTO ${table} SELECT id, 'old', 1 FROM unnest(ARRAY[${ids}]) id WHERE id < 1000000000`);
      },
      run: () => run(changes),
      rows: async () => (await client.query(`SELECT * FROM ${table} WHERE id IN (${ids}) ORDER BY id`)).rows,
    };
  };
  const byHand = async (changes) => {
    const source =
      '(SELECT * FROM unnest($1::bigint[], $2::text[], $3::numeric[], $4::boolean[]) u (id, name, amount, closed))';
    await client.query('BEGIN');
    await client.query(
      merge(table, source),
      Object.keys(changes[0]).map((key) => changes.map((row) => row[key])),
    );
    await client.query('COMMIT');
  };

  const db = await createEngine({ catalogs: { pg: postgres({ url }) } });
  try {
    const { seconds } = await compare({
      title: '10 JavaScript rows on a warm engine',
      subject: side('Millrace', (changes) =>
        db.execute(merge(`pg.${table}`, 'changes'), { tables: { changes } }),
      ),
      peer: side('one pg transaction', byHand),
      runs: 201,
      warmups: 300,
    });
    report({ title: 'Extra time', value: (seconds.subject - seconds.peer) * 1000, unit: 'ms', atMost: 4 });
  } finally {
    await db.close();
  }
}

export default {
  services: ['postgres'],

  run: (tools) =>
    withPostgres(tools, async (database) => {
      if (tools.isChosen('warm')) await onWarmEngine(tools, database);
      if (tools.isChosen('large')) await intoLargeTable(tools, database);
    }),
};
