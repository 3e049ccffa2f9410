import { messageOf, MillraceError } from '@millrace/core';
import { API, type Method, type Refusal } from './api.js';
import { Connection, Refused, type Address } from './connection.js';
import type { HiveOptions } from './options.js';

const MOST_IDLE = 4;

/** Hive compares column types by position, which forbids dropping a column. Lake formats go by ids. */
const ALLOW_COLUMN_CHANGES = { key: 'hive.metastore.disallow.incompatible.col.type.changes', value: 'false' };

export function refusalOf(error: unknown): Refusal | undefined {
  return error instanceof MillraceError && error.cause instanceof Refused ? error.cause.refusal : undefined;
}

/** Calls the first of the metastore's servers that answers. */
export class HiveClient {
  private readonly idle: Connection[] = [];
  private closed = false;

  constructor(readonly options: HiveOptions) {}

  /** For a call that does no harm when it is repeated. */
  async ask<Arguments, Result>(method: Method<Arguments, Result>, args: Arguments): Promise<Result> {
    for (let attempt = 1; ; attempt++) {
      const connection = await this.borrow();
      try {
        return await this.call(connection, method, args, 'CONNECTION_FAILED');
      } catch (error) {
        if ((error as Error).cause instanceof Refused || attempt === 2) throw error;
      }
    }
  }

  /** A call whose reply is lost is `COMMIT_OUTCOME_UNKNOWN`. */
  async change<Arguments, Result>(method: Method<Arguments, Result>, args: Arguments): Promise<Result> {
    return this.call(await this.borrow(), method, args, 'COMMIT_OUTCOME_UNKNOWN');
  }

  close(): void {
    this.closed = true;
    this.closeIdle();
  }

  private async call<Arguments, Result>(
    connection: Connection,
    method: Method<Arguments, Result>,
    args: Arguments,
    ifCutOff: 'CONNECTION_FAILED' | 'COMMIT_OUTCOME_UNKNOWN',
  ): Promise<Result> {
    try {
      return await connection.call(method, args);
    } catch (cause) {
      const reason = messageOf(cause);
      if (cause instanceof Refused) {
        const denied = /AccessControl|AccessDenied|permission denied|not authorized/i.test(reason);
        const message = `The Hive metastore refused ${method.name}: ${reason.split('\n')[0]}`;
        throw new MillraceError(denied ? 'PERMISSION_DENIED' : 'EXTERNAL_ERROR', message, { cause });
      }
      // What broke this one has probably broken the others.
      this.closeIdle();
      throw new MillraceError(ifCutOff, `The Hive metastore did not answer ${method.name}: ${reason}`, {
        cause,
      });
    } finally {
      if (connection.isOpen && !this.closed && this.idle.length < MOST_IDLE) this.idle.push(connection);
      else connection.close();
    }
  }

  private async borrow(): Promise<Connection> {
    for (let connection; (connection = this.idle.pop());) if (connection.isOpen) return connection;
    const faults: string[] = [];
    for (const address of this.options.addresses) {
      try {
        return await this.open(address);
      } catch (error) {
        faults.push(`${address.host}:${address.port} (${messageOf(error)})`);
      }
    }
    throw new MillraceError(
      'CONNECTION_FAILED',
      `No Hive metastore answers at ${faults.join(' or ')}. It must take plain Thrift, without Kerberos or TLS`,
    );
  }

  private async open(address: Address): Promise<Connection> {
    const connection = await Connection.open(address, this.options.timeout);
    const optional = (error: unknown): void => {
      if (!(error instanceof Refused)) throw error;
    };
    await connection.call(API.setUser, { user: this.options.user, groups: [] }).catch(optional);
    await connection.call(API.configure, ALLOW_COLUMN_CHANGES).catch(optional);
    return connection;
  }

  private closeIdle(): void {
    for (const connection of this.idle.splice(0)) connection.close();
  }
}
