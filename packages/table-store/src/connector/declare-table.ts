import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import {
  displayName,
  fileSystemSettings,
  ignoring,
  MillraceError,
  typeName,
  type Column,
  type DeclaredTable,
  type PartitionField,
  type StatementContext,
  type TableDeclaration,
} from '@millrace/core';
import { TABLE_FORMAT } from '../catalog/formats.js';
import { withoutKeys } from '../data/collections.js';
import { storableType } from '../data/storable-type.js';
import { isFileSystemOption } from '../plugins/file-systems.js';
import { isMetastoreOption } from '../plugins/metastores.js';
import { STREAM_SETTINGS } from '../table/stream-options.js';
import { readConfig, type WarehouseConfig } from '../warehouse/config.js';
import { tableNotFound, Warehouse, type OpenTable } from '../warehouse/warehouse.js';
import { connectorOf } from './connector.js';

/** Options that stand for a clause of the statement. */
const KEY_CLAUSES = ['primary-key', 'partition'];

/** `CREATE TABLE … WITH ('connector' = 'table-store', 'warehouse' = …)` creates the stored table, or attaches to it. */
export async function declareTable(
  declaration: TableDeclaration,
  context: StatementContext,
): Promise<DeclaredTable> {
  const {
    warehouse: location,
    'default-database': database,
    'catalog-database': synonym,
    'catalog-table': table,
    ...rest
  } = declaration.properties;
  if (database !== undefined && synonym !== undefined && database !== synonym) {
    throw new MillraceError(
      'INVALID_CONFIG',
      "'catalog-database' is another name for 'default-database', and the two disagree",
    );
  }
  // A warehouse is one catalog, so its name says nothing about where the table is.
  const options = withoutKeys(rest, (key) => key === 'catalog-name' || isConnectionOption(key, declaration));
  const isForReading = (key: string): boolean => STREAM_SETTINGS.some((setting) => setting.key === key);
  const connection = withoutKeys(rest, (key) => !isConnectionOption(key, declaration));
  const connect = (): WarehouseConfig =>
    readConfig(
      { ...connection, warehouse: location, 'default-database': database ?? synonym },
      fileSystemSettings(context.settings),
    );
  const config = connect();
  const name = { schema: config.defaultSchema, table: table ?? declaration.name };
  const warehouse = new Warehouse(config);

  context.defer(() => warehouse.close());

  let open = await warehouse.open(name, context);
  if (!open && context.readOnly && declaration.columns.length > 0) return rehearse(declaration, context);
  if (!open && declaration.columns.length > 0) {
    const definition = { ...declaration, replace: false, properties: withoutKeys(options, isForReading) };
    await connectorOf(warehouse)
      .ddl.apply({ kind: 'create-table', name, definition }, context)
      .catch(ignoring('ALREADY_EXISTS'));
    open = await warehouse.open(name, context);
  }
  if (!open) throw tableNotFound(name, context);
  await checkAgreement({ ...declaration, properties: options }, open, context);
  const { stored } = open;
  const overrides = withoutKeys(
    options,
    (key) => KEY_CLAUSES.includes(key) || key === TABLE_FORMAT || !!stored.isFixed?.(key),
  );
  return { connector: connectorOf(new Warehouse({ ...connect(), overrides })), table: name };
}

/** A dry run gets the table that would be created, in a warehouse that goes when the session does. */
async function rehearse(declaration: TableDeclaration, context: StatementContext): Promise<DeclaredTable> {
  const warehouse = await mkdtemp(join(tmpdir(), 'millrace-dry-run-'));
  const close = (): Promise<void> => rm(warehouse, { recursive: true, force: true });
  try {
    const properties = {
      ...withoutKeys(declaration.properties, (key) => isConnectionOption(key, declaration)),
      warehouse,
    };
    const { connector, table } = await declareTable(
      { ...declaration, properties },
      { ...context, readOnly: false },
    );
    return { connector: { ...connector, close }, table };
  } catch (error) {
    await close();
    throw error;
  }
}

async function checkAgreement(
  declaration: TableDeclaration,
  { entry, site, stored }: OpenTable,
  { settings }: StatementContext,
): Promise<void> {
  const table = await stored.table();
  const { columns, primaryKey, partitioning, properties } = declaration;
  const check = (what: string, declared: readonly string[], found: readonly string[]): void => {
    if (declared.join().replace(/\s*,\s*/g, ',') === found.join().replace(/\s*,\s*/g, ',')) return;
    const show = (list: readonly string[]): string => (list.length > 0 ? `(${list.join(', ')})` : 'none');
    throw new MillraceError(
      'INVALID_STATEMENT',
      `${displayName(declaration.name)} is declared with the ${what} ${show(declared)}, and the table at ${site.location} has ${show(found)}. ` +
        'Declare it as it is stored, or give only its location',
    );
  };
  const column = (each: Column): string =>
    `${displayName(each.name)} ${typeName(storableType(each, settings))}`;
  const field = ({ column, transform = 'identity', argument }: PartitionField): string =>
    transform === 'identity'
      ? column
      : `${transform}(${argument === undefined ? '' : `${argument}, `}${column})`;

  if (columns.length > 0) {
    check('columns', columns.map(column), table.columns.filter(({ hidden }) => !hidden).map(column));
    check('primary key', properties['primary-key']?.split(',') ?? primaryKey, table.primaryKey ?? []);
  }
  if (partitioning.length > 0)
    check('partitioning', partitioning.map(field), (table.partitioning ?? []).map(field));
  if (TABLE_FORMAT in properties)
    check(`'${TABLE_FORMAT}'`, [properties[TABLE_FORMAT].toLowerCase()], [entry.format.name]);
  for (const [key, value] of Object.entries(withoutKeys(properties, (each) => !stored.isFixed?.(each)))) {
    check(`option '${key}'`, [value], key in stored.properties ? [stored.properties[key]!] : []);
  }
}

/** Such an option says how the warehouse is reached. It may be a secret, and is never stored. */
function isConnectionOption(key: string, { properties }: TableDeclaration): boolean {
  return isFileSystemOption(key, properties.warehouse ?? '') || isMetastoreOption(key);
}
