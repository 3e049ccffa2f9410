import { sameType, type Connector, type Predicate } from '@millrace/core';
import { REJECT_TO } from '../../catalog/settings.js';
import type { Compilation } from '../compile/compilation.js';
import type { Expression, Query, Relation, Select, Slot, TableRead } from '../tree.js';
import { childrenOf, clausesOf, columnsIn, conjunctsOf, isRowByRow } from '../walk.js';
import { aggregationOf } from './aggregates.js';
import { boundOf } from './bounds.js';
import { predicateOf } from './predicates.js';

/** The stored column behind each slot whose table may lose the rows that fail a condition. */
export type Reach = ReadonlyMap<Slot, Slot>;

/** Offers each table the filters, the limit and the aggregates that can only narrow its scan. */
export class Pushdown {
  private readonly equal: (readonly [Slot, Slot])[] = [];
  private readonly inferred = new Set<string>();
  private readonly derived = new Set<Predicate>();

  /** Rows that are set aside are taken out after their scan, so until then no total or bound of them is known. */
  private readonly mayReject: boolean;

  /** `target` is the connector of a write's target. */
  constructor(
    private readonly compilation: Compilation,
    private readonly nextId: (name: string) => number,
    private readonly target?: Connector,
  ) {
    this.mayReject = compilation.settings.get(REJECT_TO) !== undefined;
  }

  async query(query: Query, isScalar = false): Promise<void> {
    for (const table of query.with) await this.query(table.query);
    for (const clause of clausesOf(query)) await this.subqueries(clause);
    if (query.kind === 'set') {
      for (const input of query.inputs) await this.query(input.query);
      return;
    }
    for (const { expression } of query.outputs) await this.subqueries(expression);
    if (!query.from) return;
    await this.relation(query.from);
    if (!query.sample) await this.filter(query.where, reachOf(query.from));
    this.limit(query);
    this.aggregate(query, isScalar);
  }

  async subqueries(expression: Expression | undefined): Promise<void> {
    if (expression?.kind === 'subquery') await this.query(expression.query, expression.mode === 'scalar');
    for (const child of expression ? childrenOf(expression) : []) await this.subqueries(child);
  }

  async relation(relation: Relation): Promise<void> {
    if (relation.kind === 'derived') await this.query(relation.query);
    if (relation.kind !== 'join') return;
    const { type, left, right, on, style } = relation;
    await this.relation(left);
    await this.relation(right);
    await this.subqueries(on);
    // ON may narrow a side whose unmatched rows are dropped.
    const sides = style
      ? []
      : [
          ...(['INNER', 'RIGHT', 'SEMI'].includes(type) ? [left] : []),
          ...(type === 'RIGHT' || type === 'FULL' ? [] : [right]),
        ];
    await this.filter(on, new Map(sides.flatMap((side) => [...reachOf(side)])));
  }

  async filter(condition: Expression | undefined, reach: Reach): Promise<void> {
    const { bounds } = this.compilation.plan;
    const find = (expression: Expression): Slot | undefined =>
      expression.kind === 'column' ? reach.get(expression.slot) : undefined;
    for (const conjunct of conjunctsOf(condition)) {
      const bound = this.mayReject ? undefined : boundOf(conjunct, find);
      if (bound) bounds.set(bound.slot.stored!.read, [...(bounds.get(bound.slot.stored!.read) ?? []), bound]);
      const reads = new Set(columnsIn(conjunct).map((column) => find(column)?.stored?.read));
      const [read] = reads;
      if (reads.size !== 1 || !read?.bound.table.gradeFilter) continue;
      const predicate = await predicateOf(this.compilation, conjunct, find);
      if (predicate && this.offer(read, predicate)) this.compilation.plan.applied.add(conjunct);
    }
    for (const conjunct of conjunctsOf(condition)) {
      const [left, right] =
        conjunct.kind === 'compare' && conjunct.operator === '=' ? conjunct.args.map(find) : [];
      if (left && right) this.equal.push([left, right], [right, left]);
    }
    this.infer();
  }

  /** From `a.id = b.id AND a.id < 7`, the scan of b may be narrowed too. */
  private infer(): void {
    for (const [from, to] of this.equal) {
      if (
        from.stored!.read === to.stored!.read ||
        !sameType(from.stored!.column.type, to.stored!.column.type)
      )
        continue;
      (this.compilation.plan.filters.get(from.stored!.read) ?? []).forEach(({ predicate }, index) => {
        const key = `${from.id} ${index} ${to.id}`;
        if ((predicate.kind !== 'compare' && predicate.kind !== 'in') || predicate.column !== from.name)
          return;
        if (this.derived.has(predicate) || this.inferred.has(key)) return;
        const narrower = { ...predicate, column: to.name };
        this.inferred.add(key);
        this.derived.add(narrower);
        this.offer(to.stored!.read, narrower);
      });
    }
  }

  /** Says whether the scan will apply it exactly. */
  private offer(read: TableRead, predicate: Predicate): boolean {
    const grade = read.bound.table.gradeFilter?.(predicate) ?? 'unsupported';
    const { filters } = this.compilation.plan;
    if (grade !== 'unsupported')
      filters.set(read, [...(filters.get(read) ?? []), { predicate, exact: grade === 'exact' }]);
    return grade === 'exact';
  }

  private aggregate(select: Select, isScalar: boolean): void {
    if (select.from?.kind !== 'table' || this.mayReject) return;
    const { read } = select.from;
    // The target's database may run the whole write, and would then need the table's own rows. It runs no scalar subquery.
    if (this.target && read.bound.connector === this.target && !isScalar) return;
    const { plan } = this.compilation;
    const aggregation = aggregationOf(plan, select, this.nextId);
    if (aggregation) plan.aggregations.set(read, aggregation);
  }

  private limit(select: Select): void {
    const { plan } = this.compilation;
    const { from, limit, offset } = select;
    const [count, skipped] = [limit, offset ?? { kind: 'number', text: '0' }].map((amount) =>
      (amount?.kind === 'number' || amount?.kind === 'string') && /^\d{1,15}$/.test(amount.text)
        ? Number(amount.text)
        : NaN,
    );
    if (
      from?.kind !== 'table' ||
      from.sample ||
      !isRowByRow(select) ||
      select.orderBy.length > 0 ||
      select.limitIsPercent
    )
      return;
    // The type of a cell depends on its whole column.
    const typedByData = from.read.slots.some(({ stored }) => stored?.column.type.kind === 'untyped');
    const exact = conjunctsOf(select.where).every((conjunct) => plan.applied.has(conjunct));
    if (exact && !typedByData && count! + skipped! > 0) plan.limits.set(from.read, count! + skipped!);
  }
}

export function reachOf(relation: Relation): Reach {
  switch (relation.kind) {
    case 'table':
      return new Map(relation.sample ? [] : relation.read.slots.map((slot) => [slot, slot]));
    case 'derived': {
      const { query } = relation;
      if (!isRowByRow(query) || !query.from || query.limit || query.offset) return new Map();
      const inner = reachOf(query.from);
      return new Map(
        query.outputs.flatMap(({ slot, expression }) => {
          const stored = expression.kind === 'column' ? inner.get(expression.slot) : undefined;
          return stored ? [[slot, stored] as const] : [];
        }),
      );
    }
    case 'join': {
      // A side that an outer join fills with NULLs must keep its rows, or more would be filled.
      const { type, left, right, style } = relation;
      const sides = style
        ? []
        : [
            ...(type === 'RIGHT' || type === 'FULL' ? [] : [left]),
            ...(type === 'INNER' || type === 'RIGHT' ? [right] : []),
          ];
      return new Map(sides.flatMap((side) => [...reachOf(side)]));
    }
    default:
      return new Map();
  }
}
