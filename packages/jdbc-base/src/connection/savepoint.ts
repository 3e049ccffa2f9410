import type { Dialect } from '../dialect/dialect.js';
import type { Session } from './session.js';

export const SAVEPOINT = 'SAVEPOINT millrace';
export const BACK_TO_SAVEPOINT = `ROLLBACK TO ${SAVEPOINT}`;

/** Undoes work that fails, and leaves the transaction usable. Such calls must not overlap on a session. */
export async function undoable<T>(dialect: Dialect, session: Session, work: () => Promise<T>): Promise<T> {
  await session.query(SAVEPOINT);
  let result: T;
  try {
    result = await work();
  } catch (error) {
    await session.query(BACK_TO_SAVEPOINT).catch(() => session.spoil());
    throw error;
  }
  if (!dialect.transactions?.keepsSavepoints) await session.query(`RELEASE ${SAVEPOINT}`);
  return result;
}
