import { run, waitUntil } from '@millrace/e2e';
import pg from 'pg';
import { findProgram } from './postgres.js';

/** The peers' slot and publication. */
export const PEERS = 'bench_peers';

/** The rows of the last statement, as the server prints them. */
export async function ask(connectionString, ...statements) {
  const client = new pg.Client({ connectionString, types: { getTypeParser: () => String } });
  await client.connect();
  try {
    let result;
    for (const text of statements) result = await client.query({ text, rowMode: 'array' });
    return result.rows;
  } finally {
    await client.end();
  }
}

/** Makes databases on a server, and drops them all with their slots. */
export class Databases {
  #names = new Set();

  constructor(server) {
    this.server = server;
  }

  /** Gives its URL. */
  async create(name, template) {
    const [own, other] = [name, template].map((each) => `bench_${process.pid}_${each}`);
    this.#names.add(own);
    const copying = template ? `TEMPLATE ${other} STRATEGY file_copy` : '';
    await ask(
      this.server,
      `DROP DATABASE IF EXISTS ${own} WITH (FORCE)`,
      `CREATE DATABASE ${own} ${copying}`,
    );
    return Object.assign(new URL(this.server), { pathname: `/${own}` }).href;
  }

  async drop() {
    // A slot's sender outlasts its reader by a moment.
    for (const name of this.#names)
      await waitUntil(`${name} is dropped`, () =>
        ask(this.server, `DROP DATABASE IF EXISTS ${name} WITH (FORCE)`),
      );
  }
}

/** A database whose slots can be put back to where they were before a backlog, so that each run reads the same one. */
export class Source {
  constructor(url) {
    this.url = url;
  }

  async pgbench(args, env) {
    const found = await findProgram('pgbench');
    return run(found.program, [...args.map(String), this.url], { env: { ...found.env, ...env } });
  }

  /** Runs what makes a slot, and gives that slot's name. */
  async keepSlotOf(work) {
    const slots = async () =>
      (
        await ask(this.url, 'SELECT slot_name FROM pg_replication_slots WHERE database = current_database()')
      ).flat();
    const before = await slots();
    await work();
    const slot = (await slots()).find((name) => !before.includes(name));
    await ask(this.url, `SELECT pg_copy_logical_replication_slot('${slot}', '${slot}_kept')`);
    return slot;
  }

  async rewind(slot) {
    const named = `FROM pg_replication_slots WHERE slot_name = '${slot}'`;
    await waitUntil(
      'the slot is free',
      async () => (await ask(this.url, `SELECT ${named} AND active`)).length === 0,
    );
    await ask(
      this.url,
      `SELECT pg_drop_replication_slot(slot_name) ${named}`,
      `SELECT pg_copy_logical_replication_slot('${slot}_kept', '${slot}')`,
    );
  }
}
