import { displayName, isCarriedAsText, quoteIdentifier, types, type SqlRuntime } from '@millrace/core';
import { withRowNumbers } from '@millrace/duckdb';
import { shapes } from '../../connectors/records/shape.js';
import type { Call, Join, Relation, Slot, TableRead } from '../tree.js';
import { slotsOf } from '../walk.js';
import { nameOf, type Compilation } from './compilation.js';
import { computable } from './computable.js';
import { scalarText } from './convert.js';
import { compileFiltered, hasCorrelatedSubquery } from './correlated.js';
import { withHandedOnType } from './duckdb-calls.js';
import { hasUnknownUnit } from './durations.js';
import { compileAll, compileCondition } from './expressions.js';
import { elementsOfCell } from './nested-cells.js';
import { probe, typedAs } from './probe.js';
import { cellsOf, unquoted } from './profile.js';
import { compileQuery, define } from './queries.js';
import type { Nesting, Typed } from './typed.js';
import { compileValues } from './values.js';

/** SQL for an item of a FROM clause. It records the types of the slots that it gives. */
export async function compileRelation(compilation: Compilation, relation: Relation): Promise<string> {
  switch (relation.kind) {
    case 'table':
      return (
        compileRead(compilation, relation.read) + (relation.sample ? ` TABLESAMPLE ${relation.sample}` : '')
      );
    case 'derived':
      return `(${await compileQuery(compilation, relation.query)})`;
    case 'common': {
      const needed = relation.slots.flatMap((slot, index) =>
        compilation.plan.needed.has(slot)
          ? [define(compilation, slot, compilation.slots.get(relation.from[index]!)!)]
          : [],
      );
      return `(SELECT ${needed.join(', ') || '1'} FROM w${relation.id})`;
    }
    case 'values':
      return `(${await compileValues(compilation, relation)}) ${aliasOf(relation.slots)}`;
    case 'function':
      return compileFunction(compilation, relation);
    case 'join':
      return compileJoin(compilation, relation);
  }
}

function aliasOf(slots: readonly Slot[]): string {
  return `AS r${slots[0]!.id}(${slots.map(nameOf).join(', ')})`;
}

/** A FROM item with a table's staged rows. */
export function stagedRows(compilation: Compilation, read: TableRead): string {
  const { sql, slots } = compilation.staged.get(read)!;
  return `(${sql}) ${aliasOf(slots)}`;
}

export function compileRead(compilation: Compilation, read: TableRead): string {
  const from = stagedRows(compilation, read);
  for (const slot of compilation.staged.get(read)!.slots)
    if (slot.stored) compilation.slots.set(slot, storedValue(slot, compilation.runtime, from));
  return from;
}

/** What `compileRead` gave, with a further column that numbers the rows. */
export function compileNumberedRead(compilation: Compilation, read: TableRead, name: string): string {
  const { sql, numbered, slots } = compilation.staged.get(read)!;
  // A window would leave the rest of the query to one thread.
  return `(${numbered?.(name) ?? withRowNumbers(sql, name)}) ${aliasOf(slots)}`;
}

/** A stored column. Without `from`, its texts cannot be profiled. */
export function storedValue(slot: Slot, runtime: SqlRuntime, from?: string): Typed {
  const { read, column } = slot.stored!;
  const { type } = column;
  const sql = nameOf(slot);
  const subject = {
    description: `column ${displayName(column.name)} of ${read.bound.label}`,
    origin: slot.id,
  };
  const nestings = nestingsOf(slot, from);
  const value = { sql, type, column, subject, verbatim: true, carried: isCarriedAsText(column), nestings };
  if (!from || !value.carried) return value;
  if (type.kind !== 'untyped') return { ...value, cells: [cellsOf(runtime, from, sql)] };
  const isJson = type.cells === 'json';
  const few = isJson && !type.respell ? type.few : undefined;
  const cells = cellsOf(runtime, from, scalarText(sql, type), isJson ? sql : undefined, few);
  return { ...value, cells: [cells], known: few && { sql, texts: few.map(unquoted) } };
}

function nestingsOf(slot: Slot, from?: string): Nesting[] | undefined {
  const { read, column } = slot.stored!;
  const shape = shapes.get(column);
  if (!shape || !from) return undefined;
  const place = { table: read.bound.label, path: displayName(column.name), cell: nameOf(slot), from };
  return [{ ...place, shape, isComplete: !shape.hasTexts, isDeclared: column.type.kind === 'json' }];
}

export function tableFunctionSql({ name, argumentNames }: Call, args: readonly string[]): string {
  const written = args.map((sql, index) =>
    argumentNames?.[index] ? `${quoteIdentifier(argumentNames[index])} = ${sql}` : sql,
  );
  return `${quoteIdentifier(name)}(${written.join(', ')})`;
}

async function compileFunction(
  compilation: Compilation,
  { call, ordinality, slots }: Extract<Relation, { kind: 'function' }>,
): Promise<string> {
  const given = await compileAll(compilation, call.args);
  const elements = call.name === 'unnest' && given.length === 1 && elementsOfCell(compilation, given[0]!);
  const args: Typed[] = elements ? [{ sql: elements.list, type: types.array(types.string) }] : [];
  for (const value of elements ? [] : given)
    args.push(
      await computable(
        compilation,
        value,
        /range|series/.test(call.name) && value.literal ? 'number' : undefined,
      ),
    );
  const called = (sql: readonly string[]): string =>
    `${tableFunctionSql(call, sql)}${ordinality ? ' WITH ORDINALITY' : ''}`;
  const sql = called(args.map((value) => value.sql));
  // A file's columns can change, so they are not remembered.
  const columns = args.every(({ constant }) => constant)
    ? await compilation.runtime.describe(`SELECT * FROM ${sql}`)
    : await probe(
        compilation.runtime,
        (standIn) => `SELECT f.* FROM $stand-ins, ${called(args.map(standIn))} f`,
      );
  const list = slots.map((slot, index) =>
    define(compilation, slot, {
      ...withHandedOnType(index === 0 ? call.name : '', typedAs(`c${index}`, columns[index]!, args), args),
      computed: false,
      unknownUnit: args.some(hasUnknownUnit),
      ...(elements && index === 0 && elements.element('c0')),
    }),
  );
  return `(SELECT ${list.join(', ')} FROM ${sql} AS f(${slots.map((_, index) => `c${index}`).join(', ')}))`;
}

async function compileJoin(
  compilation: Compilation,
  { type, style, left, right, on }: Join,
): Promise<string> {
  const first = await compileRelation(compilation, left);
  const second = await compileRelation(compilation, right);
  if (style === 'POSITIONAL') return `(${first} POSITIONAL JOIN ${second})`;
  if (type === 'INNER' && !style && on && hasCorrelatedSubquery(on))
    return `(SELECT * FROM ${await compileFiltered(compilation, `(${first} CROSS JOIN ${second})`, on)})`;
  const condition = on ? await compileCondition(compilation, on) : 'true';
  for (const slot of [
    ...(type === 'RIGHT' || type === 'FULL' ? slotsOf(left) : []),
    ...(type === 'LEFT' || type === 'FULL' ? slotsOf(right) : []),
  ]) {
    const value = compilation.slots.get(slot);
    if (value?.column) compilation.slots.set(slot, { ...value, column: { ...value.column, notNull: false } });
  }
  return !on && type === 'INNER'
    ? `(${first} CROSS JOIN ${second})`
    : `(${first} ${style ?? ''} ${type} JOIN ${second} ON ${condition})`;
}
