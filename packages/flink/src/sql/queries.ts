import { flinkName, flinkRefusal, types } from '@millrace/core';
import { childrenOf, signatureOf, type ExportedStatement, type tree } from '@millrace/engine';
import type { Sources } from '../job/sources.js';
import { convert } from './casts.js';
import { Expressions } from './expressions.js';
import { asKey } from './floats.js';
import { cast, Names } from './text.js';
import { bucketWidth, intervalOf, intervalSql } from './time.js';

type Output = tree.Select['outputs'][number];

/** A query's SQL, and what its columns are called. */
interface Written {
  readonly sql: string;
  readonly names: ReadonlyMap<tree.Slot, string>;
}

interface Window {
  readonly key: tree.Call;
  /** The grouping keys that the window alone decides. */
  readonly bounds: readonly tree.Expression[];
  readonly from: string;
  readonly keys: string;
  readonly start: string;
}

export class Queries {
  readonly expressions: Expressions;
  private readonly aliases = new Names();
  private readonly common = new Map<number, tree.Query>();

  constructor(
    private readonly statement: ExportedStatement,
    private readonly sources: Sources,
  ) {
    this.expressions = new Expressions(statement, (query) => this.query(query).sql);
  }

  /** A common table is written out at each mention. */
  declare(tables: readonly tree.CommonTable[]): void {
    for (const { id, query } of tables) this.common.set(id, query);
  }

  /** A SELECT of what `list` gives, which may use the relation's slots. A plain query is not wrapped in another. */
  selectFrom(relation: tree.Relation, list: () => readonly string[]): string {
    const query = relation.kind === 'derived' ? relation.query : undefined;
    const selected = (): string => `SELECT\n  ${list().join(',\n  ')}`;
    if (query?.kind !== 'select' || query.distinct || query.qualify || query.limit || query.offset) {
      const from = this.relation(relation);
      return `${selected()}\nFROM ${from}`;
    }
    this.declare(query.with);
    return this.clauses(query, '\n', () => {
      for (const { slot, expression } of this.outputsOf(query))
        this.expressions.slots.set(slot, this.expressions.value(expression));
      return selected();
    });
  }

  private query(query: tree.Query): Written {
    this.declare(query.with);
    const body = query.kind === 'set' ? this.setOperation(query) : this.select(query);
    if (!query.limit && !query.offset) return body;
    // A table has no order, so ORDER BY counts only for which rows a limit keeps.
    const keys = query.orderBy.map(({ expression, descending, nulls = 'LAST' }) => {
      const output =
        query.kind === 'select'
          ? query.outputs.find((each) => signatureOf(each.expression) === signatureOf(expression))
          : undefined;
      const name =
        (expression.kind === 'column' && body.names.get(expression.slot)) ||
        (output && body.names.get(output.slot));
      if (!name) throw flinkRefusal('sort for a LIMIT by anything but a column of the result');
      return `${name}${descending ? ' DESC' : ''} NULLS ${nulls}`;
    });
    if (query.limitIsPercent || !query.limit)
      throw flinkRefusal('take a LIMIT in percent, or an OFFSET with no LIMIT');
    const order = keys.length > 0 ? ` ORDER BY ${keys.join(', ')}` : '';
    const offset = query.offset ? ` OFFSET ${count(query.offset)}` : '';
    return { ...body, sql: `SELECT * FROM (${body.sql})${order} LIMIT ${count(query.limit)}${offset}` };
  }

  private outputsOf(select: tree.Select): Output[] {
    return select.outputs.filter(({ slot }) => this.statement.needed.has(slot));
  }

  private select(select: tree.Select): Written {
    if (typeof select.distinct !== 'boolean')
      throw flinkRefusal('compute DISTINCT ON. Use QUALIFY row_number() OVER (…) = 1.');
    const { expressions } = this;
    const columns = new Names();
    const outputs = this.outputsOf(select);
    const names = new Map(outputs.map(({ slot }) => [slot, flinkName(columns.take(plainName(slot)))]));
    const head = `SELECT ${select.distinct ? 'DISTINCT ' : ''}`;
    const list = (): string[] =>
      outputs.map(
        ({ slot, expression }) =>
          `${select.distinct ? expressions.key(expression) : expressions.value(expression)} AS ${names.get(slot)}`,
      );
    const { qualify } = select;
    if (!qualify) return { names, sql: this.clauses(select, ' ', () => head + (list().join(', ') || '1')) };

    // Flink has no QUALIFY, so what it tests become columns of a subquery.
    const tested = new Map<tree.Expression, string>();
    const inner = this.clauses(select, ' ', () => {
      const extra = rowValuesIn(qualify).flatMap((part) => {
        const own = part.kind === 'column' ? names.get(part.slot) : undefined;
        tested.set(part, own ?? flinkName(columns.take('tested')));
        return own ? [] : [`${expressions.value(part)} AS ${tested.get(part)}`];
      });
      return `SELECT ${[...list(), ...extra].join(', ')}`;
    });
    const condition = this.knowing(
      (part) => tested.get(part),
      () => expressions.condition(qualify),
    );
    return {
      names,
      sql: `${head}${[...names.values()].join(', ') || '1'} FROM (${inner}) WHERE ${condition}`,
    };
  }

  /** `head` is asked once the FROM clause has named its slots. */
  private clauses(select: tree.Select, separator: string, head: () => string): string {
    const { expressions } = this;
    const { from, where, groupBy, having } = select;
    if (select.sample) throw flinkRefusal('take a sample');
    if (groupBy?.sets) throw flinkRefusal('compute GROUPING SETS, ROLLUP or CUBE');
    const window = this.statement.job.checkpointInterval === undefined ? undefined : this.tumbling(select);
    const source = window?.from ?? (from && this.relation(from));
    const filter = where && `WHERE ${expressions.condition(where)}`;
    const others = (groupBy?.keys ?? []).filter((key) => !window?.bounds.includes(key));
    const keys = [...(window ? [window.keys] : []), ...others.map((key) => expressions.key(key))];
    // The clauses after GROUP BY must spell a key as it does.
    const grouped = new Map(others.map((key) => [signatureOf(key), expressions.key(key)]));
    if (window) grouped.set(signatureOf(window.key), window.start);
    return this.knowing(
      (part) => (grouped.size > 0 ? grouped.get(signatureOf(part)) : undefined),
      () =>
        [
          head(),
          source && `FROM ${source}`,
          filter,
          keys.length > 0 && `GROUP BY ${keys.join(', ')}`,
          having && `HAVING ${expressions.condition(having)}`,
        ]
          .filter(Boolean)
          .join(separator),
    );
  }

  /** In a continuous job, a `time_bucket` key is a window, which gives its rows once and then frees its state. */
  private tumbling({ from, groupBy }: tree.Select): Window | undefined {
    const key = groupBy?.keys.map(bucketIn).find(Boolean);
    if (!key) return undefined;
    const [width, time] = [bucketWidth(key), key.args[1]!];
    if (from?.kind !== 'table' || time.kind !== 'column')
      throw flinkRefusal('group a stream by a window over anything but a column of its only table');
    const { table, column } = this.sources.withEventTime(from.read, time.slot);
    const alias = this.mention(from.read);
    const signature = signatureOf(key);
    return {
      key,
      bounds: groupBy!.keys.filter((each) => signatureOf(bucketIn(each) ?? each) === signature),
      from: `TABLE(TUMBLE(TABLE ${table}, DESCRIPTOR(${column}), ${intervalSql(width)})) AS ${alias}`,
      keys: `${alias}.window_start, ${alias}.window_end`,
      start: cast(`${alias}.window_start`, this.statement.typeOf(key)!),
    };
  }

  private knowing<Result>(known: Expressions['known'], work: () => Result): Result {
    const outer = this.expressions.known;
    this.expressions.known = (part) => known(part) ?? outer(part);
    const result = work();
    this.expressions.known = outer;
    return result;
  }

  private setOperation({ slots, inputs, operator, all, recursive }: tree.SetOperation): Written {
    if (recursive) throw flinkRefusal('compute WITH RECURSIVE');
    const columns = new Names();
    const names = new Map(slots.map((slot) => [slot, flinkName(columns.take(plainName(slot)))]));
    const branches = inputs.map((input) => {
      const written = this.query(input.query);
      const list = slots.map((slot, index) => {
        const own = input.slots[index];
        const value = {
          sql: (own && written.names.get(own)) ?? 'NULL',
          type: own && this.statement.typeOf(own),
        };
        const type = this.statement.typeOf(slot) ?? types.string;
        const sql = convert(value, type);
        return `${operator === 'UNION' && all ? sql : asKey(sql, type)} AS ${names.get(slot)}`;
      });
      return `SELECT ${list.join(', ')} FROM (${written.sql})`;
    });
    return { names, sql: branches.join(` ${operator}${all ? ' ALL' : ''} `) };
  }

  private relation(relation: tree.Relation): string {
    switch (relation.kind) {
      case 'table':
        if (relation.sample) throw flinkRefusal('take a sample');
        return `${this.sources.reference(relation.read)} AS ${this.mention(relation.read)}`;
      case 'derived':
        return this.derived(relation.query, (slot) => slot);
      case 'common':
        return this.derived(
          this.common.get(relation.id)!,
          (slot) => relation.slots[relation.from.indexOf(slot)],
        );
      case 'values':
        return this.values(relation.slots, relation.rows);
      case 'function':
        throw flinkRefusal(`read the table function ${relation.call.name}`);
      case 'join': {
        const { type, style, left, right, on } = relation;
        if (style ?? (type === 'SEMI' || type === 'ANTI'))
          throw flinkRefusal(`compute ${style ?? type} JOIN`);
        const [first, second] = [this.relation(left), this.relation(right)];
        return `${first} ${type} JOIN ${right.kind === 'join' ? `(${second})` : second} ON ${on ? this.expressions.condition(on) : 'TRUE'}`;
      }
    }
  }

  /** Gives the table an alias, and names its slots. */
  private mention(read: tree.TableRead): string {
    const alias = flinkName(this.aliases.take(this.sources.nameOf(read)));
    for (const slot of read.slots)
      if (this.statement.needed.has(slot))
        this.expressions.slots.set(slot, this.sources.column(read, slot, alias));
    return alias;
  }

  private derived(query: tree.Query, outer: (slot: tree.Slot) => tree.Slot | undefined): string {
    const { sql, names } = this.query(query);
    const alias = flinkName(this.aliases.take('q'));
    for (const [slot, name] of names) this.expressions.slots.set(outer(slot) ?? slot, `${alias}.${name}`);
    return `(${sql}) AS ${alias}`;
  }

  private values(slots: readonly tree.Slot[], rows: readonly (readonly tree.Expression[])[]): string {
    const alias = flinkName(this.aliases.take('v'));
    const cell = (value: tree.Expression, index: number): string => {
      const type = this.statement.typeOf(slots[index]!) ?? types.string;
      // Flink would pad constant texts to one length.
      return type.kind === 'string'
        ? cast(this.expressions.as(value, type), type)
        : this.expressions.as(value, type);
    };
    slots.forEach((slot, index) => this.expressions.slots.set(slot, `${alias}.c${index}`));
    const list = rows.map((row) => `(${row.map(cell).join(', ')})`).join(', ');
    return `(VALUES ${list}) AS ${alias} (${slots.map((_, index) => `c${index}`).join(', ')})`;
  }
}

/** The `time_bucket` of a window's start or end. */
function bucketIn(key: tree.Expression): tree.Call | undefined {
  if (key.kind !== 'call') return undefined;
  if (key.name === 'time_bucket') return key;
  return key.name === '+' && key.args[1] && intervalOf(key.args[1])?.unit === 'SECOND'
    ? bucketIn(key.args[0]!)
    : undefined;
}

function plainName({ name }: tree.Slot): string {
  return /^[\w$]+$/.test(name) ? name.replaceAll('$', '_') : 'value';
}

function count(expression: tree.Expression): string {
  const text =
    expression.kind === 'number'
      ? expression.text
      : expression.kind === 'value' && typeof expression.value !== 'object'
        ? String(expression.value)
        : '';
  if (/^\d+$/.test(text)) return text;
  throw flinkRefusal('take a LIMIT or an OFFSET that is not a constant');
}

/** The outermost parts that a row gives, and that cannot be computed again outside its query. */
function rowValuesIn(expression: tree.Expression): tree.Expression[] {
  const isOwn = expression.kind === 'column' || expression.kind === 'call' || expression.kind === 'subquery';
  return isOwn ? [expression] : childrenOf(expression).flatMap(rowValuesIn);
}
