import { MillraceError } from '@millrace/core';

/** Levels of nesting, in a schema and in a value of a recursive type. */
export const MAX_DEPTH = 200;
/** Types in a schema once each use of a named type is spelled out. */
export const MAX_SCHEMA_SIZE = 200_000;
/** Items of a type that takes no bytes, such as null. The input's length bounds all others. */
export const MAX_EMPTY_ITEMS = 1_000_000;
export const MAX_DECIMAL_DIGITS = 200_000;
/** One block of a container file, before and after decompression. */
export const MAX_BLOCK_BYTES = 512 * 2 ** 20;

export function limitExceeded(message: string): MillraceError {
  return new MillraceError('LIMIT_EXCEEDED', message);
}

export function corrupt(message: string): MillraceError {
  return new MillraceError('CORRUPT_DATA', message);
}
