// What a SYNC may delete, by itself or through the target's foreign keys.
import {
  displayName,
  ignoring,
  MillraceError,
  quoteIdentifier,
  type ForeignKey,
  type SchemaStructure,
} from '@millrace/core';
import type { BoundTable } from '../catalog/bound-table.js';
import { MAX_DELETES } from '../catalog/settings.js';
import type { Attempt } from '../runtime/attempts.js';
import { exceededLimit } from '../write/guards.js';
import type { TableChanges } from './changes.js';
import type { Difference } from './compare/difference.js';
import { targetQuery } from './compare/queries.js';
import { labelIn, lookUpAgain, type End } from './ends.js';
import { valueOf } from './nested.js';
import type { SyncOptions } from './options.js';
import { acts } from './order.js';
import type { TablePair } from './pair.js';

export async function checkDeletes(
  attempt: Attempt,
  { source, target, where }: TablePair,
  found: Difference,
  options: SyncOptions,
): Promise<void> {
  const isEmpty = async (): Promise<boolean> =>
    where === undefined ||
    (await valueOf(attempt, { source$: source }, 'SELECT 1 FROM source$ LIMIT 1')) === undefined;
  if (found.sourceRows === 0 && !options.allowsEmpty && (await isEmpty()))
    throw new MillraceError(
      'LIMIT_EXCEEDED',
      `${source.label} is empty, so the sync would delete ${found.extra === 1 ? 'the only row' : `all ${found.extra} rows`} of ${target.label}. No row was changed. Check the source, or set the option 'allow-empty' = 'true'.`,
    );
  checkLimit(attempt, target.label, found.extra, found.targetRows);
}

function checkLimit({ settings }: Attempt, label: string, deleted: number, total: number): void {
  const limit = settings.get(MAX_DELETES);
  const allowed = limit && exceededLimit(limit, deleted, total);
  if (allowed === undefined) return;
  throw new MillraceError(
    'LIMIT_EXCEEDED',
    `The sync would delete ${deleted} rows of ${label}, and 'merge.max-deletes' allows ${allowed}. No row was changed. Check the source, or raise the limit.`,
  );
}

/** Counts the rows outside the sync that a foreign key deletes or changes along with their parents. */
export async function checkCascades(
  attempt: Attempt,
  target: End,
  structure: SchemaStructure | undefined,
  all: readonly TableChanges[],
): Promise<void> {
  const synced = new Map(all.map((table) => [table.name, table]));
  for (const { name, foreignKeys } of structure?.tables ?? []) {
    const own = synced.get(name);
    const part = own?.mapping.options.where === undefined ? undefined : own.pair;
    if (own && !own.mapping.cursor && !part?.filtersTarget) continue;
    for (const key of foreignKeys) {
      const parent = key.parent.schema === target.schema ? synced.get(key.parent.table) : undefined;
      if (!parent?.difference.extras || parent.pair.key.length === 0 || !acts(key.onDelete)) continue;
      const child = await lookUpAgain(target, name);
      const count = (query: string): Promise<number | undefined> => countOf(attempt, child, parent, query);
      const referring = await count(referringQuery(parent, key, 'target$', key.columns));
      const places = key.columns.map(
        (column) => part?.columns.findIndex((each) => each.target.name === column) ?? -1,
      );
      const inside =
        part && !own!.mapping.cursor && !places.includes(-1)
          ? await count(
              referringQuery(
                parent,
                key,
                `(${targetQuery(part)})`,
                places.map((place) => `value$${place}`),
              ),
            )
          : 0;
      const rows = referring && referring - (inside ?? 0);
      if (rows === 0) continue;
      const isDeleted = key.onDelete === 'CASCADE';
      const label = labelIn(target, name);
      if (rows && isDeleted && attempt.settings.get(MAX_DELETES))
        checkLimit(
          attempt,
          `${label} through the foreign key ${displayName(key.name)}`,
          rows,
          (await count('SELECT count(*) FROM target$'))!,
        );
      attempt.warn(
        `Deleting rows of ${parent.pair.target.label} also ${isDeleted ? 'deletes' : 'changes'} ${rows ?? 'any'} rows of ${label} that the sync does not cover, through the foreign key ${displayName(key.name)}`,
      );
    }
  }
}

/** Undefined for a table that this role may not read. */
function countOf(
  attempt: Attempt,
  child: BoundTable,
  { pair, difference }: TableChanges,
  query: string,
): Promise<number | undefined> {
  return valueOf(attempt, { target$: child, parent$: pair.target, extras$: difference.extras! }, query).then(
    Number,
    ignoring('PERMISSION_DENIED'),
  );
}

/** Counts the `rows` whose `columns` refer to a row that the parent is about to lose. */
function referringQuery(
  { pair }: TableChanges,
  { parentColumns }: ForeignKey,
  rows: string,
  columns: readonly string[],
): string {
  const equal = (left: string, names: readonly string[], right: string, others: readonly string[]): string =>
    names
      .map((name, index) => `${left}.${quoteIdentifier(name)} = ${right}.${quoteIdentifier(others[index]!)}`)
      .join(' AND ');
  const gone = parentColumns.every((name) => pair.key.includes(name))
    ? 'extras$ p'
    : `parent$ p JOIN extras$ e ON ${equal('p', pair.key, 'e', pair.key)}`;
  return `SELECT count(*) FROM ${rows} c WHERE EXISTS (SELECT 1 FROM ${gone} WHERE ${equal('c', columns, 'p', parentColumns)})`;
}
