import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { run } from '@millrace/e2e';

export const customerTotals = (from) =>
  `SELECT count(*) AS count, sum(id) AS ids, sum(strlen(name)) AS letters, sum(balance) AS balance FROM ${from}`;

/** The one row of a query, as a line of CSV. */
export async function answer(database, sql) {
  const { command, options } = database.cli(sql);
  return (await run(command[0], command.slice(1), options)).trim().split('\n')[1];
}

/** A side that copies a PostgreSQL table into a new lake table. */
export function copyToLake({ dir }, database, table, ...settings) {
  return {
    ...database.cli(`CREATE TABLE lake.default.customers AS SELECT * FROM pg.${table}`, ...settings),
    before: () => rm(join(dir, 'warehouse'), { recursive: true, force: true }),
    rows: () => answer(database, customerTotals('lake.default.customers')),
  };
}
