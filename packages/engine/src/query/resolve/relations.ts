import { basename } from 'node:path';
import { displayName, type Column } from '@millrace/core';
import type { BoundTable } from '../../catalog/bound-table.js';
import { matchingNames } from '../../catalog/names.js';
import { Shape, shapes } from '../../connectors/records/shape.js';
import { isWord } from '../../sql/tokenizer.js';
import { booleanOf, columnOf, fieldOf, NULL } from '../build.js';
import { jsonSetColumns } from '../functions.js';
import type { Relation, Slot, TableRead } from '../tree.js';
import { mapInOrder } from '../walk.js';
import type { DuckFunction, DuckRelation, DuckSample } from './duck-syntax.js';
import { resolveCall } from './calls.js';
import { resolveExpression } from './expressions.js';
import { resolveJoin } from './joins.js';
import { resolveLongValues, UNEVEN_ROWS, type ValuesRow } from './long-values.js';
import { resolveQuery } from './queries.js';
import type { ResolveHost, Resolver } from './resolver.js';
import { namesOf, type CommonName, type Named, type Names, type NameScope, type Source } from './scope.js';
import { tumbledTable, withWindow } from './tumble.js';

export interface Resolved {
  readonly relation: Relation;
  readonly names: Names;
}

type Node<Type extends DuckRelation['type']> = Extract<DuckRelation, { type: Type }>;

export async function resolveRelation(
  resolver: Resolver,
  node: DuckRelation,
  scope: NameScope,
): Promise<Resolved> {
  if (node.sample && node.type !== 'BASE_TABLE')
    throw resolver.error('NOT_SUPPORTED', 'TABLESAMPLE needs a table. Use USING SAMPLE.', node);
  switch (node.type) {
    case 'BASE_TABLE':
      return resolveTable(resolver, node, scope);
    case 'SUBQUERY': {
      const query = await resolveQuery(resolver, node.subquery.node, scope, node.column_name_alias);
      return aliased(resolver, node, { kind: 'derived', query }, sourceOf([], 'the subquery', query.slots));
    }
    case 'EXPRESSION_LIST':
      return resolveValues(resolver, node, scope);
    case 'TABLE_FUNCTION':
      return resolveFunction(resolver, node, scope);
    case 'JOIN':
      return resolveJoin(resolver, node, scope);
    default:
      throw resolver.error(
        'NOT_SUPPORTED',
        node.type === 'PIVOT'
          ? 'PIVOT and UNPIVOT are not supported. Use aggregates with FILTER.'
          : 'This cannot stand in a FROM clause',
        node,
      );
  }
}

export function sampleOf(sample: DuckSample | null): string | undefined {
  if (!sample) return undefined;
  const size = `${Number(sample.sample_size.value)} ${sample.is_percentage ? 'PERCENT' : 'ROWS'}`;
  return `${size} (${sample.method}${sample.seed >= 0 ? `, ${Number(sample.seed)}` : ''})`;
}

/** A mention of a table, with a slot for each of its columns. */
export function readTable(
  host: Pick<ResolveHost, 'nextId'>,
  bound: BoundTable,
  alias?: string,
): { read: TableRead; source: Source } {
  const read: TableRead = { bound, slots: [] };
  const columns: Named[] = [];
  const add = (column: Column): Named => {
    columns.push({
      name: column.name,
      expression: columnOf(addSlot(host, read, column)),
      hidden: column.hidden,
    });
    return columns.at(-1)!;
  };
  bound.table.columns.forEach(add);
  const byName = new Map(read.slots.map((slot): [string | undefined, Slot] => [slot.name, slot]));
  for (const slot of read.slots) slot.presence = byName.get(slot.stored!.column.presence);
  const invent = (name: string): Named =>
    columns.find((column) => column.name === name) ?? add(columnOfNoRows(name));
  const path = alias ? [alias] : bound.isPath ? [basename(bound.name.table).replace(/\..*/, '')] : bound.path;
  return {
    read,
    source: {
      path,
      label: bound.label,
      columns,
      relation: { kind: 'table', read },
      invent: bound.table.acceptsAnyColumn ? invent : undefined,
    },
  };
}

/** It has any field too. */
function columnOfNoRows(name: string): Column {
  const column: Column = { name, type: { kind: 'untyped', cells: 'text' }, hidden: true };
  shapes.set(column, new Shape());
  return column;
}

export function addSlot(host: Pick<ResolveHost, 'nextId'>, read: TableRead, column: Column): Slot {
  read.slots.push({ id: host.nextId(column.name), name: column.name, stored: { read, column } });
  return read.slots.at(-1)!;
}

function sourceOf(path: readonly string[], label: string, slots: readonly Slot[]): Source {
  return { path, label, columns: slots.map((slot) => ({ name: slot.name, expression: columnOf(slot) })) };
}

function aliased(resolver: Resolver, node: DuckRelation, relation: Relation, source: Source): Resolved {
  const names = [...(node.column_name_alias ?? [])];
  const columns =
    names.length === 0
      ? source.columns
      : source.columns.map((column) =>
          column.hidden ? column : { ...column, name: names.shift() ?? column.name },
        );
  if (names.length > 0 && !source.invent)
    throw resolver.error(
      'INVALID_STATEMENT',
      `${displayName(node.alias)} names more columns than ${source.label} has`,
      node,
    );
  const label = node.alias && source.path.length === 0 ? displayName(node.alias) : source.label;
  return {
    relation,
    names: namesOf({ ...source, path: node.alias ? [node.alias] : source.path, label, columns, relation }),
  };
}

async function resolveTable(
  resolver: Resolver,
  node: Node<'BASE_TABLE'>,
  scope: NameScope,
): Promise<Resolved> {
  const only = isWord(resolver.text.tokenAt(node.query_location), 'ONLY');
  const parts = resolver.identifiers(node, node.qualified_name.path).slice(only ? 1 : 0);
  const isPath = resolver.text.tokenAt(node.query_location)?.kind === 'string';
  for (let each: NameScope | undefined = scope; each && parts.length === 1 && !isPath; each = each.parent) {
    const common = matchingNames(each.commonTables ?? [], parts[0]!)[0];
    if (common) return readCommon(resolver, node, common);
  }
  const version = node.at_clause
    ? {
        unit: node.at_clause.unit,
        value: await resolveExpression(resolver, node.at_clause.expr, { sources: [], columns: [] }),
      }
    : undefined;
  const { read, source } = readTable(
    resolver.host,
    await resolver.host.table({ parts, isPath, only }, version),
  );
  return aliased(resolver, node, { kind: 'table', read, sample: sampleOf(node.sample) }, source);
}

function readCommon(resolver: Resolver, node: Node<'BASE_TABLE'>, common: CommonName): Resolved {
  if (node.at_clause ?? node.sample)
    throw resolver.error('NOT_SUPPORTED', 'A version or a sample needs a stored table', node);
  const visible = common.columnNames.map((name) => resolver.slot(name));
  const [slots, from] = [[...visible], [...common.query.slots]];
  common.query.slots.forEach(({ presence }, index) => {
    if (!presence) return;
    slots.push((visible[index]!.presence = resolver.slot(presence.name)));
    from.push(presence);
  });
  return aliased(
    resolver,
    node,
    { kind: 'common', id: common.id, slots, from },
    sourceOf([common.name], displayName(common.name), visible),
  );
}

/** A cell that is DEFAULT is absent from its row, as a key can be from an object. */
async function resolveValues(
  resolver: Resolver,
  node: Node<'EXPRESSION_LIST'>,
  scope: NameScope,
): Promise<Resolved> {
  const first = node.values[0]![0]!;
  const long = first.class === 'PARAMETER' && resolver.text.longValues.get(first.identifier);
  const given = await (long
    ? resolveLongValues(resolver.host, long, scope)
    : mapInOrder(node.values, async (row): Promise<ValuesRow> => {
        if (row.length !== node.values[0]!.length)
          throw resolver.error('INVALID_STATEMENT', UNEVEN_ROWS, row[0]);
        return mapInOrder(row, (cell) =>
          cell.class === 'DEFAULT' ? undefined : resolveExpression(resolver, cell, scope),
        );
      }));
  const visible = given[0]!.map((_, index) => resolver.slot(`col${index}`));
  const sparse = visible.flatMap((_, index) => (given.some((row) => !row[index]) ? [index] : []));
  const presence = sparse.map((index) => (visible[index]!.presence = resolver.slot('present')));
  const rows = await mapInOrder(given, (row) => [
    ...row.map((cell) => cell ?? NULL),
    ...sparse.map((index) => booleanOf(row[index] !== undefined)),
  ]);
  return aliased(
    resolver,
    node,
    { kind: 'values', slots: [...visible, ...presence], rows },
    sourceOf([], 'VALUES', visible),
  );
}

async function resolveFunction(
  resolver: Resolver,
  node: Node<'TABLE_FUNCTION'>,
  scope: NameScope,
): Promise<Resolved> {
  const tumbled = tumbledTable(node.function);
  if (tumbled) {
    const { relation, names } = await resolveRelation(resolver, tumbled, scope);
    return aliased(resolver, node, relation, await withWindow(resolver, node.function, names.sources[0]!));
  }
  if (/^sys(tem)?$/i.test(node.function.qualified_name.path.at(-2) ?? ''))
    return resolveProcedure(resolver, node, scope);
  const call = await resolveCall(resolver, withNamedArguments(node.function), scope);
  const names = await resolver.host.functionColumns(call, resolver.position(node));
  const ordinality = node.with_ordinality === 'WITH_ORDINALITY';
  const slots = [...names, ...(ordinality ? ['ordinality'] : [])].map((name) => resolver.slot(name));
  const written = node.function.function_name.toLowerCase();
  const source = sourceOf([written], written, slots);
  const own = jsonColumns(written, source.columns[0]!) ?? source.columns.slice(0, names.length);
  // As in PostgreSQL, the alias of a function with one column names that column too.
  const synonym =
    own.length === 1 && node.alias && node.alias !== own[0]!.name && !node.column_name_alias?.length
      ? [{ ...source.columns[0]!, name: node.alias, hidden: true }]
      : [];
  return aliased(
    resolver,
    node,
    { kind: 'function', call, ordinality, slots },
    { ...source, columns: [...own, ...source.columns.slice(names.length), ...synonym] },
  );
}

async function resolveProcedure(
  resolver: Resolver,
  node: Node<'TABLE_FUNCTION'>,
  scope: NameScope,
): Promise<Resolved> {
  if (node.with_ordinality === 'WITH_ORDINALITY')
    throw resolver.error('NOT_SUPPORTED', 'A procedure takes no WITH ORDINALITY. Use row_number().', node);
  const args = await mapInOrder(node.function.arguments ?? [], async ({ name, expression }) => ({
    name: name ? { text: name, quoted: false } : undefined,
    value: await resolveExpression(resolver, expression, scope),
  }));
  const name = resolver.identifiers(node, node.function.qualified_name.path);
  const { read, source } = readTable(resolver.host, await resolver.host.procedureTable(name, args));
  return aliased(resolver, node, { kind: 'table', read }, source);
}

/** `jsonb_each` and its kin are an `unnest`, whose one column holds all of theirs. */
function jsonColumns(functionName: string, { expression }: Named): Named[] | undefined {
  return jsonSetColumns(functionName)?.map((name, _, all) => ({
    name,
    expression: all.length === 1 ? expression : fieldOf(expression, name),
  }));
}

/** A table function's `header = true` is parsed as a comparison. */
function withNamedArguments(node: DuckFunction): DuckFunction {
  const named = node.arguments?.map(({ name, expression }) =>
    expression.class === 'COMPARISON' &&
    expression.type === 'COMPARE_EQUAL' &&
    expression.left.class === 'COLUMN_REF'
      ? { name: expression.left.column_names.join('.'), expression: expression.right }
      : { name, expression },
  );
  return { ...node, arguments: named };
}
