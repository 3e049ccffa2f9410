import { messageOf, MillraceError, type ErrorCode } from '@millrace/core';

const MESSAGE_LENGTH = 600;
const SECURITY_VIOLATION = 1012;

/** The thin protocol has one status for all that SQL can do wrong, so the message decides. */
const CODES: readonly [RegExp, ErrorCode][] = [
  [/^Duplicate key|^Failed to INSERT some keys|^Null value is not allowed/, 'CONSTRAINT_VIOLATION'],
  [/^Failed to \w+ some keys because they had been modified concurrently/, 'WRITE_CONFLICT'],
  [
    /^Value for a column .* (too long|out of range)|^Value conversion failed|^Cannot parse "/,
    'INVALID_VALUE',
  ],
  [/^Table ".*" not found|^Table doesn't exist/, 'TABLE_NOT_FOUND'],
  [/^Schema ".*" not found|^Failed to set schema/, 'SCHEMA_NOT_FOUND'],
  [/^Column ".*" not found|^Column doesn't exist/, 'COLUMN_NOT_FOUND'],
  [/^(Table|Column) already exists/, 'ALREADY_EXISTS'],
  [/^Authorization failed/, 'PERMISSION_DENIED'],
  [
    /^Cannot drop column|^No PRIMARY KEY|^Table must have at least one|not supported|unsupported/i,
    'NOT_SUPPORTED',
  ],
];

export class ServerError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message.replace(/^(\w{5}: )?(class [\w.]+: |Failed to parse query\. )*/, ''));
  }

  get code(): ErrorCode {
    if (this.status === SECURITY_VIOLATION) return 'PERMISSION_DENIED';
    return CODES.find(([pattern]) => pattern.test(this.message))?.[1] ?? 'EXTERNAL_ERROR';
  }
}

export class ConnectionLost extends Error {
  constructor(address: string, cause: unknown) {
    super(`the connection to Ignite at ${address} was lost (${messageOf(cause)})`, { cause });
  }
}

export function translateError(error: unknown): MillraceError {
  if (error instanceof ConnectionLost) {
    return new MillraceError('CONNECTION_FAILED', error.message, { cause: error.cause, retryable: true });
  }
  const code = error instanceof ServerError ? error.code : 'EXTERNAL_ERROR';
  const message = messageOf(error).replace(/; SQL statement:.*/s, '');
  return new MillraceError(code, message.slice(0, MESSAGE_LENGTH), {
    cause: error,
    retryable: code === 'WRITE_CONFLICT',
  });
}
