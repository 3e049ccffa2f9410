import { backoff, isRetryable, MillraceError, RETRY_POLICY, sleep, withRetries } from '@millrace/core';
import { CONFLICT_ATTEMPTS, RETRY_ATTEMPTS } from '../catalog/settings.js';
import type { Execution } from './execution.js';

const LONGEST_UNREACHABLE = 5000;

/** One try at a statement or a batch. Each is a fresh value, so nothing of a failed one has to be undone. */
export interface Attempt extends Execution {
  /** Counted from 1. */
  readonly number: number;
  /** An earlier attempt met a rival's change. */
  readonly contended: boolean;
}

export function isTableChanged(error: unknown): error is MillraceError {
  return isRetryable(error) && error.code === 'TABLE_CHANGED';
}

function kindOf({ code }: MillraceError): 'conflict' | 'replan' | 'fault' {
  return code === 'WRITE_CONFLICT' ? 'conflict' : code === 'TABLE_CHANGED' ? 'replan' : 'fault';
}

/**
 * Runs a statement, a batch or a transaction again after a transient fault or a rival's change, as its policy allows.
 * An outdated plan is no fault, so it is made again under every policy. `canRepeat` is asked after each such failure.
 */
export async function runAttempts<Result>(
  execution: Execution,
  work: (attempt: Attempt) => Promise<Result>,
  canRepeat = (): Promise<boolean> => execution.call.recover(),
): Promise<Result> {
  const { settings, options } = execution;
  const failures = { conflict: 0, replan: 0, fault: 0 };
  let unreachableSince: number | undefined;
  let lastDuplicate: string | undefined;
  for (let number = 1; ; number++) {
    let progressed = false;
    const attempt: Attempt = {
      ...execution,
      number,
      contended: failures.conflict > 0,
      progress(progress) {
        progressed ||= progress.phase !== 'retry';
        options.onProgress?.({ ...execution.call.job, ...progress, attempt: number });
      },
    };
    try {
      return await work(attempt);
    } catch (error) {
      if (!(error instanceof MillraceError)) throw error;
      // A key that a rival has inserted is matched the next time. One that the statement repeats fails in the same way.
      if (error.duplicateKey ? error.message === lastDuplicate : !error.retryable) throw error;
      const isRace = error.duplicateKey && lastDuplicate !== undefined;
      if (error.duplicateKey) lastDuplicate = error.message;
      const kind = error.duplicateKey ? 'conflict' : kindOf(error);
      if (kind !== 'replan' && settings.get(RETRY_POLICY) === 'none') throw error;
      // A driver may wait long for a server that is down, and the user should not wait many times as long.
      unreachableSince =
        error.code !== 'CONNECTION_FAILED' || progressed ? undefined : (unreachableSince ?? Date.now());
      if (unreachableSince !== undefined && Date.now() - unreachableSince > LONGEST_UNREACHABLE) throw error;
      if (++failures[kind] >= settings.get(kind === 'fault' ? RETRY_ATTEMPTS : CONFLICT_ATTEMPTS))
        throw isRace ? outrun(error) : error;
      if (!(await canRepeat())) throw error;
      if (kind === 'replan') execution.scans.dropKeptRows();
      announceRetry(attempt, error);
      const pause = kind === 'fault' ? backoff(failures.fault, 100) : backoff(failures[kind], 20, 1000);
      await sleep(pause, execution.signal);
    }
  }
}

function outrun(last: MillraceError): MillraceError {
  const message =
    "In each attempt, another writer inserted one of the statement's new keys first. Nothing was changed. " +
    `Merge fewer rows at a time, or SET 'merge.lock' = 'table' where the database has that. The last fault: ${last.message}`;
  return new MillraceError('WRITE_CONFLICT', message, { cause: last, retryable: true });
}

/** Runs one task again, under retry-policy `task`. A conflict or a changed table is the whole statement's. */
export function withTaskRetries<Result>(attempt: Attempt, work: () => Promise<Result>): Promise<Result> {
  const { settings, signal } = attempt;
  const tries = settings.get(RETRY_POLICY) === 'task' ? settings.get(RETRY_ATTEMPTS) : 1;
  return withRetries({ signal, initial: 25 }, work, (error, number) => {
    if (!isRetryable(error) || kindOf(error) !== 'fault' || number >= tries) return false;
    announceRetry(attempt, error);
    return true;
  });
}

export function announceRetry(execution: Execution, error: MillraceError): void {
  const message = `${error.code}: ${error.message}`;
  execution.progress({ phase: 'retry', rows: 0, message });
  execution.session.engine.options.logger?.info(`Retrying after ${message}`);
}
