import type { Socket } from 'node:net';
import { MillraceError, quoteLiteral } from '@millrace/core';
import { Gate, type Guest, type Lending, type TextRow } from '@millrace/jdbc-base';
import type { Connection, ConnectionOptions, Pool, PoolConnection, QueryOptions } from 'mysql2';
import { VALUES, type Link, type SessionVariables } from './connect.js';
import { MysqlConnection } from './connection.js';

const UTF8MB4_GENERAL_CI = 45;
/** In the flags of a client, and in those of the server's status. */
const FOUND_ROWS = 2;
const IN_TRANSACTION = 1;

/** What our statements change beside `sessionOf`. The collation comes last, since it also sets a character set. */
const CHANGED = [
  ...['innodb_lock_wait_timeout', 'lock_wait_timeout', 'last_insert_id', 'foreign_key_checks'],
  ...['character_set_client', 'character_set_results', 'collation_connection'],
];
/** Turning autocommit on would commit the application's transaction, whose isolation level is its own too. */
const OUTSIDE_TRANSACTION = {
  autocommit: '1',
  transaction_isolation: "'READ-COMMITTED'",
  tx_isolation: "'READ-COMMITTED'",
};

/** The application's options could make a JavaScript value of these, and older drivers ignore a query's own. */
const READ_AS_TEXT = new Set(['LONGLONG', 'DECIMAL', 'NEWDECIMAL', 'DATE', 'DATETIME', 'TIMESTAMP', 'JSON']);
const QUERY_OPTIONS: Omit<QueryOptions, 'sql'> = {
  ...VALUES,
  nestTables: false,
  typeCast: (field, next) =>
    READ_AS_TEXT.has(field.type) || field.extendedFormat === 'json' ? field.string('utf8') : next(),
};

/** What mysql2 has beside its declared members. */
type Internals = Connection & {
  config: ConnectionOptions & { clientFlags: number };
  clientEncoding: string;
  readonly stream: Socket;
};

/** Kept from one loan of a client to the next, which saves each a query. */
const identities = new WeakMap<Connection, TextRow | undefined>();

export function lendingOf(session: SessionVariables): Lending<MysqlConnection, Connection> {
  const always = { ...session, information_schema_stats_expiry: '0' };
  return { ...CLIENTS, guest: (client, joins) => new MysqlGuest(client as Internals, joins, always) };
}

const CLIENTS: Omit<Lending<MysqlConnection, Connection>, 'guest'> = {
  driverName: 'mysql2',
  clientOf(given) {
    const client = 'addCommand' in given ? given : (given as { connection?: unknown }).connection;
    if (!(typeof client === 'object' && client && 'addCommand' in client)) return undefined;
    if ((client as unknown as Internals).config.clientFlags & FOUND_ROWS)
      return client as unknown as Connection;
    throw unfit('lacks the flag FOUND_ROWS, as it counts the rows that match');
  },
  poolOf(given) {
    const pool = ('promise' in given ? given : (given as { pool?: unknown }).pool) as
      Partial<Pool> | undefined;
    if (!pool?.getConnection || !pool.releaseConnection || !pool.promise) return undefined;
    return {
      take: () =>
        new Promise((resolve, reject) =>
          pool.getConnection!((error, client) => (error ? reject(error) : resolve(client))),
        ),
      giveBack: (client, isBroken) => (client as PoolConnection)[isBroken ? 'destroy' : 'release'](),
    };
  },
  hangUp(client) {
    client.on('error', () => {}).destroy();
    (client as Internals).stream.destroy();
  },
};

class MysqlGuest implements Guest<MysqlConnection> {
  readonly connection: MysqlConnection;
  private readonly gate: Gate;
  private driverState: Pick<Internals, 'config' | 'clientEncoding'> | undefined;
  /** The statement that puts the session's variables back. */
  private restore: string | undefined;
  private stopListening = (): void => {};

  constructor(
    private readonly client: Internals,
    private readonly joins: boolean,
    /** Each is set only if the server has it. */
    private readonly always: SessionVariables,
  ) {
    this.gate = new Gate(client, ['addCommand'], () => true);
    this.connection = this.newConnection();
    this.connection.identity = identities.get(client);
  }

  async enter(): Promise<boolean> {
    const { client, connection, joins } = this;
    this.gate.close();
    this.stopListening = connection.listen();
    // Its reply also shows that the application's own queries are through.
    const { status = 0 } = await connection.send('DO 0');
    const wasInTransaction = (status & IN_TRANSACTION) !== 0;
    if (wasInTransaction && !joins) return true;

    const found = await this.variables();
    if (joins && !wasInTransaction && found.get('autocommit') === 'ON') return false;
    // The driver encodes a query by these. Some versions share one `config` among a pool's connections.
    const { config, clientEncoding } = client;
    this.driverState = { config, clientEncoding };
    client.config = Object.create(
      Object.getPrototypeOf(config) as object,
      Object.getOwnPropertyDescriptors(config),
    ) as typeof config;
    client.config.charsetNumber = UTF8MB4_GENERAL_CI;
    client.clientEncoding = 'utf8';

    // MySQL refuses this one inside a transaction, even where it would stay as it is.
    if (found.get('explicit_defaults_for_timestamp') === 'ON')
      found.delete('explicit_defaults_for_timestamp');
    const ours = Object.entries({ ...this.always, ...(!joins && OUTSIDE_TRANSACTION) }).filter(([name]) =>
      found.has(name),
    );
    const theirs = [...ours.map(([name]) => name), ...CHANGED].map((name) => [
      name,
      constantOf(name, found.get(name)!),
    ]);
    const assignments = (pairs: string[][]): string =>
      pairs.map((pair) => `@@SESSION.${pair.join(' = ')}`).join(', ');
    this.restore = `SET ${assignments(theirs)}`;
    await connection.send(`SET NAMES utf8mb4, ${assignments(ours)}`);
    const [packetBytes, database, version] = (
      await connection.send('SELECT @@max_allowed_packet, DATABASE(), VERSION()')
    ).rows[0]!;
    connection.packetBytes = Number(packetBytes);
    connection.isMariadb = version!.includes('MariaDB');
    connection.database = database ?? undefined;
    connection.inTransaction = joins;
    return joins;
  }

  async leave(statements: readonly string[]): Promise<void> {
    const { client, restore, driverState } = this;
    const connection = this.newConnection();
    const stopListening = connection.listen();
    [this.restore, this.driverState] = [undefined, undefined];
    identities.set(client, this.connection.identity);
    // A scan that was cut off may have paused it.
    client.resume();
    try {
      try {
        for (const sql of statements) await connection.send(sql);
      } finally {
        await this.connection.clearUp(connection);
        const { status = 0 } = restore ? await connection.send(restore) : {};
        if (!this.joins && status & IN_TRANSACTION) await connection.close();
      }
      if (!connection.usable || this.connection.hasChosenDatabase)
        throw new Error('The session cannot be restored');
    } finally {
      Object.assign(client, driverState);
      stopListening();
      this.stopListening();
      this.gate.open();
    }
  }

  private async variables(): Promise<Map<string, string>> {
    const names = [...CHANGED, ...Object.keys({ ...this.always, ...OUTSIDE_TRANSACTION }), 'version'].map(
      (name) => `'${name}'`,
    );
    const { rows } = await this.connection.send(
      `SHOW SESSION VARIABLES WHERE Variable_name IN (${names.join(', ')})`,
    );
    // With character_set_results = binary they come as bytes.
    const text = (cell = ''): string =>
      cell.startsWith('\\x') ? Buffer.from(cell.slice(2), 'hex').toString() : cell;
    const found = new Map(rows.map(([name, value]) => [text(name!), text(value ?? '')]));
    // `version` sorts last, so without it the list was cut short, and we could not restore what is missing.
    if (found.has('version')) return found;
    throw unfit(`has a sql_select_limit of ${rows.length}`);
  }

  private newConnection(): MysqlConnection {
    const { client } = this;
    const { host = 'localhost', port = 3306, socketPath: socket } = client.config;
    const query = (sql: string, callback?: never): unknown => this.submit(sql, callback);
    const link: Link = { client, socket: client.stream, lent: { query, joins: this.joins } as Link['lent'] };
    return new MysqlConnection(link, { host, port, socket, database: undefined }, () =>
      openLike(client.config),
    );
  }

  /** The application's own formatter would take a `:word` in one of our values for a parameter. */
  private submit(sql: string, callback?: never): unknown {
    const { config } = this.client;
    const { queryFormat, namedPlaceholders } = config;
    Object.assign(config, { queryFormat: undefined, namedPlaceholders: false });
    try {
      return this.gate.pass(() => this.client.query({ ...QUERY_OPTIONS, sql }, callback));
    } finally {
      Object.assign(config, { queryFormat, namedPlaceholders });
    }
  }
}

function unfit(what: string): MillraceError {
  return new MillraceError('INVALID_CONFIG', `Millrace cannot use a connection of mysql2 that ${what}`);
}

/** The values are numbers, and names that hold no backslash. */
function constantOf(name: string, value: string): string {
  if (name === 'character_set_results' && value === '') return 'NULL';
  return /^\d+$/.test(value) ? value : quoteLiteral(value);
}

/** A connection for KILL QUERY, since the pool may have none to spare. */
async function openLike(config: ConnectionOptions): Promise<Link> {
  const { createConnection } = await import('mysql2');
  const { host, port, socketPath, localAddress, user, password, ssl, authPlugins, connectTimeout } = config;
  const stream: unknown = typeof config.stream === 'function' ? config.stream : undefined;
  const options = {
    host,
    port,
    socketPath,
    localAddress,
    user,
    password,
    ssl,
    authPlugins,
    connectTimeout,
    stream,
  };
  const client = createConnection(options) as Internals;
  return new Promise((resolve, reject) => {
    client.once('connect', () => resolve({ client, socket: client.stream })).on('error', reject);
  });
}
