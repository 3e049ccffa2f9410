import {
  CHANGE_DETAILS,
  CHANGE_STAMPS,
  type LogGap,
  type LogProgress,
  type LogRequest,
} from '@millrace/core';
import { markText } from '../place/mark.js';
import { isBefore, type Coordinates } from '../place/position.js';
import { readDefinition } from '../server/definitions.js';
import { readLineage } from '../server/lineage.js';
import type { Source } from '../server/source.js';
import type { ServerState } from '../server/state.js';
import { Charsets, type Select } from '../values/charsets.js';
import { corrupt } from '../wire/cursor.js';
import { HEADER_BYTES } from '../wire/events.js';
import { readColumns, readTableMap, tableIdOf } from '../wire/table-map.js';
import { descendantsOf, Family, type Member } from './family.js';
import { Followed, type Placed } from './followed.js';
import { Layout, type Delivery } from './layout.js';
import type { Part } from './part.js';
import type { Effect } from './statements.js';

/** A session can keep its DDL out of the log, so the definitions are also looked at this often. */
const REVIEW_MS = 60_000;
/** The server gives a table a new id each time that it opens it. */
const MOST_MAPS = 10_000;

/** What the log's events mean for a reader's tables. */
export class Tables {
  readonly charsets: Charsets;
  private readonly all: readonly Followed[];
  private family!: Family;
  private readonly maps = new Map<number, { readonly bytes: Buffer; readonly layout?: Layout }>();
  private readonly layouts = new Map<Member, { readonly shape: Buffer; readonly layout: Layout }>();
  /** Those whose rows have come in a new shape since the last review. */
  private readonly reshaped = new Set<Followed>();
  private readonly remarked = new Set<Followed>();
  private reviewAt = 0;

  constructor(
    private readonly source: Source,
    private readonly state: ServerState,
    private readonly request: LogRequest,
    private readonly part: Part,
  ) {
    this.all = request.tables.map((table, index) => new Followed(index, table));
    const select: Select = (sql) => source.ask(async (connection) => (await connection.send(sql)).rows);
    this.charsets = new Charsets(select, state.isMariadb);
    for (const table of this.all) {
      if ((table.mark.moment?.server ?? state.id) === state.id) continue;
      part.gap(table.index, 'rows', 'it was copied from another server than the one whose log is read');
      this.dropMoment(table);
    }
  }

  /** Compares the tables' definitions with their marks. It comes first, and then only between transactions. */
  async review(): Promise<void> {
    const { all, source, reshaped } = this;
    const isCurrent = (): Promise<boolean> =>
      source.ask(async (connection) => {
        for (const { name, mark } of reshaped)
          if (((await readDefinition(connection, name))?.fingerprint ?? '') !== mark.fingerprint)
            return false;
        return true;
      });
    const isDue = Date.now() >= this.reviewAt || (reshaped.size > 0 && !(await isCurrent()));
    reshaped.clear();
    if (!isDue) return;
    const lineage = await source.ask((connection) =>
      readLineage(
        connection,
        all.map(({ name }) => name),
      ),
    );
    this.family = new Family(all, lineage, this.state.foldsCase);
    this.maps.clear();
    this.layouts.clear();
    this.reviewAt = Date.now() + REVIEW_MS;
    for (const table of all) {
      const { definition } = lineage[table.index]!;
      const fingerprint = definition?.fingerprint ?? '';
      table.hasTransactions = definition?.hasTransactions ?? true;
      if (fingerprint === table.mark.fingerprint) continue;
      table.mark = { ...table.mark, fingerprint };
      this.part.gap(table.index, 'definition', definition ? 'it was altered' : 'it was dropped or renamed');
    }
  }

  /** Takes a table map, which comes before the rows of each statement. */
  map(event: Buffer): Promise<void> | undefined {
    const known = this.maps.get(tableIdOf(event));
    return known?.bytes.compare(event, HEADER_BYTES) === 0 ? undefined : this.learn(event);
  }

  rows(event: Buffer, delivery: Delivery): void {
    const map = this.maps.get(tableIdOf(event));
    if (!map) throw corrupt('rows come without their table');
    map.layout?.deliver(event, delivery);
  }

  /** Takes a statement that is logged as text. */
  apply(effect: Effect, transaction: Placed, usesTemporaryTable: boolean): void {
    const { family, part } = this;
    const gap = (tables: readonly Followed[], kind: LogGap['kind'], reason: string): void => {
      for (const table of tables) if (table.takes(transaction)) part.gap(table.index, kind, reason);
    };
    switch (effect.kind) {
      case 'unknown':
        return this.gapInAll(
          transaction,
          'a session logged a statement in place of its rows. binlog_format must be ROW',
        );
      case 'truncate': {
        const tables = family.find(effect.table)?.followed ?? [];
        if (usesTemporaryTable)
          return gap(tables, 'rows', 'it, or a temporary table of its name, was truncated');
        const details = CHANGE_DETAILS.length + (this.request.stamps ? CHANGE_STAMPS.length : 0);
        for (const table of tables)
          if (table.takes(transaction)) part.truncate(table.index, table.request.columns.length + details);
        return;
      }
      case 'drop-schema': {
        const tables = family.inSchema(effect.schema).map(({ name }) => name);
        const reason = 'its database was dropped';
        return this.apply(
          { kind: 'definition', tables, reason, mayChangeForeignKeys: true },
          transaction,
          false,
        );
      }
      case 'rows':
      case 'definition':
        for (const member of effect.tables.flatMap((name) => family.find(name) ?? [])) {
          gap(member.followed, effect.kind, effect.reason);
          if (effect.kind === 'definition') this.reviewAt = 0;
          if (effect.mayChangeForeignKeys)
            gap(
              descendantsOf(member),
              'rows',
              'the foreign keys through which changes cascade into it may have changed',
            );
        }
        return;
      default:
    }
  }

  gapInAll(transaction: Placed, reason: string): void {
    for (const table of this.all) if (table.takes(transaction)) this.part.gap(table.index, 'rows', reason);
  }

  rollBack(order: number): void {
    const { all, part, family } = this;
    for (const { index, name, hasTransactions } of part.rollBack(order).map((index) => all[index]!)) {
      if (!hasTransactions)
        part.gap(index, 'rows', 'it cannot roll back, and a transaction that changed it did');
      // The caller may work out cascades from rows that it should not have got.
      const gap = part.gaps.get(index);
      for (const table of gap ? descendantsOf(family.find(name)!) : [])
        part.gap(table.index, 'rows', gap!.reason);
    }
  }

  /** The gaps and the changed marks, at the end of a part. */
  takeNews(at: Coordinates): Pick<LogProgress, 'marks' | 'gaps'> {
    const { all, part, remarked } = this;
    for (const table of all)
      if (table.mark.moment && !isBefore(at, table.mark.moment.to)) this.dropMoment(table);
    const gaps = Array.from(part.gaps, ([table, gap]) => ({
      table,
      ...gap,
      mark: markText(all[table]!.mark),
    }));
    // A table with a gap keeps its stored mark until the caller has dealt with the gap.
    const marks = [...remarked].filter(({ index }) => !part.gaps.has(index));
    remarked.clear();
    part.gaps.clear();
    part.hasDefinitionGap = false;
    return { gaps, marks: new Map(marks.map(({ index, mark }) => [index, markText(mark)])) };
  }

  private dropMoment(table: Followed): void {
    table.mark = { fingerprint: table.mark.fingerprint };
    this.remarked.add(table);
  }

  private async learn(event: Buffer): Promise<void> {
    const { name, shape } = readTableMap(event);
    const member = this.family.find(name);
    if (member && !this.layouts.get(member)?.shape.equals(shape)) {
      const columns = readColumns(shape, this.state.isMariadb);
      const layout = await Layout.of(
        member,
        columns,
        this.source.server.reading.zeroDates ?? 'error',
        this.charsets,
      );
      this.layouts.set(member, { shape: Buffer.from(shape), layout });
      for (const table of member.followed) this.reshaped.add(table);
    }
    if (this.maps.size >= MOST_MAPS) this.reviewAt = 0;
    const bytes = Buffer.from(event.subarray(HEADER_BYTES));
    this.maps.set(tableIdOf(event), { bytes, layout: member && this.layouts.get(member)!.layout });
  }
}
