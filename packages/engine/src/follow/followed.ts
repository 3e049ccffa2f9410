// Which of a table's columns are read from the log, and whether the log tells enough to follow it.
import { createHash } from 'node:crypto';
import {
  displayName,
  hasCode,
  MillraceError,
  typeName,
  type Column,
  type LogGap,
  type Logging,
} from '@millrace/core';
import type { End } from '../sync/ends.js';
import { mentionedIn, type Mapping } from '../sync/mapping.js';
import type { SyncOptions } from '../sync/options.js';

export interface Followed {
  readonly name: string;
  readonly mapping: Mapping;
  readonly logging: Logging;
  /** The source's columns that are read. */
  readonly columns: readonly Column[];
  readonly recipe: string;
}

/** `isWritten` is false for a column that the copy computes. */
export function followedOf(
  mapping: Mapping,
  logging: Logging,
  options: SyncOptions,
  isWritten: (name: string) => boolean,
): Followed {
  const { name, source, key } = mapping;
  const needed = new Set([
    ...mapping.columns
      .filter((column) => isWritten(column.name) || key.includes(column.name))
      .flatMap((column) => [column.source, ...mentionedIn(mapping, column.expression)]),
    ...mentionedIn(mapping, mapping.options.where),
  ]);
  const columns = source.table.columns.filter(
    (column) => needed.has(column) || logging.key?.includes(column.name),
  );
  return { name, mapping, logging, columns, recipe: recipeOf(mapping, options) };
}

/** Rows that were copied under another recipe may differ from what this one makes of them. */
export function recipeOf(
  { sourceName, columns, key, options: own }: Mapping,
  { deletes }: SyncOptions,
): string {
  const made = columns.map(({ source, name, expression }) => [
    source.name,
    typeName(source.type),
    name,
    expression,
  ]);
  const text = JSON.stringify([sourceName, made, key, own.where, deletes]);
  return createHash('sha256').update(text).digest('base64url').slice(0, 12);
}

/** Whether the copy's key is the log's, value for value. */
export function sharesKey({ key, columns }: Mapping, logging: Logging): boolean {
  const own = columns.filter(({ name }) => key.includes(name));
  return (
    own.length === logging.key?.length &&
    own.every(({ source, expression }) => expression === undefined && logging.key!.includes(source.name))
  );
}

/** A delete that gives only the log's key must be enough to find the copy's row. */
export function checkFollowable(mapping: Mapping, logging: Logging, { only }: End): void {
  if (only && logging.leavesOutChildren)
    throw new MillraceError(
      'NOT_SUPPORTED',
      `${mapping.source.label} cannot be followed with the tables that inherit from it. SYNC SCHEMA follows each by itself.`,
    );
  if (logging.changes !== 'upsert') return;
  const inputs = mapping.columns
    .filter(({ name }) => mapping.key.includes(name))
    .flatMap(({ source, expression }) =>
      expression === undefined ? source : mentionedIn(mapping, expression),
    );
  if (inputs.length > 0 && inputs.every(({ name }) => logging.key!.includes(name))) return;
  const logged = logging.key!.map((name) => displayName(name)).join(', ');
  throw new MillraceError(
    'NOT_SUPPORTED',
    `${mapping.source.label} cannot be followed, because its log names a deleted row only by ${logged}, which is not the copy's key. ` +
      `Make it the key with the option 'tables.${mapping.sourceName}.key', or have the source log whole rows.`,
  );
}

/** The log does not tell enough to apply a batch to these tables, so they must be compared with the source. */
export class Unfollowable extends MillraceError {
  /** `reason` completes "…, because". `fault` stops the job, if comparing does not help. */
  constructor(
    readonly tables: readonly string[],
    readonly reason: string,
    readonly fault?: MillraceError,
  ) {
    super(
      'NOT_SUPPORTED',
      `${tables.map((name) => displayName(name)).join(', ')} cannot be followed, because ${reason}`,
    );
  }
}

/** A gap of the log, or one that the engine has found, which has no mark. */
export type UnseenChange = Pick<LogGap, 'kind' | 'reason'> & Partial<Pick<LogGap, 'keepsRows' | 'mark'>>;

/** The log itself has told of it. */
export class Gap extends Unfollowable {
  constructor(
    table: string,
    readonly gap: UnseenChange,
  ) {
    super([table], gap.reason);
  }
}

/** Blames the tables for a fault that a copy which has drifted from its source can cause, or a column that has become too narrow. */
export function blamed(error: unknown, tables: readonly string[]): unknown {
  if (!hasCode(error, 'INVALID_VALUE', 'CONSTRAINT_VIOLATION', 'MERGE_TARGET_ROW_MULTIPLE_MATCHES'))
    return error;
  return new Unfollowable(tables, `a batch failed: ${error.message.replace(/\.$/, '')}`, error);
}
