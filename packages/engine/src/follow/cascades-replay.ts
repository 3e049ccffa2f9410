// Does to the children what the server did, in the order of the log. It sees only the rows that a cascade may reach.
import { indexOfColumn, valueToText, type Column, type RowKind, type Value } from '@millrace/core';
import type { Link, Links } from './cascades-links.js';
import type { Followed } from './followed.js';

/** The values of a table's traced columns. */
export type Cells = readonly Value[];

/** A parent's row with the values `from` was deleted, or got the values `to`. */
export interface Trigger {
  /** The id of the link along which it acts. */
  readonly link: string;
  readonly place: bigint;
  readonly from: Cells;
  readonly to?: Cells;
}

export interface Change {
  readonly kind: RowKind;
  /** Of one that was worked out: the place of the logged change that caused it. */
  readonly place: bigint;
  readonly cells: Cells;
}

/** Some of a child's rows before the batch, and their logged changes in order. */
export interface Excerpt {
  readonly rows: readonly Cells[];
  readonly changes: readonly Change[];
}

export function keyText(cells: Cells, columns: readonly Column[]): string {
  return JSON.stringify(
    cells.map((cell, index) => (cell === null ? null : valueToText(cell, columns[index]!.type))),
  );
}

/** A child's rows as time goes by. */
class Child {
  readonly worked: Change[] = [];
  readonly columns: readonly Column[];
  private readonly byIdentity = new Map<string, Cells[]>();
  private readonly byLink: ReadonlyMap<Link, Map<string, Set<Cells>>>;
  private applied = 0;

  constructor(
    private readonly table: Followed,
    links: Links,
    private readonly excerpt: Excerpt,
  ) {
    this.columns = links.tracedColumns(table);
    this.byLink = new Map(links.into(table.name).map((link) => [link, new Map()]));
    for (const cells of excerpt.rows) this.add(cells);
  }

  pick(cells: Cells, names: readonly string[]): Cells {
    return names.map((name) => cells[indexOfColumn(this.columns, name)]!);
  }

  with(cells: Cells, names: readonly string[], values: Cells | undefined): Cells {
    return cells.map((cell, index) => {
      const at = names.indexOf(this.columns[index]!.name);
      return at < 0 ? cell : (values?.[at] ?? null);
    });
  }

  textOf(values: Cells, names: readonly string[]): string {
    return keyText(
      values,
      names.map((name) => this.columns[indexOfColumn(this.columns, name)]!),
    );
  }

  /** The set is live: a loop over it skips a row that a cascade has removed meanwhile, and meets one that it has changed. */
  referrers(link: Link, values: Cells, place: bigint): ReadonlySet<Cells> {
    for (let change; (change = this.excerpt.changes[this.applied]) && change.place <= place; this.applied++) {
      if (change.kind.startsWith('+')) this.add(change.cells);
      else this.remove(this.byIdentity.get(this.identityOf(change.cells))?.[0]);
    }
    return this.byLink.get(link)!.get(this.textOf(values, link.key.columns)) ?? new Set();
  }

  change(old: Cells, now: Cells | undefined, place: bigint): void {
    this.remove(old);
    this.worked.push({ kind: now ? '-U' : '-D', place, cells: old });
    if (!now) return;
    this.add(now);
    this.worked.push({ kind: '+U', place, cells: now });
  }

  private add(cells: Cells): void {
    const identity = this.identityOf(cells);
    // The log may repeat the last changes that a table with a key had from the start.
    if (this.table.logging.key) this.remove(this.byIdentity.get(identity)?.[0]);
    if (!this.byIdentity.get(identity)?.push(cells)) this.byIdentity.set(identity, [cells]);
    for (const [link, index] of this.byLink) {
      const text = this.valuesOf(cells, link.key.columns);
      index.set(text, (index.get(text) ?? new Set()).add(cells));
    }
  }

  private remove(cells: Cells | undefined): void {
    if (!cells) return;
    const equals = this.byIdentity.get(this.identityOf(cells))!;
    equals.splice(equals.indexOf(cells), 1);
    for (const [link, index] of this.byLink) index.get(this.valuesOf(cells, link.key.columns))!.delete(cells);
  }

  private identityOf(cells: Cells): string {
    const { key } = this.table.logging;
    return key ? this.valuesOf(cells, key) : keyText(cells, this.columns);
  }

  private valuesOf(cells: Cells, names: readonly string[]): string {
    return this.textOf(this.pick(cells, names), names);
  }
}

export interface Replay {
  readonly links: Links;
  /** By the child's name. */
  readonly excerpts: ReadonlyMap<string, Excerpt>;
  /** Hears of each trigger before it acts, and may forbid that. `cause` is the logged one that led to it. */
  readonly admits: (link: Link, trigger: Trigger, cause: Trigger) => boolean;
}

/** Gives the children's changes, by their names. The triggers are in the order of their places. */
export function replay(
  triggers: readonly Trigger[],
  { links, excerpts, admits }: Replay,
): Map<string, readonly Change[]> {
  const children = new Map<string, Child>();
  const byId = new Map(links.all.map((link) => [link.id, link]));
  const onward = new Map(links.all.map((link) => [link, links.from(link.child.name)]));
  const act = (link: Link, trigger: Trigger, cause: Trigger): void => {
    const { child: table, key } = link;
    const { place, from, to } = trigger;
    const action = to ? key.onUpdate : key.onDelete;
    if (
      (action !== 'CASCADE' && action !== 'SET NULL') ||
      from.includes(null) ||
      !admits(link, trigger, cause)
    )
      return;
    const excerpt = excerpts.get(table.name);
    if (!excerpt) return;
    if (!children.has(table.name)) children.set(table.name, new Child(table, links, excerpt));
    const child = children.get(table.name)!;
    for (const old of child.referrers(link, from, place)) {
      const now =
        action === 'CASCADE' && !to
          ? undefined
          : child.with(old, key.columns, action === 'CASCADE' ? to : undefined);
      child.change(old, now, place);
      for (const next of onward.get(link)!) {
        const names = next.key.parentColumns;
        const [before, after] = [child.pick(old, names), now && child.pick(now, names)];
        if (!after || child.textOf(before, names) !== child.textOf(after, names))
          act(next, { link: next.id, place, from: before, to: after }, cause);
      }
    }
  };
  for (const trigger of triggers) act(byId.get(trigger.link)!, trigger, trigger);
  return new Map(Array.from(children, ([name, { worked }]) => [name, worked]));
}
