import { MillraceError, type ErrorCode } from '@millrace/core';

export function hasCode(error: unknown, ...codes: readonly ErrorCode[]): error is MillraceError {
  return error instanceof MillraceError && codes.includes(error.code);
}

/** For `catch`: gives undefined for these codes, and throws any other error on. */
export function ignoring(...codes: readonly ErrorCode[]): (error: unknown) => undefined {
  return (error) => {
    if (hasCode(error, ...codes)) return undefined;
    throw error;
  };
}

export function notSupported(message: string): MillraceError {
  return new MillraceError('NOT_SUPPORTED', message);
}
