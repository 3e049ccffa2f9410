import { randomUUID } from 'node:crypto';
import { LOCK_TIMEOUT, MillraceError, sleep, type StatementContext } from '@millrace/core';
import { listSuffixes } from '../io/file-system.js';
import { Lease } from '../io/lease.js';
import type { TableSite } from './table-format.js';

const WRITE_PATIENCE = 10 * 60_000;
const TURN_PATIENCE = 10_000;

export interface WriteNotice {
  /** It is part of the name of each file that the write makes. */
  readonly id: string;
  /** The oldest snapshot that the write may read, by its sequence number. */
  readonly holds: number;
}

/** Tells upkeep which files a write needs, deletes them if it fails, and queues writes that keep colliding. */
export class RunningWrite {
  private readonly paths = new Set<string>();
  private names = 0;
  private turn?: Lease;

  private constructor(
    readonly id: string,
    private readonly site: TableSite,
    private readonly context: StatementContext,
    private readonly lease: Lease,
  ) {}

  static async begin(site: TableSite, holds: number, context: StatementContext): Promise<RunningWrite> {
    const notice: WriteNotice = { id: randomUUID(), holds };
    const lease = await Lease.take(site.fileSystem, `${directory(site)}/write-${notice.id}`, notice);
    return new RunningWrite(notice.id, site, context, lease);
  }

  static async list(site: TableSite): Promise<WriteNotice[]> {
    const ids = await listSuffixes(site.fileSystem, directory(site), 'write-');
    const leases = await Promise.all(
      ids.map((id) =>
        Lease.read<WriteNotice>(site.fileSystem, `${directory(site)}/write-${id}`, WRITE_PATIENCE),
      ),
    );
    return leases.flatMap((lease) => (lease ? [lease.content] : []));
  }

  /** `<directory>/<prefix><uuid>-<n><suffix>`. The file is deleted at the end, unless `keep` came between. */
  newPath(directory: string, prefix: string, suffix = ''): string {
    const path = `${directory}/${prefix}${this.id}-${this.names++}${suffix}`;
    this.paths.add(path);
    return path;
  }

  /** The files that would be deleted if the write ended now. */
  pending(): string[] {
    return [...this.paths];
  }

  /** A commit names the files made so far, or may do so. */
  keep(): void {
    this.paths.clear();
  }

  async discard(paths: readonly string[]): Promise<void> {
    const own = paths.filter((path) => this.paths.delete(path));
    await Promise.allSettled(own.map((path) => this.site.fileSystem.delete(path)));
  }

  /** Makes other writers wait before they commit, until this write ends. */
  async takeTurn(): Promise<void> {
    while (!this.turn) {
      await this.awaitTurn();
      this.turn = await Lease.contest(this.site.fileSystem, `${directory(this.site)}/turn`);
    }
  }

  /** Waits while another writer has the turn. */
  async awaitTurn(): Promise<void> {
    const deadline = Date.now() + this.context.settings.get(LOCK_TIMEOUT);
    while (
      !this.turn &&
      (await Lease.read(this.site.fileSystem, `${directory(this.site)}/turn`, TURN_PATIENCE))
    ) {
      if (Date.now() > deadline) {
        const message = `Another writer still has its turn at ${this.site.label}. Try again, or raise 'lock-timeout'`;
        throw new MillraceError('LOCK_TIMEOUT', message);
      }
      await sleep(5 + Math.random() * 20, this.context.signal);
    }
  }

  async endTurn(): Promise<void> {
    await this.turn?.release();
    this.turn = undefined;
  }

  async end(): Promise<void> {
    await this.discard([...this.paths]);
    await Promise.all([this.endTurn(), this.lease.release()]);
  }
}

function directory(site: TableSite): string {
  return `${site.location}/_millrace/running`;
}
