import { hasCode, MillraceError, quoteIdentifier, types, yieldIfBusy } from '@millrace/core';
import { literal } from '@millrace/duckdb';
import { comparisonOf } from '../build.js';
import type { Expression } from '../tree.js';
import { childrenOf, mapInOrder, signatureOf } from '../walk.js';
import { compileCall } from './calls.js';
import { compileCast } from './cast.js';
import { comparable, compare } from './compare.js';
import type { Compilation } from './compilation.js';
import { computable, converted } from './computable.js';
import { convert } from './convert.js';
import { numberLiteral } from './literals.js';
import { fieldByField, fieldsOfRow } from '../rows.js';
import { compileSubquery } from './subqueries.js';
import {
  describeValue,
  duckTypeOf,
  invalid,
  isCell,
  isNull,
  NULL_VALUE,
  resultOf,
  stringLiteral,
  type Typed,
} from './typed.js';
import { unify } from './unify.js';

export async function compileExpression(compilation: Compilation, expression: Expression): Promise<Typed> {
  await yieldIfBusy();
  const key = compilation.grouped?.size ? compilation.grouped.get(signatureOf(expression)) : undefined;
  const value = key ?? (await at(expression, () => compileNode(compilation, expression)));
  compilation.typed?.set(expression, value);
  return value;
}

/** Gives an error that has no position that of the expression. */
export async function at<Result>(
  { position }: Expression,
  work: () => Promise<Result> | Result,
): Promise<Result> {
  try {
    return await work();
  } catch (error) {
    throw hasCode(error, 'INVALID_STATEMENT', 'NOT_SUPPORTED') && position && !error.position
      ? new MillraceError(error.code, error.message, { cause: error.cause, position })
      : error;
  }
}

export async function compileAll(
  compilation: Compilation,
  expressions: readonly Expression[],
): Promise<Typed[]> {
  return mapInOrder(expressions, (expression) => compileExpression(compilation, expression));
}

/** SQL for a boolean. A filter that its scan has already applied exactly is left out. */
export async function compileCondition(compilation: Compilation, condition: Expression): Promise<string> {
  if (compilation.plan.applied.has(condition)) return 'true';
  const value = await compileExpression(compilation, condition);
  return at(condition, () => {
    if (value.type.kind === 'boolean' || isNull(value) || isCell(value) || value.type.kind === 'string')
      return convert(compilation, value, types.boolean);
    throw invalid(`A condition must be true or false, and this is ${describeValue(value)}`);
  });
}

/** `=`, `<`, IN and the like between rows that are written out. */
function rowCondition(expression: Expression): Expression | undefined {
  if (expression.kind === 'compare')
    return fieldByField(expression.args[0], expression.operator, expression.args[1]);
  if (expression.kind !== 'in') return undefined;
  const [operand, ...items] = expression.args as readonly [Expression, ...Expression[]];
  return fieldsOfRow(operand) && { kind: 'or', args: items.map((item) => comparisonOf(operand, '=', item)) };
}

async function compileNode(compilation: Compilation, expression: Expression): Promise<Typed> {
  const ofFields = rowCondition(expression);
  if (ofFields) {
    // An export asks for the type of each expression that was written.
    if (compilation.typed) await compileAll(compilation, childrenOf(expression));
    return compileNode(compilation, ofFields);
  }
  switch (expression.kind) {
    case 'null':
      return NULL_VALUE;
    case 'string':
      return stringLiteral(expression.text);
    case 'number':
      return (
        numberLiteral(expression.text) ?? converted(compilation, stringLiteral(expression.text), types.double)
      );
    case 'value':
      return { sql: literal(expression.value, expression.type), type: expression.type, constant: true };
    case 'now':
      return resultOf(literal(expression.value, types.timestamptz()), types.timestamptz(), []);
    case 'column':
      return compilation.slots.get(expression.slot)!;
    case 'and':
    case 'or':
    case 'not': {
      const parts: string[] = [];
      for (const operand of expression.args) parts.push(await compileCondition(compilation, operand));
      return truth(
        expression.kind === 'not' ? `NOT ${parts[0]}` : parts.join(` ${expression.kind.toUpperCase()} `),
      );
    }
    case 'is-null':
      return truth(`${(await compileExpression(compilation, expression.args[0]!)).sql} IS NULL`);
    case 'compare': {
      const [left, right] = await compileAll(compilation, expression.args);
      return truth(await compare(compilation, left!, expression.operator, right!));
    }
    case 'in':
      return compileIn(compilation, await compileAll(compilation, expression.args));
    case 'case':
      return compileCase(compilation, expression.args);
    case 'cast':
      return compileCast(
        compilation,
        await compileExpression(compilation, expression.args[0]),
        expression.type,
        expression.try,
      );
    case 'collate': {
      const value = await computable(
        compilation,
        await compileExpression(compilation, expression.args[0]),
        'text',
      );
      const collation = expression.collation.split('.').map(quoteIdentifier).join('.');
      return resultOf(`(${value.sql} COLLATE ${collation})`, value.type, [value]);
    }
    case 'subquery':
      return compileSubquery(compilation, expression);
    case 'call':
      return compileCall(compilation, expression);
    case 'lambda':
      throw invalid('A lambda may stand only in a function on a list');
  }
}

export function truth(sql: string): Typed {
  return { sql: `(${sql})`, type: types.boolean, computed: true };
}

/** Items may need the operand in different types, so there is one IN for each. */
async function compileIn(compilation: Compilation, [operand, ...items]: readonly Typed[]): Promise<Typed> {
  const lists = new Map<string, { left: string; list: string[] }>();
  for (const item of items) {
    const [left, right] = await comparable(compilation, operand!, item, '=');
    const key = `${item.type.kind === 'decimal' ? item.type.scale : 0} ${left}`;
    if (!lists.has(key)) lists.set(key, { left, list: [] });
    lists.get(key)!.list.push(right);
  }
  return truth([...lists.values()].map(({ left, list }) => `${left} IN (${list.join(', ')})`).join(' OR '));
}

export async function compileCase(compilation: Compilation, args: readonly Expression[]): Promise<Typed> {
  const conditions: string[] = [];
  const results: Typed[] = [];
  // `error(…)` gives no value, so it has no say in the type.
  const failures = new Map<number, string>();
  for (const [index, argument] of args.entries()) {
    if (index % 2 === 0 && index < args.length - 1) {
      conditions.push(await compileCondition(compilation, argument));
      continue;
    }
    const value = await compileExpression(compilation, argument);
    const fails = argument.kind === 'call' && argument.name === 'error';
    if (fails) failures.set(results.length, value.sql);
    results.push(fails ? NULL_VALUE : value);
  }
  const unified = await unify(compilation, results);
  // What is of the type NULL would be left out, and its failure with it.
  const result = failures.size > 0 && results.every(isNull) ? { type: types.string } : unified.result;
  const sql = unified.sql.map((each, index) =>
    failures.has(index) ? `CAST(${failures.get(index)} AS ${duckTypeOf(result)})` : each,
  );
  const branches = conditions.map((condition, index) => `WHEN ${condition} THEN ${sql[index]}`);
  return { ...result, constant: false, sql: `CASE ${branches.join(' ')} ELSE ${sql.at(-1)} END` };
}
