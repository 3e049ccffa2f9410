import { setTimeout } from 'node:timers/promises';
import { ora } from './errors.js';

export type LockMode = 'EXCLUSIVE' | 'ROW EXCLUSIVE';

/** Oracle's table locks, which H2 lacks. A session holds them until its transaction ends. */
export class TableLocks {
  private held: { session: number; table: string; mode: LockMode }[] = [];

  async take(
    session: number,
    table: string,
    mode: LockMode,
    seconds: number,
    signal: AbortSignal,
  ): Promise<void> {
    const deadline = Date.now() + seconds * 1000;
    const blocked = (): boolean =>
      this.held.some(
        (lock) => lock.table === table && lock.session !== session && [mode, lock.mode].includes('EXCLUSIVE'),
      );
    while (blocked()) {
      if (signal.aborted) throw ora(1013, 'user requested cancel of current operation');
      if (Date.now() >= deadline)
        throw ora(54, 'resource busy and acquire with NOWAIT specified or timeout expired');
      await setTimeout(5);
    }
    this.held.push({ session, table, mode });
  }

  release(session: number): void {
    this.held = this.held.filter((lock) => lock.session !== session);
  }

  get tables(): string[] {
    return this.held.map(({ table }) => table);
  }
}
