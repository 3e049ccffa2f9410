import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import { AGAIN, displayName, hasCode, MillraceError, withBackoff, type TableName } from '@millrace/core';
import { API, type LockState } from './api.js';
import { refusalOf, type HiveClient } from './client.js';

const [EXCLUSIVE, TABLE_LEVEL] = [3, 2];
const [ACQUIRED, WAITING] = [1, 2];
/** A request whose reply was lost may still be on its way, so its lock is looked for this many times. */
const MOST_LOOKS = 4;

/** The exclusive lock on a table's name that Paimon's and Iceberg's Hive catalogs take for a commit. */
export class TableLock {
  private renewed = Date.now();
  private timer?: NodeJS.Timeout;

  private constructor(
    private readonly client: HiveClient,
    private readonly name: TableName,
    private readonly id: bigint,
  ) {}

  /** `signal` ends only the wait. */
  static async during<T>(
    client: HiveClient,
    name: TableName,
    signal: AbortSignal,
    work: (lock: TableLock) => Promise<T>,
  ): Promise<T> {
    const { id, state } = await request(client, name);
    const lock = new TableLock(client, name, id);
    try {
      await lock.acquire(state, signal);
      return await work(lock);
    } finally {
      clearInterval(lock.timer);
      // A lock that cannot be given back lapses.
      await client.ask(API.unlock, { lock: { id } }).catch(() => undefined);
    }
  }

  /** Makes a change that is safe only while the lock is held. */
  async guard<T>(change: () => Promise<T>): Promise<T> {
    if (!(await this.isHeld())) throw this.lapsed();
    const result = await change();
    if (await this.isHeld()) return result;
    throw new MillraceError(
      'COMMIT_OUTCOME_UNKNOWN',
      `The metastore's lock on ${this.label} lapsed during a commit, which a rival may have overwritten. Repeat the statement with its run id, or look at the table`,
    );
  }

  private get label(): string {
    return displayName(this.name.schema, this.name.table);
  }

  private async acquire(state: number, signal: AbortSignal): Promise<void> {
    const { lockTimeout, heartbeat } = this.client.options;
    const deadline = Date.now() + lockTimeout;
    await withBackoff({ signal, initial: 20, longest: Math.min(1000, heartbeat) }, async (attempt) => {
      if (attempt > 1) {
        this.renewed = Date.now();
        ({ state } = await this.client
          .ask(API.checkLock, { lock: { id: this.id } })
          .catch((error: unknown) => {
            throw refusalOf(error) === 'missing' ? this.lapsed() : error;
          }));
      }
      return state === WAITING && Date.now() < deadline ? AGAIN : undefined;
    });
    if (state !== ACQUIRED) {
      const message = `Another writer has held the metastore's lock on ${this.label} for longer than 'metastore.lock-timeout'`;
      throw new MillraceError('LOCK_TIMEOUT', message);
    }
    this.timer = setInterval(() => void this.renew(), heartbeat).unref();
  }

  private async isHeld(): Promise<boolean> {
    return Date.now() - this.renewed < this.client.options.heartbeat || this.renew();
  }

  private async renew(): Promise<boolean> {
    const sent = Date.now();
    try {
      await this.client.ask(API.heartbeat, { lock: { id: this.id } });
      this.renewed = Math.max(this.renewed, sent);
      return true;
    } catch {
      return false;
    }
  }

  private lapsed(): MillraceError {
    const message = `Nothing was written to ${this.label}, because the metastore's lock on it lapsed`;
    return new MillraceError('WRITE_CONFLICT', message, { retryable: true });
  }
}

async function request(client: HiveClient, name: TableName): Promise<LockState> {
  const agent = `Millrace-${randomUUID()}`;
  const components = [{ ...name, type: EXCLUSIVE, level: TABLE_LEVEL }];
  try {
    return await client.change(API.lock, {
      request: { components, user: client.options.user, host: hostname(), agent },
    });
  } catch (cause) {
    if (!hasCode(cause, 'COMMIT_OUTCOME_UNKNOWN')) throw cause;
    // A lock whose id was lost would hold up every writer until it lapsed.
    return withBackoff<LockState>({ initial: 400 }, async (attempt) => {
      const { locks = [] } = await client.ask(API.showLocks, { request: name });
      const own = locks.find((lock) => lock.agent === agent);
      if (own) return { id: own.id, state: WAITING };
      if (attempt < MOST_LOOKS) return AGAIN;
      throw new MillraceError('CONNECTION_FAILED', cause.message, { cause, retryable: true });
    });
  }
}
