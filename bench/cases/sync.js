import { mkdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { run } from '@millrace/e2e';
import { createConnection } from 'mysql2/promise';
import pg from 'pg';
import { findProgram } from '../data/postgres.js';
import {
  crossProofs,
  LARGE,
  mysqlShop,
  postgresChecksum,
  postgresProofs,
  postgresShop,
} from '../data/shop.js';
import { pgloader, sling } from '../peers/copiers.js';
import { figure } from '../runner/tools.js';

const SCHEMA = `bench_sync_${process.pid}`;

/** The rows of each statement, as the server prints them. */
async function ask(connectionString, statements) {
  const client = new pg.Client({ connectionString, types: { getTypeParser: () => String } });
  await client.connect();
  try {
    const answers = [];
    for (const text of statements) answers.push((await client.query({ text, rowMode: 'array' })).rows);
    return answers;
  } finally {
    await client.end();
  }
}

function confirmed(queries, expected, found) {
  const index = expected.findIndex((rows, i) => !isDeepStrictEqual(rows, found[i]));
  if (index < 0) return 'as the source';
  throw new Error(
    `${queries[index]} gives ${found[index]} in the copy, and ${expected[index]} in the source`,
  );
}

/** Databases on the one server: a target, and a source for each shape of data. */
class Databases {
  #names = new Set();
  #sources = new Map();

  constructor(server) {
    this.server = server;
    this.target = this.urlOf('target');
  }

  urlOf(name) {
    return Object.assign(new URL(this.server), { pathname: `/${SCHEMA}_${name}` }).href;
  }

  async empty(name = 'target') {
    this.#names.add(name);
    await ask(this.server, [
      `DROP DATABASE IF EXISTS ${SCHEMA}_${name}`,
      `CREATE DATABASE ${SCHEMA}_${name}`,
      'CHECKPOINT',
    ]);
  }

  /** Its URL, and the members of a side that copies it into an empty target. */
  async source(shape) {
    const name = `${shape.tables}_${shape.rows}`;
    if (!this.#sources.has(name)) {
      const [url, proofs] = [this.urlOf(name), postgresProofs(shape, SCHEMA)];
      await this.empty(name);
      await ask(url, [`CREATE SCHEMA ${SCHEMA}; SET search_path = ${SCHEMA}`, ...postgresShop(shape)]);
      const expected = await ask(url, proofs);
      const rows = async () => confirmed(proofs, expected, await ask(this.target, proofs));
      this.#sources.set(name, { url, copying: { before: () => this.empty(), rows } });
    }
    return this.#sources.get(name);
  }

  drop() {
    return ask(
      this.server,
      [...this.#names].map((name) => `DROP DATABASE IF EXISTS ${SCHEMA}_${name} WITH (FORCE)`),
    );
  }
}

const syncing = ({ millrace, dir }, from, to) => ({
  name: 'Millrace',
  command: millrace('sync', `${from}#${SCHEMA}`, `${to}#${SCHEMA}`, '--format', 'jsonl'),
  options: { cwd: dir },
});

const inBash = (name, script, { env }, ...args) => ({
  name,
  command: ['bash', '-eo', 'pipefail', '-c', script, 'bash', ...args],
  options: { env },
});

const mysqlUrlOf = (env, schema) =>
  Object.assign(new URL(env.MILLRACE_TEST_MYSQL_URL), { pathname: `/${schema}` }).href;

const usualShape = ({ size }) => ({ tables: size(41, 3), rows: size(2_000_000, 200) });
const describe = ({ tables, rows }) => `${figure(tables)} tables, one of ${figure(rows)} rows`;

async function compareMemory(tools, databases, title, [large, small]) {
  const side = async (shape) => {
    const { url, copying } = await databases.source(shape);
    return { ...syncing(tools, url, databases.target), ...copying, name: describe(shape) };
  };
  await compareSides(tools, title, [await side(large), await side(small)]);
}

async function compareSides(tools, title, [subject, peer]) {
  const { megabytes } = await tools.compare({ title, subject, peer, warmups: 0 });
  tools.report({ title: 'Ratio of peak memory', value: megabytes.subject / megabytes.peer, atMost: 1.5 });
}

/** The memory of each kind of run whose rows go through DuckDB, on one narrow table. */
async function compareThroughDuckdb(tools, databases) {
  const { env, dir, millrace, size } = tools;
  const counts = [size(3_000_000, 200), size(300_000, 20)];
  const values = (i) => `${i} AS id, ${i} % 1000 AS n, md5(CAST(${i} AS char(20))) AS token`;
  const schemaOf = (rows) => `${SCHEMA}_${rows}`;
  const source = databases.urlOf('narrow');
  const lakeOf = (rows) => join(dir, `lake-${rows}`);
  const emptyLake = async (rows) => {
    await rm(lakeOf(rows), { recursive: true, force: true });
    await mkdir(lakeOf(rows));
  };
  const fromPostgres = (verb, rows, table, ...options) =>
    millrace(verb, `${source}#${schemaOf(rows)}`, lakeOf(rows), '--with', `include=${table}`, ...options);
  const copyToLake = async (rows, table, ...options) => {
    const [program, ...args] = fromPostgres('sync', rows, table, ...options);
    await emptyLake(rows);
    await run(program, args, { cwd: dir });
  };
  const SHAPES = {
    'A first sync from MariaDB into PostgreSQL': (rows) => ({
      before: () => databases.empty(),
      command: millrace('sync', mysqlUrlOf(env, schemaOf(rows)), `${databases.target}#${SCHEMA}`),
      counted: 'inserted',
    }),
    'A first sync from PostgreSQL into a lake': (rows) => ({
      before: () => emptyLake(rows),
      command: fromPostgres('sync', rows, 'keyed'),
      counted: 'inserted',
    }),
    'A sync into a lake in which every row differs': (rows) => ({
      before: () => copyToLake(rows, 'keyed', '--with', 'tables.keyed.columns.n=n + 1'),
      command: fromPostgres('sync', rows, 'keyed'),
      counted: 'updated',
    }),
    'COMPARE of a table with no key and its copy in a lake': (rows) => ({
      before: () => copyToLake(rows, 'loose'),
      command: fromPostgres('compare', rows, 'loose'),
      counted: 'target_rows',
    }),
  };

  const client = await createConnection(env.MILLRACE_TEST_MYSQL_URL);
  try {
    await databases.empty('narrow');
    for (const rows of counts) {
      const schema = schemaOf(rows);
      await ask(source, [
        `CREATE SCHEMA ${schema}; SET search_path = ${schema}`,
        `CREATE TABLE keyed AS SELECT ${values('i')} FROM generate_series(1::bigint, ${rows}) i`,
        'CREATE TABLE loose AS TABLE keyed; ALTER TABLE keyed ADD PRIMARY KEY (id)',
        'VACUUM ANALYZE',
      ]);
      await client.query(`CREATE DATABASE ${schema}`);
      await client.query(`USE ${schema}`);
      await client.query(
        `CREATE TABLE keyed (id bigint PRIMARY KEY, n int, token varchar(32)) SELECT ${values('seq')} FROM seq_1_to_${rows}`,
      );
    }
    for (const [title, shapeOf] of Object.entries(SHAPES)) {
      const sides = counts.map((rows) => {
        const { before, command, counted } = shapeOf(rows);
        return {
          name: `${figure(rows)} rows`,
          before,
          command: [...command, '--format', 'jsonl'],
          options: { cwd: dir },
          rows(output) {
            if (Number(JSON.parse(output)[counted]) === rows) return 'all';
            throw new Error(`${title} gives ${output}`);
          },
        };
      });
      await compareSides(tools, `${title}, at ten times the rows`, sides);
    }
  } finally {
    for (const rows of counts) await client.query(`DROP DATABASE IF EXISTS ${schemaOf(rows)}`);
    await client.end();
  }
}

const PARTS = {
  async first(tools, databases) {
    const shape = usualShape(tools);
    const [{ url, copying }, { target }] = [await databases.source(shape), databases];
    const [dump, psql] = [await findProgram('pg_dump'), await findProgram('psql')];
    const script = '"$1" "$3" | "$2" -Xq -v ON_ERROR_STOP=1 "$4"';
    await tools.compare({
      title: `A first sync of ${describe(shape)}, PostgreSQL to PostgreSQL`,
      headline: true,
      subject: { ...syncing(tools, url, target), ...copying },
      peer: {
        ...inBash('pg_dump | psql', script, dump, dump.program, psql.program, url, target),
        ...copying,
      },
      atMost: 0.9,
      warmups: 0,
    });
  },

  async unchanged(tools, databases) {
    const shape = usualShape(tools);
    const [{ url, copying }, { target }] = [await databases.source(shape), databases];
    const [sync, psql] = [syncing(tools, url, target), await findProgram('psql')];
    await copying.before();
    await run(sync.command[0], sync.command.slice(1), sync.options);
    await ask(target, ['VACUUM ANALYZE', 'CHECKPOINT']);
    const isIdle = (line) => /"inserted":0,"updated":0,"deleted":0,"created":false/.test(line);
    const script = '"$1" -XAtc "$2" "$3" & "$1" -XAtc "$2" "$4"; wait $!';
    const checksum = postgresChecksum(`${SCHEMA}.${LARGE}`);
    await tools.compare({
      title: `A sync of ${describe(shape)}, with nothing changed`,
      subject: {
        ...sync,
        rows: (output) => output.trim().split('\n').filter(isIdle).length === shape.tables,
      },
      peer: {
        ...inBash('psql, two checksums at once', script, psql, psql.program, checksum, url, target),
        rows: (output) => /^(\d+\|\d+)\n\1$/.test(output.trim()) || 'The checksums differ',
      },
      atMost: 1.5,
    });
    await copying.rows();
  },

  async mysql(tools, databases) {
    const { env, dir, size, smoke } = tools;
    const shape = { ...usualShape(tools), rows: size(500_000, 200) };
    const from = mysqlUrlOf(env, SCHEMA);
    const ends = { from, to: databases.target, schema: SCHEMA, dir };
    const client = await createConnection({ uri: env.MILLRACE_TEST_MYSQL_URL, rowsAsArray: true });
    try {
      await client.query(`CREATE DATABASE ${SCHEMA} CHARACTER SET utf8mb4`);
      for (const statement of [`USE ${SCHEMA}`, ...mysqlShop(shape)]) await client.query(statement);
      const [proofs, expected] = [crossProofs(shape, SCHEMA), []];
      for (const { mysql } of proofs)
        expected.push((await client.query(mysql))[0].map((row) => row.map(String)));
      const queries = proofs.map(({ postgres }) => postgres);
      const copying = {
        before: () => databases.empty(),
        rows: async () => confirmed(queries, expected, await ask(ends.to, queries)),
      };
      const peers = smoke ? [] : [await pgloader(ends), await sling(ends)];
      await tools.compare({
        title: `A first sync of ${describe(shape)}, MariaDB to PostgreSQL`,
        subject: { ...syncing(tools, from, ends.to), ...copying },
        peers: peers.map((peer) => ({ ...peer, ...copying })),
        atMost: 1,
        warmups: 0,
      });
    } finally {
      await client.query(`DROP DATABASE IF EXISTS ${SCHEMA}`);
      await client.end();
    }
  },

  async rows(tools, databases) {
    const rows = tools.size(400_000, 20);
    const shapes = [10 * rows, rows].map((count) => ({ ...usualShape(tools), rows: count }));
    await compareMemory(tools, databases, 'A first sync of ten times the rows', shapes);
    await compareThroughDuckdb(tools, databases);
  },

  tables(tools, databases) {
    const shapes = [tools.size(1000, 6), usualShape(tools).tables].map((tables) => ({ tables, rows: 200 }));
    return compareMemory(tools, databases, 'A first sync of many tables', shapes);
  },
};

/** The others do the work of `first` at other sizes. */
const SMOKE_PARTS = ['first', 'unchanged', 'mysql'];

export default {
  services: ['postgres', 'mariadb'],

  async run(tools) {
    const databases = new Databases(tools.env.MILLRACE_TEST_POSTGRES_URL);
    try {
      for (const [name, part] of Object.entries(PARTS)) {
        if (tools.isChosen(name, !tools.smoke || SMOKE_PARTS.includes(name))) await part(tools, databases);
      }
    } finally {
      await databases.drop();
    }
  },
};
