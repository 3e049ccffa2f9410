import { postgres } from '@millrace/connector-postgres';
import { createEngine } from '@millrace/engine';
import { withPostgres } from '../data/postgres.js';
import { figure } from '../runner/tools.js';

async function aggregate({ compare }, { client, schema }, db, rows) {
  const query = (catalog) => `SELECT count(*) AS total, max(seen) AS latest FROM ${catalog}${schema}.events`;
  const shown = ([{ total, latest }]) => [Number(total), new Date(latest).getTime()];
  await compare({
    title: `A count and a maximum of ${figure(rows)} PostgreSQL rows, on a warm engine`,
    subject: { name: 'Millrace', run: () => db.query(query('pg.')).toArray(), rows: shown },
    peer: { name: 'the server', run: async () => (await client.query(query(''))).rows, rows: shown },
    atMost: 1.2,
    runs: 21,
    warmups: 3,
  });
}

async function bound({ compare }, { client, schema }, db, rows) {
  const [events, copy] = [`${schema}.events`, `${schema}.copy`];
  const copied = rows - Math.ceil(rows / 2000);
  await client.query(`CREATE TABLE ${copy} AS SELECT * FROM ${events} WHERE id <= ${copied}`);
  await client.query(`VACUUM ANALYZE ${copy}`);
  const insert = (source, target) =>
    `INSERT INTO ${target} SELECT * FROM ${source} WHERE seen > (SELECT max(seen) FROM ${target})`;
  const side = (name, run) => ({
    name,
    run,
    before: () => client.query(`DELETE FROM ${copy} WHERE id > ${copied}`),
    rows: async () => (await client.query(`SELECT * FROM ${copy} WHERE id >= ${copied} ORDER BY id`)).rows,
  });
  await compare({
    title: `A copy of the ${figure(rows - copied)} rows that are newer than the target's, between two catalogs`,
    subject: side('Millrace', () => db.execute(insert(`other.${events}`, `pg.${copy}`))),
    peer: side('the server, within one database', () => client.query(insert(events, copy))),
    runs: 7,
  });
}

export default {
  services: ['postgres'],

  run: (tools) =>
    withPostgres(tools, async (database) => {
      const { url, schema, client } = database;
      const rows = tools.size(2_000_000);
      await client.query(`CREATE TABLE ${schema}.events AS
        SELECT id, 'event ' || id AS name, to_timestamp(1700000000 + id) AS seen FROM generate_series(1, ${rows}) id`);
      await client.query(`VACUUM ANALYZE ${schema}.events`);
      const db = await createEngine({ catalogs: { pg: postgres({ url }), other: postgres({ url }) } });
      try {
        for (const part of [aggregate, bound])
          if (tools.isChosen(part.name)) await part(tools, database, db, rows);
      } finally {
        await db.close();
      }
    }),
};
