import { randomUUID } from 'node:crypto';
import { messageOf, MillraceError } from '@millrace/core';
import type {
  BatchProgress,
  Connection,
  Endpoint,
  QueryResult,
  SqlColumn,
  TextRow,
} from '@millrace/jdbc-base';
import { cellOf, textOf } from './cells.js';
import { spelledDeletes } from './deletes.js';
import { ConnectionLost } from './errors.js';
import type { Replies, ResultSet } from './messages.js';
import { Transport } from './transport.js';

const FRAME_ROWS = 2000;
const ALL_ROWS = -1;
const CLOSE_TIMEOUT_MS = 2000;

export type MetadataRow = Readonly<Record<string, string | null>>;

/** A JDBC connection that the Query Server holds for us. It keeps changes back until they are committed. */
export class PhoenixConnection implements Connection {
  private readonly id = randomUUID();
  private readonly closed = new AbortController();
  private closing: Promise<void> | undefined;
  private lost = false;
  private prepared: { readonly sql: string; readonly statement: number } | undefined;

  private constructor(readonly transport: Transport) {}

  static async open(endpoint: Endpoint): Promise<PhoenixConnection> {
    const transport = await Transport.open(endpoint);
    const opened = new PhoenixConnection(transport);
    const [connection, signal] = [opened.id, AbortSignal.timeout(endpoint.connectTimeout)];
    try {
      await transport.call('OpenConnection', { connection }, signal);
      const properties = { autoCommit: false, hasAutoCommit: true };
      await transport.call('ConnectionSync', { connection, properties }, signal);
      return opened;
    } catch (error) {
      transport.close();
      if (!(error instanceof ConnectionLost)) throw error;
      const reason = signal.aborted ? `no answer in ${endpoint.connectTimeout} ms` : messageOf(error.cause);
      const message = `Could not connect to Phoenix at ${endpoint.address}: ${reason}`;
      throw new MillraceError('CONNECTION_FAILED', message, { cause: error.cause, retryable: true });
    }
  }

  get usable(): boolean {
    return !this.lost && !this.closing;
  }

  /** It takes no parameters: rows are written by `executeMany`, and filters hold constants. */
  async query(sql: string): Promise<QueryResult> {
    const result = await this.execute(sql);
    const rows = await this.allRows(result);
    if (result.frame) return { rows, count: 0 };
    await this.call('Commit');
    return { rows, count: Number(result.count.toString()) };
  }

  async *stream(sql: string): AsyncIterable<readonly TextRow[]> {
    yield* this.frames(await this.execute(sql));
  }

  /** One of JDBC's metadata queries. `schema` and `table` are LIKE patterns. */
  async metadata(
    kind: 'Schemas' | 'Tables' | 'Columns',
    schema?: string,
    table?: string,
  ): Promise<MetadataRow[]> {
    const patterns = { schema, table, hasSchema: schema !== undefined, hasTable: table !== undefined };
    const result = await this.call(kind, patterns);
    const labels = result.signature?.columns.map(({ label }) => label) ?? [];
    const rows = await this.allRows(result);
    return rows.map((row) => Object.fromEntries(labels.map((label, index) => [label, row[index] ?? null])));
  }

  /** Nothing reaches HBase before the commit, so only a failure of that leaves rows in doubt. */
  async executeMany(
    sql: string,
    columns: readonly SqlColumn[],
    rows: readonly TextRow[],
    progress: BatchProgress = { applied: 0, inDoubt: 0 },
  ): Promise<number> {
    progress.inDoubt = 0;
    try {
      await this.sendBatch(sql, columns, rows);
      progress.inDoubt = rows.length;
      await this.call('Commit');
      return rows.length;
    } catch (error) {
      // The server still holds the batch, and the next commit would apply it.
      this.lost = true;
      throw error;
    }
  }

  close(): Promise<void> {
    this.closed.abort();
    return (this.closing ??= this.transport
      .call('CloseConnection', { connection: this.id }, AbortSignal.timeout(CLOSE_TIMEOUT_MS))
      .catch(() => {})
      .then(() => this.transport.close()));
  }

  private async execute(sql: string): Promise<ResultSet> {
    const { statement } = await this.call('CreateStatement');
    try {
      const request = { statement, sql, maxRows: ALL_ROWS, frameRows: FRAME_ROWS };
      return (await this.call('PrepareAndExecute', request)).results[0]!;
    } catch (error) {
      await this.release(statement);
      throw error;
    }
  }

  private async sendBatch(
    sql: string,
    columns: readonly SqlColumn[],
    rows: readonly TextRow[],
  ): Promise<void> {
    const commands = spelledDeletes(sql, columns, rows);
    if (commands) {
      const { statement } = await this.call('CreateStatement');
      await this.call('PrepareAndExecuteBatch', { statement, commands });
      return this.release(statement);
    }
    const batches = rows.map((row) => ({
      parameters: columns.map(({ type }, index) => cellOf(row[index] ?? null, type)),
    }));
    await this.call('ExecuteBatch', { statement: await this.prepare(sql), batches });
  }

  private async prepare(sql: string): Promise<number> {
    if (this.prepared?.sql === sql) return this.prepared.statement;
    if (this.prepared) await this.release(this.prepared.statement);
    const { handle } = await this.call('Prepare', { sql, maxRows: ALL_ROWS });
    this.prepared = { sql, statement: handle.id };
    return handle.id;
  }

  private async allRows(result: ResultSet): Promise<TextRow[]> {
    const frames = [];
    for await (const rows of this.frames(result)) frames.push(rows);
    return frames.flat();
  }

  private async *frames({ statement, frame }: ResultSet): AsyncIterable<TextRow[]> {
    try {
      for (let offset = 0; frame;) {
        yield frame.rows.map(({ values }) => values.map(textOf));
        if (frame.done) return;
        offset += frame.rows.length;
        ({ frame } = await this.call('Fetch', {
          statement,
          offset,
          frameRows: FRAME_ROWS,
          oldFrameRows: FRAME_ROWS,
        }));
      }
    } finally {
      await this.release(statement);
    }
  }

  private async release(statement: number): Promise<void> {
    if (this.usable) await this.call('CloseStatement', { statement }).catch(() => {});
  }

  private async call<Name extends keyof Replies>(name: Name, fields: object = {}): Promise<Replies[Name]> {
    try {
      return await this.transport.call(name, { connection: this.id, ...fields }, this.closed.signal);
    } catch (error) {
      this.lost ||= error instanceof ConnectionLost;
      throw error;
    }
  }
}
