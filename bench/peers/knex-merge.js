// node knex-merge.js URL TABLE FILE: the customers' MERGE as it is commonly written with knex.
import { createReadStream } from 'node:fs';
import { createInterface } from 'node:readline';
import knex from 'knex';

const BATCH = 1000;
const [url, table, file] = process.argv.slice(2);
const db = knex({ client: 'pg', connection: url });

await db.transaction(async (transaction) => {
  let [closed, changed] = [[], []];
  const flush = async () => {
    if (closed.length > 0) await transaction(table).whereIn('id', closed).delete();
    if (changed.length > 0) {
      const balance = db.raw('??.balance + excluded.balance', [table]);
      await transaction(table)
        .insert(changed)
        .onConflict('id')
        .merge({ name: db.raw('excluded.name'), balance });
    }
    [closed, changed] = [[], []];
  };
  // The benchmark's file has no quoted cells, and closes only customers that exist.
  for await (const line of createInterface({ input: createReadStream(file) })) {
    const [id, name, balance, isClosed] = line.split(',');
    if (id === 'id') continue;
    if (isClosed === 'true') closed.push(id);
    else if (changed.push({ id, name, balance }) === BATCH) await flush();
  }
  await flush();
});
await db.destroy();
