// What an existing copy lacks, and whether it may be changed so.
import {
  displayName,
  hasCode,
  isExactNumber,
  parseOrThrow,
  parsers,
  quoteIdentifier,
  type Column,
  type DataType,
  type ForeignKey,
  type Index,
  type SchemaStructure,
  type TableStructure,
} from '@millrace/core';
import { quoteString } from '@millrace/duckdb';
import type { BoundTable } from '../catalog/bound-table.js';
import type { Attempt } from '../runtime/attempts.js';
import type { Difference } from './compare/difference.js';
import { findDifference } from './compare/find-difference.js';
import { checkDeletes } from './guards.js';
import { pairOf, type MappedColumn, type Mapping } from './mapping.js';
import { valueOf } from './nested.js';
import type { SyncOptions } from './options.js';
import type { TablePair } from './pair.js';

const DAY = 86_400_000;

/** One table's share of a run. */
export interface TableChanges {
  readonly name: string;
  readonly mapping: Mapping;
  readonly pair: TablePair;
  /** Its `extra` rows are those that are really deleted. */
  readonly difference: Difference;
  /** The rows to mark as deleted. */
  readonly marked?: { readonly count: number; readonly keys: BoundTable };
  /** Only a part of the source was read, so a row that is `missing` may be there in an older state. */
  readonly isPartial: boolean;
  /** The copy's own, with those of its partitions. */
  readonly foreignKeys: readonly Owned<ForeignKey>[];
  readonly uniques: readonly Owned<Index>[];
  readonly unread?: Unread;
}

/** For changes that come from a log, and were found without reading the copy. Each condition is on the aliases `t` and `s`. */
export interface Unread {
  /** What an inserted row must meet. */
  readonly inserts?: string;
  readonly updates?: string;
  readonly removes?: string;
  /** An extra row may be a changed one under another spelling of its key, so deletes come after the updates. */
  readonly removesLast: boolean;
  /** The writes add the rows that they have really removed. */
  removed: number;
}

/** With the table or partition that has it. */
export type Owned<Constraint> = Constraint & { readonly table: string };

export function owned<Constraint extends ForeignKey | Index>(
  { name }: TableStructure,
  all: readonly Constraint[],
): Owned<Constraint>[] {
  return all.map((constraint) => ({ ...constraint, table: constraint.partition ?? name }));
}

export async function findTableChanges(
  attempt: Attempt,
  mapping: Mapping,
  target: BoundTable,
  options: SyncOptions,
  structure: SchemaStructure | undefined,
): Promise<TableChanges> {
  const { name } = mapping;
  const since = await sinceCursor(attempt, mapping, target, options);
  const where = [mapping.options.where, since].flatMap((condition) =>
    condition === undefined ? [] : [`(${condition})`],
  );
  const whole = pairOf(mapping, target, where.join(' AND ') || undefined);
  const ignoresExtra = options.deletes === 'keep' || mapping.cursor !== undefined;
  // As a multiset, a changed row is deleted and inserted, which takes a run that deletes.
  const key = options.deletes === 'delete' && !ignoresExtra && !(await canUpdate(whole)) ? [] : whole.key;
  // What the copy computes for itself cannot be mended by a write.
  const columns = whole.columns.filter(
    ({ target: column }) => isWritable(target, column) || key.includes(column.name),
  );
  const pair = { ...whole, key, columns };
  const found = await findDifference(attempt, pair, { keepRows: true, examples: 0, ignoresExtra });
  const removes = found.extra > 0;
  if (removes) await checkDeletes(attempt, pair, found, options);
  const marks = removes && options.deletes === 'mark';
  const isPartial = since !== undefined || pair.deletedAt !== undefined || pair.filtersTarget === true;
  return {
    name,
    mapping,
    pair,
    difference: {
      ...found,
      ...(marks && { extra: 0, extras: undefined }),
      ...(isPartial &&
        found.missing > 0 && {
          differingColumns: pair.columns
            .map((column) => column.target.name)
            .filter((each) => !pair.key.includes(each)),
        }),
    },
    marked: marks ? { count: found.extra, keys: found.extras! } : undefined,
    isPartial,
    ...constraintsOf(structure, target),
  };
}

export function constraintsOf(
  structure: SchemaStructure | undefined,
  { name }: BoundTable,
): Pick<TableChanges, 'foreignKeys' | 'uniques'> {
  const own = structure?.tables.find((table) => table.name === name.table);
  return {
    foreignKeys: own ? owned(own, own.foreignKeys).filter(({ parent }) => parent.schema === name.schema) : [],
    uniques: own ? owned(own, own.indexes).filter(({ unique }) => unique) : [],
  };
}

/** A table that has no key of its own may have no way to address a row, as in MySQL. */
async function canUpdate({ target, columns, key }: TablePair): Promise<boolean> {
  const { writer, primaryKey, columns: all } = target.table;
  const column = columns.find((each) => isWritable(target, each.target))?.target;
  const wouldLoseValues = all.some(
    ({ name, hidden, generated }) =>
      !hidden && !generated && !columns.some((each) => each.target.name === name),
  );
  if (key.length === 0 || primaryKey?.length || !writer || !column || wouldLoseValues) return true;
  return writer
    .plan({ statement: 'merge', branches: [{ action: 'update', columns: [column] }] }, target.context)
    .then(
      () => true,
      (error: unknown) => !hasCode(error, 'NOT_SUPPORTED'),
    );
}

export function isWritable({ table }: BoundTable, { name, generated }: Column): boolean {
  return !generated || (table.identityColumns?.includes(name) ?? false);
}

export function hasChanges({ difference, marked }: TableChanges): boolean {
  return difference.missing + difference.different + difference.extra > 0 || marked !== undefined;
}

/** A condition for the rows that may be newer than the copy's. A column that is new, or has become a string, needs all rows. */
async function sinceCursor(
  attempt: Attempt,
  mapping: Mapping,
  target: BoundTable,
  options: SyncOptions,
): Promise<string | undefined> {
  const { cursor, existing, columns } = mapping;
  const typeIn = (bound: BoundTable | undefined, name: string): DataType | undefined =>
    bound?.table.columns.find((column) => column.name === name)?.type;
  const isAsBefore = ({ name }: MappedColumn): boolean => {
    const before = typeIn(existing, name);
    return before !== undefined && (before.kind !== 'decimal' || typeIn(target, name)?.kind !== 'string');
  };
  if (!cursor || !columns.every(isAsBefore)) return undefined;
  const type = typeIn(target, cursor.name)!;
  // The greatest string is not the greatest number.
  if (type.kind === 'string' && cursor.source.type.kind === 'numeric') return undefined;
  const overlap = mapping.options.cursorOverlap ?? options.cursorOverlap;
  const subject = `The option 'cursor-overlap' for ${displayName(cursor.source.name)} of ${mapping.source.label}`;
  let less = '';
  if (overlap !== undefined && isExactNumber(type))
    less = ` - ${parseOrThrow(parsers.integer(0), overlap, subject)}`;
  else if (overlap !== undefined) {
    const milliseconds = parseOrThrow(parsers.duration, overlap, subject);
    less =
      type.kind === 'date'
        ? ` - ${Math.ceil(milliseconds / DAY)}`
        : ` - INTERVAL ${Math.ceil(milliseconds / 1000)} SECOND`;
  }
  const bound = await valueOf(
    attempt,
    { target$: target },
    `SELECT CAST(max(${quoteIdentifier(cursor.name)})${less} AS STRING) FROM target$`,
  );
  if (typeof bound !== 'string') return undefined;
  const column = quoteIdentifier(cursor.source.name);
  return `${column} >= ${quoteString(bound)}${cursor.source.notNull ? '' : ` OR ${column} IS NULL`}`;
}
