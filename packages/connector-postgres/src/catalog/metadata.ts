import type { DataType, MoneyQuantity, TableName } from '@millrace/core';
import type { Metadata, SqlColumn, SqlTable } from '@millrace/jdbc-base';
import type { FieldDef } from 'pg';
import type { PostgresConnection } from '../driver/connection.js';
import { canBeName } from '../sql.js';
import { SYSTEM } from './column-for.js';
import { counter } from './counters.js';
import { attachments, hidesRows, referrers } from './dependents.js';
import { guard } from './guard.js';
import {
  DESCRIBE_FAMILY,
  DESCRIBE_FIELDS,
  DESCRIBE_TABLE,
  DESCRIBE_TYPES,
  FIND_TYPE,
  LIST_SCHEMAS,
  LIST_TABLES,
} from './queries.js';
import type { FamilyFacts, TableFacts, TypedColumnFacts, TypeFacts } from './queries.js';
import { DESCRIBE_MONEY, moneyOf } from './type-texts.js';
import { typed, type ServerType } from './types.js';

const KINDS = {
  r: 'table',
  p: 'partitioned table',
  v: 'view',
  m: 'materialized view',
  f: 'foreign table',
} as const;

export interface PostgresTable extends SqlTable {
  /** Absent from a table that is yet to be created. */
  readonly facts?: Omit<TableFacts, 'name' | 'kind' | 'columns' | 'signature'> &
    FamilyFacts & {
      readonly kind: (typeof KINDS)[keyof typeof KINDS];
      /** The columns whose default may number the rows in the order of their inserts. */
      readonly orderedDefaults: readonly string[];
      /** The enums of its columns, whose labels can change with no lock on the table. */
      readonly enums: readonly { readonly oid: string; readonly labels: readonly string[] }[];
    };
}

interface ColumnTypes {
  readonly types: readonly TypeFacts[];
  readonly money: MoneyQuantity | undefined;
}

const NO_FAMILY: FamilyFacts = {
  rowTriggers: false,
  statementTriggers: false,
  userTriggers: false,
  foreignParts: false,
};

export const metadata: Metadata<PostgresConnection, PostgresTable> = {
  defaultSchema: async (connection) => (await firstColumn(connection, 'SELECT current_schema()'))[0],
  currentRole: async (connection) => (await firstColumn(connection, 'SELECT current_user'))[0]!,
  listSchemas: (connection) => firstColumn(connection, LIST_SCHEMAS),
  listTables: async (connection, schema) =>
    canBeName(schema) ? firstColumn(connection, LIST_TABLES, schema) : [],
  describe,
  describeType,
  missingTypes: (connection, names) =>
    firstColumn(
      connection,
      'SELECT name FROM json_array_elements_text($1::json) name WHERE to_regtype(name) IS NULL',
      JSON.stringify(names),
    ),
  guard,
  counter,
  hidesRows,
  referrers,
  attachments,
  withoutChildren: (table) => ({
    ...table,
    only: true,
    facts: { ...table.facts!, hasChildren: false, foreignParts: false },
  }),
};

async function firstColumn(
  connection: PostgresConnection,
  sql: string,
  ...values: string[]
): Promise<string[]> {
  return (await connection.send(sql, values)).rows.flatMap(([text]) => text ?? []);
}

const asJson = (sql: string): string => `SELECT to_json(found) FROM (${sql}) found`;

async function objects<T>(connection: PostgresConnection, sql: string, ...values: string[]): Promise<T[]> {
  return (await firstColumn(connection, asJson(sql), ...values)).map((json) => JSON.parse(json) as T);
}

/** A plain table of built-in types takes one query. */
async function describe(connection: PostgresConnection, name: TableName): Promise<PostgresTable | undefined> {
  if (!canBeName(name.schema) || !canBeName(name.table)) return undefined;
  const { rows } = await connection.sendOften(asJson(DESCRIBE_TABLE), [name.schema, name.table]);
  if (rows.length === 0) return undefined;
  const found = JSON.parse(rows[0]![0]!) as TableFacts;
  const [family = NO_FAMILY] =
    found.hasChildren || found.hasTriggers
      ? await objects<FamilyFacts>(connection, DESCRIBE_FAMILY, found.oid)
      : [];
  return tableOf(name.schema, found, family, await typesOf(connection, found.columns ?? []));
}

/** Many tables' columns and keys, in one query more. They lack what a scan or a write must know. */
export async function plainTables(
  connection: PostgresConnection,
  schema: string,
  found: readonly TableFacts[],
): Promise<SqlTable[]> {
  const types = await typesOf(
    connection,
    found.flatMap(({ columns }) => columns ?? []),
  );
  return found.map((table) => ({ ...tableOf(schema, table, NO_FAMILY, types), facts: undefined }));
}

function tableOf(
  schema: string,
  { name, columns: own, signature, ...table }: TableFacts,
  family: FamilyFacts,
  { types, money }: ColumnTypes,
): PostgresTable {
  const attributes = own ?? [];
  const columns = attributes.map((column): SqlColumn => {
    const resolved = types.find(({ oid }) => oid === column.type);
    const { sql, ...type } = typed({ ...serverType(column, resolved, table), money });
    return {
      name: column.name,
      ...type,
      // A domain's own checks run when the target is written, after its triggers.
      sql: { ...sql, name: column.spelled, staged: sql.name },
      native: { system: SYSTEM, type: column.spelled },
      notNull: column.notNull || undefined,
      checksOwnNulls: (column.notNull && family.rowTriggers) || undefined,
      hasDefault: column.hasDefault || (!column.generated && resolved?.hasDefault) || undefined,
      generated: column.generated || undefined,
      comment: column.comment ?? undefined,
    };
  });
  // A parent's key does not cover the tables that inherit from it.
  const key = table.kind === 'r' && table.hasChildren ? [] : (table.primaryKey ?? []);
  const primaryKey = key.map((number) => attributes.find((column) => column.number === number)!.name);
  const enums = types.flatMap(({ base, labels }) => (labels ? [{ oid: base, labels }] : []));
  const hasDomainDefault = (type: string): boolean =>
    types.some(({ oid, hasDefault }) => oid === type && hasDefault);
  const orderedDefaults = attributes
    .filter(({ counted, volatileDefault, type }) => counted || volatileDefault || hasDomainDefault(type))
    .map((column) => column.name);
  return {
    name: { schema, table: name },
    columns,
    primaryKey,
    comment: table.comment ?? undefined,
    signature,
    identityColumns: attributes.filter(({ identity }) => identity).map((column) => column.name),
    counterColumns: attributes.filter(({ counted }) => counted).map((column) => column.name),
    storesNoRows: table.kind === 'p' || undefined,
    facts: { ...table, ...family, kind: KINDS[table.kind], enums, orderedDefaults },
  };
}

/** Nothing is compared with a result's columns on the server, so their collation and encoding do not matter. */
export async function describeFields(
  connection: PostgresConnection,
  fields: readonly FieldDef[],
): Promise<SqlColumn[]> {
  const given = fields.map(({ name, dataTypeID: type, dataTypeModifier: modifier }) => ({
    name,
    type,
    modifier,
  }));
  const columns = await objects<TypedColumnFacts>(connection, DESCRIBE_FIELDS, JSON.stringify(given));
  const { types, money } = await typesOf(connection, columns);
  return columns.map((column) => {
    const resolved = types.find(({ oid }) => oid === column.type);
    // A column cannot have the type of an unnamed row.
    const native = /^_?record$/.test(column.builtIn ?? '')
      ? undefined
      : { system: SYSTEM, type: column.spelled };
    return {
      name: column.name,
      ...typed({ ...serverType(column, resolved, { utf8: true }), money }),
      native,
    };
  });
}

/** The columns' types that are not built in, and how the server prints money, if that is among their types. */
async function typesOf(
  connection: PostgresConnection,
  columns: readonly TypedColumnFacts[],
): Promise<ColumnTypes> {
  const custom = columns.filter(({ builtIn }) => !builtIn).map(({ type }) => type);
  const types =
    custom.length > 0 ? await objects<TypeFacts>(connection, DESCRIBE_TYPES, `{${custom.join(',')}}`) : [];
  const names = [...columns.map(({ builtIn }) => builtIn), ...types.map(({ known }) => known)];
  return { types, money: names.some(isMoney) ? await describeMoney(connection) : undefined };
}

const isMoney = (known: string | null): boolean => known === 'money' || known === '_money';

async function describeMoney(connection: PostgresConnection): Promise<MoneyQuantity> {
  const [example, scale] = (await connection.send(DESCRIBE_MONEY)).rows[0]!;
  return moneyOf(example!, Number(scale));
}

async function describeType(
  connection: PostgresConnection,
  { schema, type }: { schema?: string; type: string },
): Promise<DataType | undefined> {
  if (!canBeName(schema ?? type) || !canBeName(type)) return undefined;
  const oids = await firstColumn(connection, FIND_TYPE, type, schema ?? '');
  if (oids.length !== 1) return undefined;
  const { known, labels, ...facts } = (
    await objects<TypeFacts>(connection, DESCRIBE_TYPES, `{${oids[0]}}`)
  )[0]!;
  const money = isMoney(known) ? await describeMoney(connection) : undefined;
  return typed({ ...facts, known: known ?? undefined, labels: labels ?? undefined, money }).type;
}

function serverType(
  column: TypedColumnFacts,
  resolved: TypeFacts | undefined,
  { utf8 }: Pick<TableFacts, 'utf8'>,
): ServerType {
  const { modifier, spelled, unmodified } = resolved?.isDomain ? resolved : column;
  return {
    known: column.builtIn ?? resolved?.known ?? undefined,
    modifier,
    spelled,
    unmodified,
    labels: resolved?.labels ?? undefined,
    looseCollation: column.looseCollation === true,
    otherEncoding: !utf8,
  };
}
