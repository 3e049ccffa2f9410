import { randomBytes } from 'node:crypto';
import { afterAll, afterEach, beforeAll } from '@jest/globals';
import { oracle } from '@millrace/connector-oracle';
import { createEngine, type Engine } from '@millrace/engine';
import oracledb from 'oracledb';
import type { Instance } from '../../doubles/oracle/instance.js';

const classpath = process.env.MILLRACE_TEST_H2_CLASSPATH;
const adminUrl = classpath
  ? 'oracle://system:millrace@127.0.0.1:1521/standin'
  : process.env.MILLRACE_TEST_ORACLE_URL!;

export const isWireDouble = adminUrl === process.env.MILLRACE_TEST_ORACLE_WIRE_URL;

export const unique = (prefix: string) => `${prefix}_${randomBytes(4).toString('hex')}`.toUpperCase();

/** A plain session that does not go through Millrace. It commits only when it is told to. */
export class Client {
  private constructor(readonly raw: oracledb.Connection) {}

  static async connect(url: string) {
    const { username, password, host, pathname } = new URL(url);
    const login = { user: decodeURIComponent(username), password: decodeURIComponent(password) };
    return new Client(await oracledb.getConnection({ ...login, connectString: host + pathname }));
  }

  /** Each row as its values joined by `|`. */
  async rows(sql: string, autoCommit = false) {
    const { rows = [] } = await this.raw.execute<unknown[]>(sql, [], {
      outFormat: oracledb.OUT_FORMAT_ARRAY,
      autoCommit,
      fetchTypeHandler: ({ dbType }) =>
        dbType === oracledb.DB_TYPE_NUMBER ? { type: oracledb.DB_TYPE_VARCHAR } : undefined,
    });
    return rows.map((row) => row.map((cell) => cell ?? 'NULL').join('|'));
  }
}

/**
 * A user of its own for one test file: on the stand-in in the suite `oracle`, and on the real server in
 * `oracle-server`. Nothing differs between them but what `oracledb.getConnection` gives.
 */
export function useOracle(characterSet?: string) {
  const schema = unique('MR');
  const urlOf = (user: string) =>
    Object.assign(new URL(adminUrl), { username: user, password: 'millrace' }).href;
  const original = oracledb.getConnection;
  const users: string[] = [];
  const opened: { close(): Promise<void> }[] = [];
  let [standIn, admin, owner]: [Instance?, Client?, Client?] = [];

  const server = {
    schema,
    url: urlOf(schema),
    /** What Millrace has sent since the test began. */
    sent: [] as string[],
    /** Is awaited before each statement. */
    before: undefined as ((sql: string) => Promise<unknown> | undefined) | undefined,
    /** Replaces Millrace's next COMMIT. */
    onCommit: undefined as
      ((commit: () => Promise<void>, raw: oracledb.Connection) => Promise<void>) | undefined,
    async sql(...statements: string[]) {
      let rows: string[] = [];
      for (const statement of statements) rows = await owner!.rows(statement, true);
      return rows;
    },
    async newUser(name: string, privileges: string) {
      users.push(name);
      await admin!.rows(`CREATE USER ${name} IDENTIFIED BY millrace`);
      await admin!.rows(`GRANT ${privileges} TO ${name}`);
      return urlOf(name);
    },
    async rival() {
      const client = await Client.connect(server.url);
      opened.push(client.raw);
      return client;
    },
    /** Its catalog is `ora`. */
    async engine(options = {}, settings = {}): Promise<Engine> {
      const engine = await createEngine({
        catalogs: { ora: oracle({ url: server.url, ...options }) },
        settings,
      });
      opened.push(engine);
      return engine;
    },
    /** Staging tables, and on the stand-in, the locks of open transactions. */
    async leftovers() {
      const tables = await server.sql(`SELECT table_name FROM all_tables WHERE owner = '${schema}'`);
      return [...tables.filter((name) => /^MILLRACE_\w{16}_/.test(name)), ...(standIn?.locks.tables ?? [])];
    },
    /** Splits need statistics, and an SCN that is some seconds younger than the table. */
    async prepareForSplits(table: string) {
      if (standIn) return;
      await admin!.rows(`GRANT SELECT ANY DICTIONARY TO ${schema}`);
      await server.sql(`BEGIN DBMS_STATS.GATHER_TABLE_STATS(USER, '${table}'); DBMS_SESSION.SLEEP(10); END;`);
    },
  };

  function watched(raw: any) {
    for (const method of ['execute', 'executeMany']) {
      const proceed = raw[method].bind(raw);
      raw[method] = (sql: string, ...rest: unknown[]) => {
        server.sent.push(sql);
        return server.before?.(sql)?.then(() => proceed(sql, ...rest)) ?? proceed(sql, ...rest);
      };
    }
    const commit = raw.commit.bind(raw);
    raw.commit = () => {
      const { onCommit } = server;
      server.onCommit = undefined;
      return onCommit ? onCommit(commit, raw) : commit();
    };
    return raw;
  }

  beforeAll(async () => {
    if (classpath) {
      const { Instance } = await import('../../doubles/oracle/instance.js');
      standIn = await Instance.start(classpath, characterSet);
    }
    const connect = standIn ? standIn.getConnection.bind(standIn) : original;
    oracledb.getConnection = (async (attributes: any) => watched(await connect(attributes))) as any;
    admin = await Client.connect(adminUrl);
    await server.newUser(schema, 'CREATE SESSION, CREATE TABLE, CREATE VIEW, UNLIMITED TABLESPACE');
    await admin.rows(`GRANT EXECUTE ON SYS.DBMS_LOCK TO ${schema}`);
    owner = await Client.connect(server.url);
  });
  afterEach(async () => {
    for (const each of opened.splice(0)) await each.close();
    [server.sent, server.onCommit, server.before] = [[], undefined, undefined];
  });
  afterAll(async () => {
    try {
      await owner?.raw.close();
      for (const user of users) await admin!.rows(`DROP USER ${user} CASCADE`);
      await admin?.raw.close();
    } finally {
      await standIn?.stop();
      oracledb.getConnection = original;
    }
  });
  return server;
}
