import { messageOf, MillraceError, type ErrorCode } from '@millrace/core';

const MESSAGE_LENGTH = 600;

/** By Phoenix's own error number, or else by the class of its SQLSTATE. */
const CODES: Readonly<Record<string, ErrorCode>> = {
  '504': 'COLUMN_NOT_FOUND',
  '505': 'NOT_SUPPORTED',
  '506': 'NOT_SUPPORTED',
  '509': 'NOT_SUPPORTED',
  '514': 'ALREADY_EXISTS',
  '721': 'ALREADY_EXISTS',
  '722': 'SCHEMA_NOT_FOUND',
  '725': 'NOT_SUPPORTED',
  '729': 'LIMIT_EXCEEDED',
  '730': 'LIMIT_EXCEEDED',
  '1012': 'TABLE_NOT_FOUND',
  '1013': 'ALREADY_EXISTS',
  '22': 'INVALID_VALUE',
  '23': 'CONSTRAINT_VIOLATION',
  '42': 'INVALID_STATEMENT',
};

/** Phoenix's SQL cannot raise an error, so a scan that meets such a key decodes what is not hexadecimal. */
export const CUT_KEY = {
  notHex: 'zz',
  reason: 'Phoenix misreads a VARBINARY key that ends in the byte FF. Use BINARY(n) for such keys',
} as const;

export class ConnectionLost extends Error {
  constructor(address: string, cause: unknown) {
    super(`the connection to Phoenix at ${address} was lost (${messageOf(cause)})`, { cause });
  }
}

export class ServerError extends Error {
  constructor(
    readonly code: ErrorCode,
    message: string,
  ) {
    super(message);
  }
}

/** Avatica leaves the number and the SQLSTATE in the text, as in `ERROR 1012 (42M03): Table undefined`. */
export function serverError(
  address: string,
  { message, traces }: { message: string; traces: string[] },
): Error {
  const text = [message, ...traces].join('\n');
  const [, number = '', state = '', said] = /ERROR (\d+) \((\w\w)\w*\): (.*?)(?: -> |$)/m.exec(text) ?? [];
  if (said?.includes(`Value ${CUT_KEY.notHex} cannot`))
    return new ServerError('INVALID_VALUE', CUT_KEY.reason);
  if (said !== undefined) return new ServerError(CODES[number] ?? CODES[state] ?? 'EXTERNAL_ERROR', said);
  if (text.includes('NoSuchConnectionException'))
    return new ConnectionLost(address, 'the server has forgotten it');
  const code = text.includes('AccessDeniedException') ? 'PERMISSION_DENIED' : 'EXTERNAL_ERROR';
  return new ServerError(code, text.trim().split('\n')[0]!);
}

export function translateError(error: unknown): MillraceError {
  if (error instanceof ConnectionLost) {
    return new MillraceError('CONNECTION_FAILED', error.message, { cause: error.cause, retryable: true });
  }
  const code = error instanceof ServerError ? error.code : 'EXTERNAL_ERROR';
  return new MillraceError(code, messageOf(error).slice(0, MESSAGE_LENGTH), { cause: error });
}
