// Builds a blueprint in a catalog that has only columns and primary keys, such as a lake.
import {
  displayName,
  hasCode,
  isExactNumber,
  isFloat,
  MillraceError,
  sameType,
  typeName,
  type Alteration,
  type Blueprint,
  type BuildPlan,
  type BuildStep,
  type Column,
  type DataType,
  type SchemaChange,
  type StatementContext,
  type Table,
  type TableBlueprint,
  type TableCreation,
} from '@millrace/core';
import { ddlOf } from '../plan/target.js';
import { commonType } from '../query/compile/unify.js';
import type { Attempt } from '../runtime/attempts.js';
import { labelIn, type End } from './ends.js';
import { about } from './nested.js';
import { rewriteWithTypes } from './outgrown.js';

export function plainBuild(
  attempt: Attempt,
  target: End,
  blueprint: Blueprint,
  existing: ReadonlyMap<string, Table | undefined>,
): BuildPlan {
  const { schema } = target;
  const step = (sql: string, change: SchemaChange): BuildStep => ({
    sql: [sql],
    async run(context) {
      await ddlOf(target)
        .apply(change, context)
        .catch((error: unknown) => {
          if (change.kind !== 'alter-table' || !hasCode(error, 'NOT_SUPPORTED')) throw error;
          const message = `${error.message.replace(/\.$/, '')}. Drop ${labelIn(target, change.name.table)} to have it copied anew.`;
          throw new MillraceError(error.code, message, { cause: error });
        });
    },
  });
  const alterations = blueprint.tables.flatMap((table) => {
    const present = existing.get(table.name);
    const name = { schema, table: table.name };
    return (present ? alterationsOf(blueprint, table, present) : []).map(([sql, alteration]) =>
      step(`ALTER TABLE ${labelIn(target, table.name)} ${sql}`, { kind: 'alter-table', name, alteration }),
    );
  });
  const retypings = blueprint.tables.flatMap((table) =>
    table.outgrown?.length
      ? [retyping(about(attempt, table.name), target, table, existing.get(table.name)!)]
      : [],
  );
  const schemas = target.schemaExists
    ? []
    : [
        step(`CREATE SCHEMA ${displayName(target.context.catalog, schema)}`, {
          kind: 'create-schema',
          schema,
          properties: {},
        }),
      ];
  return {
    before: [...schemas, ...alterations, ...retypings],
    creations: blueprint.tables
      .filter(({ name }) => !existing.get(name))
      .map((table) => creationOf(target, table)),
    after: [],
    leftOut: blueprint.tables.flatMap(beyondColumns),
  };
}

/** In place where that is a widening which the catalog has, and else by a rewrite. Iceberg cannot change a scale. */
function retyping(
  attempt: Attempt,
  target: End,
  { name: table, definition, outgrown }: TableBlueprint,
  present: Table,
): BuildStep {
  const columns = definition.columns.filter(({ name }) => outgrown!.includes(name));
  const label = labelIn(target, table);
  const widen = async ({ name: column, type }: Column, context: StatementContext): Promise<boolean> => {
    const old = present.columns.find(({ name }) => name === column)!.type;
    if (type.kind !== 'decimal' || !sameType(commonType(old, type), type)) return false;
    const alteration = { kind: 'modify-column', column, type } as const;
    try {
      await ddlOf(target).apply(
        { kind: 'alter-table', name: { schema: target.schema, table }, alteration },
        context,
      );
      return true;
    } catch (error) {
      if (hasCode(error, 'NOT_SUPPORTED')) return false;
      throw error;
    }
  };
  return {
    sql: columns.map((column) => `ALTER TABLE ${label} MODIFY ${declaration(column)}`),
    async run(context) {
      const left = new Map<string, DataType>();
      for (const column of columns) if (!(await widen(column, context))) left.set(column.name, column.type);
      if (left.size === 0 || (await rewriteWithTypes(attempt, target, table, left))) return;
      throw new MillraceError(
        'NOT_SUPPORTED',
        `The type of ${displayName([...left.keys()][0]!)} cannot be changed. Drop ${label} to have it copied anew.`,
      );
    },
  };
}

function creationOf(target: End, { name, definition }: TableBlueprint): TableCreation {
  const ddl = ddlOf(target);
  const label = labelIn(target, name);
  if (!ddl.planCreate)
    throw new MillraceError(
      'NOT_SUPPORTED',
      `The ${target.connector.name} connector cannot create and fill ${label} in one step. Create the table first.`,
    );
  const { columns, primaryKey } = definition;
  const elements = [
    ...columns.map((column) => `${declaration(column)}${column.notNull ? ' NOT NULL' : ''}`),
    ...(primaryKey.length > 0
      ? [`PRIMARY KEY (${primaryKey.map((key) => displayName(key)).join(', ')}) NOT ENFORCED`]
      : []),
  ];
  return {
    table: name,
    sql: [`CREATE TABLE ${label} (${elements.join(', ')})`],
    columns: columns.map((column) => column.name),
    plan: (context) => ddl.planCreate!({ schema: target.schema, table: name }, definition, context),
  };
}

const declaration = ({ name, type }: Column): string => `${displayName(name)} ${typeName(type)}`;

function alterationsOf(
  { dropsColumns, narrowsTypes }: Blueprint,
  { definition, outgrown }: TableBlueprint,
  table: Table,
): [string, Alteration][] {
  const alterations: [string, Alteration][] = [];
  const allowNull = ({ name: column, notNull }: Column): void => {
    if (notNull && !table.primaryKey?.includes(column))
      alterations.push([
        `ALTER COLUMN ${displayName(column)} DROP NOT NULL`,
        { kind: 'modify-column', column, notNull: false },
      ]);
  };
  for (const wanted of definition.columns) {
    const { name: column } = wanted;
    const present = table.columns.find(({ name }) => name === column);
    if (!present) {
      alterations.push([
        `ADD COLUMN ${declaration(wanted)}`,
        { kind: 'add-column', column: { ...wanted, notNull: undefined } },
      ]);
      continue;
    }
    const type = !outgrown?.includes(column) && changedType(present.type, wanted.type, narrowsTypes);
    if (type)
      alterations.push([
        `MODIFY ${declaration({ name: column, type })}`,
        { kind: 'modify-column', column, type },
      ]);
    if (!wanted.notNull) allowNull(present);
  }
  for (const surplus of table.columns) {
    const { name: column, hidden, hasDefault, generated } = surplus;
    if (hidden || definition.columns.some(({ name }) => name === column)) continue;
    if (dropsColumns)
      alterations.push([`DROP COLUMN ${displayName(column)}`, { kind: 'drop-column', column }]);
    // New rows have no value for it.
    else if (!hasDefault && !generated) allowNull(surplus);
  }
  return alterations;
}

/** Only within a family of types: a table may hold another family by design, as a lake holds a UUID as a string. */
function changedType(present: DataType, wanted: DataType, narrows: boolean): DataType | undefined {
  let wider: DataType;
  if (present.kind === 'string' && wanted.kind === 'string')
    wider = (wanted.length ?? Infinity) > (present.length ?? Infinity) ? wanted : present;
  else if (
    [present, wanted].every(isExactNumber) ||
    [present, wanted].every(isFloat) ||
    (present.kind === wanted.kind && 'precision' in wanted)
  )
    wider = commonType(present, wanted);
  else if (present.kind === 'date' && wanted.kind === 'timestamp') wider = wanted;
  else return undefined;
  const type = narrows ? wanted : wider;
  return sameType(type, present) ? undefined : type;
}

function beyondColumns({ name, structure }: TableBlueprint): string[] {
  if (!structure) return [];
  const { columns, indexes, foreignKeys, checks } = structure;
  const kinds = Object.entries({
    defaults: columns.some((column) => column.default ?? column.identity ?? column.generatedAs),
    indexes: indexes.length > 0,
    'foreign keys': foreignKeys.length > 0,
    checks: checks.length > 0,
  }).flatMap(([kind, has]) => (has ? [kind] : []));
  return kinds.length > 0
    ? [`the ${new Intl.ListFormat('en-GB').format(kinds)} of ${displayName(name)}`]
    : [];
}
