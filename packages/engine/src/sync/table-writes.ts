// The statements that give one table its changes.
import { isInteger, isNested, MillraceError, quoteIdentifier, type Column } from '@millrace/core';
import type { WriteResult } from '../api.js';
import type { BoundTable } from '../catalog/bound-table.js';
import { hasSpellings } from '../plan/key-types.js';
import type { Attempt } from '../runtime/attempts.js';
import type { Proof } from '../write/apply.js';
import { isWritable, type TableChanges } from './changes.js';
import { deleteCopies } from './compare/delete-copies.js';
import { convertedKey } from './compare/difference.js';
import { lookUpAgain, type End } from './ends.js';
import { sourceQuery } from './mapping.js';
import { writeText, type NamedTables } from './nested.js';
import { parkingOf } from './parking.js';

const nameOf = ({ name }: Column): string => quoteIdentifier(name);

export class TableWrites {
  /** Its rows were replaced whole, which left nothing to insert. */
  private overwritten?: WriteResult;
  private readonly key: readonly Column[];
  private readonly written: readonly Column[];

  constructor(
    private readonly attempt: Attempt,
    private readonly target: End,
    private readonly changes: TableChanges,
  ) {
    const { pair } = changes;
    const columns = pair.columns.map((column) => column.target);
    this.key = columns.filter(({ name }) => pair.key.includes(name));
    this.written = columns.filter((column) => isWritable(pair.target, column));
  }

  /** Every change in one commit, where that can be done. The last commit stores the proof. */
  async all(proof?: Proof): Promise<WriteResult | undefined> {
    const { difference, marked, pair } = this.changes;
    const { changed, extras = marked?.keys } = difference;
    if (changed && extras && this.key.length > 0) {
      const isExtra = `EXISTS (SELECT 1 FROM extras$ e WHERE ${this.isSameRow('e')})`;
      const removal = `WHEN NOT MATCHED BY SOURCE AND ${isExtra} THEN ${this.removal()}`;
      return this.write({ changed$: changed, extras$: extras }, `${this.upsertSql()} ${removal}`, proof);
    }
    if (changed && extras && pair.where === undefined) return this.overwrite(proof);
    await this.remove(changed ? undefined : proof);
    return this.upsert(proof);
  }

  async remove(proof?: Proof): Promise<void> {
    const { difference, marked, pair, unread } = this.changes;
    const extras = difference.extras ?? marked?.keys;
    if (!extras) return;
    let removed: number | undefined;
    if (this.key.length > 0) {
      const sql = `MERGE INTO target$ t USING extras$ s ON ${this.isSameRow('s')} WHEN MATCHED${and(unread?.removes)} THEN ${this.removal()}`;
      const { deleted, updated } = await this.write({ extras$: extras }, sql, proof);
      removed = deleted + updated;
    } else {
      removed = await deleteCopies(this.attempt, { ...pair, target: await this.table() }, extras, proof);
      if (removed === undefined) this.overwritten = await this.overwrite(proof);
    }
    if (unread) unread.removed += removed ?? 0;
  }

  /** Takes the changed and the extra rows as one table, in which the column `gone` is true for the latter. */
  merge(rows: BoundTable, gone: string): Promise<WriteResult> {
    const isGone = `s.${quoteIdentifier(gone)}`;
    const removal = `WHEN MATCHED AND ${isGone}${and(this.changes.unread?.removes)} THEN ${this.removal()}`;
    return this.write({ changed$: rows }, `${this.upsertSql(rows, `NOT ${isGone}`)} ${removal}`);
  }

  async upsert(proof?: Proof): Promise<WriteResult | undefined> {
    const { changed } = this.changes.difference;
    if (!changed || this.overwritten) return this.overwritten;
    return this.key.length > 0
      ? this.write({ changed$: changed }, this.upsertSql(), proof)
      : this.insert(proof);
  }

  insert(proof?: Proof): Promise<WriteResult> {
    const columns = this.written.map(nameOf).join(', ');
    const sql = `INSERT INTO target$ (${columns})${this.overriding()} SELECT ${columns} FROM changed$`;
    return this.write({ changed$: this.changes.difference.changed! }, sql, proof);
  }

  /** Whether `insert` does what `upsert` would, if the changed rows lack no value. */
  mayReplace(): boolean {
    const { pair, difference } = this.changes;
    const { writer, columns, primaryKey = [] } = pair.target.table;
    const isConverted = (name: string): boolean =>
      difference.changed!.table.columns.some((column) => column.name === convertedKey(name));
    return (
      writer?.replacesAsUpdate === true &&
      primaryKey.length > 0 &&
      primaryKey.length === pair.key.length &&
      primaryKey.every((name) => pair.key.includes(name) && !isConverted(name)) &&
      columns.every((column) => column.hidden || this.written.includes(column))
    );
  }

  /** Deletes the rows that `upsert` would update, so that it inserts them. */
  async removeChanged(): Promise<void> {
    const { changed } = this.changes.difference;
    if (changed)
      await this.write(
        { changed$: changed },
        `MERGE INTO target$ t USING changed$ s ON ${this.matches()} WHEN MATCHED THEN DELETE`,
      );
  }

  /** Gives each row that is about to change or go a value of its own in one of these columns. False if none can take one. */
  async park(names: readonly string[]): Promise<boolean> {
    const candidates = this.written.filter(
      (column) => names.includes(column.name) && !column.generated && !this.key.includes(column),
    );
    const isReference = ({ name }: Column): boolean =>
      this.changes.foreignKeys.some((key) => key.columns.includes(name));
    const column =
      candidates.find(({ notNull }) => !notNull) ??
      candidates.find(
        (each) =>
          !isReference(each) &&
          (isInteger(each.type) || /^(decimal|string|uuid|opaque)$/.test(each.type.kind)),
      );
    if (!column) return false;
    const { changed, extras } = this.changes.difference;
    for (const rows of [changed, extras].filter((each) => each !== undefined)) {
      const on = rows === changed ? this.matches() : this.isSameRow('s');
      const holders = [await this.table(), changed].filter((each) => each !== undefined);
      const parked = await parkingOf(this.attempt, {
        column,
        rows,
        holders,
        series: rows === changed ? 'c' : 'e',
      });
      await this.write(
        parked.tables,
        `MERGE INTO target$ t USING (${parked.query}) s ON ${on} WHEN MATCHED THEN UPDATE SET ${nameOf(column)} = ${parked.value}`,
      );
    }
    return true;
  }

  /** For a table without a key, whose single rows cannot be addressed. */
  private overwrite(proof?: Proof): Promise<WriteResult> {
    const { mapping, pair } = this.changes;
    const own = pair.target.table.columns.filter(
      (column) => !column.hidden && !column.generated && !this.written.includes(column),
    );
    if (pair.where !== undefined || own.length > 0)
      throw new MillraceError(
        'NOT_SUPPORTED',
        `${pair.target.label} has no key, and can only be replaced whole, which would lose ${own.length > 0 ? 'the values of its own columns' : "the rows outside 'where'"}. Give it a key with the option 'tables.${mapping.sourceName}.key'.`,
      );
    const columns = this.written.map((column) => mapping.columns.find(({ name }) => name === column.name)!);
    const sql = `INSERT OVERWRITE target$ (${this.written.map(nameOf).join(', ')})${this.overriding()} ${sourceQuery(mapping, columns)}`;
    return this.write({ source$: mapping.source }, sql, proof);
  }

  private upsertSql(rows?: BoundTable, condition?: string): string {
    const { difference, pair, unread } = this.changes;
    // An identity that is GENERATED ALWAYS refuses even its own value.
    const isSet = (column: Column): boolean =>
      column.generated
        ? !this.changes.isPartial && difference.differingColumns.includes(column.name)
        : !this.key.includes(column) || hasSpellings(column);
    const assignments = [
      ...this.written.filter(isSet).map((column) => `${nameOf(column)} = s.${nameOf(column)}`),
      ...(pair.deletedAt === undefined ? [] : [`${quoteIdentifier(pair.deletedAt)} = NULL`]),
    ];
    const update =
      assignments.length > 0
        ? `WHEN MATCHED${and(condition, unread?.updates)} THEN UPDATE SET ${assignments.join(', ')}`
        : '';
    const values = this.written.map((column) => `s.${nameOf(column)}`);
    return `MERGE INTO target$ t USING changed$ s ON ${this.matches(rows)} ${update}
      WHEN NOT MATCHED${and(condition, unread?.inserts)} THEN INSERT (${this.written.map(nameOf).join(', ')})${this.overriding()} VALUES (${values.join(', ')})`;
  }

  private removal(): string {
    const { marked, pair } = this.changes;
    return marked ? `UPDATE SET ${quoteIdentifier(pair.deletedAt!)} = now()` : 'DELETE';
  }

  private overriding(): string {
    return this.written.some(({ generated }) => generated) ? ' OVERRIDING SYSTEM VALUE' : '';
  }

  /** Finds the row that holds a changed row's key, as the target's own constraint would. */
  private matches(rows = this.changes.difference.changed!): string {
    const { columns } = rows.table;
    const tests = this.key.flatMap((column) => {
      const given = `s.${nameOf(column)}`;
      const converted = columns.find(({ name }) => name === convertedKey(column.name));
      const value = converted ? `s.${nameOf(converted)}` : given;
      // A key that does not fit must not pass for NULL.
      const fits = converted && !column.notNull ? [`(${value} IS NOT NULL OR ${given} IS NULL)`] : [];
      return [equal(column, value, !hasEquality(column)), ...fits];
    });
    return tests.join(' AND ');
  }

  /** Finds just the row that was read, and not one that has since taken its place under another spelling of the key. */
  private isSameRow(alias: string): string {
    return this.key
      .flatMap((column) => {
        const other = `${alias}.${nameOf(column)}`;
        const byValue = hasEquality(column) ? [equal(column, other, false)] : [];
        return byValue.length > 0 && !hasSpellings(column)
          ? byValue
          : [...byValue, equal(column, other, true)];
      })
      .join(' AND ');
  }

  /** A table serves one write, after which its catalog may have another state of it. */
  private table(): Promise<BoundTable> {
    return lookUpAgain(this.target, this.changes.name);
  }

  private async write(tables: NamedTables, sql: string, proof?: Proof): Promise<WriteResult> {
    return writeText(this.attempt, await this.table(), tables, sql, proof);
  }
}

/** The second is tested only where the first holds, since it may fail. */
function and(first?: string, second?: string): string {
  const condition = first && second ? `CASE WHEN ${first} THEN ${second} ELSE false END` : (first ?? second);
  return condition ? ` AND ${condition}` : '';
}

function hasEquality({ type }: Column): boolean {
  if (type.kind === 'opaque') return type.comparison !== undefined || type.quantity !== undefined;
  return !isNested(type) && type.kind !== 'json';
}

function equal(column: Column, other: string, asText: boolean): string {
  const [left, right] = [`t.${nameOf(column)}`, other].map((side) =>
    asText ? `CAST(${side} AS STRING)` : side,
  );
  return `${left} ${column.notNull ? '=' : 'IS NOT DISTINCT FROM'} ${right}`;
}
