import {
  isFloat,
  isInteger,
  isNumber,
  MillraceError,
  quoteIdentifier,
  types,
  type DataType,
} from '@millrace/core';
import { duckType, extractJson, field } from '@millrace/duckdb';
import { OF_NUMBERS, OF_TEXTS, SELECTING, VOLATILE } from '../functions.js';
import type { Call, Expression } from '../tree.js';
import { isAggregate, isExpanding } from '../walk.js';
import { arithmetic, quotient } from './arithmetic.js';
import { compileClauses, type Clauses } from './call-clauses.js';
import { nameOf, type Compilation } from './compilation.js';
import { computable, converted, keyOf, ownType } from './computable.js';
import { toJson } from './to-json.js';
import { compare, compileAll, compileCase, compileExpression } from './expressions.js';
import { probe, typedAs } from './probe.js';
import {
  asDecimal,
  duckTypeOf,
  invalid,
  isCell,
  isDateTime,
  isNull,
  isStringLiteral,
  isWhole,
  NULL_VALUE,
  resultOf,
  type Typed,
} from './typed.js';
import { unify } from './unify.js';

const ARITHMETIC = ['+', '-', '*', '/', '%'];

/** A call with its arguments and clauses compiled. */
interface Prepared {
  readonly compilation: Compilation;
  readonly call: Call;
  readonly args: readonly Typed[];
  readonly clauses: Clauses;
}

export async function compileCall(outer: Compilation, call: Call): Promise<Typed> {
  if (call.name === 'if' && call.args.length === 3) return compileCase(outer, call.args);
  if (call.name === 'try') {
    const value = await compileExpression({ ...outer, lenient: true }, call.args[0]!);
    return { ...value, literal: undefined, column: undefined, sql: `TRY(${value.sql})` };
  }
  const compilation = isAggregate(call) ? { ...outer, grouped: undefined } : outer;
  const clauses = await compileClauses(compilation, call);
  if (call.args.some(({ kind }) => kind === 'lambda')) return withLambda(compilation, call, clauses);
  const prepared = { compilation, call, clauses, args: await compileAll(compilation, call.args) };
  const result = (await onValues(prepared)) ?? (await onRows(prepared)) ?? (await byDuckDb(prepared));
  const varies = isAggregate(call) || isExpanding(call) || call.over !== undefined || VOLATILE.has(call.name);
  return varies ? { ...result, constant: false } : result;
}

/** The scalar functions that need more care than DuckDB's own. */
async function onValues(prepared: Prepared): Promise<Typed | undefined> {
  const { compilation, args } = prepared;
  const { name, argumentNames } = prepared.call;
  const [first, second] = args;
  if (!first)
    return name === 'list_value'
      ? { sql: 'CAST([] AS VARCHAR[])', type: types.array(types.string), constant: true }
      : undefined;
  if (ARITHMETIC.includes(name) && second && args.length === 2)
    return operate(compilation, name, first, second);
  if (['coalesce', 'ifnull', 'greatest', 'least'].includes(name)) {
    const { sql, result } = await unify(compilation, args, name === 'greatest' || name === 'least');
    return { ...result, sql: `${name === 'ifnull' ? 'coalesce' : name}(${sql.join(', ')})` };
  }
  if (name === 'array_extract' && first.type.kind === 'map') {
    return byDuckDb({ ...prepared, call: { kind: 'call', name: 'map_extract_value', args: [] } });
  }
  const extractsJson =
    /^(->>|json_extract(_path)?(_string|_text)?)$/.test(name) ||
    (name === 'array_extract' && first.type.kind === 'json');
  // A list of paths, or a wildcard, gives a list.
  if (
    extractsJson &&
    second &&
    args.length === 2 &&
    second.type.kind !== 'array' &&
    !second.literal?.text.includes('*')
  ) {
    const asText = /(>>|string|text)$/.test(name);
    const path = await computable(compilation, second);
    const json = first.type.kind === 'json' ? first.sql : converted(compilation, first, types.json).sql;
    return {
      sql: extractJson(json, path.sql, asText),
      type: asText ? types.string : types.json,
      subject: first.subject,
    };
  }
  if (name === 'array_slice' && args.slice(1).some(({ type }) => type.kind === 'array')) {
    // The parser gives an empty list for a bound that is left out.
    const sliced = await computable(compilation, first, first.type.kind === 'array' ? undefined : 'text');
    const bounds = args.slice(1).map(({ sql, type }) => (type.kind === 'array' ? '' : sql));
    return resultOf(`(${sliced.sql})[${bounds.join(':')}]`, sliced.type, args);
  }
  // A continuous job finishes its aggregates with these two, so that they are typed as a query's are.
  if (name === '$computed') return { ...first, computed: true, column: undefined, subject: undefined };
  if (name === '$average' && second) return quotient(first, second, Number(args[2]?.literal?.text));
  if (name === 'nullif' && second) {
    const equal = await compare(compilation, first, '=', second);
    return {
      ...first,
      literal: undefined,
      constant: false,
      verbatim: false,
      sql: `CASE WHEN ${equal} THEN NULL ELSE ${first.sql} END`,
    };
  }
  if (name === 'list_value') {
    const { sql, result } = await unify(compilation, args, true);
    const type = types.array(result.type);
    if (result.duck) return undefined;
    return {
      sql: `CAST([${sql.join(', ')}] AS ${duckType(type)})`,
      type,
      constant: result.constant,
      computed: result.computed,
    };
  }
  if (name === 'struct_pack' || name === 'row') {
    const values: Typed[] = [];
    for (const value of args)
      values.push(
        value.duck
          ? converted(compilation, value, value.duck === 'HUGEINT' ? value.type : types.string)
          : await computable(compilation, value),
      );
    const fields = values.map(({ type }, index) => ({ name: argumentNames?.[index] ?? `f${index}`, type }));
    const members = values.map(
      (value, index) =>
        `${quoteIdentifier(fields[index]!.name)} := CAST(${value.sql} AS ${duckType(value.type)})`,
    );
    return {
      ...resultOf(`struct_pack(${members.join(', ')})`, types.row(fields), values),
      computed: values.some(({ computed }) => computed),
    };
  }
  if (name === 'struct_extract' && first.type.kind === 'row' && second && isStringLiteral(second)) {
    const wanted = second.literal!.text;
    const member = first.type.fields.find((each) => each.name.toLowerCase() === wanted.toLowerCase());
    if (!member)
      throw new MillraceError(
        'COLUMN_NOT_FOUND',
        `The row has no field ${wanted}. Its fields are ${first.type.fields.map((each) => each.name).join(', ')}.`,
      );
    return {
      sql: field(first.sql, member.name),
      type: member.type,
      carried: member.type.kind === 'numeric' || member.type.kind === 'opaque',
      subject: first.subject,
    };
  }
  if (name === 'to_json' && args.length === 1 && !first.duck) {
    const value = await computable(compilation, first);
    return resultOf(toJson(`CAST(${value.sql} AS ${duckType(value.type)})`, value.type), types.json, args);
  }
  return undefined;
}

async function operate(
  compilation: Compilation,
  operator: string,
  left: Typed,
  right: Typed,
): Promise<Typed | undefined> {
  const numeric = async (value: Typed): Promise<boolean> =>
    isCell(value)
      ? !isTemporal(await ownType([value]))
      : isNull(value) || isStringLiteral(value) || isNumber(value.type);
  if (!(await numeric(left)) || !(await numeric(right))) return undefined;
  if (isNull(left) || isNull(right)) return NULL_VALUE;
  return arithmetic(
    compilation,
    operator,
    await computable(compilation, left, 'number'),
    await computable(compilation, right, 'number'),
  );
}

function isTemporal(type: DataType): boolean {
  return isDateTime(type) || type.kind === 'time';
}

/** The aggregates and window functions that need more care than DuckDB's own. */
async function onRows({ compilation, call, args, clauses }: Prepared): Promise<Typed | undefined> {
  const { name, distinct } = call;
  const [first, ...rest] = args;
  const count = (...operands: readonly string[]): Typed => ({
    sql: clauses.apply('count', operands),
    type: types.bigint,
    computed: true,
  });
  if (name === 'count_star') return count('*');
  if (!first) return undefined;
  if (name === 'count' && rest.length === 0)
    return count(distinct ? await keyOf(compilation, first, false) : first.sql);
  if (['sum', 'avg', 'mean'].includes(name) && rest.length === 0) {
    const value = await computable(compilation, first, 'number');
    if (!isNumber(value.type) || isFloat(value.type)) return undefined;
    const { precision, scale } = asDecimal(value.type);
    const sum: Typed = {
      sql: clauses.apply('sum', [value.sql]),
      type: types.decimal(38, scale),
      computed: true,
      duck: isWhole(value) ? 'HUGEINT' : undefined,
    };
    if (name !== 'sum')
      return quotient(
        sum,
        { ...count(value.sql), sql: `nullif(${count(value.sql).sql}, 0)` },
        precision - scale,
      );
    return isInteger(value.type) && precision < 19
      ? { sql: `CAST(${sum.sql} AS BIGINT)`, type: types.bigint, computed: true }
      : sum;
  }
  const picked = (sql: string, like: Omit<Typed, 'sql'> = first): Typed => ({
    ...like,
    sql,
    literal: undefined,
    column: like.column && { ...like.column, notNull: false },
  });
  if ((name === 'min' || name === 'max') && rest.length === 0) {
    return picked(
      first.carried
        ? clauses.apply(`arg_${name}`, [first.sql, await keyOf(compilation, first, true)])
        : clauses.apply(name, [first.sql]),
    );
  }
  if (!SELECTING.has(name) || (/arg|_by/.test(name) && rest.length !== 1)) return undefined;
  const keys: string[] = [];
  for (const key of rest.slice(0, 1)) keys.push(await keyOf(compilation, key, true));
  if (!rest[1]) return picked(clauses.apply(name, [first.sql, ...keys]));
  const { sql, result } = await unify(compilation, [first, rest[1]]);
  return picked(clauses.apply(name, [sql[0]!, ...keys, sql[1]!]), result);
}

async function byDuckDb(prepared: Prepared): Promise<Typed> {
  const { compilation, call, args } = prepared;
  const attempt = async (want?: 'number' | 'text'): Promise<Typed> => {
    const values: Typed[] = [];
    for (const [index, value] of args.entries()) {
      const asText =
        want === 'text' &&
        (isCell(value) || value.type.kind === 'opaque' || /concat|\|\|/.test(call.name)) &&
        value.type.kind !== 'array';
      const wanted = asText ? 'text' : want === 'number' && index === 0 ? want : undefined;
      const ready = await computable(compilation, value, wanted);
      values.push(
        asText && ready.type.kind === 'decimal' ? converted(compilation, ready, types.string) : ready,
      );
    }
    return applied(prepared, values);
  };
  if (OF_TEXTS.has(call.name) && !args.some(isJsonCell)) return attempt('text');
  if (OF_NUMBERS.has(call.name) || (call.name === '-' && args.length === 1 && isCell(args[0]!)))
    return attempt('number');
  return attempt().catch((error: unknown) => {
    if (args.some(isCell) && error instanceof MillraceError && error.code === 'INVALID_STATEMENT')
      return attempt('text');
    throw error;
  });
}

function isJsonCell({ type }: Typed): boolean {
  return (
    type.kind === 'untyped' && type.hint !== undefined && ['json', 'array', 'binary'].includes(type.hint.kind)
  );
}

async function applied(
  { compilation, call, clauses }: Omit<Prepared, 'args'>,
  values: readonly Typed[],
): Promise<Typed> {
  const written = (sql: readonly string[]): string[] =>
    sql.map((each, index) =>
      call.argumentNames?.[index] ? `${quoteIdentifier(call.argumentNames[index])} := ${each}` : each,
    );
  if (call.name === 'grouping')
    return { sql: `GROUPING(${values.map(({ sql }) => sql).join(', ')})`, type: types.bigint };
  const columns = await probe(
    compilation.runtime,
    (standIn) => `SELECT ${clauses.probe(call.name, written(values.map(standIn)), standIn)} FROM $stand-ins`,
  );
  if (columns.length !== 1)
    throw invalid(`${call.name} gives several columns here. Take the fields of its result one by one.`);
  const result = typedAs(
    clauses.apply(call.name, written(values.map((value) => (isNull(value) ? 'NULL' : value.sql)))),
    columns[0]!,
    values,
  );
  // These only take a value out of a list, so it is as exact as it was.
  return ['unnest', 'array_extract'].includes(call.name)
    ? { ...result, computed: values[0]?.computed }
    : result;
}

async function withLambda(compilation: Compilation, call: Call, clauses: Clauses): Promise<Typed> {
  const values: Typed[] = [];
  const plainArgument = async (argument: Expression): Promise<Typed> =>
    computable(compilation, await compileExpression(compilation, argument));
  for (const argument of call.args) {
    if (argument.kind !== 'lambda') {
      values.push(await plainArgument(argument));
      continue;
    }
    const list = values[0]?.type;
    if (list?.kind !== 'array') throw invalid(`${call.name} needs a list before its lambda`);
    const elements = /reduce/.test(call.name) ? 2 : 1;
    argument.parameters.forEach((slot, index) =>
      compilation.slots.set(slot, {
        sql: nameOf(slot),
        type: index < elements ? list.element : types.bigint,
      }),
    );
    const body = await plainArgument(argument.args[0]);
    const lambda = (sql: string): string => `lambda ${argument.parameters.map(nameOf).join(', ')}: ${sql}`;
    values.push({
      sql: lambda(body.sql),
      type: body.type,
      standIn: lambda(`CAST(NULL AS ${duckTypeOf(body)})`),
    });
  }
  return applied({ compilation, call, clauses }, values);
}
