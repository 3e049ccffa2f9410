import { didYouMean, type DataType } from '@millrace/core';

/** What a connector may declare. Every connector must read INTEGER and STRING columns. */
export const CAPABILITIES = [
  // Statements. One that is not declared must be refused with NOT_SUPPORTED.
  'insert',
  'update',
  'delete',
  'merge',
  'insert-overwrite',
  'create-table',
  'create-table-as',
  'run-ids',

  /** Columns can be added, renamed and dropped. */
  'alter-table',
  /** A table can do without a primary key. */
  'keyless-tables',
  /** UPDATE, DELETE and MERGE work on such a table. Otherwise they must be refused. */
  'keyless-changes',
  /** An UPDATE can assign the primary key. */
  'key-updates',
  /** Inserting a key that exists is a CONSTRAINT_VIOLATION. */
  'unique-keys',
  /** Inserting a key that exists replaces its row. */
  'upserts',
  'not-null',
  'defaults',
  /** `SET column = DEFAULT`. */
  'update-to-default',
  /** `PARTITIONED BY (column)`. */
  'partitioning',
  /** A column's name can hold spaces, quotes and other punctuation. */
  'odd-names',
  /** `''` is not NULL. */
  'empty-strings',
  /** REAL and DOUBLE hold NaN and the infinities. */
  'non-finite-floats',

  /** A comparison of an integer key with a constant reaches the scan. */
  'filter-pushdown',
  /** A write that the target rejects half way changes nothing. */
  'atomic-writes',
  /** Readers see no write before its commit, and rival statements act as if run one after the other. */
  'isolation',
  /** Under `retry-policy` `task`, a transaction has `retriesTasks`. */
  'task-retries',

  'type:boolean',
  'type:tinyint',
  'type:smallint',
  'type:bigint',
  'type:real',
  'type:double',
  'type:decimal',
  'type:binary',
  'type:date',
  /** With microseconds, as are the two timestamps. */
  'type:time',
  'type:timestamp',
  'type:timestamptz',
  'type:uuid',
  'type:json',
  'type:array',
  'type:map',
  'type:row',
] as const;

export type Capability = (typeof CAPABILITIES)[number];

export function toCapability(name: string): Capability {
  const found = CAPABILITIES.find((capability) => capability === name);
  if (found) return found;
  throw new Error(`'${name}' is not a capability.${didYouMean(name, CAPABILITIES)}`);
}

/** Every capability but these. `unique-keys` and `upserts` exclude each other, so name at least one of them. */
export function allExcept(...lacking: readonly Capability[]): Capability[] {
  lacking.forEach(toCapability);
  return CAPABILITIES.filter((capability) => !lacking.includes(capability));
}

export function typeNeeds({ kind }: DataType): Capability[] {
  return kind === 'integer' || kind === 'string' ? [] : [toCapability(`type:${kind}`)];
}
