import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { Database } from '@millrace/duckdb';
import { withPostgres } from '../data/postgres.js';
import { copyToLake, customerTotals } from '../data/copy.js';
import { figure } from '../runner/tools.js';

async function totalsOfFile(file) {
  const database = await Database.open();
  try {
    const columns = "{id: 'BIGINT', name: 'VARCHAR', balance: 'DECIMAL(12, 2)'}";
    const [row] = await database.scope().query(customerTotals(`read_csv('${file}', columns = ${columns})`));
    return Object.values(row).join();
  } finally {
    await database.close();
  }
}

export default {
  services: ['postgres'],

  run: (tools) =>
    withPostgres(tools, async (database) => {
      const rows = tools.size(10_000_000);
      const [table, file] = [`${database.schema}.customers`, join(tools.dir, 'customers.csv')];
      await database.fill(table, rows, { keyed: false });
      await tools.compare({
        title: `${figure(rows)} rows from PostgreSQL into a lake table`,
        headline: true,
        subject: copyToLake(tools, database, table),
        peer: {
          ...database.psql('psql, into a CSV file', `\\copy ${table} TO '${file}' CSV`),
          before: () => rm(file, { force: true }),
          rows: () => totalsOfFile(file),
        },
        atMost: 1.6,
      });
    }),
};
