import { types, type Column, type MalformedRecord } from '@millrace/core';
import { noRows, type Loaded } from '@millrace/duckdb';
import { ScanPlan, type PushedAggregation } from '../scan-plan.js';
import type { Expression, Slot, TableRead } from '../tree.js';
import type { Typed, Typing } from './typed.js';

/** Rows where DuckDB can read them. */
export type StoredRows = Pick<Loaded, 'sql' | 'kind' | 'table' | 'numbered'> & {
  readonly rowCount?: number;
  /** The records that the scan has left out. */
  readonly malformed?: readonly MalformedRecord[];
};

export interface Staged extends StoredRows {
  /** What its columns are, in order. */
  readonly slots: readonly Slot[];
}

/** The state of turning one statement into SQL, once its tables are staged. */
export interface Compilation extends Typing {
  readonly plan: ScanPlan;
  readonly staged: Map<TableRead, Staged>;
  /** Filled in as each relation is compiled. */
  readonly slots: Map<Slot, Typed>;
  /** If present, it is filled in as each expression is compiled. */
  readonly typed?: Map<Expression, Typed>;
  /** Outside the aggregates of a grouped query: what stands for each key that is carried as text. */
  readonly grouped?: ReadonlyMap<string, Typed>;
  /** In a query whose table has given groups in place of its rows. */
  readonly aggregation?: PushedAggregation;
}

export function nameOf(slot: Slot): string {
  return `v${slot.id}`;
}

export function compilationOf(
  { runtime, settings, warn }: Pick<Typing, 'runtime' | 'settings' | 'warn'>,
  plan: ScanPlan = new ScanPlan(),
): Compilation {
  return { runtime, settings, warn, plan, staged: new Map(), slots: new Map() };
}

export function columnsOf(slots: readonly Slot[]): Column[] {
  return slots.map(({ name, stored }) => stored?.column ?? { name, type: types.string });
}

export function emptyRows(slots: readonly Slot[]): Staged {
  return { sql: noRows(columnsOf(slots)), kind: 'inline', slots, rowCount: 0 };
}
