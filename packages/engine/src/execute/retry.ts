import { backoff, MillraceError, RETRY_POLICY, sleep } from '@millrace/core';
import { CONFLICT_ATTEMPTS, RETRY_ATTEMPTS } from '../session/settings.js';
import type { Run } from './run.js';

const LONGEST_UNREACHABLE = 5000;

export interface Attempt {
  readonly number: number;
  readonly contended: boolean;
}

export function isRetryable(error: unknown): error is MillraceError {
  return error instanceof MillraceError && error.retryable;
}

/** Runs a statement again after a transient fault or a rival's change, as its policy allows. */
export async function withRetries<Result>(
  run: Run,
  work: (attempt: Attempt) => Promise<Result>,
): Promise<Result> {
  const { settings } = run;
  const failures = { conflict: 0, fault: 0 };
  let unreachableSince: number | undefined;
  for (let number = 1; ; number++) {
    run.attempt = number;
    run.progressed = false;
    try {
      return await work({ number, contended: failures.conflict > 0 });
    } catch (error) {
      if (!isRetryable(error) || settings.get(RETRY_POLICY) === 'none') throw error;
      // A driver may wait long for a server that is down, and the user should not wait many times as long.
      unreachableSince =
        error.code !== 'CONNECTION_FAILED' || run.progressed ? undefined : (unreachableSince ?? Date.now());
      if (unreachableSince !== undefined && Date.now() - unreachableSince > LONGEST_UNREACHABLE) throw error;
      const kind = error.code === 'WRITE_CONFLICT' ? 'conflict' : 'fault';
      if (++failures[kind] >= settings.get(kind === 'conflict' ? CONFLICT_ATTEMPTS : RETRY_ATTEMPTS))
        throw error;
      await pause(
        run,
        error,
        kind === 'conflict' ? backoff(failures.conflict, 20, 1000) : backoff(failures.fault, 100),
      );
    }
  }
}

/** Runs one task again, under retry-policy `task`. A conflict is the whole statement's. */
export async function withTaskRetries<Result>(run: Run, work: () => Promise<Result>): Promise<Result> {
  const attempts = run.settings.get(RETRY_POLICY) === 'task' ? run.settings.get(RETRY_ATTEMPTS) : 1;
  for (let number = 1; ; number++) {
    try {
      return await work();
    } catch (error) {
      if (!isRetryable(error) || error.code === 'WRITE_CONFLICT' || number >= attempts) throw error;
      await pause(run, error, backoff(number, 25));
    }
  }
}

export async function pause(run: Run, error: MillraceError, milliseconds: number): Promise<void> {
  const message = `${error.code}: ${error.message}`;
  run.progress({ phase: 'retry', rows: 0, message });
  run.session.engine.options.logger?.info(`Retrying after ${message}`);
  await sleep(milliseconds, run.signal);
}
