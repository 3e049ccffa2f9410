export type ErrorCode =
  | 'SYNTAX_ERROR'
  | 'CATALOG_NOT_FOUND'
  | 'SCHEMA_NOT_FOUND'
  | 'TABLE_NOT_FOUND'
  | 'COLUMN_NOT_FOUND'
  | 'ALREADY_EXISTS'
  /** The statement parses but means nothing: an ambiguous name, mismatched types, an unknown function. */
  | 'INVALID_STATEMENT'
  | 'INVALID_VALUE'
  | 'CONSTRAINT_VIOLATION'
  | 'MERGE_TARGET_ROW_MULTIPLE_MATCHES'
  | 'WRITE_CONFLICT'
  /** A table's definition is no longer the one that `getTable` gave. It is `retryable`: the engine plans again. */
  | 'TABLE_CHANGED'
  | 'LOCK_TIMEOUT'
  /** The run id was used before, for another statement. */
  | 'RUN_ID_CONFLICT'
  /** The reply to a commit was lost, and the target cannot say whether it took effect. */
  | 'COMMIT_OUTCOME_UNKNOWN'
  /** A job's stored position is not the one that this run of it started from. */
  | 'POSITION_CONFLICT'
  /** A job's source no longer has the position that the job would go on from. */
  | 'POSITION_LOST'
  | 'PERMISSION_DENIED'
  | 'NOT_SUPPORTED'
  | 'LIMIT_EXCEEDED'
  | 'INVALID_CONFIG'
  | 'CONNECTION_FAILED'
  /** A source of rows, or a server, failed in a way that has no code of its own. */
  | 'EXTERNAL_ERROR'
  | 'IO_ERROR'
  | 'CORRUPT_DATA'
  | 'CANCELLED'
  | 'INTERNAL_ERROR';

/** A place in SQL text. `offset` counts UTF-16 code units, as string indexes do. */
export interface SqlPosition {
  readonly sql: string;
  readonly offset: number;
}

export interface ErrorDetails {
  readonly cause?: unknown;
  /** True only when nothing was committed and the same work may succeed if it is run again. */
  readonly retryable?: boolean;
  readonly position?: SqlPosition;
  /**
   * A `CONSTRAINT_VIOLATION` for a repeated key, after which nothing was committed. A MERGE then runs again, since a
   * rival may have inserted that key.
   */
  readonly duplicateKey?: boolean;
}

// A connector may bring its own copy of this package, so `instanceof` goes by a shared symbol.
const BRAND = Symbol.for('millrace.error');

/** The one error class. Its message names what is at fault and what to do, and never holds a secret. */
export class MillraceError extends Error {
  override readonly name: string = 'MillraceError';
  readonly code: ErrorCode;
  readonly retryable: boolean;
  readonly position: SqlPosition | undefined;
  declare readonly duplicateKey?: true;

  constructor(code: ErrorCode, message: string, details: ErrorDetails = {}) {
    super(message, details.cause === undefined ? undefined : { cause: details.cause });
    this.code = code;
    this.retryable = details.retryable ?? false;
    if (details.duplicateKey) this.duplicateKey = true;
    Object.defineProperty(this, BRAND, { value: true });
    // Not enumerable: a script can hold a password, and loggers print every enumerable field.
    Object.defineProperty(this, 'position', { value: details.position, enumerable: false });
  }

  static override [Symbol.hasInstance](value: unknown): boolean {
    if (this !== MillraceError) return Function.prototype[Symbol.hasInstance].call(this, value);
    return typeof value === 'object' && value !== null && BRAND in value;
  }
}

export function hasCode(error: unknown, ...codes: readonly ErrorCode[]): error is MillraceError {
  return error instanceof MillraceError && codes.includes(error.code);
}

export function isRetryable(error: unknown): error is MillraceError {
  return error instanceof MillraceError && error.retryable;
}

/** For `catch`: gives undefined for these codes, and throws any other error on. */
export function ignoring(...codes: readonly ErrorCode[]): (error: unknown) => undefined {
  return (error) => {
    if (hasCode(error, ...codes)) return undefined;
    throw error;
  };
}

export function messageOf(error: unknown): string {
  const hasMessage = typeof error === 'object' && error !== null && 'message' in error;
  return String(hasMessage ? error.message : error);
}

/** Passes our own errors through, and wraps any other with `code`, after saying what was being done. */
export function toMillraceError(error: unknown, code: ErrorCode, doing?: string): MillraceError {
  if (error instanceof MillraceError) return error;
  return new MillraceError(code, doing ? `${doing}: ${messageOf(error)}` : messageOf(error), {
    cause: error,
  });
}

export function cancelled(signal: AbortSignal): MillraceError {
  return new MillraceError('CANCELLED', 'The statement was cancelled', { cause: signal.reason });
}

export function throwIfCancelled(signal: AbortSignal): void {
  if (signal.aborted) throw cancelled(signal);
}
