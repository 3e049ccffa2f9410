import { randomBytes } from 'node:crypto';
import { connect } from 'node:net';
import type { Duplex } from 'node:stream';
import { unlessAborted } from '@millrace/core';
import {
  inTime,
  type Connection,
  type Parameter,
  type QueryResult,
  type TextRow,
  type Timeouts,
} from '@millrace/jdbc-base';
import type { Client, QueryArrayResult } from 'pg';
import { quoteText, setLockTimeout } from '../sql.js';
import { copyIn } from './copy-in.js';
import { blameParameter, ConnectionLost, isClientGone, isFatal, isServerError } from './errors.js';
import { CopyOut, RowsOut, type Download, type Sender } from './exchange.js';
import { addressOf, socketPathOf, type Address } from './server.js';

const CANCEL_REQUEST = 80_877_102;
/** The session has been reset or swapped. */
const NO_SUCH_STATEMENT = '26000';
const GOODBYE_MS = 1000;

/** They fix the text form of values, whatever the server and the role have as defaults. */
export const OUTPUT_SETTINGS: readonly (readonly [string, string])[] = Object.entries({
  TimeZone: 'UTC',
  DateStyle: 'ISO',
  IntervalStyle: 'postgres',
  bytea_output: 'hex',
  extra_float_digits: '3',
});
const SET_OUTPUT = OUTPUT_SETTINGS.map(([name, value]) => `SET LOCAL ${name} TO '${value}';`).join(' ');
export const OUTPUT_NAMES: readonly string[] = OUTPUT_SETTINGS.map(([name]) => name);

/** Given with each query, so that the application's parsers see none of our values. */
export const AS_TEXT = {
  getTypeParser:
    () =>
    (text: string): string =>
      text,
};

/** What `pg` has beside its declared members, in every version 8. */
export type Internals = Client & {
  readonly processID: number;
  readonly secretKey: number;
  readonly readyForQuery?: boolean;
  readonly pipeline?: boolean;
  binary?: boolean;
  readonly connectionParameters: { query_timeout?: unknown };
};

/** Depends on no state in the server's session, so a pooler may hand each transaction to another backend. */
export class PostgresConnection implements Connection {
  /** It is in a transaction that must outlive an abandoned read. */
  inTransaction = false;
  /** Those of the statement that holds it. */
  timeouts: Timeouts | undefined;
  /** Opens each statement, so that pg_stat_activity shows whose it is. Behind a pooler, no process id would. */
  readonly tag: string = `/* millrace ${randomBytes(8).toString('hex')} */ `;
  /** A COPY is waiting for its source, and not for the server. */
  private awaitsSource = false;
  /** A name for each query of `sendOften`, which no other client's can have. */
  private readonly planNames = new Map<string, string>();
  private keepsPlans: boolean | undefined;
  private closing: Promise<void> | undefined;
  private loss: ConnectionLost | undefined;
  /** Ends our calls on a lent client, whose socket is not ours to close. */
  private readonly givenUp = new AbortController();
  private readonly cancels = new Set<Promise<void>>();
  /** Defaults and triggers later in the transaction must see the zone that they would see without our read. */
  private resetOutput = OUTPUT_NAMES.map((name) => `SET LOCAL ${name} TO DEFAULT;`).join(' ');

  /** With `lent`, the client is the application's: queries go through that, and its owner reports errors to `lose`. */
  constructor(
    private readonly client: Internals,
    private readonly server: Address,
    private readonly lent?: Sender,
  ) {
    if (!lent) client.on('error', (error) => this.lose(error));
  }

  get usable(): boolean {
    return !this.loss;
  }

  get processId(): number {
    return this.client.processID;
  }

  /** As `Liveness.waitingOn`. */
  get waitingOn(): Duplex | undefined {
    const { stream } = this.client.connection;
    return this.client.readyForQuery || stream.isPaused() || this.awaitsSource ? undefined : stream;
  }

  /** Limits the lock waits of the statements after it in one message. A transaction has set its own limit. */
  get lockLimit(): string {
    return this.inTransaction || !this.timeouts ? '' : `${setLockTimeout(this.timeouts.lock)}; `;
  }

  /** Takes the session's own values of `OUTPUT_NAMES`, to which each read then goes back. */
  keepOutputSettings(values: readonly string[]): void {
    this.resetOutput = OUTPUT_NAMES.map(
      (name, index) => `SET LOCAL ${name} TO ${quoteText(values[index]!)};`,
    ).join(' ');
  }

  /** Keeps the first cause, which is the server's reason. After it `pg` only says that the client is broken. */
  lose(cause: unknown): ConnectionLost {
    return (this.loss ??= new ConnectionLost(addressOf(this.server), cause));
  }

  /** Without parameters it may be several statements, and the last one's result counts. */
  async query(sql: string, parameters: readonly Parameter[] = []): Promise<QueryResult> {
    try {
      return await this.send(
        sql,
        parameters.map(({ text }) => text),
      );
    } catch (error) {
      throw blameParameter(error, parameters);
    }
  }

  async send(
    sql: string,
    values: readonly (string | null)[] = [],
    name?: string,
  ): Promise<QueryResult & Pick<QueryArrayResult, 'command' | 'fields'>> {
    try {
      const text = this.tag + sql;
      const sent = this.sender.query({ name, text, values: [...values], rowMode: 'array', types: AS_TEXT });
      const results = await (this.lent ? unlessAborted(sent, this.givenUp.signal) : sent);
      const { rows, rowCount, command, fields } = [results].flat().at(-1) as QueryArrayResult<
        (string | null)[]
      >;
      return { rows, count: rowCount ?? 0, command, fields };
    } catch (error) {
      throw this.noted(error);
    }
  }

  /**
   * For a query that takes longer to plan than to run. From its second time on the session keeps its plan, unless that
   * session is the application's, or a pooler could swap it for another.
   */
  async sendOften(sql: string, values: readonly string[]): Promise<QueryResult> {
    const name = this.planNames.get(sql);
    if (!name) this.planNames.set(sql, `millrace_${randomBytes(8).toString('hex')}`);
    if (!name || this.lent || this.inTransaction) return this.send(sql, values);
    this.keepsPlans ??= (await this.send('SELECT pg_backend_pid()')).rows[0]![0] === String(this.processId);
    try {
      return await this.send(sql, values, this.keepsPlans ? name : undefined);
    } catch (error) {
      if (!isServerError(error) || error.code !== NO_SUCH_STATEMENT) throw error;
      this.keepsPlans = false;
      return this.send(sql, values);
    }
  }

  /** For our own queries that lock a table. The values are written in, as several statements can have no parameters. */
  sendWithLockLimit(sql: string, values: readonly string[] = []): Promise<QueryResult> {
    const text = values.length > 0 ? sql.replace(/\$(\d)/g, (_, n) => quoteText(values[n - 1]!)) : sql;
    return this.send(this.lockLimit + text);
  }

  stream(sql: string): AsyncIterable<readonly TextRow[]> {
    return this.rows(sql);
  }

  rows(sql: string, guard?: string): AsyncIterable<readonly TextRow[]> {
    return this.download(new RowsOut(this.readingMessage(sql, guard)));
  }

  copyOut(sql: string, guard?: string, options = 'FORMAT csv'): AsyncIterable<Uint8Array> {
    return this.download(new CopyOut(this.readingMessage(`COPY (${sql}) TO STDOUT (${options})`, guard)));
  }

  async copyIn(
    table: string,
    columns: string,
    bytes: AsyncIterable<Uint8Array>,
    options = 'FORMAT csv',
  ): Promise<number> {
    try {
      const sql = `${this.tag}COPY ${table} (${columns}) FROM STDIN (${options})`;
      return await copyIn(this.sender, sql, this.notingWaits(bytes), this.givenUp.signal);
    } catch (error) {
      throw this.noted(error);
    }
  }

  /** The protocol's own request, which needs no login and passes through poolers. */
  cancel(): Promise<void> {
    const { processID, secretKey } = this.client;
    const request = Buffer.alloc(16);
    [request.length, CANCEL_REQUEST, processID, secretKey].forEach((word, index) =>
      request.writeInt32BE(word, index * 4),
    );
    const path = socketPathOf(this.server);
    const socket = connect(path ? { path } : { host: this.server.host, port: this.server.port });
    socket
      .setTimeout(GOODBYE_MS, () => socket.destroy())
      .on('error', () => {})
      .resume()
      .write(request);
    const sent = new Promise<void>((resolve) => socket.once('close', () => resolve()));
    this.cancels.add(sent);
    return sent.finally(() => this.cancels.delete(sent));
  }

  close(): Promise<void> {
    const loss = this.lose('it was closed');
    return (this.closing ??= this.lent ? this.giveUp(loss) : this.end());
  }

  private get sender(): Sender {
    if (this.loss) throw this.loss;
    return this.lent ?? this.client;
  }

  private async end(): Promise<void> {
    if (!(await inTime(this.client.end(), GOODBYE_MS))) this.client.connection.stream.destroy();
  }

  /** A request to cancel that is still on its way would hit the client's next query. */
  private async giveUp(loss: ConnectionLost): Promise<void> {
    this.givenUp.abort(loss);
    await Promise.all(this.cancels);
  }

  /** Several statements in one message are a transaction of their own, so SET LOCAL works outside one too. */
  private readingMessage(sql: string, guard: string | undefined): string {
    const read = `${SET_OUTPUT} ${guard ?? ''}; ${sql};`;
    if (this.inTransaction) return `${this.tag}${read} ${this.resetOutput}`;
    // Under a stricter default, the whole transaction would keep the snapshot from before the guard's wait.
    const isolation = guard ? 'SET TRANSACTION ISOLATION LEVEL READ COMMITTED; ' : '';
    return this.tag + this.lockLimit + isolation + read;
  }

  private async *notingWaits(source: AsyncIterable<Uint8Array>): AsyncIterable<Uint8Array> {
    try {
      this.awaitsSource = true;
      for await (const chunk of source) {
        this.awaitsSource = false;
        yield chunk;
        this.awaitsSource = true;
      }
    } finally {
      this.awaitsSource = false;
    }
  }

  private async *download<Item>(download: Download<Item>): AsyncIterable<Item> {
    const giveUp = (): void => download.giveUp(this.loss!);
    this.givenUp.signal.addEventListener('abort', giveUp);
    try {
      yield* download.read(this.sender, async () => (this.inTransaction ? undefined : this.close()));
    } catch (error) {
      throw this.noted(error);
    } finally {
      this.givenUp.signal.removeEventListener('abort', giveUp);
    }
  }

  private noted(error: unknown): unknown {
    if (isClientGone(error)) return this.lose('it had ended before it was lent');
    if (!isServerError(error)) return this.loss ?? error;
    // The socket's end may be noticed before the server's last words are handed on.
    return isFatal(error) ? (this.loss = new ConnectionLost(addressOf(this.server), error)) : error;
  }
}
