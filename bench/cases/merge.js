import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { pythonVenv } from '@millrace/e2e';
import { changesOf, merge, outcomesOf, writeCsv } from '../data/customers.js';
import { withPostgres } from '../data/postgres.js';
import { figure } from '../runner/tools.js';

const peerFile = (name) => join(import.meta.dirname, '../peers', name);

async function otherTools({ url, schema }, { dir, file, outcomes }) {
  const dlt = await pythonVenv(['dlt[postgres]==1.31.0', 'pyarrow==27.0.0']);
  const duckdb = await pythonVenv(['duckdb==1.5.5', 'duckdb-extension-postgres-scanner==1.5.5']);
  const [table, pipelines] = [`${schema}.customers`, join(dir, 'dlt')];
  return [
    {
      name: 'knex',
      command: [process.execPath, peerFile('knex-merge.js'), url, table, file],
      atMost: 0.5,
    },
    {
      name: 'dlt',
      command: [dlt, peerFile('dlt_merge.py'), url, schema, 'customers', outcomes, pipelines],
      // dlt remembers the table that it changed last time.
      forget: async (client) => {
        await rm(pipelines, { recursive: true, force: true });
        await client.query(
          `DROP SCHEMA IF EXISTS ${schema}, ${schema}_staging CASCADE; CREATE SCHEMA ${schema}`,
        );
      },
      atMost: 1,
    },
    {
      name: "DuckDB's postgres extension",
      command: [duckdb, peerFile('duckdb_merge.py'), url, file, merge(`pg.${table}`, 'changes')],
      atMost: 1,
    },
  ];
}

export default {
  services: ['postgres'],

  run: (tools) =>
    withPostgres(tools, async (database) => {
      const { dir, size, compare } = tools;
      const [rows, count] = [size(1_000_000), size(500_000)];
      const table = `${database.schema}.customers`;
      const [file, outcomes] = [join(dir, 'changes.csv'), join(dir, 'outcomes.csv')];
      await writeCsv(file, changesOf(count, rows));
      await writeCsv(outcomes, outcomesOf(count, rows));
      const side = ({ forget, ...members }) => ({
        ...members,
        async before() {
          await forget?.(database.client);
          await database.fill(table, rows);
        },
        rows: () => database.checksum(table),
      });
      const ours = (...settings) => database.cli(merge(`pg.${table}`, `'${file}'`), ...settings);
      const byHand = side(
        database.psql(
          'psql',
          'CREATE TEMPORARY TABLE changes (id bigint, name text, amount numeric(12, 2), closed boolean)',
          `\\copy changes FROM '${file}' CSV HEADER`,
          'ANALYZE changes',
          merge(table, 'changes'),
        ),
      );

      await compare({
        title: `${figure(count)} mixed changes from a CSV into ${figure(rows)} PostgreSQL rows`,
        headline: true,
        subject: side(ours()),
        peers: [
          { ...byHand, atMost: 1.1 },
          ...(await otherTools(database, { dir, file, outcomes })).map(side),
        ],
        warmups: 0,
      });
      await compare({
        title: 'The same under task retries',
        subject: side(ours('retry-policy=task')),
        peer: byHand,
        atMost: 1.2,
        warmups: 0,
      });
    }),
};
