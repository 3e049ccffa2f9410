import { isNumber, MillraceError, quoteIdentifier, types, type DataType } from '@millrace/core';
import { duckType, extractJson, field } from '@millrace/duckdb';
import { arithmetic, quotient } from './arithmetic.js';
import { type Compilation } from './compilation.js';
import { computable, converted, ownType } from './computable.js';
import { toJson } from './to-json.js';
import { compare } from './expressions.js';
import { isCell, isDateTime, isNull, isStringLiteral, NULL_VALUE, resultOf, type Typed } from './typed.js';
import { unify } from './unify.js';
import { byDuckDb, type Prepared } from './calls.js';

const ARITHMETIC = ['+', '-', '*', '/', '%'];

/** The scalar functions that need more care than DuckDB's own. */
export async function onValues(prepared: Prepared): Promise<Typed | undefined> {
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
