import type { ComparisonOperator, Predicate, ScanAggregate, ScanRequest } from '@millrace/core';
import type { Expression, Slot, TableRead } from './tree.js';

export interface PushedFilter {
  readonly predicate: Predicate;
  readonly exact: boolean;
}

/** A scan that gives groups in place of rows. */
export interface PushedAggregation {
  readonly keys: readonly Slot[];
  /** Each has a slot of its own. */
  readonly totals: readonly { readonly aggregate: ScanAggregate; readonly slot: Slot }[];
}

/** A filter whose value comes from other tables, as in `ts >= (SELECT max(ts) FROM t)`. The engine applies it too. */
export interface PushedBound {
  readonly slot: Slot;
  readonly operator: ComparisonOperator;
  readonly value: Expression;
  /** The tables that the value reads. */
  readonly reads: readonly TableRead[];
}

/** What a statement's tables are asked for. */
export class ScanPlan {
  /** In the order in which the statement mentions them. */
  readonly reads = new Set<TableRead>();
  readonly needed = new Set<Slot>();
  /** The ids of the common tables that are used. */
  readonly commonTables = new Set<number>();
  readonly filters = new Map<TableRead, PushedFilter[]>();
  readonly limits = new Map<TableRead, number>();
  readonly aggregations = new Map<TableRead, PushedAggregation>();
  readonly bounds = new Map<TableRead, PushedBound[]>();
  /** Conditions that a scan applies exactly, so that the engine need not. */
  readonly applied = new Set<Expression>();

  /** A copy whose `needed` can change. */
  copy(): ScanPlan {
    return Object.assign(new ScanPlan(), this, { needed: new Set(this.needed) });
  }

  requestFor(read: TableRead): ScanRequest {
    const filters = (this.filters.get(read) ?? []).map(({ predicate }) => predicate);
    const { keys, totals } = this.aggregations.get(read) ?? {};
    if (keys && totals)
      return {
        columns: keys.map(({ name }) => name),
        filters,
        aggregates: totals.map(({ aggregate }) => aggregate),
      };
    return { columns: this.slotsOf(read).map(({ name }) => name), filters, limit: this.limits.get(read) };
  }

  /** A scan gives at least one column, even where only its rows are counted. */
  slotsOf(read: TableRead): Slot[] {
    const { keys, totals } = this.aggregations.get(read) ?? {};
    if (keys && totals) return [...keys, ...totals.map(({ slot }) => slot)];
    const needed = read.slots.filter((slot) => this.needed.has(slot));
    if (needed.length > 0) return needed;
    const [key] = read.bound.table.primaryKey ?? [];
    return [read.slots.find(({ name }) => name === key) ?? read.slots[0] ?? { id: 0, name: 'none' }];
  }
}
