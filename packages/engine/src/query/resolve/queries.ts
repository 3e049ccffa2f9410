import { matchingNames } from '../../session/names.js';
import { columnOf } from '../build.js';
import type { CommonTable, Expression, Query, Select, SetOperation, Slot } from '../tree.js';
import { contains, isAggregate, isConstant, isWindow, signatureOf } from '../walk.js';
import type {
  DuckExpression,
  DuckQuery,
  DuckRecursion,
  DuckSelect,
  DuckSetOperation,
} from './duck-syntax.js';
import { orderingOf, resolveExpression, resolveOptional } from './expressions.js';
import { resolveRelation, sampleOf } from './relations.js';
import { mapInOrder, type Resolver } from './resolver.js';
import { NO_NAMES, type CommonName, type Scope } from './scope.js';
import { resolveSelectList } from './select-list.js';

export async function resolveQuery(resolver: Resolver, node: DuckQuery, parent?: Scope): Promise<Query> {
  const { tables, scope } = await resolveWith(resolver, node, parent);
  if (node.type === 'SELECT_NODE') return { ...(await resolveSelect(resolver, node, scope)), with: tables };
  const operation =
    node.type === 'SET_OPERATION_NODE'
      ? await resolveSetOperation(resolver, node, scope)
      : await resolveRecursion(resolver, node, scope);
  const outputs = operation.slots.map((slot) => ({ slot, expression: columnOf(slot) }));
  const columns = outputs.map(({ slot, expression }) => ({ name: slot.name, expression }));
  return {
    ...operation,
    ...(await resolveModifiers(resolver, node, outputs, { sources: [], columns, parent: scope })),
    with: tables,
  };
}

export async function resolveWith(
  resolver: Resolver,
  node: DuckQuery,
  parent?: Scope,
): Promise<{ tables: CommonTable[]; scope: Scope }> {
  const tables: CommonTable[] = [];
  const commonTables: CommonName[] = [];
  const scope = { ...NO_NAMES, commonTables, parent };
  for (const { key: name, value } of node.cte_map.map) {
    const query = await resolveQuery(resolver, value.query_node, scope);
    // A recursive table refers to itself by an id that it must have before it is resolved.
    const id = query.kind === 'set' && query.recursive ? recursionId(query.slots) : resolver.host.nextId();
    tables.push({ id, name, query });
    commonTables.push(commonName(id, name, query.slots, value.aliases));
  }
  return { tables, scope };
}

function recursionId(slots: readonly Slot[]): number {
  return slots[0]!.id;
}

function commonName(
  id: number,
  name: string,
  slots: readonly Slot[],
  aliases: readonly string[],
): CommonName {
  return { id, name, slots, columnNames: slots.map((slot, index) => aliases[index] ?? slot.name) };
}

type Modifiers = Pick<Query, 'orderBy' | 'limit' | 'limitIsPercent' | 'offset'>;
type SetBody = Omit<SetOperation, keyof Modifiers | 'with'>;

async function resolveSelect(
  resolver: Resolver,
  node: DuckSelect,
  parent: Scope,
): Promise<Omit<Select, 'with'>> {
  const from =
    node.from_table.type === 'EMPTY' ? undefined : await resolveRelation(resolver, node.from_table, parent);
  const { items, aliases } = await resolveSelectList(resolver, node.select_list, {
    ...(from?.names ?? NO_NAMES),
    parent,
  });
  const scope: Scope = { ...(from?.names ?? NO_NAMES), aliases, parent };
  const outputs = items.map(({ name, expression }) => ({ slot: resolver.slot(name), expression }));
  const key = async (child: DuckExpression): Promise<Expression> =>
    byOrdinal(resolver, child, outputs)?.expression ?? resolveExpression(resolver, child, scope);

  const where = await resolveOptional(resolver, node.where_clause, scope);
  const having = await resolveOptional(resolver, node.having, scope);
  const qualify = await resolveOptional(resolver, node.qualify, scope);
  const modifiers = await resolveModifiers(resolver, node, outputs, scope);
  const isKey = (each: Expression): boolean =>
    !isConstant(each) && !contains(each, (part) => isAggregate(part) || isWindow(part));
  const keys =
    node.aggregate_handling === 'FORCE_AGGREGATES'
      ? items.map(({ expression }) => expression).filter(isKey)
      : await mapInOrder(node.group_expressions, key);
  const aggregates =
    node.group_sets.length > 0 ||
    keys.length > 0 ||
    having ||
    [...outputs, ...modifiers.orderBy].some(({ expression }) => contains(expression, isAggregate));
  const distinctOn = node.modifiers.find(
    (modifier) => modifier.type === 'DISTINCT_MODIFIER',
  )?.distinct_on_targets;
  const distinct = distinctOn?.length ? await mapInOrder(distinctOn, key) : distinctOn !== undefined;

  const slots = outputs.map(({ slot }) => slot);
  if (!aggregates && distinct !== true) outputs.push(...passPresence(resolver, outputs));
  const groupBy = aggregates
    ? { keys, sets: node.group_sets.length > 1 ? node.group_sets : undefined }
    : undefined;
  return {
    kind: 'select',
    slots,
    outputs,
    distinct,
    from: from?.relation,
    sample: sampleOf(node.sample),
    where,
    groupBy,
    having,
    qualify,
    ...modifiers,
  };
}

function passPresence(resolver: Resolver, outputs: Select['outputs']): Select['outputs'] {
  return outputs.flatMap(({ slot, expression }) => {
    if (expression.kind !== 'column' || !expression.slot.presence) return [];
    slot.presence = resolver.slot(expression.slot.presence.name);
    return [{ slot: slot.presence, expression: columnOf(expression.slot.presence) }];
  });
}

function byOrdinal<Output>(
  resolver: Resolver,
  node: DuckExpression,
  outputs: readonly Output[],
): Output | undefined {
  if (node.class !== 'CONSTANT' || node.literal.kind !== 'INTEGER') return undefined;
  const output = outputs[Number(node.literal.text) - 1];
  if (output) return output;
  throw resolver.error(
    'INVALID_STATEMENT',
    `The select list has no column number ${node.literal.text}`,
    node,
  );
}

async function resolveModifiers(
  resolver: Resolver,
  node: DuckQuery,
  outputs: Select['outputs'],
  scope: Scope,
): Promise<Modifiers> {
  const orders = node.modifiers.find((modifier) => modifier.type === 'ORDER_MODIFIER')?.orders ?? [];
  const slots = outputs.map(({ slot }) => slot);
  const keysOf = async (child: DuckExpression): Promise<Expression[]> => {
    if (child.class === 'STAR') return slots.map(columnOf);
    const [name] =
      child.class === 'COLUMN_REF' && child.column_names.length === 1
        ? resolver.identifiers(child, child.column_names)
        : [];
    const named = byOrdinal(resolver, child, slots) ?? (name && matchingNames(slots, name)[0]);
    if (named) return [{ ...columnOf(named), position: resolver.position(child) }];
    const expression = await resolveExpression(resolver, child, scope);
    const signature = signatureOf(expression);
    const same = outputs.find((output) => signatureOf(output.expression) === signature);
    return [same ? { ...columnOf(same.slot), position: expression.position } : expression];
  };
  const orderBy = await mapInOrder(orders, async (order) =>
    (await keysOf(order.expression)).map((key) => orderingOf(order, key)),
  );
  const limit = node.modifiers.find((modifier) => modifier.type === 'LIMIT_MODIFIER');
  const outer = scope.parent ?? NO_NAMES;
  return {
    orderBy: orderBy.flat(),
    limit: await resolveOptional(resolver, limit?.limit, outer),
    limitIsPercent: limit?.limit_type === 'PERCENTAGE',
    offset: await resolveOptional(resolver, limit?.offset, outer),
  };
}

async function resolveSetOperation(
  resolver: Resolver,
  node: DuckSetOperation,
  scope: Scope,
): Promise<SetBody> {
  const queries = await mapInOrder(node.children, (child) => resolveQuery(resolver, child, scope));
  const operator = node.setop_type.split('_')[0] as SetOperation['operator'];
  const body = { kind: 'set', operator, all: node.setop_all } as const;
  if (!node.setop_type.endsWith('BY_NAME')) {
    const slots = queries[0]!.slots.map(({ name }) => resolver.slot(name));
    return { ...body, slots, inputs: byPosition(resolver, operator, queries) };
  }
  const named = (among: readonly Slot[], name: string): Slot | undefined =>
    among.find((slot) => slot.name.toLowerCase() === name.toLowerCase());
  const slots: Slot[] = [];
  for (const { name } of queries.flatMap((query) => query.slots))
    if (!named(slots, name)) slots.push(resolver.slot(name));
  return {
    ...body,
    slots,
    inputs: queries.map((query) => ({ query, slots: slots.map(({ name }) => named(query.slots, name)) })),
  };
}

function byPosition(resolver: Resolver, operator: string, queries: readonly Query[]): SetOperation['inputs'] {
  const widths = new Set(queries.map(({ slots }) => slots.length));
  if (widths.size === 1) return queries.map((query) => ({ query, slots: query.slots }));
  throw resolver.error(
    'INVALID_STATEMENT',
    `The queries of a ${operator} must give as many columns each, but give ${[...widths].join(' and ')}`,
  );
}

async function resolveRecursion(resolver: Resolver, node: DuckRecursion, parent: Scope): Promise<SetBody> {
  if (node.key_targets?.length) throw resolver.error('NOT_SUPPORTED', 'USING KEY is not supported');
  const first = await resolveQuery(resolver, node.left, parent);
  const slots = first.slots.map(({ name }) => resolver.slot(name));
  const self = commonName(recursionId(slots), node.cte_name, slots, node.aliases);
  const next = await resolveQuery(resolver, node.right, { ...NO_NAMES, commonTables: [self], parent });
  return {
    kind: 'set',
    operator: 'UNION',
    all: node.union_all,
    recursive: true,
    slots,
    inputs: byPosition(resolver, 'UNION', [first, next]),
  };
}
