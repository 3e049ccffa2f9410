import { isAscii } from 'node:buffer';
import { gtidText, type GtidSet } from '../place/gtids.js';
import { gtidsOf, isBefore, type Coordinates, type Position } from '../place/position.js';
import type { Resumed } from '../server/resume.js';
import { corrupt } from '../wire/cursor.js';
import {
  EVENT,
  isArtificial,
  isInert,
  queryText,
  readOpening,
  readQuery,
  readXaPrepare,
  typeOf,
  type EventSource,
  type Opening,
} from '../wire/events.js';
import { operationOf } from '../wire/rows.js';
import type { Placed } from './followed.js';
import type { Delivery } from './layout.js';
import type { Part } from './part.js';
import type { Prepared } from './prepared.js';
import { effectOf } from './statements.js';
import type { Tables } from './tables.js';

const OPENINGS: readonly number[] = [EVENT.gtid, EVENT.anonymousGtid, EVENT.taggedGtid, EVENT.mariadbGtid];
const BEGIN = Buffer.from('BEGIN');

interface Open extends Delivery {
  readonly opening: Opening;
  /** The `$order` before its first row, and at each savepoint. */
  readonly order: number;
  savepoints?: Map<string, number>;
  isOneStatement: boolean;
}

export interface Parts {
  readonly part: Part;
  readonly tables: Tables;
  readonly prepared: Prepared;
  readonly hasStamps: boolean;
}

/** Finds where transactions begin and end among the events, and keeps the position after the last whole one. */
export class Transactions {
  /** Where the next event comes from: the log, or an XA transaction that is being committed. */
  source: EventSource;
  at: Coordinates;
  /** In milliseconds since the epoch. */
  committedAt: number | undefined;
  private open: Open | undefined;
  private begun: number;
  private gtids: GtidSet | undefined;
  /** The last file ended with an event that says so, as it does unless the server crashed. */
  private isFileClosed = false;

  constructor(
    private readonly log: Resumed,
    position: Position,
    private readonly parts: Parts,
  ) {
    const { dump } = log;
    [this.source, this.begun, this.gtids] = [dump, dump.begun, gtidsOf(position)];
    this.at = { file: dump.file, offset: dump.offset };
  }

  /** A reader could go on from here. The protocol cannot ask for an offset past 4 GB. */
  get isBetween(): boolean {
    return !this.open && this.at.offset < 2 ** 32;
  }

  get position(): Position {
    const { state, byGtidsUntil } = this.log;
    const server = byGtidsUntil && isBefore(this.at, byGtidsUntil) ? '' : state.id;
    const prepared = server ? this.parts.prepared.places : undefined;
    return { server, ...this.at, begun: this.begun, gtids: this.gtids?.toString(), prepared };
  }

  /** It gives a promise only where it must ask the server. */
  accept(event: Buffer): Promise<void> | void {
    const type = typeOf(event);
    const { open, parts } = this;
    if (this.source !== this.log.dump) {
      if (type === EVENT.xaPrepare) return this.commit();
      if (OPENINGS.includes(type)) return;
    } else if (OPENINGS.includes(type)) return this.begin(readOpening(event));
    else if (type === EVENT.rotate || type === EVENT.stop)
      return void (this.isFileClosed ||= !isArtificial(event));
    else if (type === EVENT.format) return this.enterFile();
    else if (parts.prepared.isHolding) return this.hold(event);

    if (type === EVENT.incident) {
      parts.tables.gapInAll(this.placed(), 'the server says that its log has lost some changes');
      return open?.isOneStatement === false ? undefined : this.commit();
    }
    if (!open) {
      if (!isInert(event)) throw corrupt(`an event of type ${type} is outside of any transaction`);
      return this.isFileClosed ? undefined : this.advance();
    }
    if (type === EVENT.tableMap) return parts.tables.map(event);
    if (operationOf(event)) return parts.tables.rows(event, open);
    if (type === EVENT.commit) return this.commit();
    if (type === EVENT.query || type === EVENT.compressedQuery) {
      if (!BEGIN.equals(queryText(event))) return this.statement(event, open);
      open.isOneStatement = false;
    } else if (type === EVENT.loadData) parts.tables.apply({ kind: 'unknown' }, open.transaction, false);
    else if (!isInert(event))
      parts.tables.gapInAll(open.transaction, `the log has an event of the unknown type ${type}`);
  }

  close(): void {
    this.source.close();
    this.log.dump.close();
  }

  private placed(opening?: Opening): Placed {
    return { server: this.log.state.id, file: this.at.file, offset: this.at.offset, gtid: opening?.gtid };
  }

  private begin(opening: Opening): void {
    if (this.open) throw corrupt(`the transaction at ${this.at.file}:${this.at.offset} has no end`);
    const { part, prepared, hasStamps } = this.parts;
    const transaction = { ...this.placed(opening), offset: this.log.dump.start };
    const stamps = hasStamps ? stampsOf(opening, transaction) : [];
    this.open = {
      transaction,
      stamps,
      part,
      opening,
      order: part.order,
      isOneStatement: opening.kind === 'statement',
    };
    if (opening.kind === 'xa') prepared.begin(transaction);
  }

  private commit(): void {
    if (this.source !== this.log.dump) this.source.close();
    this.source = this.log.dump;
    if (this.open) {
      const { gtid, micros } = this.open.opening;
      if (gtid) this.gtids?.add(gtid);
      else this.gtids = undefined;
      this.committedAt = Math.floor(micros / 1000);
    }
    this.open = undefined;
    this.advance();
  }

  private advance(): void {
    const { file, offset } = this.log.dump;
    this.at = { file, offset };
  }

  private enterFile(): void {
    const { tables, prepared } = this.parts;
    // A crash can leave half a transaction at the end of a file. The server has rolled it back.
    if (this.open) tables.rollBack(this.open.order);
    prepared.end();
    if (!this.isFileClosed && !this.log.state.isDurable)
      tables.gapInAll(
        this.placed(this.open?.opening),
        'the server crashed, and its log may differ from its tables unless sync_binlog and innodb_flush_log_at_trx_commit are 1',
      );
    [this.open, this.isFileClosed, this.begun] = [undefined, false, this.log.dump.begun];
    this.advance();
  }

  private hold(event: Buffer): Promise<void> | void {
    const { prepared } = this.parts;
    prepared.hold(event);
    if (typeOf(event) !== EVENT.xaPrepare) return;
    const { xid, commits } = readXaPrepare(event);
    prepared.end(xid);
    return commits ? this.commitPrepared(xid, this.open!) : this.commit();
  }

  private async commitPrepared(xid: string, open: Open): Promise<void> {
    const events = await this.parts.prepared.replay(xid);
    open.isOneStatement = false;
    if (events) return void (this.source = events);
    this.parts.tables.gapInAll(
      open.transaction,
      'an XA transaction was committed whose rows lie before the log that can be read',
    );
    this.commit();
  }

  private async statement(event: Buffer, open: Open): Promise<void> {
    const { part, tables, prepared } = this.parts;
    const { text, schema, collation, hasBackslashEscapes, usesTemporaryTable } = readQuery(event);
    // The server itself spells a savepoint's name, in UTF-8.
    const isUtf8 =
      !collation || isAscii(text) || /^(SAVEPOINT|ROLLBACK TO) /.test(text.toString('latin1', 0, 12));
    const sql = isUtf8 ? text.toString() : await tables.charsets.statementText(text, collation);
    const effect = effectOf(sql, schema, hasBackslashEscapes);
    switch (effect.kind) {
      case 'xa-begin':
        if (this.source === this.log.dump) prepared.begin(open.transaction);
        return;
      case 'xa-commit':
        return this.commitPrepared(effect.xid, open);
      case 'xa-rollback':
        prepared.forget(effect.xid);
        return this.commit();
      case 'savepoint':
        return void (open.savepoints ??= new Map()).set(folded(effect.name), part.order);
      case 'rollback-to':
        // One that was set before the first change is not logged.
        return tables.rollBack(open.savepoints?.get(folded(effect.name)) ?? open.order);
      case 'rollback':
        tables.rollBack(open.order);
        return this.commit();
      default:
        tables.apply(effect, open.transaction, usesTemporaryTable);
        if (effect.kind === 'commit' || open.isOneStatement) this.commit();
    }
  }
}

/** The server compares the names of savepoints without their case and accents. */
function folded(name: string): string {
  return name.normalize('NFD').replace(/\p{M}/gu, '').toLowerCase();
}

function stampsOf({ gtid, micros }: Opening, { file, offset }: Coordinates): string[] {
  const time = new Date(Math.floor(micros / 1e6) * 1000).toISOString().slice(0, 19);
  return [`${time}.${`${micros % 1e6}`.padStart(6, '0')}Z`, gtid ? gtidText(gtid) : `${file}:${offset}`];
}
