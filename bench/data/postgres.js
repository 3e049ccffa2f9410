import { existsSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { debianPackages, run } from '@millrace/e2e';
import pg from 'pg';
import { COLUMNS } from './customers.js';

/** One of PostgreSQL's programs: that on the PATH, else Debian's. */
export async function findProgram(name) {
  if (await run(name, ['--version']).catch(() => false)) return { program: name };
  const { root, env } = await debianPackages(['postgresql']);
  const versions = Array.from({ length: 20 }, (_, i) => join(root, `usr/lib/postgresql/${30 - i}/bin`, name));
  return { program: versions.find(existsSync), env };
}

/** Writes a configuration into `dir` that has the catalogs `pg` and `lake`. */
export async function commandsOn(url, { dir, millrace }) {
  const catalogs = {
    pg: { connector: 'postgres', url },
    lake: { connector: 'table-store', warehouse: join(dir, 'warehouse') },
  };
  await writeFile(join(dir, 'millrace.yaml'), JSON.stringify({ catalogs }));
  const psql = await findProgram('psql');
  return {
    /** The members of a side that runs the CLI. */
    cli: (sql, ...settings) => ({
      name: 'Millrace',
      command: millrace('sql', sql, '--format', 'csv', ...settings.flatMap((each) => ['--set', each])),
      options: { cwd: dir },
    }),

    /** The same for `psql`, with the commands in one transaction. */
    psql: (name, ...commands) => ({
      name,
      command: [
        psql.program,
        '-X1',
        '-v',
        'ON_ERROR_STOP=1',
        ...commands.flatMap((each) => ['-c', each]),
        url,
      ],
      options: { env: psql.env },
    }),
  };
}

/** Runs `work` with a schema of its own. */
export async function withPostgres(tools, work) {
  const [url, schema] = [tools.env.MILLRACE_TEST_POSTGRES_URL, `bench_${process.pid}`];
  const client = new pg.Client({ connectionString: url });
  await client.connect();

  const database = {
    ...(await commandsOn(url, tools)),
    url,
    schema,
    client,

    async fill(table, rows, { keyed = true } = {}) {
      await client.query(`DROP TABLE IF EXISTS ${table};
        CREATE ${keyed ? '' : 'UNLOGGED'} TABLE ${table} (${COLUMNS}) WITH (autovacuum_enabled = false);
        INSERT INTO ${table} SELECT i, 'customer ' || i, i % 1000 FROM generate_series(1, ${rows}) i`);
      if (keyed) await client.query(`ALTER TABLE ${table} ADD PRIMARY KEY (id)`);
      await client.query(`VACUUM ANALYZE ${table}`);
      await client.query('CHECKPOINT');
    },

    checksum: async (table) =>
      (await client.query(`SELECT count(*), sum(hashtext((id, name, balance)::text)) FROM ${table}`)).rows,
  };
  try {
    await client.query(`CREATE SCHEMA ${schema}`);
    await work(database);
  } finally {
    // dlt makes the second.
    await client.query(`DROP SCHEMA IF EXISTS ${schema}, ${schema}_staging CASCADE`);
    await client.end();
  }
}
