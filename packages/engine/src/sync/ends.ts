import { displayName, MillraceError, type Table, type TableName } from '@millrace/core';
import type { BoundTable } from '../catalog/bound-table.js';
import type { Environment } from '../catalog/environment.js';
import { locate, locateSchema, requireTable, type Place } from '../catalog/lookup.js';
import type { QualifiedName } from '../sql/cursor.js';
import type { SyncStatement } from '../sql/statements.js';

/** The source or the target of a SYNC or a COMPARE: a schema, or one table of it. */
export interface End extends Place {
  readonly schema: string;
  readonly schemaExists: boolean;
  readonly only?: Pick<BoundTable, 'name' | 'path' | 'label' | 'isPath'>;
  readonly label: string;
}

export interface Ends {
  readonly source: End;
  readonly target: End;
}

export async function locateEnds(env: Environment, { kind, scope, from, to }: SyncStatement): Promise<Ends> {
  const find = scope === 'schema' ? schemaEnd : tableEnd;
  const [source, target] = [await find(env, from, true), await find(env, to, kind === 'compare')];
  const isSame =
    source.connector === target.connector &&
    source.schema === target.schema &&
    source.only?.name.table === target.only?.name.table;
  if (isSame && kind === 'sync')
    throw new MillraceError('INVALID_STATEMENT', `${source.label} cannot be synced into itself`);
  const replayed = source.connector.changeLog?.replay?.catalog;
  return { source: replayed ? { ...source, connector: replayed } : source, target };
}

async function schemaEnd(
  env: Environment,
  { parts, isPath }: QualifiedName,
  mustExist: boolean,
): Promise<End> {
  if (isPath)
    throw new MillraceError(
      'INVALID_STATEMENT',
      'A path is no schema. Make its directory a catalog of the file connector.',
      {
        position: parts[0]!.position,
      },
    );
  const { missing, ...found } = await locateSchema(env, parts);
  if (missing && mustExist) throw missing;
  return { ...found, schemaExists: !missing };
}

async function tableEnd(env: Environment, given: QualifiedName, mustExist: boolean): Promise<End> {
  const located = await locate(env, given);
  if (mustExist) await requireTable(env, located, given);
  const { connector, context, isInTransaction, name, path, label, isPath, schemaIsMissing } = located;
  const only = { name, path, label, isPath };
  return {
    connector,
    context,
    isInTransaction,
    schema: name.schema,
    schemaExists: !schemaIsMissing,
    only,
    label,
  };
}

export function labelIn({ context, schema, only }: End, table: string): string {
  return only?.label ?? displayName(context.catalog, schema, table);
}

/** A table of an end. It may have to be created yet. */
export function boundIn(end: End, name: string, table: Table): BoundTable {
  const { connector, context, schema, only } = end;
  const path = [context.catalog, schema, name];
  return {
    name: { schema, table: name },
    path,
    label: labelIn(end, name),
    ...only,
    connector,
    context,
    table,
  };
}

export async function lookUp(end: End, name: string): Promise<BoundTable | undefined> {
  const table = await end.connector.getTable({ schema: end.schema, table: name }, end.context);
  if (!table) return undefined;
  // A table that inherits is copied as a table of its own, so its rows must not come with its parent's as well.
  const own = end.only || table.storesNoRows ? undefined : table.withoutChildren?.();
  return boundIn(end, name, own ?? table);
}

/** For a table that was there a moment ago. */
export async function lookUpAgain(end: End, name: string): Promise<BoundTable> {
  const bound = await lookUp(end, name);
  if (bound) return bound;
  throw new MillraceError('TABLE_CHANGED', `${labelIn(end, name)} no longer exists`, { retryable: true });
}

/** The end as it is now, however its tables change while `work` runs. `width` says how many can be read at once. */
export async function withSnapshot<Result>(
  end: End,
  names: readonly TableName[],
  work: (fixed: End, width: number) => Promise<Result>,
): Promise<Result> {
  const snapshot = names.length > 0 ? await end.connector.snapshot?.(names, end.context) : undefined;
  if (!snapshot) return work(end, MOST_AT_ONCE);
  try {
    return await work(
      { ...end, connector: snapshot.catalog },
      Math.min(MOST_AT_ONCE, snapshot.parallelism ?? 1),
    );
  } finally {
    await snapshot.close().catch(() => undefined);
  }
}

export const MOST_AT_ONCE = 4;
