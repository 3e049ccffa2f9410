import {
  displayName,
  MillraceError,
  quoteLiteral,
  typeName,
  types,
  type Column,
  type PartitionField,
} from '@millrace/core';
import type { RowsResult } from '../api.js';
import type { BoundTable } from '../catalog/bound-table.js';
import type { Catalog } from '../catalog/catalogs.js';
import {
  currentCatalog,
  defaultSchema,
  placeOf,
  requireSchema,
  splitSchemaName,
  type Place,
} from '../catalog/lookup.js';
import { binderOf } from '../plan/binder.js';
import { runAttempts } from '../runtime/attempts.js';
import type { Execution } from '../runtime/execution.js';
import { linesOf, tableOf, textTable } from '../runtime/results.js';
import type { ShowStatement } from '../sql/statements.js';
import { proceduresOf } from './procedure.js';
import { showRuns } from './show-runs.js';

type Listing = Extract<ShowStatement, { kind: 'show' }>;

const SECRET = /secret|password|token|credential|access.?key/i;

export function runShow(execution: Execution, statement: ShowStatement): Promise<RowsResult> {
  return runAttempts(execution, async () => {
    if (statement.kind !== 'show') {
      const bound = await binderOf(execution).table(statement.name);
      return statement.kind === 'describe'
        ? describe(bound)
        : linesOf('create_table', [createStatement(bound)]);
    }
    const { what, within, like } = statement;
    const matches = (name: string | null | undefined): boolean =>
      like === undefined || (typeof name === 'string' && isLike(name.toLowerCase(), like.toLowerCase()));
    if (what === 'runs') return showRuns(await placeOf(execution, catalogOf(execution, within)), matches);
    if (what === 'jobs') return (await import('./jobs/show-jobs.js')).showJobs(execution, within, matches);
    const [names, rows] = await list(execution, statement);
    const matching = rows.filter(([name]) => matches(name));
    return textTable(
      names,
      matching.sort(([left], [right]) => (left! < right! ? -1 : 1)),
    );
  });
}

async function list(
  execution: Execution,
  { what, within }: Listing,
): Promise<[string[], (string | null)[][]]> {
  const { session } = execution;
  const { catalogs } = session.engine;
  if (what === 'catalogs') return [['catalog'], catalogs.all.map(({ name }) => [name])];
  if (what === 'settings') {
    const rows = (await session.knownSettings()).map(({ key, default: fallback = null, description }) => {
      const value = execution.settings.texts.get(key);
      return [key, value === undefined ? fallback : SECRET.test(key) ? '***' : value, fallback, description];
    });
    return [['key', 'value', 'default', 'description'], rows];
  }
  if (what === 'tables' || what === 'full-tables') {
    const tables = await listTables(execution, within, what === 'full-tables');
    return what === 'tables'
      ? [['table'], [...tables.keys()].map((name) => [name])]
      : [['table', 'type'], [...tables]];
  }
  if (what === 'current-schema') {
    const catalog = catalogOf(execution, within);
    const { connector, context } = await placeOf(execution, catalog);
    const chosen = session.current?.catalog === catalog ? session.current.schema : undefined;
    return [['schema'], [[chosen ?? (await connector.defaultSchema?.(context)) ?? null]]];
  }
  const named = within && catalogs.require(within.parts[0]!);
  if (what === 'schemas') {
    const { connector, context } = await placeOf(execution, named ?? currentCatalog(execution));
    return [['schema'], (await connector.listSchemas(context)).map((name) => [name])];
  }
  const rows = (await proceduresOf(execution, named)).map(({ name, parameters, description }) => [
    name,
    parameters.map((each) => `${each.name}${each.optional ? '?' : ''} ${typeName(each.type)}`).join(', '),
    description,
  ]);
  return [['procedure', 'parameters', 'description'], rows];
}

function catalogOf(execution: Execution, within: Listing['within']): Catalog {
  if (!within) return currentCatalog(execution);
  const [name, more] = within.parts;
  if (more) throw new MillraceError('SYNTAX_ERROR', 'Name only a catalog', { position: more.position });
  return execution.session.engine.catalogs.require(name!);
}

/** Each name with its type. Without `tellsTypes`, all of a catalog's are called tables. */
async function listTables(
  execution: Execution,
  within: Listing['within'],
  tellsTypes: boolean,
): Promise<Map<string, string>> {
  const { session } = execution;
  const { temporary } = session;
  const own = new Map<string, string>();
  if (!within) {
    const held = await temporary?.listTables('default', execution.contextFor(temporary, 'temporary'));
    for (const name of held ?? []) own.set(name, 'temporary');
    for (const { name } of session.declarations) own.set(name, 'declared');
  }
  if (!within && !session.catalog && (own.size > 0 || session.engine.catalogs.all.length === 0)) return own;
  const { catalog, schema } = within
    ? await splitSchemaName(execution, within.parts, true)
    : { catalog: currentCatalog(execution), schema: undefined };
  const place = await placeOf(execution, catalog);
  const name = schema ? await requireSchema(place, schema) : (await defaultSchema(execution, catalog)).text;
  return new Map([...(await tablesIn(place, name, tellsTypes)), ...own]);
}

async function tablesIn(
  { connector, context }: Place,
  schema: string,
  tellsTypes: boolean,
): Promise<[string, string][]> {
  const names = await connector.listTables(schema, context);
  const structure = tellsTypes ? await connector.structures?.read(schema, context) : undefined;
  const kinds = new Map(structure?.tables.map(({ name, kind }) => [name, kind]));
  return names.map((name) => [name, kinds.get(name) ?? 'table']);
}

/** Takes the pattern's pieces one after another, so that no pattern can make it backtrack for long. */
function isLike(text: string, pattern: string): boolean {
  const pieces = pattern
    .split('%')
    .map((piece) =>
      piece.replace(/[^\w]|_/g, (character) =>
        character === '_' ? '.' : `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
      ),
    );
  let from = 0;
  return pieces.every((piece, index) => {
    const matcher = new RegExp(
      `${piece}${index === pieces.length - 1 ? '$' : ''}`,
      index === 0 ? 'sy' : 'sg',
    );
    matcher.lastIndex = from;
    const found = matcher.test(text);
    from = matcher.lastIndex;
    return found;
  });
}

function describe({ table }: BoundTable): RowsResult {
  const text = (name: string): Column => ({ name, type: types.string });
  const extraOf = ({ name, generated, hasDefault }: Column): string | null =>
    [
      table.partitioning?.some(({ column }) => column === name) && 'partition key',
      generated ? 'generated' : hasDefault && 'has default',
    ]
      .filter(Boolean)
      .join(', ') || null;
  const rows = table.columns
    .filter(({ hidden }) => !hidden)
    .map((column) => [
      column.name,
      column.describedAs ?? typeName(column.type),
      !column.notNull,
      table.primaryKey?.includes(column.name) ? 'PRI' : null,
      extraOf(column),
      column.comment ?? null,
    ]);
  return tableOf(
    [
      text('column'),
      text('type'),
      { name: 'nullable', type: types.boolean },
      text('key'),
      text('extra'),
      text('comment'),
    ],
    rows,
  );
}

function createStatement({ table, label }: BoundTable): string {
  const commented = (comment?: string): string => (comment ? ` COMMENT ${quoteLiteral(comment)}` : '');
  const elements = table.columns
    .filter(({ hidden }) => !hidden)
    .map(
      ({ name, type, notNull, comment }) =>
        `${displayName(name)} ${typeName(type)}${notNull ? ' NOT NULL' : ''}${commented(comment)}`,
    );
  if (table.primaryKey?.length)
    elements.push(
      `PRIMARY KEY (${table.primaryKey.map((name) => displayName(name)).join(', ')}) NOT ENFORCED`,
    );
  const partitioning = table.partitioning?.length
    ? ` PARTITIONED BY (${table.partitioning.map(partitionText).join(', ')})`
    : '';
  const properties = Object.entries(table.properties ?? {}).map(
    ([key, value]) => `${quoteLiteral(key)} = ${quoteLiteral(SECRET.test(key) ? '***' : value)}`,
  );
  const options = properties.length > 0 ? ` WITH (\n  ${properties.join(',\n  ')}\n)` : '';
  return `CREATE TABLE ${label} (\n  ${elements.join(',\n  ')}\n)${commented(table.comment)}${partitioning}${options}`;
}

function partitionText({ column, transform, argument }: PartitionField): string {
  return !transform || transform === 'identity'
    ? displayName(column)
    : `${transform}(${argument === undefined ? '' : `${argument}, `}${displayName(column)})`;
}
