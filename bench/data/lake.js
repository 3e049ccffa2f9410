import { createEngine } from '@millrace/engine';
import { tableStore } from '@millrace/table-store';

/** Every peer makes the same rows from a number `i`, and from its commit's `round`. */
export const records = (count, id, round) => `SELECT id, (id * 7919 + ${round} * 104729) % 1000003 AS n,
  CAST((id * 31 + ${round}) % 100000 AS DOUBLE) / 4 AS amount, 'name-' || (id * 131 + ${round}) % 100003 AS name
  FROM (SELECT ${id} AS id FROM range(${count}) r(i))`;

/** Keys in no order. Over all commits, each is written about twice. */
export const scatteredId = (count, commits, round) =>
  `((i + ${round * count}) * 2654435761) % ${Math.ceil((count * commits) / 2) + 1}`;

export const totals = (from) =>
  `SELECT count(*) AS count, CAST(sum(id) AS BIGINT) AS ids, CAST(sum(n) AS BIGINT) AS n, CAST(sum(amount) * 4 AS BIGINT) AS amount,
  CAST(sum(strlen(name)) AS BIGINT) AS letters FROM ${from}`;

/** A warm engine in this process. */
export async function openLake(warehouse) {
  const engine = await createEngine({ catalogs: { lake: tableStore({ warehouse }) } });
  const lake = {
    run: (sql) => engine.execute(sql),
    close: () => engine.close(),

    async query(sql) {
      const rows = [];
      for await (const row of engine.query(sql)) rows.push(row);
      return rows;
    },

    totals: async (table) => Object.values((await lake.query(totals(table)))[0]).join(' '),

    create: (table, writeOnly = false) =>
      lake.run(`DROP TABLE IF EXISTS ${table};
        CREATE TABLE ${table} (id BIGINT, n BIGINT, amount DOUBLE, name STRING, PRIMARY KEY (id) NOT ENFORCED)
        WITH ('write-only' = '${writeOnly}')`),

    async writeCommits(table, commits, count) {
      for (let round = 0; round < commits; round++) {
        await lake.run(`INSERT INTO ${table} ${records(count, scatteredId(count, commits, round), round)}`);
      }
    },

    /** One large run, and four of updates that are spread over all of it. */
    async loadWithUpdates(table, rows, updates) {
      await lake.create(table, true);
      await lake.run(`INSERT INTO ${table} ${records(rows, 'i', 0)}`);
      const stride = Math.floor(rows / updates);
      for (const round of [1, 2, 3, 4]) {
        await lake.run(
          `INSERT INTO ${table} ${records(updates, `i * ${stride} + (i * i * ${round} + ${round}) % ${stride}`, round)}`,
        );
      }
    },
  };
  return lake;
}
