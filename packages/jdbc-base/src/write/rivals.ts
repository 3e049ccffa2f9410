import { MillraceError, type WriteCounts } from '@millrace/core';
import { BACK_TO_SAVEPOINT, SAVEPOINT } from '../connection/savepoint.js';
import type { Session } from '../connection/session.js';
import { hasCode } from '../util/errors.js';
import type { ChangeSet } from './change-set.js';

export interface Race {
  readonly session: Session;
  readonly changes: ChangeSet;
  /** How many rows are to be updated or deleted. */
  readonly expected: number;
  readonly tableName: string;
  lockTable(): Promise<boolean>;
}

/**
 * Applies changes to rows that were read without locks. A versioned row id finds no row that a rival has
 * changed, so the count comes out short. But so it does when a trigger or a policy skips a row.
 */
export async function applyOptimistically(race: Race): Promise<WriteCounts> {
  const { session, changes, expected } = race;
  const conflict = new MillraceError(
    'WRITE_CONFLICT',
    `Another writer changed rows of ${race.tableName} after this statement had read them. Nothing was changed`,
    { retryable: true },
  );
  await session.query(SAVEPOINT);
  let failure: MillraceError | undefined;
  try {
    const counts = await changes.apply(false);
    const missed = expected - counts.updated - counts.deleted;
    // Skipped rows are still there, just as they were.
    if (missed === 0 || missed === (await changes.countUnchanged?.())) return counts;
  } catch (error) {
    // A delete that missed its row can be why an insert collides.
    if (!hasCode(error, 'CONSTRAINT_VIOLATION') || !changes.countUnchanged) throw error;
    failure = error;
  }

  await session.query(BACK_TO_SAVEPOINT);
  if ((await changes.countUnchanged?.()) !== expected) throw conflict;
  if (failure) throw failure;
  // No rival: the statement's own triggers changed those rows. With rivals shut out, counts need no check.
  if (!(await race.lockTable()) || (await changes.countUnchanged?.()) !== expected) throw conflict;
  return changes.apply(true);
}
