import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, beforeEach } from '@jest/globals';
import { mysql } from '@millrace/connector-mysql';
import { postgres } from '@millrace/connector-postgres';
import type { Connector } from '@millrace/core';
import { createEngine, type Engine, type SettingValues } from '@millrace/engine';
import { tableStore } from '@millrace/table-store';
import { scratchDatabase } from '../../support/scratch-database.js';
import { Client, unique } from '../mysql/server.js';

export const CONTINUOUS = { 'execution.checkpointing.interval': '20 ms', 'pipeline.name': 'j' };

/** Too large and too random to be stored in its row, so an update that leaves it alone does not log it. */
export const LARGE = "(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 300) n)";

/** Catalogs `pg`, `my` and `lake`. Each test finds them empty. */
export function useDatabases() {
  const engines: Engine[] = [];
  const home = unique('changes');
  const myUrl = () =>
    Object.assign(new URL(process.env.MILLRACE_TEST_BINLOG_URL!), { pathname: `/${home}` }).href;
  let [scratch, my, warehouse] = [] as unknown as [
    Awaited<ReturnType<typeof scratchDatabase>>,
    Client,
    string,
  ];

  const self = {
    home,
    db: undefined! as Engine,
    pgUrl: () => scratch.url,
    lake: () => tableStore({ warehouse }),
    psql: (sql: string) => scratch.client.query(sql),
    mysql: (sql: string) => my.rows(sql),
    rows: async (sql: string) =>
      (await scratch.rows(sql)).map((row) => row.map((cell) => cell ?? 'NULL').join('|')),
    /** The database's slots and publications. */
    held: () =>
      self.rows(`SELECT slot_name::text FROM pg_replication_slots WHERE database = current_database()
        UNION ALL SELECT pubname FROM pg_publication`),
    async engine(catalogs: Record<string, Connector>) {
      return engines[engines.push(await createEngine({ catalogs })) - 1]!;
    },
    /** Runs a job until it has caught up, and gives its warnings. */
    async catchUp(sql: string, settings: SettingValues = {}, db = self.db) {
      return (
        await db.execute(sql, { settings: { ...CONTINUOUS, 'execution.stop-when-idle': true, ...settings } })
      ).warnings!.filter((warning) => !warning.includes('max_slot_wal_keep_size'));
    },
    /** A running job. `settled` waits until it has had all that was committed before. */
    start(sql: string, settings: SettingValues = {}, db = self.db) {
      const stop = new AbortController();
      let [asOf, lastLag, wake] = [[0, 0, 0], -1, () => {}];
      const ended = db
        .execute(sql, {
          settings: { ...CONTINUOUS, ...settings },
          signal: stop.signal,
          onProgress({ lag, isCopying }) {
            if (lag === undefined || isCopying) return;
            // Only a job that has caught up again keeps its lag from growing.
            const hasGrown = lag > lastLag;
            lastLag = lag;
            if (hasGrown) return;
            asOf = [Date.now() - lag, asOf[0], asOf[1]];
            wake();
          },
        })
        .catch((error) => error);
      return {
        ended,
        stop: () => (stop.abort(), ended),
        settled(since = Date.now()) {
          const caughtUp = new Promise<void>(
            (resolve) => (wake = () => void (asOf[2] > since && asOf[1] > asOf[2] && resolve())),
          );
          return Promise.race([caughtUp, ended.then((error) => Promise.reject(error))]);
        },
      };
    },
  };

  beforeAll(async () => {
    scratch = await scratchDatabase();
    my = await Client.connect(process.env.MILLRACE_TEST_BINLOG_URL!);
  });
  beforeEach(async () => {
    warehouse = mkdtempSync(join(tmpdir(), 'millrace-changes-'));
    await my.rows(`CREATE DATABASE ${home}; USE ${home}`);
    self.db = await self.engine({
      pg: postgres({ url: scratch.url }),
      my: mysql({ url: myUrl() }),
      lake: self.lake(),
    });
  });
  afterEach(async () => {
    for (const engine of engines.splice(0)) await engine.close();
    const slots = 'FROM pg_replication_slots WHERE database = current_database()';
    await self.psql(
      `SELECT pg_terminate_backend(active_pid, 5000) ${slots}; SELECT pg_drop_replication_slot(slot_name) ${slots}`,
    );
    for (const name of await self.held()) await self.psql(`DROP PUBLICATION ${name}`);
    for (const name of await self.rows(
      "SELECT quote_ident(nspname) FROM pg_namespace WHERE nspname !~ '^(pg_|information)'",
    ))
      await self.psql(`DROP SCHEMA ${name} CASCADE`);
    await self.psql('CREATE SCHEMA public');
    await my.rows(`DROP DATABASE ${home}`);
    rmSync(warehouse, { recursive: true });
  });
  afterAll(() => Promise.all([scratch.drop(), my.close()]));
  return self;
}
