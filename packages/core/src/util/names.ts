import { inspect } from 'node:util';
import type { Value } from '../types/value.js';

const SHOWN_CHARACTERS = 200;

export function quoteIdentifier(name: string): string {
  return `"${name.replaceAll('"', '""')}"`;
}

/** A dotted name for a message, with quotes only on the parts that need them. */
export function displayName(...parts: readonly string[]): string {
  return parts.map((part) => (/^[A-Za-z_][\w$]*$/.test(part) ? part : quoteIdentifier(part))).join('.');
}

/** A value for a message, cut short if it is long. */
export function displayValue(value: Value): string {
  if (value === null) return 'NULL';
  if (typeof value === 'object') return inspect(value, { breakLength: Infinity, maxArrayLength: 20 });
  if (typeof value !== 'string') return String(value);
  const shown = value.length > SHOWN_CHARACTERS ? `${value.slice(0, SHOWN_CHARACTERS)}…` : value;
  return `'${shown.replaceAll("'", "''")}'`;
}
