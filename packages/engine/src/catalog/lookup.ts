import {
  didYouMean,
  displayName,
  MillraceError,
  type Connector,
  type StatementContext,
  type Table,
  type TableName,
  type TableVersion,
} from '@millrace/core';
import type { Identifier, QualifiedName } from '../sql/cursor.js';
import type { TableReference } from '../sql/statements.js';
import type { BoundTable } from './bound-table.js';
import type { Catalog } from './catalogs.js';
import type { Environment } from './environment.js';
import { matchingNames, storedName } from './names.js';

/** A catalog, as one statement uses it. */
export interface Place {
  readonly connector: Connector;
  readonly context: StatementContext;
  /** `connector` is the catalog as an open transaction sees it. */
  readonly isInTransaction?: boolean;
}

/** Where a table is, or would be if it were created. */
export interface Located extends Place {
  readonly name: TableName;
  readonly path: readonly string[];
  readonly label: string;
  readonly isPath?: boolean;
  readonly table?: Table;
  /** It lives in the session only, or the session only has a name for it. */
  readonly kind?: 'temporary' | 'declared';
  readonly schemaIsMissing?: boolean;
}

export const FILE_NAME = /\.(csv|tsv|json|jsonl|ndjson|parquet|xlsx|avro)(\.gz)?$/i;

export async function placeOf(env: Environment, catalog: Catalog): Promise<Place> {
  return placeOn(env, await catalog.connector(), catalog.name);
}

function placeOn(env: Environment, connector: Connector, catalog: string): Place {
  const view = env.viewOf(connector);
  return {
    connector: view,
    context: env.contextFor(connector, catalog),
    isInTransaction: view !== connector,
  };
}

export function currentCatalog(env: Environment, name?: Identifier): Catalog {
  const { catalog, engine } = env.session;
  if (catalog) return catalog;
  const example = engine.catalogs.all[0]?.name;
  const advice = example
    ? `Put its catalog before it, as in ${displayName(example)}.…, or choose one with USE.`
    : 'No catalog is configured.';
  const message = name
    ? `${displayName(name.text)} cannot be found. ${advice}`
    : 'No catalog is chosen. Name one, or choose one with USE.';
  throw new MillraceError(name ? 'TABLE_NOT_FOUND' : 'CATALOG_NOT_FOUND', message, {
    position: name?.position,
  });
}

export async function defaultSchema(env: Environment, catalog: Catalog): Promise<Identifier> {
  const { connector, context } = await placeOf(env, catalog);
  const chosen = env.session.current?.catalog === catalog ? env.session.current.schema : undefined;
  return { text: chosen ?? (await connector.defaultSchema?.(context)) ?? 'default', quoted: true };
}

/** The stored name that an identifier means, if there is one. A quoted one must match exactly. */
export function pickName(names: readonly string[], wanted: Identifier): string | undefined {
  const found = matchingNames(
    names.map((name) => ({ name })),
    wanted,
  ).filter(({ name }) => !wanted.quoted || name === wanted.text);
  if (found.length <= 1) return found[0]?.name;
  const message = `${wanted.text} could mean ${found.map(({ name }) => `"${name}"`).join(' or ')}. Quote it.`;
  throw new MillraceError('INVALID_STATEMENT', message, { position: wanted.position });
}

/** `catalog.schema`, `schema`, or, where `allowCatalog`, just `catalog`. */
export async function splitSchemaName(
  env: Environment,
  parts: readonly Identifier[],
  allowCatalog: boolean,
): Promise<{ catalog: Catalog; schema?: Identifier }> {
  const { catalogs } = env.session.engine;
  const [first, second, extra] = parts as readonly [Identifier, ...Identifier[]];
  if (extra)
    throw new MillraceError('SYNTAX_ERROR', 'This name has too many parts', { position: first.position });
  if (second) return { catalog: catalogs.require(first), schema: second };
  const current = env.session.catalog;
  const named = allowCatalog ? (current ? catalogs.find(first) : catalogs.require(first)) : undefined;
  if (!named) return { catalog: currentCatalog(env), schema: first };
  const place = current && (await placeOf(env, current));
  const isSchema = place && pickName(await place.connector.listSchemas(place.context), first) !== undefined;
  return current && isSchema ? { catalog: current, schema: first } : { catalog: named };
}

/** The schema's stored name. `more` are schemas that the catalog does not list. */
export async function requireSchema(
  place: Place,
  schema: Identifier,
  more: readonly string[] = [],
): Promise<string> {
  const schemas = [...new Set([...(await place.connector.listSchemas(place.context)), ...more])];
  const name = pickName(schemas, schema);
  if (name === undefined) throw missingSchema(place, schema, schemas);
  return name;
}

/** Where a schema is, or would be if it were created. */
export interface LocatedSchema extends Place {
  readonly schema: string;
  readonly label: string;
  /** The error to give if it must exist. Undefined if it does. */
  readonly missing?: MillraceError;
}

export async function locateSchema(env: Environment, parts: readonly Identifier[]): Promise<LocatedSchema> {
  const { catalog, schema: given } = await splitSchemaName(env, parts, false);
  const place = await placeOf(env, catalog);
  const schemas = await place.connector.listSchemas(place.context);
  const existing = pickName(schemas, given!);
  const schema = existing ?? storedName(given!, place.connector);
  const missing = existing === undefined ? missingSchema(place, given!, schemas) : undefined;
  return { ...place, schema, label: displayName(catalog.name, schema), missing };
}

export function missingSchema(
  { context }: Place,
  schema: Identifier,
  schemas: readonly string[],
): MillraceError {
  const message = `The schema ${displayName(context.catalog, schema.text)} does not exist.${didYouMean(schema.text, schemas)}`;
  return new MillraceError('SCHEMA_NOT_FOUND', message, { position: schema.position });
}

export async function locate(
  env: Environment,
  name: TableReference,
  version?: TableVersion,
): Promise<Located> {
  const located = await locateName(env, name, version);
  const table = name.only ? located.table?.withoutChildren?.() : undefined;
  return table ? { ...located, table } : located;
}

async function locateName(
  env: Environment,
  { parts, isPath }: QualifiedName,
  version?: TableVersion,
): Promise<Located> {
  const last = parts.at(-1)!;
  if (parts.length === 1) {
    const own = isPath ? undefined : await locateInSession(env, last, version);
    if (own) return own;
    if (isPath === true || (last.quoted && FILE_NAME.test(last.text))) {
      await env.access.checkPath(last.text);
      const place = placeOn(env, env.session.engine.paths, 'files');
      const name = { schema: 'default', table: last.text };
      return {
        ...place,
        name,
        path: [last.text],
        label: last.text,
        isPath: true,
        table: await getTable(place, name, version),
      };
    }
  }
  const { catalog, schema } =
    parts.length === 1
      ? { catalog: currentCatalog(env, last), schema: undefined }
      : await splitSchemaName(env, parts.slice(0, -1), true);
  return locateIn(await placeOf(env, catalog), schema ?? (await defaultSchema(env, catalog)), last, version);
}

async function locateInSession(
  env: Environment,
  name: Identifier,
  version?: TableVersion,
): Promise<Located | undefined> {
  const { declarations, temporary } = env.session;
  const [base = '', ...suffixes] = name.text.split('$');
  const whole = matchingNames(declarations, name)[0];
  const declared = whole ?? matchingNames(declarations, { ...name, text: base })[0];
  if (declared) {
    const place = placeOn(env, declared.connector, declared.name);
    const suffix = whole ? '' : `$${suffixes.join('$')}`;
    const stored = { ...declared.table, table: declared.table.table + suffix };
    const path = [declared.name + suffix];
    return {
      ...place,
      name: stored,
      path,
      label: displayName(...path),
      kind: 'declared',
      table: await getTable(place, stored, version),
    };
  }
  const located = temporary && (await locateTemporary(env, name, version));
  return located?.table && located;
}

export async function locateTemporary(
  env: Environment,
  name: Identifier,
  version?: TableVersion,
): Promise<Located> {
  const located = await locateIn(
    placeOn(env, env.session.temporaryCatalog(), 'temporary'),
    { text: 'default', quoted: true },
    name,
    version,
  );
  return {
    ...located,
    path: [located.name.table],
    label: displayName(located.name.table),
    kind: 'temporary',
  };
}

/** Tries the name as the catalog would store it, which spares the usual statement any listing. */
export async function locateIn(
  place: Place,
  schema: Identifier,
  table: Identifier,
  version?: TableVersion,
): Promise<Located> {
  const { connector, context } = place;
  const located = (name: TableName, found?: Table): Located => {
    const path = [context.catalog, name.schema, name.table];
    return { ...place, name, path, label: displayName(...path), table: found };
  };
  const likely = { schema: storedName(schema, connector), table: storedName(table, connector) };
  const found = await getTable(place, likely, version);
  if (found) return located(likely, found);

  const schemas = await connector.listSchemas(context);
  const schemaName = schemas.includes(likely.schema) ? likely.schema : pickName(schemas, schema);
  if (schemaName === undefined) return { ...located(likely), schemaIsMissing: true };
  const tables = await connector.listTables(schemaName, context);
  // A system table, such as ORDERS$FILES, is not listed.
  const [base = '', ...suffixes] = table.text.split('$');
  const owner = suffixes.length > 0 ? pickName(tables, { ...table, text: base }) : undefined;
  const system =
    owner && [owner, ...suffixes.map((suffix) => (table.quoted ? suffix : suffix.toLowerCase()))].join('$');
  const name = { schema: schemaName, table: pickName(tables, table) ?? system ?? likely.table };
  return located(
    name,
    name.schema === likely.schema && name.table === likely.table
      ? undefined
      : await getTable(place, name, version),
  );
}

function getTable(
  { connector, context }: Place,
  name: TableName,
  version?: TableVersion,
): Promise<Table | undefined> {
  if (!version || connector.timeTravel) return connector.getTable(name, context, version);
  throw new MillraceError(
    'NOT_SUPPORTED',
    `The ${connector.name} connector keeps no earlier versions of ${displayName(name.table)}`,
  );
}

export async function requireTable(
  env: Environment,
  located: Located,
  { parts }: QualifiedName,
): Promise<BoundTable & Place> {
  const { table, connector, context, name, label } = located;
  if (table) return { ...located, table };
  const details = { position: parts[0]!.position };
  if (located.isPath) {
    const similar = didYouMean(label, await connector.listTables(name.schema, context).catch(() => []));
    throw new MillraceError('TABLE_NOT_FOUND', `The file ${label} does not exist.${similar}`, details);
  }
  const own =
    parts.length === 1
      ? [...Object.keys(env.options.tables ?? {}), ...env.session.declarations.map((each) => each.name)]
      : [];
  const hint = located.schemaIsMissing
    ? ` Nor does the schema ${displayName(name.schema)}.${didYouMean(name.schema, [...(await connector.listSchemas(context)), ...env.session.engine.catalogs.all.map((each) => each.name)])}`
    : didYouMean(name.table, [...own, ...(await connector.listTables(name.schema, context))]);
  throw new MillraceError('TABLE_NOT_FOUND', `The table ${label} does not exist.${hint}`, details);
}
