import { isDeepStrictEqual } from 'node:util';
import { displayName, displayValue, types, valueToText, type Row } from '@millrace/core';
import type { Preview, PreviewedChange } from '@millrace/engine';
import { printable } from '../output/escape.js';
import { formatCount } from './progress.js';

const SIGNS = { insert: '+', update: '~', delete: '-' } as const;

/** What a dry run found: each clause's count, and some of its rows with the old values beside the new. */
export function describePreview({ table, clauses, sample }: Preview): string {
  const lines = clauses.flatMap(({ clause, text, rows }) => {
    const shown = sample.filter((change) => change.clause === clause).map(describeChange);
    if (shown.length > 0 && rows > shown.length) shown.push(`… and ${formatCount(rows - shown.length)} more`);
    return [
      `  ${text}: ${formatCount(rows)} ${rows === 1 ? 'row' : 'rows'}`,
      ...shown.map((line) => `    ${line}`),
    ];
  });
  return [`Dry run: nothing was written to ${table}. It would change as follows:`, ...lines]
    .map(printable)
    .join('\n');
}

function describeChange({ action, old, new: next }: PreviewedChange): string {
  const row: Row = next ?? old ?? {};
  const cells = Object.entries(row).map(([name, value]) => {
    const before = old?.[name];
    const changed = before !== undefined && !isDeepStrictEqual(before, value);
    return `${displayName(name)}: ${changed ? `${displayValue(before)} -> ` : ''}${displayValue(value)}`;
  });
  return `${SIGNS[action]} ${cells.join(', ')}`;
}

/** A replacer for `JSON.stringify`, for the values that it would refuse or lose. */
export function jsonSafe(this: unknown, key: string, value: unknown): unknown {
  const original = (this as Record<string, unknown>)[key];
  if (original instanceof Uint8Array) return valueToText(original, types.binary);
  if (value instanceof Map) return [...value];
  return typeof value === 'bigint' || (typeof value === 'number' && !Number.isFinite(value))
    ? String(value)
    : value;
}
