import { existsSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { debianPackages, run } from '@millrace/e2e';
import pg from 'pg';

const SCHEMA = `bench_merge_${process.pid}`;

const merge = (table, source) => `MERGE INTO ${table} t USING ${source} s ON t.id = s.id
  WHEN MATCHED AND s.closed THEN DELETE
  WHEN MATCHED THEN UPDATE SET name = s.name, balance = t.balance + s.amount
  WHEN NOT MATCHED THEN INSERT (id, name, balance) VALUES (s.id, s.name, s.amount)`;

/** Distinct keys in no order. Of every ten, one is closed, six are updated and three are new. */
function changesOf(count, tableRows) {
  return Array.from({ length: count }, (_, i) => {
    const id = 1 + ((i * 7919) % tableRows) + (i % 10 < 7 ? 0 : 1e9);
    return { id, name: `renamed ${i}`, amount: ((i % 10_000) / 100).toFixed(2), closed: i % 10 === 0 };
  });
}

const csvOf = (changes) =>
  `id,name,amount,closed\n${changes.map((row) => `${Object.values(row)}\n`).join('')}`;

/** The one on the PATH, else Debian's. */
async function findPsql() {
  if (await run('psql', ['--version']).catch(() => false)) return { psql: 'psql' };
  const { root, env } = await debianPackages(['postgresql']);
  const versions = Array.from({ length: 20 }, (_, i) => join(root, `usr/lib/postgresql/${30 - i}/bin/psql`));
  return { psql: versions.find(existsSync), env };
}

class Bench {
  constructor(tools, client) {
    Object.assign(this, tools, { client, url: tools.env.MILLRACE_TEST_POSTGRES_URL });
  }

  async fill(table, rows) {
    await this.client.query(`DROP TABLE IF EXISTS ${table};
      CREATE TABLE ${table} (id bigint, name text NOT NULL, balance numeric(12, 2) NOT NULL) WITH (autovacuum_enabled = false);
      INSERT INTO ${table} SELECT i, 'customer ' || i, i % 1000 FROM generate_series(1, ${rows}) i;
      ALTER TABLE ${table} ADD PRIMARY KEY (id)`);
    await this.client.query(`VACUUM ANALYZE ${table}`);
    await this.client.query('CHECKPOINT');
  }

  async checksum(table) {
    return (await this.client.query(`SELECT count(*), sum(hashtext(t::text)) FROM ${table} t`)).rows;
  }

  cli(table, file, ...settings) {
    const sets = settings.flatMap((setting) => ['--set', setting]);
    const config = join(this.dir, 'millrace.yaml');
    return this.millrace(
      'sql',
      merge(`pg.${table}`, `'${file}'`),
      '--config',
      config,
      '--format',
      'csv',
      ...sets,
    );
  }

  async bulk() {
    const [rows, count] = [this.size(1_000_000), this.size(500_000)];
    const [table, file] = [`${SCHEMA}.customers`, join(this.dir, 'changes.csv')];
    await writeFile(file, csvOf(changesOf(count, rows)));
    const side = (name, command, options) => ({
      name,
      command,
      options,
      before: () => this.fill(table, rows),
      rows: () => this.checksum(table),
    });

    const { psql, env } = await findPsql();
    const script = [
      'CREATE TEMPORARY TABLE changes (id bigint, name text, amount numeric(12, 2), closed boolean)',
      `\\copy changes FROM '${file}' CSV HEADER`,
      'ANALYZE changes',
      merge(table, 'changes'),
    ];
    const commands = script.flatMap((command) => ['-c', command]);
    const byHand = side(
      'psql: \\copy, then MERGE',
      [psql, '-X1', '-v', 'ON_ERROR_STOP=1', ...commands, this.url],
      { env },
    );
    const knex = [
      process.execPath,
      join(import.meta.dirname, '../peers/knex-merge.js'),
      this.url,
      table,
      file,
    ];

    const title = `${count.toLocaleString('en-US')} mixed changes from a CSV into ${rows.toLocaleString('en-US')} rows`;
    const subject = side('Millrace', this.cli(table, file));
    await this.compare({ title, subject, peer: byHand, atMost: 1.1 });
    await this.compare({
      title: 'The same under task retries',
      subject: side('Millrace', this.cli(table, file, 'retry-policy=task')),
      peer: byHand,
      atMost: 1.25,
    });
    await this.compare({
      title: 'The same beside knex',
      subject,
      peer: side('knex: onConflict().merge()', knex),
      atMost: 0.5,
      warmups: 0,
    });
  }

  async few() {
    const side = async (rows) => {
      const [table, file] = [`${SCHEMA}.of_${rows}`, join(this.dir, `few-${rows}.csv`)];
      // Spread over the whole table.
      const changes = changesOf(100, 100).map((row) => ({
        ...row,
        id: row.id > 1e9 ? row.id : (row.id * rows) / 100,
      }));
      await writeFile(file, csvOf(changes));
      await this.fill(table, rows);
      const closed = changes.filter(({ closed }) => closed).map(({ id }) => id);
      const undo = `DELETE FROM ${table} WHERE id > 1000000000;
        INSERT INTO ${table} SELECT unnest(ARRAY[${closed}]), 'back', 0 ON CONFLICT DO NOTHING`;
      return {
        name: `into ${rows.toLocaleString('en-US')} rows`,
        command: this.cli(table, file),
        before: () => this.client.query(undo),
        rows: String,
      };
    };
    const [subject, peer] = [await side(this.size(5_000_000)), await side(this.size(50_000, 100))];
    await this.compare({
      title: '100 changes into a large and a small table',
      subject,
      peer,
      atMost: 1.5,
      runs: 5,
    });
  }

  async warm() {
    const [{ createEngine }, { postgres }] = await Promise.all([
      import('@millrace/engine'),
      import('@millrace/connector-postgres'),
    ]);
    const [table, rows] = [`${SCHEMA}.customers`, this.size(100_000)];
    const changes = changesOf(10, rows);
    await this.fill(table, rows);
    const touched = `id IN (${changes.map(({ id }) => id)})`;
    const side = (name, run) => ({
      name,
      run,
      before: () =>
        this.client.query(`DELETE FROM ${table} WHERE ${touched};
          INSERT INTO ${table} SELECT id, 'old', 1 FROM unnest(ARRAY[${changes.map(({ id }) => id)}]) id WHERE id < 1000000000`),
      rows: async () => (await this.client.query(`SELECT * FROM ${table} WHERE ${touched} ORDER BY id`)).rows,
    });
    const byHand = async () => {
      const source =
        '(SELECT * FROM unnest($1::bigint[], $2::text[], $3::numeric[], $4::boolean[]) u (id, name, amount, closed))';
      await this.client.query('BEGIN');
      await this.client.query(
        merge(table, source),
        Object.keys(changes[0]).map((key) => changes.map((row) => row[key])),
      );
      await this.client.query('COMMIT');
    };

    const db = await createEngine({ catalogs: { pg: postgres({ url: this.url }) } });
    try {
      const { seconds } = await this.compare({
        title: '10 JavaScript rows on a warm engine',
        subject: side('Millrace', () => db.execute(merge(`pg.${table}`, 'changes'), { tables: { changes } })),
        peer: side('one pg transaction', byHand),
        runs: 101,
        warmups: 50,
      });
      this.report({
        title: 'Extra time',
        value: (seconds.subject - seconds.peer) * 1000,
        unit: 'ms',
        atMost: 15,
      });
    } finally {
      await db.close();
    }
  }
}

export default {
  services: ['postgres'],

  async run(tools) {
    const url = tools.env.MILLRACE_TEST_POSTGRES_URL;
    await writeFile(
      join(tools.dir, 'millrace.yaml'),
      JSON.stringify({ catalogs: { pg: { connector: 'postgres', url } } }),
    );
    const client = new pg.Client({ connectionString: url });
    await client.connect();
    try {
      await client.query(`CREATE SCHEMA ${SCHEMA}`);
      const bench = new Bench(tools, client);
      await bench.bulk();
      await bench.few();
      await bench.warm();
    } finally {
      await client.query(`DROP SCHEMA IF EXISTS ${SCHEMA} CASCADE`);
      await client.end();
    }
  },
};
