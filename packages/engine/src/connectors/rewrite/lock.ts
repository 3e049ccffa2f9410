import { backoff, LOCK_TIMEOUT, MillraceError, sleep, type StatementContext } from '@millrace/core';

/** Tries again until `take` succeeds or `lock-timeout` has passed. */
export async function waitForLock(
  label: string,
  context: StatementContext,
  take: () => Promise<boolean> | boolean,
  advice = '',
): Promise<void> {
  const deadline = performance.now() + context.settings.get(LOCK_TIMEOUT);
  for (let attempt = 1; !(await take()); attempt++) {
    if (performance.now() >= deadline) {
      throw new MillraceError(
        'LOCK_TIMEOUT',
        `Another writer held ${label} for longer than 'lock-timeout'.${advice}`,
      );
    }
    await sleep(backoff(attempt, 2, 50), context.signal);
  }
}
