import { MillraceError, NO_CHANGES, type Branch, type WriteCounts } from '@millrace/core';
import type { BatchProgress } from '../dialect/driver.js';
import { plus } from './change-set.js';

/** Counts what batches have applied, so that a write which cannot be rolled back can say how far it got. */
export class Tally {
  counts: WriteCounts = NO_CHANGES;
  private readonly halves = { arrival: 0, departure: 0 };
  private inDoubt = 0;

  async record(
    action: Branch['action'],
    half: 'arrival' | 'departure' | undefined,
    send: (progress: BatchProgress) => Promise<number>,
  ): Promise<void> {
    const progress = { applied: 0, inDoubt: 0 };
    try {
      Object.assign(progress, { applied: await send(progress), inDoubt: 0 });
    } finally {
      this.inDoubt = progress.inDoubt;
      if (half) this.halves[half] += progress.applied;
      if (half !== 'departure') this.counts = plus(this.counts, action, progress.applied);
    }
  }

  /** Once anything may have been applied it is not retryable, as a second run would apply that again. */
  explain({ code, message, cause, retryable }: MillraceError): MillraceError {
    const { inserted, updated, deleted } = this.counts;
    const { arrival, departure } = this.halves;
    const failure = message.replace(/\.$/, '');
    if (inserted + updated + deleted + departure + this.inDoubt === 0) {
      return new MillraceError(code, `${failure}. Nothing was applied`, { cause, retryable });
    }
    const doubt = this.inDoubt > 0 ? `, and up to ${this.inDoubt} more changes may have been` : '';
    const moving =
      arrival === departure
        ? ''
        : `. Of the rows whose key changes, ${arrival} were stored under the new key and ${departure} removed from the old`;
    const applied = `${deleted} deletes, ${updated} updates and ${inserted} inserts were applied`;
    return new MillraceError(code, `${failure}. The write is not atomic: ${applied}${doubt}${moving}`, {
      cause,
    });
  }
}
