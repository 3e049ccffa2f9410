import {
  isFloat,
  isNested,
  isNumber,
  MillraceError,
  types,
  type ComparisonOperator,
  type Predicate,
  type Value,
} from '@millrace/core';
import { comparable } from '../compile/compare.js';
import type { Compilation } from '../compile/compilation.js';
import { convert } from '../compile/convert.js';
import { compileAll } from '../compile/expressions.js';
import { storedValue } from '../compile/relations.js';
import { isCell, isNull, isStringLiteral, named, type Typed } from '../compile/typed.js';
import type { Expression, Slot } from '../tree.js';
import { contains, isConstant } from '../walk.js';

type Known = Exclude<Value, null>;

/** Gives the stored column that an expression merely names. */
export type ColumnFinder = (expression: Expression) => Slot | undefined;

const MOST_EVALUATED = 1000;

export const MIRRORED: Readonly<Record<string, ComparisonOperator>> = {
  '=': '=',
  '<>': '<>',
  '<': '>',
  '<=': '>=',
  '>': '<',
  '>=': '<=',
};

/** The condition as a predicate that means just the same, if there is one. */
export async function predicateOf(
  compilation: Compilation,
  condition: Expression,
  find: ColumnFinder,
): Promise<Predicate | undefined> {
  const usable = (expression: Expression | undefined): Slot | undefined => {
    const slot = expression && find(expression);
    return slot?.stored?.column.type.kind === 'untyped' ? undefined : slot;
  };
  switch (condition.kind) {
    case 'column': {
      const slot = usable(condition);
      return slot?.stored?.column.type.kind === 'boolean'
        ? { kind: 'compare', column: slot.name, operator: '=', value: true }
        : undefined;
    }
    case 'is-null': {
      const slot = usable(condition.args[0]);
      return slot && { kind: 'is-null', column: slot.name };
    }
    case 'not':
    case 'and':
    case 'or': {
      const operands: Predicate[] = [];
      for (const argument of condition.args) {
        const operand = await predicateOf(compilation, argument, find);
        if (!operand) return undefined;
        operands.push(operand);
      }
      return condition.kind === 'not'
        ? { kind: 'not', operand: operands[0]! }
        : { kind: condition.kind, operands };
    }
    case 'compare': {
      const [left, right] = condition.args;
      const slot = usable(left) ?? usable(right);
      const mirrored = MIRRORED[condition.operator];
      if (!slot || !mirrored) return undefined;
      const [value] = (await valuesFor(compilation, slot, [usable(left) ? right : left])) ?? [];
      const operator = usable(left) ? (condition.operator as ComparisonOperator) : mirrored;
      return value === undefined ? undefined : { kind: 'compare', column: slot.name, operator, value };
    }
    case 'in': {
      const slot = usable(condition.args[0]);
      const values = slot && (await valuesFor(compilation, slot, condition.args.slice(1)));
      return slot && values && { kind: 'in', column: slot.name, values };
    }
    default:
      return undefined;
  }
}

/** Each constant as a value of the column's type, if all are exactly such values. */
export async function valuesFor(
  compilation: Compilation,
  slot: Slot,
  constants: readonly Expression[],
): Promise<Known[] | undefined> {
  const collated = constants.some((constant) => contains(constant, ({ kind }) => kind === 'collate'));
  if (collated || !constants.every(isConstant)) return undefined;
  try {
    const values = await compileAll(compilation, constants);
    if (!values.every((value) => mayStandFor(value, slot))) return undefined;
    const plain = values.map((value) => plainValue(value, slot));
    return plain.every((value) => value !== undefined) ? plain : await evaluate(compilation, slot, values);
  } catch (error) {
    // The engine's own check of the condition will report it, if any row gets that far.
    if (error instanceof MillraceError && error.code !== 'CANCELLED') return undefined;
    throw error;
  }
}

/** As `valuesFor`, for a value that has subqueries. */
export async function valueOfQuery(
  compilation: Compilation,
  slot: Slot,
  value: Typed,
): Promise<Known | undefined> {
  // How a cell compares depends on more than its own text.
  if (!mayStandFor(value, slot) || isCell(value)) return undefined;
  const from = ` FROM (SELECT ${value.sql} AS bound)`;
  return (await evaluate(compilation, slot, [named(value, 'bound')], from))?.[0];
}

function mayStandFor(value: Typed, slot: Slot): boolean {
  const { type } = slot.stored!.column;
  if (isNull(value) || isNested(type) || type.kind === 'json' || type.kind === 'untyped') return false;
  // The engine compares an exact number with a float as floats, which a connector would not.
  return isFloat(type) || !isFloat(value.type);
}

/** The usual cases, which need no call to DuckDB. */
function plainValue({ literal }: Typed, slot: Slot): Known | undefined {
  const { type } = slot.stored!.column;
  if (literal?.kind === 'string' && type.kind === 'string') return literal.text;
  if (literal?.kind !== 'number' || !/^-?\d{1,9}$/.test(literal.text)) return undefined;
  return type.kind === 'bigint'
    ? BigInt(literal.text)
    : type.kind === 'integer'
      ? Number(literal.text) + 0
      : undefined;
}

async function evaluate(
  compilation: Compilation,
  slot: Slot,
  values: readonly Typed[],
  from = '',
): Promise<Known[] | undefined> {
  const { type } = slot.stored!.column;
  const isText = type.kind === 'string' || type.kind === 'opaque';
  const isString = (value: Typed): boolean =>
    isStringLiteral(value) || (type.kind === 'string' && value.type.kind === 'string');
  if ((isText && !values.every(isString)) || values.length > MOST_EVALUATED) return undefined;
  if (type.kind === 'numeric' && !values.every((value) => isNumber(value.type) || isStringLiteral(value)))
    return undefined;
  const lenient = { ...compilation, lenient: true };
  const column = { ...storedValue(slot, compilation.runtime), sql: 'x', carried: type.kind === 'opaque' };
  const rows: string[] = [];
  for (const value of values) {
    const converted = convert(lenient, value, type.kind === 'string' ? types.string : type);
    const same =
      type.kind === 'numeric' ? 'true' : (await comparable(compilation, column, value, '=')).join(' = ');
    rows.push(`list_transform([${converted}], lambda x: CASE WHEN ${same} THEN x END)[1]`);
  }
  const results = await compilation.runtime.query(`SELECT [${rows.join(', ')}] AS list${from}`);
  const list = results[0]!.list as readonly Value[];
  return list.every((value) => value !== null) ? [...list] : undefined;
}
