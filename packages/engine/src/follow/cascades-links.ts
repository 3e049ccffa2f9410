// The foreign keys whose unlogged cascades the job works out itself.
import { isCarriedAsText, isExactNumber, type Column, type ForeignKey } from '@millrace/core';
import type { SyncOptions } from '../sync/options.js';
import { sharesKey, type Followed } from './followed.js';

export interface Link {
  /** The same in every stretch. */
  readonly id: string;
  readonly key: ForeignKey;
  readonly parent: Followed;
  readonly child: Followed;
}

export class Links {
  /** In the order in which the server acts on them. */
  readonly all: readonly Link[];
  private readonly descendants = new Map<string, ReadonlySet<string>>();

  constructor(tables: readonly Followed[], { deletes }: SyncOptions) {
    const bySource = new Map(
      tables.map((table) => [JSON.stringify(partsOf(table.mapping.source.name)), table]),
    );
    const candidates = tables.flatMap((child) =>
      (child.logging.exactCascades ?? []).flatMap((key): Link[] => {
        const parent = bySource.get(JSON.stringify(partsOf(key.parent)));
        const isRead = (name: string): boolean => parent!.columns.some((column) => column.name === name);
        return parent && key.parentColumns.every(isRead)
          ? [{ id: JSON.stringify([child.name, key.name]), key, parent, child }]
          : [];
      }),
    );
    // A copy that keeps deleted rows, or has only some rows, does not tell which of them the source has.
    this.all = candidates
      .filter(
        (link) =>
          deletes !== 'keep' &&
          link.child.mapping.options.where === undefined &&
          isTraceable(link, candidates),
      )
      .sort((first, second) => (first.key.name < second.key.name ? -1 : 1));
  }

  into(child: string): Link[] {
    return this.all.filter((link) => link.child.name === child);
  }

  from(parent: string): Link[] {
    return this.all.filter((link) => link.parent.name === parent);
  }

  /** The tables that a change of this one can reach. */
  descendantsOf(parent: string): ReadonlySet<string> {
    if (this.descendants.has(parent)) return this.descendants.get(parent)!;
    const found = new Set(this.from(parent).map(({ child }) => child.name));
    this.descendants.set(parent, found);
    for (const name of found) for (const { child } of this.from(name)) found.add(child.name);
    return found;
  }

  /** The columns of a child that are read from its copy. The changes that are worked out leave the others out. */
  tracedColumns(child: Followed): Column[] {
    return tracedColumns(child, this.into(child.name), this.all);
  }
}

const partsOf = ({ schema, table }: ForeignKey['parent']): string[] => [schema, table];

function updates({ onDelete, onUpdate }: ForeignKey): boolean {
  return onDelete === 'SET NULL' || onUpdate === 'SET NULL' || onUpdate === 'CASCADE';
}

function tracedColumns(child: Followed, own: readonly Link[], all: readonly Link[]): Column[] {
  const { key = [] } = child.logging;
  const mayMove = own.some(
    (link) => updates(link.key) && link.key.columns.some((name) => key.includes(name)),
  );
  if (mayMove || !sharesKey(child.mapping, child.logging)) return [...child.columns];
  const names = [
    ...key,
    ...own.flatMap((link) => link.key.columns),
    ...all.flatMap((link) => (link.parent === child ? link.key.parentColumns : [])),
  ];
  return child.columns.filter(({ name }) => names.includes(name));
}

function isTraceable(link: Link, all: readonly Link[]): boolean {
  const { child, key } = link;
  const { columns, existing } = child.mapping;
  const isCopied = (column: Column): boolean => {
    const mapped = columns.find(({ source }) => source === column);
    if (!mapped || mapped.expression !== undefined) return false;
    const copy = existing?.table.columns.find(({ name }) => name === mapped.name);
    return !copy || readsBack(column, copy);
  };
  return (
    key.columns.every((name) => child.columns.some((column) => column.name === name)) &&
    // A computed column may depend on the key's.
    !(updates(key) && child.columns.some(({ generated }) => generated)) &&
    tracedColumns(child, [link], all).every(isCopied)
  );
}

/** Whether a plain cast of the copy's value gives the source's. */
export function readsBack(source: Column, copy: Column): boolean {
  const familyOf = (column: Column): string => {
    const { kind } = column.type;
    if (isExactNumber(column.type)) return 'number';
    return isCarriedAsText(column) || kind === 'string' || kind === 'uuid' || kind === 'json' ? 'text' : kind;
  };
  // Such as a CHAR, which another system pads.
  if (copy.type.kind === 'opaque' && copy.native?.system !== source.native?.system) return false;
  return familyOf(source) === familyOf(copy);
}
