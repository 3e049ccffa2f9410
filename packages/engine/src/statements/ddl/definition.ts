import {
  displayName,
  indexOfColumn,
  MillraceError,
  type ColumnDefinition,
  type Connector,
  type TableDefinition,
} from '@millrace/core';
import type { BoundTable } from '../../catalog/bound-table.js';
import { storedName } from '../../catalog/names.js';
import { visibleSlots } from '../../plan/assignments.js';
import { binderOf, type Binder } from '../../plan/binder.js';
import { columnFor, copiedColumn, declaredColumn, partitionField } from '../../plan/columns.js';
import { propertiesOf } from '../../plan/constants.js';
import type { QueryPlan, TableShape } from '../../plan/plans.js';
import { planQuery, planStatement } from '../../plan/statement.js';
import { columnOf, selectOf } from '../../query/build.js';
import { readTable } from '../../query/resolve/relations.js';
import { requireColumn } from '../../query/resolve/scope.js';
import type { Attempt } from '../../runtime/attempts.js';
import { prepareQuery } from '../../runtime/select.js';
import type { CreateTable } from '../../sql/statements.js';
import { holdingInstants } from './instants.js';

/** The table that a CREATE TABLE describes, where it is not to be filled in the same step. */
export async function describedBy(
  attempt: Attempt,
  binder: Binder,
  statement: CreateTable,
  label: string,
  connector?: Connector,
): Promise<TableDefinition> {
  const like = statement.like && (await binder.table(statement.like));
  const source = statement.query && (await planStatement(binder, { kind: 'query', query: statement.query }));
  return definitionOf(attempt, statement, label, connector, { like, source });
}

/** A table by its own columns, by LIKE, or by a query, whose tables it reads. */
export async function definitionOf(
  attempt: Attempt,
  shape: TableShape,
  label: string,
  connector: Connector | undefined,
  { like, source }: { readonly like?: BoundTable; readonly source?: QueryPlan },
): Promise<TableDefinition> {
  const columns: ColumnDefinition[] = [];
  const binder = binderOf(attempt);
  if (like) columns.push(...(await columnsLike(attempt, like)));
  if (source) columns.push(...(await columnsOfQuery(attempt, source, shape, connector)));
  else for (const column of shape.columns) columns.push(await declaredColumn(binder, column, connector));

  const twice = columns.find(({ name }, index) => indexOfColumn(columns, name) !== index);
  if (twice)
    throw new MillraceError(
      'INVALID_STATEMENT',
      `${label} would have two columns called ${displayName(twice.name)}`,
    );
  const primaryKey =
    shape.primaryKey?.map((name) => requireColumn(columns, name, label).name) ?? like?.table.primaryKey ?? [];
  if (new Set(primaryKey).size < primaryKey.length)
    throw new MillraceError('INVALID_STATEMENT', `The primary key of ${label} names a column twice`);
  return {
    columns: columns.map((column) =>
      primaryKey.includes(column.name) ? { ...column, notNull: true } : column,
    ),
    primaryKey,
    partitioning: shape.partitioning.map((field) => partitionField(field, columns, label)),
    properties: propertiesOf(attempt, shape.properties),
    comment: shape.comment,
  };
}

async function columnsLike(attempt: Attempt, like: BoundTable): Promise<ColumnDefinition[]> {
  const visible = like.table.columns.filter(({ hidden }) => !hidden);
  if (!visible.some(({ type }) => type.kind === 'untyped'))
    return visible.map((column) => copiedColumn(attempt, column));
  // A file's columns get their types from its cells.
  const { read } = readTable(attempt, like);
  const outputs = visibleSlots(read).map((slot) => ({
    slot: { id: attempt.nextId(), name: slot.name },
    expression: columnOf(slot),
  }));
  const query = selectOf(outputs, { kind: 'table', read });
  return columnsOfQuery(attempt, await planQuery(attempt, query), { columns: [] });
}

async function columnsOfQuery(
  attempt: Attempt,
  source: QueryPlan,
  { columns: listed }: Pick<TableShape, 'columns'>,
  connector?: Connector,
): Promise<ColumnDefinition[]> {
  const { query } = source;
  if (listed.length > 0 && listed.length !== query.slots.length) {
    const message = `The table lists ${listed.length} columns, but its query gives ${query.slots.length}`;
    throw new MillraceError('INVALID_STATEMENT', message, { position: listed[0]!.name.position });
  }
  const columns: ColumnDefinition[] = [];
  const prepared = await prepareQuery(attempt, source, { rejects: true });
  for (const [index, { name, value }] of prepared.outputs.entries()) {
    const given = listed[index];
    const own = given && (connector ? storedName(given.name, connector) : given.name.text);
    columns.push(
      given?.type
        ? await declaredColumn(binderOf(attempt), given, connector)
        : await holdingInstants(
            attempt,
            await columnFor(attempt, own ?? name, value),
            value,
            prepared,
            connector,
          ),
    );
  }
  return columns;
}
