import {
  flinkRefusal,
  isFloat,
  isInteger,
  isNested,
  types,
  valueToText,
  type DataType,
} from '@millrace/core';
import type { ExportedStatement, tree } from '@millrace/engine';
import { aggregateCall } from './aggregates.js';
import { cast, convert, isDateTime, type Typed } from './casts.js';
import { Arguments, scalarCall } from './functions.js';
import { at, quote } from './text.js';

const RANKINGS = ['row_number', 'rank', 'dense_rank'];

export class Expressions {
  /** What each slot is called where it is in reach. */
  readonly slots = new Map<tree.Slot, string>();
  /** Gives the SQL for an expression that has been computed already. */
  known: (expression: tree.Expression) => string | undefined = () => undefined;

  constructor(
    private readonly statement: ExportedStatement,
    private readonly subquery: (query: tree.Query) => string,
  ) {}

  typed(expression: tree.Expression): Typed {
    const type = this.statement.typeOf(expression);
    if (!type) return { sql: 'NULL', type };
    return {
      type,
      sql: this.known(expression) ?? at(expression.position, () => this.translate(expression, type)),
    };
  }

  as(expression: tree.Expression, type: DataType): string {
    return at(expression.position, () =>
      expression.kind === 'string' ? literal(expression.text, type) : convert(this.typed(expression), type),
    );
  }

  /** Flink has no NULL without a type. */
  value(expression: tree.Expression): string {
    const value = this.typed(expression);
    if (expression.kind === 'string') return cast(value.sql, types.string);
    return value.type ? value.sql : cast('NULL', types.string);
  }

  condition(expression: tree.Expression): string {
    return this.as(expression, types.boolean);
  }

  ordering({ expression, descending, nulls = 'LAST' }: tree.Ordering): string {
    return `${this.value(expression)}${descending ? ' DESC' : ''} NULLS ${nulls}`;
  }

  private translate(expression: tree.Expression, type: DataType): string {
    switch (expression.kind) {
      case 'null':
        return cast('NULL', type);
      case 'column':
        return this.slots.get(expression.slot)!;
      case 'string':
      case 'number':
        return literal(expression.text, type);
      case 'value':
        return expression.value === null
          ? cast('NULL', type)
          : literal(valueToText(expression.value, type), type);
      case 'now':
        return cast('CURRENT_TIMESTAMP', type);
      case 'and':
      case 'or':
        return `(${expression.args.map((each) => this.condition(each)).join(` ${expression.kind.toUpperCase()} `)})`;
      case 'not':
        return `(NOT ${this.condition(expression.args[0]!)})`;
      case 'is-null':
        return `(${this.value(expression.args[0]!)} IS NULL)`;
      case 'compare':
        return `(${this.comparable(expression.args).join(` ${expression.operator} `)})`;
      case 'in': {
        const [operand, ...list] = this.comparable(expression.args);
        return `(${operand} IN (${list.join(', ')}))`;
      }
      case 'case':
        return this.choice(expression.args, type);
      case 'cast':
        if (expression.try) throw flinkRefusal('compute TRY_CAST, as it takes texts that Millrace does not');
        if (typeof expression.type === 'string')
          throw flinkRefusal(`hold a value of type ${expression.type}`);
        if (type.kind === 'string' && type.length !== undefined)
          throw flinkRefusal('CAST to a VARCHAR with a length');
        return expression.args[0].kind === 'string' && type.kind === 'string'
          ? this.value(expression.args[0])
          : this.as(expression.args[0], type);
      case 'subquery':
        return this.nested(expression);
      case 'call':
        return this.call(expression, type);
      default:
        throw flinkRefusal(`compute a ${expression.kind === 'collate' ? 'COLLATE clause' : 'lambda'}`);
    }
  }

  /** Leaves Flink no choice of the type that texts, dates and timestamps are compared in. */
  private comparable(operands: readonly tree.Expression[]): string[] {
    const known = operands.flatMap((each) =>
      each.kind === 'string' ? [] : (this.statement.typeOf(each) ?? []),
    );
    const widest =
      known.find(({ kind }) => kind === 'timestamptz') ??
      known.find(({ kind }) => kind === 'timestamp') ??
      known.find(({ kind }) => kind !== 'string') ??
      types.string;
    if (isNested(widest)) throw flinkRefusal('compare arrays, maps or rows');
    const common = isDateTime(widest) && 'precision' in widest ? { ...widest, precision: 9 } : widest;
    return operands.map((operand) => {
      const { sql, type } = this.typed(operand);
      if (type?.kind === 'string' && (isInteger(common) || common.kind === 'decimal'))
        throw flinkRefusal('compare a text with a number. CAST one of them.');
      return !type || type.kind === 'string' || (isDateTime(type) && type.kind !== common.kind)
        ? this.as(operand, common)
        : sql;
    });
  }

  private choice(args: readonly tree.Expression[], type: DataType): string {
    const result = (each: tree.Expression): string =>
      each.kind === 'string' && type.kind === 'string' ? this.value(each) : this.as(each, type);
    const parts = args.map((each, index) =>
      index === args.length - 1
        ? `ELSE ${result(each)}`
        : index % 2 === 0
          ? `WHEN ${this.condition(each)}`
          : `THEN ${result(each)}`,
    );
    return `CASE ${parts.join(' ')} END`;
  }

  private nested({ mode, args, query }: tree.Subquery): string {
    if (mode === 'scalar') return `(${this.subquery(query)})`;
    if (mode === 'exists') return `(EXISTS (${this.subquery(query)}))`;
    if (mode !== '=') throw flinkRefusal(`compute ${mode} ANY or ALL of a subquery`);
    const operands = args.map((each) => this.value(each)).join(', ');
    return `(${args.length > 1 ? `(${operands})` : operands} IN (${this.subquery(query)}))`;
  }

  private call(call: tree.Call, type: DataType): string {
    const { name, over, filter } = call;
    if (call.orderBy?.length) throw flinkRefusal(`compute ${name} with an ORDER BY among its arguments`);
    if (over) {
      if (!RANKINGS.includes(name) || over.orderBy.length === 0)
        throw flinkRefusal(
          `compute ${name} OVER this window. It takes ${RANKINGS.join(', ')}, with an ORDER BY.`,
        );
      const keys = over.partitionBy.map((each) => this.value(each)).join(', ');
      const order = over.orderBy.map((each) => this.ordering(each)).join(', ');
      return `${name.toUpperCase()}() OVER (${keys && `PARTITION BY ${keys} `}ORDER BY ${order})`;
    }
    if (name === 'if') return this.choice(call.args, type);
    const args = new Arguments(call, type, (each) => this.typed(each));
    return aggregateCall(args, filter && this.condition(filter)) ?? scalarCall(args);
  }
}

/** The dialects read unusual spellings differently, so only plain ones pass. */
function literal(text: string, type: DataType): string {
  if (type.kind === 'string') return quote(text);
  if (type.kind === 'boolean' && /^(true|false)$/i.test(text)) return text.toUpperCase();
  if (type.kind === 'integer' && /^-?\d{1,9}$/.test(text)) return text.startsWith('-') ? `(${text})` : text;
  const isNumeral = isInteger(type)
    ? /^-?\d+$/.test(text)
    : (type.kind === 'decimal' || isFloat(type)) && /^-?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i.test(text);
  if (isNumeral) return cast(quote(text), type);
  const [, day, clock = '00:00:00'] =
    /^(\d{4}-\d\d-\d\d)(?:[ T](\d\d:\d\d:\d\d(?:\.\d{1,9})?)(?:Z|\+00(?::00)?)?)?$/.exec(text) ?? [];
  if (day && isDateTime(type))
    return type.kind === 'date' ? `DATE '${day}'` : cast(`TIMESTAMP '${day} ${clock}'`, type);
  throw flinkRefusal(`take this spelling of a constant of type ${type.kind.toUpperCase()}`);
}
