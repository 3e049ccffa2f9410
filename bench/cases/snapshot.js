import { join } from 'node:path';
import { snapshotOf, writeCsv } from '../data/customers.js';
import { withPostgres } from '../data/postgres.js';
import { figure } from '../runner/tools.js';

const merge = (table, source, changed = '') => `MERGE INTO ${table} t USING ${source} s ON t.id = s.id
  WHEN MATCHED ${changed} THEN UPDATE SET name = s.name, balance = s.balance
  WHEN NOT MATCHED THEN INSERT (id, name, balance) VALUES (s.id, s.name, s.balance)`;

export default {
  services: ['postgres'],

  run: (tools) =>
    withPostgres(tools, async (database) => {
      const rows = tools.size(1_000_000);
      const [table, file] = [`${database.schema}.customers`, join(tools.dir, 'snapshot.csv')];
      await writeCsv(file, snapshotOf(rows));
      const side = (members) => ({
        ...members,
        before: () => database.fill(table, rows),
        // A row that was left alone still has the xmin of the load.
        rows: async () => [
          await database.checksum(table),
          (await database.client.query(`SELECT count(*) FROM ${table} GROUP BY xmin::text ORDER BY 1`)).rows,
        ],
      });
      await tools.compare({
        title: `A snapshot of ${figure(rows)} rows, 1% of them changed`,
        subject: side(database.cli(merge(`pg.${table}`, `'${file}'`), 'merge.skip-unchanged=true')),
        peer: side(
          database.psql(
            'psql',
            'CREATE TEMPORARY TABLE snapshot (id bigint, name text, balance numeric(12, 2))',
            `\\copy snapshot FROM '${file}' CSV HEADER`,
            'ANALYZE snapshot',
            merge(table, 'snapshot', 'AND (t.name, t.balance) IS DISTINCT FROM (s.name, s.balance)'),
          ),
        ),
        atMost: 1.1,
        runs: 5,
        warmups: 0,
      });
    }),
};
