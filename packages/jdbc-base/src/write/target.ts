import { displayName, type Branch, type StatementContext, type WriteRequest } from '@millrace/core';
import { fullName, type Database } from '../connection/database.js';
import type { RowId, RowIdColumn } from '../dialect/merging.js';
import type { SqlColumn, SqlTable } from '../dialect/table.js';
import { NON_TRANSACTIONAL } from '../options.js';
import { columnNamed } from '../read/select.js';
import { notSupported } from '../util/errors.js';

/** A write, resolved against its table. */
export interface Target {
  readonly table: SqlTable;
  readonly request: WriteRequest;
  readonly rowId: RowId;
  /** The row id, and where a changed key needs a new row, the rest of the old one after it. */
  readonly handedBack: readonly RowIdColumn[];
  readonly branches: readonly TargetBranch[];
}

export interface TargetBranch {
  readonly index: number;
  readonly action: Branch['action'];
  readonly columns: readonly SqlColumn[];
  readonly defaults: readonly SqlColumn[];
  /** The columns of its rows as the engine gives them. */
  readonly staged: readonly SqlColumn[];
}

const ORDER: readonly Branch['action'][] = ['delete', 'update', 'insert'];

/** Deletes free the keys that updates take, and updates free those that inserts take. */
export function inApplyOrder({ branches }: Target): TargetBranch[] {
  return ORDER.flatMap((action) => branches.filter((branch) => branch.action === action));
}

export function primaryKeyRowId(table: SqlTable): RowId {
  if (!table.primaryKey?.length) throw noRowId(table, 'it has no primary key. Add one');
  return { columns: table.primaryKey.map((name) => columnNamed(table.columns, name)) };
}

/** `reason` completes "…, because". */
export function noRowId({ name }: SqlTable, reason: string): Error {
  return notSupported(
    `Rows of ${displayName(name.schema, name.table)} cannot be told apart to change them, because ${reason}`,
  );
}

export function resolveTarget(
  database: Database,
  table: SqlTable,
  request: WriteRequest,
  context: StatementContext,
): Target {
  const { merging, name } = database.dialect;
  refuseUnlessAtomic(database, table, context);
  if (request.statement !== 'insert' && !merging) {
    throw notSupported(`The ${name} connector does not support ${request.statement.toUpperCase()}`);
  }
  if (request.overwrite && !database.dialect.transactions) {
    throw notSupported(
      `${fullName(context, table.name)} has no transactions, so an INSERT OVERWRITE that failed would leave it empty. Use MERGE, or DELETE and then INSERT`,
    );
  }
  if (Object.keys(request.overwrite?.partition ?? {}).length > 0) {
    throw notSupported(
      `INSERT OVERWRITE replaces all rows of ${fullName(context, table.name)}, and takes no PARTITION`,
    );
  }

  const changesRows = request.branches.some(({ action }) => action !== 'insert');
  const rowId = changesRows
    ? withFreeNames(merging?.rowId?.(table) ?? primaryKeyRowId(table), table)
    : { columns: [] };
  const replacesRows = merging?.immutableKeys && request.branches.some((branch) => assignsKey(branch, table));
  const rest = replacesRows
    ? table.columns.filter((column) => !rowId.columns.includes(column) && !column.generated)
    : [];
  const handedBack = [...rowId.columns, ...rest];

  const own = (columns: Branch['columns'] = []): SqlColumn[] =>
    columns.map(({ name }) => columnNamed(table.columns, name));
  const branches = request.branches.map(({ action, ...branch }, index) => {
    const columns = own(branch.columns);
    const staged = action === 'insert' ? columns : [...handedBack, ...columns];
    return { index, action, columns, defaults: own(branch.defaults), staged };
  });
  return { table, request, rowId, handedBack, branches };
}

export function assignsKey(
  { action, columns }: Pick<Branch, 'action' | 'columns'>,
  { primaryKey }: SqlTable,
): boolean {
  return action === 'update' && columns.some(({ name }) => primaryKey?.includes(name));
}

export function refuseUnlessAtomic({ dialect }: Database, table: SqlTable, context: StatementContext): void {
  if (table.unwritable)
    throw notSupported(`${fullName(context, table.name)} cannot be written, because ${table.unwritable}`);
  if (dialect.transactions || context.settings.get(NON_TRANSACTIONAL)) return;
  throw notSupported(
    `${fullName(context, table.name)} has no transactions, so a write that fails may leave some changes applied. ` +
      `To accept that, SET '${NON_TRANSACTIONAL.key}' = 'true'`,
  );
}

/** The engine matches names in any letter case. */
function withFreeNames(rowId: RowId, table: SqlTable): RowId {
  const taken = new Set(table.columns.map(({ name }) => name.toLowerCase()));
  const columns = rowId.columns.map((column) => {
    if (!column.select) return column;
    let { name } = column;
    while (taken.has(name.toLowerCase())) name += '_';
    return { ...column, name };
  });
  return { ...rowId, columns };
}
