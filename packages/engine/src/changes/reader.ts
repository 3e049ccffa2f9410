import { randomBytes } from 'node:crypto';
import {
  hasCode,
  indexOfColumn,
  MillraceError,
  parseOrThrow,
  parsers,
  type LogReader,
  type Rows,
  type StatementContext,
  type StreamBatch,
  type StreamReader,
  type StreamRequest,
} from '@millrace/core';
import { STARTUP_MODE } from '../catalog/settings.js';
import { firstRows, previewRows } from './first-rows.js';
import { acceptGaps, checkSource, startOver } from './gaps.js';
import { withOmittedValues } from './omitted.js';
import { decodePosition, encodePosition, type ChangesPosition } from './position.js';
import { projected, readTransactions, withoutOldRows } from './records.js';
import { digestOf, PRESENCE_PREFIX, type ChangesUse, type LoggedSource, type Reading } from './source.js';
import { Spools } from './spool.js';

/** How often a position is stored that passes no row, and the retained log is measured. */
const IDLE_MILLISECONDS = 10_000;
const WARNING_MILLISECONDS = 600_000;
const MODES = parsers.choice('initial', 'latest', 'earliest', 'earliest-offset', 'latest-offset');

export async function openReader(
  source: LoggedSource,
  use: ChangesUse,
  request: StreamRequest,
  context: StatementContext,
): Promise<StreamReader> {
  const { key = [] } = source.logging;
  const isRead = (name: string): boolean =>
    key.includes(name) || request.columns.includes(name) || request.columns.includes(PRESENCE_PREFIX + name);
  const read = source.columns.filter(({ name }) => isRead(name));
  const columns = read.length > 0 ? read : source.columns.slice(0, 1);
  const reading = {
    source,
    use,
    context,
    job: request.job,
    columns,
    key: key.map((name) => indexOfColumn(columns, name)),
  };
  await checkSource(reading);
  return new ChangesReader(reading, request.columns, decodePosition(request.position));
}

interface Step {
  readonly records?: string;
  readonly caughtUp?: boolean;
}

class ChangesReader implements StreamReader {
  readonly start: string;
  readonly shownStart: string;
  private at: ChangesPosition;
  /** The last position that a batch has ended on. */
  private given?: string;
  private isStored: boolean;
  private isSubscribed = false;
  private reader?: LogReader;
  /** One ALTER may be told more than once, until the job has caught up with it. */
  private newColumns?: string;
  private retainedBytes?: number;
  private readonly last = { given: 0, measured: 0, warned: 0 };

  constructor(
    private readonly reading: Reading,
    private readonly wanted: readonly string[],
    stored: ChangesPosition | undefined,
  ) {
    this.at = stored ?? newPosition(reading);
    this.isStored = stored !== undefined;
    this.start = encodePosition(this.at);
    this.shownStart = this.at.mark ? this.at.position! : this.at.skippedRows ? 'the end' : 'the present rows';
  }

  async next(maxRows: number): Promise<StreamBatch> {
    const spools = new Spools(this.reading.context.runtime);
    try {
      const { records, caughtUp = false } = await this.step(maxRows, spools);
      if (records || !caughtUp || Date.now() - this.last.given >= IDLE_MILLISECONDS) {
        this.given = encodePosition(this.at);
        this.last.given = Date.now();
      }
      const end = { position: this.given!, caughtUp, retainedBytes: this.retainedBytes };
      if (!records) await spools.drop();
      const rows: Rows = records
        ? {
            form: 'relation',
            sql: projected(this.reading, this.wanted, records),
            release: () => spools.drop(),
          }
        : { form: 'pages', pages: [] };
      return { rows, end: () => end };
    } catch (error) {
      await spools.drop();
      throw error;
    }
  }

  async committed(text: string): Promise<void> {
    const { position } = decodePosition(text)!;
    this.isStored ||= position === this.at.position;
    if (position !== undefined) await this.reader?.committed(position);
  }

  async close(): Promise<void> {
    const { reader } = this;
    [this.reader, this.isSubscribed] = [undefined, false];
    await reader?.close();
  }

  private async step(maxRows: number, spools: Spools): Promise<Step> {
    const { reading, at } = this;
    if (at.mark)
      return this.changes(maxRows, spools).catch((error: unknown) => {
        throw this.explained(error);
      });
    if (reading.context.readOnly)
      return { records: at.skippedRows ? undefined : await previewRows(reading, maxRows, spools) };
    // The job asks for a batch while it commits the one before.
    if (!this.isStored) return {};
    const position = await this.subscribe().catch((error: unknown) => {
      if (!hasCode(error, 'POSITION_LOST') || at.position === undefined) throw error;
      this.at = { ...at, position: undefined };
      return this.subscribe();
    });
    if (position !== at.position) {
      this.at = { ...at, position };
      this.isStored = false;
      return {};
    }
    const asOf = Date.now();
    const { records, mark, from } = await firstRows(reading, at, spools);
    this.at = { ...at, mark, from, asOf, columns: digestOf(reading.source.columns) };
    return { records };
  }

  private async subscribe(): Promise<string> {
    const { source, context } = this.reading;
    const { subscription: name, position } = this.at;
    if (this.isSubscribed) return position!;
    const given = await source.log.subscribe({ name, tables: [source.name], position }, context);
    this.isSubscribed = true;
    return given;
  }

  private async changes(maxRows: number, spools: Spools): Promise<Step> {
    const { reading, at } = this;
    const { source, use, columns, context } = reading;
    if (!this.reader) {
      if (!context.readOnly) await this.subscribe();
      const tables = [{ name: source.name, columns, mark: at.mark!, from: at.from }];
      this.reader = await source.log.open(
        { subscription: at.subscription, position: at.position!, tables, stamps: true },
        context,
      );
    }
    const began = Date.now();
    const read = await readTransactions(reading, this.reader, maxRows, spools);
    const { position, caughtUp, committedAt, marks, gaps = [] } = read.end;
    this.newColumns = (await acceptGaps(reading, read, at.columns)) ?? this.newColumns;
    // After a gap, the log may have to keep another table's changes under the same name.
    if (gaps.length > 0) await this.close();
    this.at = {
      ...at,
      position,
      mark: gaps.at(-1)?.mark ?? marks?.get(0) ?? at.mark,
      columns: (caughtUp && this.newColumns) || at.columns,
      from: at.from && !source.log.reaches(position, at.from) ? at.from : undefined,
      asOf: caughtUp ? began : Math.max(committedAt ?? 0, at.asOf ?? 0),
    };
    if (gaps.length > 0 || read.wasTruncated) this.last.given = 0;
    if (began - this.last.measured >= IDLE_MILLISECONDS) await this.measure();
    if (!read.records) return { caughtUp };
    const dropsOldRows = use.form === 'rows' || source.logging.changes === 'upsert';
    const records = dropsOldRows ? withoutOldRows(reading, read.records) : read.records;
    const whole = await withOmittedValues(reading, records, at.skippedRows === true, spools);
    return { records: `FROM (${whole}) ORDER BY place`, caughtUp };
  }

  private async measure(): Promise<void> {
    const { source, context } = this.reading;
    const retention = await source.log.retention(this.at.subscription, this.at.position!, context);
    const now = (this.last.measured = Date.now());
    this.retainedBytes = retention?.bytes;
    if (!retention?.warning || now - this.last.warned < WARNING_MILLISECONDS) return;
    this.last.warned = now;
    context.warn(retention.warning);
  }

  /** For the log's own word that it cannot be opened. */
  private explained(error: unknown): unknown {
    if (this.reader || !hasCode(error, 'POSITION_LOST')) return error;
    return new MillraceError(error.code, `${error.message.replace(/\.$/, '')}. ${startOver(this.reading)}`, {
      cause: error,
    });
  }
}

function newPosition({ source, use, context }: Reading): ChangesPosition {
  const given = context.settings.get(STARTUP_MODE) ?? 'initial';
  const mode = parseOrThrow(
    MODES,
    given,
    `For the changes of ${source.label}, the setting '${STARTUP_MODE.key}'`,
  );
  const subscription = `millrace_${randomBytes(10).toString('hex')}`;
  if (use.isVolatile && !context.readOnly)
    context.warn(
      `The target keeps the job's position only in this process. If that is killed, the source may keep its log until you ` +
        `CALL sys.drop_subscription('${subscription}') in its catalog.`,
    );
  return { log: source.identity, subscription, skippedRows: mode.startsWith('latest') || undefined };
}
