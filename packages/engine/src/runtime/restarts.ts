import { backoff, MillraceError, RETRY_POLICY, sleep } from '@millrace/core';
import { RESTART_TIMEOUT, RETRY_ATTEMPTS } from '../catalog/settings.js';
import type { Execution } from './execution.js';

/** A continuous job's failures since its last batch, and whether it may start again after them. */
export class Restarts {
  failures = 0;
  private failingSince = 0;

  constructor(private readonly execution: Execution) {}

  noteFailure(): void {
    if (this.failures++ === 0) this.failingSince = Date.now();
  }

  /** A lost reply to a commit counts too, since a job reads its position again before it goes on. */
  isTransient({ code, retryable }: MillraceError): boolean {
    return (
      (retryable || code === 'COMMIT_OUTCOME_UNKNOWN') && this.execution.settings.get(RETRY_POLICY) !== 'none'
    );
  }

  /** A job that has started waits for `execution.restart-timeout`. Until then it has only a statement's attempts. */
  isWithinLimit(hasStarted: boolean): boolean {
    const { settings } = this.execution;
    return hasStarted
      ? Date.now() - this.failingSince < settings.get(RESTART_TIMEOUT)
      : this.failures < settings.get(RETRY_ATTEMPTS);
  }

  pause(): Promise<void> {
    return sleep(backoff(this.failures, 100), this.execution.signal);
  }
}
