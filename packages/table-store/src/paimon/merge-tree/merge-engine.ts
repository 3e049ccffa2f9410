import type { Field } from '../schema/layout.js';

/** How the records of one key become one. A key with a single record never reaches an engine. */
export type MergeEngine = PickingEngine | CombiningEngine;

interface EngineBase {
  /** Why a record of this kind cannot be stored, if it cannot. */
  refusal(kind: 'updateBefore' | 'delete'): string | undefined;
  /**
   * A condition on two aliases of records with equal keys. Where it holds, a row that is written as `added`
   * may not read as written, because of `stored`. Without it, that cannot happen.
   */
  readonly shadows?: (stored: string, added: string) => string;
  /** The columns that merging reads, whichever are asked for. */
  readonly inputs: readonly Field[];
}

/** One record wins whole. */
export interface PickingEngine extends EngineBase {
  readonly picks: 'first' | 'last';
}

/**
 * Each column merges by itself, in a fold over the records. `held` is the struct of the result so far, with
 * `started` once it has met a record and `inserted` once it has met one that is no retraction.
 */
export interface CombiningEngine extends EngineBase {
  step(field: Field, held: string, next: string): string;
  /** Whether the key is deleted after this record. */
  deletes(held: string, next: string): string;
  /** The column's fold as an SQL aggregate, for records with no retraction, if there is such a one. */
  aggregate(field: Field, order: string): string | undefined;
}

/** A value that sorts as these do, with nulls first. */
export function sortKey(values: readonly string[], directions: readonly ('ASC' | 'DESC')[] = []): string {
  return `create_sort_key(${values.map((sql, index) => `${sql}, '${directions[index] ?? 'ASC'} NULLS FIRST'`).join(', ')})`;
}
