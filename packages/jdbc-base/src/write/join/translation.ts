// The parts of a `ServerMerge` in a dialect's SQL. Whatever could mean something else there is declined.
import {
  displayName,
  isExactNumber,
  typeName,
  type Condition,
  type DataType,
  type ServerRelation,
  type ServerSelect,
  type Term,
} from '@millrace/core';
import type { Database } from '../../connection/database.js';
import type { Assignment, Joining } from '../../dialect/merging.js';
import type { SqlColumn, SqlTable } from '../../dialect/table.js';
import { columnNamed } from '../../read/select.js';
import { Filters, literal, where } from '../../sql/filters.js';
import { stagedName } from '../../staging/layout.js';
import { descriptionOf } from './tables.js';

/** Its message completes "…, because". */
export class Untranslatable extends Error {}

export function decline(reason: string): never {
  throw new Untranslatable(reason);
}

export interface Operand {
  readonly sql: string;
  readonly type: DataType;
  /** The column whose SQL type it has. Absent from a computed value. */
  readonly column?: SqlColumn | undefined;
}

/** The engine has seen to it that a value of another size or precision fits these, or fails. */
const CONVERTED = /^(tinyint|smallint|integer|bigint|decimal|boolean|date|timestamp|timestamptz)$/;

const declared = ({ sql }: SqlColumn): string => sql.staged ?? sql.name;

function isOneType(operands: readonly Operand[]): boolean {
  const columns = operands.flatMap(({ column }) => column ?? []);
  return (
    operands.every(({ sql, column }) => column ?? sql === 'NULL') && new Set(columns.map(declared)).size === 1
  );
}

/** The columns that a term names, also in its conditions. */
export function columnsIn(part: unknown): Extract<Term, { kind: 'column' }>[] {
  if (typeof part !== 'object' || part === null) return [];
  const term = part as Term;
  return term.kind === 'column'
    ? [term]
    : term.kind === 'constant'
      ? []
      : Object.values(part).flatMap(columnsIn);
}

export class Translation {
  /** The tables that the SQL reads, apart from the target. */
  readonly tables: SqlTable[] = [];
  private readonly relations = new Map<number, (name: string) => Omit<Operand, 'type'>>();
  private readonly joining: Joining<SqlTable>;

  constructor(private readonly database: Database) {
    this.joining = database.dialect.merging!.joining!;
  }

  /** `prefix` is an alias with its dot. */
  defineTable(id: number, table: SqlTable, prefix: string): void {
    this.relations.set(id, (name) => {
      const column = columnNamed(table.columns, name);
      return { sql: this.database.sql.column(column, prefix), column };
    });
  }

  /** A relation whose columns go by their position. */
  defineRows(id: number, alias: string, columns: readonly (SqlColumn | undefined)[]): void {
    this.relations.set(id, (name) => {
      const index = Number(name.slice(1));
      return { sql: `${alias}.${this.nameAt(index)}`, column: columns[index] };
    });
  }

  nameAt(index: number): string {
    return this.database.sql.name(stagedName(this.database, index));
  }

  /** An item for a FROM clause. `more` are further entries of its list. */
  select(query: ServerSelect, alias: string, more: readonly string[] = []): string {
    const from = this.relation(query.from);
    const conditions = this.conditions(query.where);
    const outputs = query.outputs.map((output) => this.term(output));
    const keys = (query.groupBy ?? []).map((key) => {
      const operand = this.term(key);
      const equality = operand.column?.sql.equality;
      return equality?.grade === 'exact' && !equality.operand ? operand.sql : this.differs('groups', operand);
    });
    this.defineRows(
      query.id,
      alias,
      outputs.map(({ column }) => column),
    );
    const list = [...outputs.map(({ sql }, index) => `${sql} AS ${this.nameAt(index)}`), ...more];
    const grouping = keys.length > 0 ? ` GROUP BY ${keys.join(', ')}` : '';
    const sql = `(SELECT ${list.join(', ') || '1'} FROM ${from}${where(conditions)}${grouping})`;
    return this.database.sql.syntax.alias(sql, alias);
  }

  conditions(conditions: readonly Condition[]): string[] {
    return conditions.map((condition) => this.condition(condition));
  }

  condition(condition: Condition): string {
    switch (condition.kind) {
      case 'and':
      case 'or':
        return `(${this.conditions(condition.operands).join(` ${condition.kind.toUpperCase()} `)})`;
      case 'not':
        return `NOT (${this.condition(condition.operand)})`;
      case 'is-null': {
        const operand = this.term(condition.operand);
        return operand.column?.sql.blursNull ? this.differs('tests', operand) : `${operand.sql} IS NULL`;
      }
      case 'exists': {
        const from = this.relation(condition.from);
        this.requireKeys(condition.from, condition.where);
        return `EXISTS (SELECT 1 FROM ${from}${where(this.conditions(condition.where))})`;
      }
      case 'compare':
        return this.compare(condition.operator, ...(this.alike(condition.args) as [Operand, Operand]));
    }
  }

  /** Gives each of the `columns` its value, and each of the `defaults` its default. */
  assignments(
    columns: readonly SqlColumn[],
    values: readonly Term[],
    defaults: readonly SqlColumn[],
  ): Assignment[] {
    return [...columns, ...defaults].map((column, index) => ({
      column: this.database.sql.name(column.name),
      value: index < columns.length ? this.assigned(values[index]!, column) : 'DEFAULT',
    }));
  }

  /** SQL for a value that the column stores as the engine would have it, or refuses. */
  assigned(term: Term, column: SqlColumn): string {
    const value = this.term(term, column);
    if (value.sql === 'NULL' || (value.column && declared(value.column) === declared(column)))
      return value.sql;
    if (column.type.kind === 'string' && this.isPlainString(value))
      return this.joining.strings?.fitted(value.sql, column) ?? this.differs('stores', { ...value, column });
    // A type that the server orders as the engine does is no special one, such as a YEAR.
    const isPlain = (each?: SqlColumn): boolean => !each || each.sql.order?.grade === 'exact';
    const converts =
      CONVERTED.test(column.type.kind) &&
      isPlain(column) &&
      isPlain(value.column) &&
      !this.joining.rounds?.(column);
    return converts ? value.sql : this.differs('stores', { ...value, column });
  }

  /**
   * Declines a join whose time would grow with the square of its rows: one with no equality to hash, or without a hash
   * join, one that cannot look the `table` up by its primary key. Both sides must have been defined.
   */
  requireKey(id: number, table: SqlTable | undefined, conditions: readonly Condition[]): void {
    const equalities = conditions.flatMap((each) =>
      each.kind === 'compare' && each.operator === '=' ? [each.args] : [],
    );
    const links = equalities.some((sides) => {
      const [left, right] = sides.map((side) => columnsIn(side).map(({ relation }) => relation));
      return left!.length > 0 && right!.length > 0 && !left!.some((relation) => right!.includes(relation));
    });
    if (!links) decline('a join has no equality');
    if (!this.joining.needsKeys) return;
    const isLookedUp = (name: string): boolean =>
      equalities.some((sides) => {
        const [left, right] = this.alike(sides);
        // An index is of no use for a text in another character set.
        const isAlike =
          isExactNumber(left!.type) ||
          sides.some(({ kind }) => kind === 'constant') ||
          isOneType([left!, right!]);
        return (
          isAlike &&
          sides.some((side) => side.kind === 'column' && side.relation === id && side.name === name)
        );
      });
    if (!table?.primaryKey?.length || !table.primaryKey.every(isLookedUp))
      decline('the server joins quickly only by a primary key');
  }

  private requireKeys(relation: ServerRelation, conditions: readonly Condition[]): void {
    if (relation.kind === 'table') this.requireKey(relation.id, descriptionOf(relation.table), conditions);
    else this.requireKey(-1, undefined, conditions);
  }

  private relation(relation: ServerRelation): string {
    const { sql } = this.database;
    if (relation.kind === 'select') return this.select(relation, `r${relation.id}`);
    if (relation.kind === 'join') {
      const [left, right] = [this.relation(relation.left), this.relation(relation.right)];
      this.requireKeys(relation.right, relation.on);
      return `(${left} ${relation.type} JOIN ${right} ON ${this.conditions(relation.on).join(' AND ') || '1 = 1'})`;
    }
    const table = descriptionOf(relation.table) ?? decline('a source is read in a way of its own');
    this.tables.push(table);
    const alias = `r${relation.id}`;
    this.defineTable(relation.id, table, `${alias}.`);
    const filters = new Filters(sql, table, '').conditions(relation.filters);
    const filtered = `(SELECT ${sql.names(relation.columns)} FROM ${sql.relation(table)}${where(filters)})`;
    return sql.syntax.alias(filters.length > 0 ? filtered : sql.relation(table), alias);
  }

  private term(term: Term, like?: SqlColumn): Operand {
    const { type } = term;
    switch (term.kind) {
      case 'column':
        return { ...this.relations.get(term.relation)!(term.name), type };
      case 'constant': {
        if (term.value === null) return { sql: 'NULL', type };
        const isLike = like && JSON.stringify(like.type) === JSON.stringify(type);
        const column = isLike ? like : this.database.dialect.columnFor({ name: 'constant', type });
        return { sql: literal(column, term.value) ?? decline('a constant cannot be sent'), type, column };
      }
      case 'operation': {
        const [left, right] = term.args.map((argument) => this.computable(this.term(argument)));
        const sql = this.joining.operation(term.operator, left!.sql, right!.sql, type);
        return { sql: sql ?? decline(`the server's ${term.operator} may give another result`), type };
      }
      case 'aggregate': {
        const operand = term.operand && this.computable(this.term(term.operand));
        return { sql: `${term.name}(${operand?.sql ?? '*'})`, type };
      }
      case 'case': {
        const results = this.alike(term.results, like);
        const odd = results.find(({ column }) => column && !this.joining.passesCase(column));
        if (odd) this.differs('passes on', odd);
        const isCopy = isOneType(results);
        if (!isCopy) results.forEach((result) => this.computable(result));
        const cases = term.conditions.map(
          (each, i) => `WHEN ${this.condition(each)} THEN ${results[i]!.sql}`,
        );
        const sql = `CASE ${cases.join(' ')} ELSE ${results.at(-1)!.sql} END`;
        return { sql, type, column: isCopy ? results.find(({ column }) => column)!.column : undefined };
      }
    }
  }

  /** Constants take the SQL type of a column among the terms. */
  private alike(terms: readonly Term[], fallback?: SqlColumn): Operand[] {
    const known = terms.map((term) => (term.kind === 'constant' ? undefined : this.term(term)));
    const like = known.find((operand) => operand?.column)?.column ?? fallback;
    return terms.map((term, index) => known[index] ?? this.term(term, like));
  }

  private compare(operator: string, left: Operand, right: Operand): string {
    const plain = `${left.sql} ${operator} ${right.sql}`;
    const odd = [left, right].find(({ column, type, sql }) => {
      if (!column) return sql !== 'NULL' && !isExactNumber(type) && type.kind !== 'boolean';
      const comparison = ['=', '<>'].includes(operator) ? column.sql.equality : column.sql.order;
      return comparison?.grade !== 'exact' || comparison.operand !== undefined;
    });
    if (!odd) return plain;
    const { strings } = this.joining;
    if (!strings || !this.isPlainString(left) || !this.isPlainString(right)) this.differs('compares', odd);
    const exact = `${strings.comparable(left.sql)} ${operator} ${strings.comparable(right.sql)}`;
    // Strings that are the same are equal under any collation, and only that test can use an index.
    return operator === '=' ? `(${plain} AND ${exact})` : exact;
  }

  private isPlainString({ type, column }: Operand): boolean {
    return type.kind === 'string' && (!column || this.joining.strings?.accepts(column) === true);
  }

  private computable(operand: Operand): Operand {
    const { column, type } = operand;
    const isPlain =
      type.kind === 'string' ? this.isPlainString(operand) : column?.sql.order?.grade === 'exact';
    return !column || isPlain ? operand : this.differs('computes on', operand);
  }

  private differs(verb: string, { column, type }: Operand): never {
    const what = column ? `${displayName(column.name)} (${declared(column)})` : `a ${typeName(type)}`;
    return decline(`the server ${verb} ${what} in a way of its own`);
  }
}
