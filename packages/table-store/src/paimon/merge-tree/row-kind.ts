import type { RowKind } from '@millrace/core';

/** In the order of their codes in `_VALUE_KIND`. */
export const ROW_KINDS: readonly RowKind[] = ['+I', '-U', '+U', '-D'];

export const KIND = { insert: 0, updateBefore: 1, updateAfter: 2, delete: 3 } as const;

export const kindSql = (code: number): string => `${code}::TINYINT`;

export const retracts = (kind: string): string => `(${kind} & 1 = 1)`;
