import { types } from '@millrace/core';
import type { MysqlConnection } from '../../driver/connection.js';
import { quoteName, quoteTable, quoteText } from '../../sql.js';
import { BINARY_COLLATION, Charsets } from '../values/charsets.js';
import { cellDecoder, type CellDecoder } from '../values/decoders.js';
import { EVENT, typeOf } from '../wire/events.js';
import { ABSENT, Image, NULL, operationOf, RowsEvent } from '../wire/rows.js';
import { readColumns, readTableMap, tableIdOf, TYPE, type MappedColumn } from '../wire/table-map.js';
import { readDefinition } from './definitions.js';
import { DENIED, unless } from './source.js';

const NUMBERS: readonly number[] = [
  TYPE.tiny,
  TYPE.short,
  TYPE.medium,
  TYPE.long,
  TYPE.longlong,
  TYPE.decimal,
];
const TIMES: readonly number[] = [TYPE.date, TYPE.datetime, TYPE.timestamp];
const STRINGS: readonly number[] = [TYPE.char, TYPE.varchar];
/** The table is gone or rebuilt, has lost the column, or cannot hold the constant. */
const NO_ANSWER = [...DENIED, 1054, 1146, 1267, 1412, 1525, 3854, 3988];
const NO_ROW = '';

interface Shape {
  readonly table: string;
  readonly columns: readonly MappedColumn[];
  /** The places of the key's columns, and of all whose text the server gives just as they are decoded. */
  readonly key: readonly number[];
  readonly compared: readonly number[];
  readonly decoders: ReadonlyMap<number, CellDecoder>;
}

/** What a row was at first, and after each number of transactions that changed it. */
type History = [count: number, state: string][];

/** The rows with a key that some transactions have changed, and what each was between them. */
export class Witnesses {
  /** By the query that gives the row's state. */
  private readonly histories = new Map<string, History>();
  private readonly shapes = new Map<number, Shape | undefined>();
  /** Tables of which some change could not be read. */
  private readonly unreadableTables = new Set<string>();
  private readonly tableOf = new Map<string, string>();
  private readonly charsets: Charsets;
  private count = 0;

  constructor(private readonly connection: MysqlConnection) {
    this.charsets = new Charsets(async (sql) => (await connection.send(sql)).rows, false);
  }

  async addTransaction(events: readonly Buffer[]): Promise<void> {
    this.count++;
    for (const event of events) {
      const id = tableIdOf(event);
      if (typeOf(event) !== EVENT.tableMap) this.addRows(event, this.shapes.get(id));
      else if (!this.shapes.has(id)) this.shapes.set(id, await this.shapeOf(event));
    }
  }

  /** Looks at one more row, and gives the numbers of transactions that the snapshot can still have. Undefined if none could tell. */
  async narrow(cuts: readonly number[]): Promise<number[] | undefined> {
    const stateAt = (history: History, cut: number): string =>
      history.findLast(([count]) => count <= cut)![1];
    const middle = cuts.length >> 1;
    const splits = (at: number): [string, History] | undefined =>
      [...this.histories].find(
        ([sql, history]) =>
          !this.unreadableTables.has(this.tableOf.get(sql)!) &&
          stateAt(history, cuts[at - 1]!) !== stateAt(history, cuts[at]!),
      );
    let found: [string, History] | undefined;
    for (let step = 0; step < cuts.length - 1 && !found; step++)
      found = splits(1 + ((middle - 1 + step) % (cuts.length - 1)));
    if (!found) return undefined;
    const [sql, history] = found;
    this.histories.delete(sql);
    const result = await unless(NO_ANSWER, this.connection.send(sql));
    const state = result?.rows[0] ? JSON.stringify(result.rows[0]) : NO_ROW;
    return cuts.filter((cut) => !result || stateAt(history, cut) === state);
  }

  private async shapeOf(event: Buffer): Promise<Shape | undefined> {
    const { name, shape } = readTableMap(event);
    const table = quoteTable(name);
    const columns = readColumns(shape, false) ?? [];
    const definition = await unless(DENIED, readDefinition(this.connection, name));
    const compared = columns.flatMap(({ type }, place) =>
      [...NUMBERS, ...TIMES, ...STRINGS].includes(type) ? place : [],
    );
    const key = definition?.key?.map((column) => columns.findIndex((each) => each.name === column));
    // A cascade would change its rows unseen.
    if (
      !definition?.hasTransactions ||
      definition.cascades.length > 0 ||
      !key?.every((place) => compared.includes(place))
    )
      return void this.unreadableTables.add(table);
    const decoders = new Map<number, CellDecoder>();
    for (const place of compared)
      decoders.set(
        place,
        await cellDecoder(columns[place]!, { name: '', type: types.string }, 'text', this.charsets),
      );
    return { table, columns, key, compared, decoders };
  }

  private addRows(event: Buffer, shape: Shape | undefined): void {
    if (!shape) return;
    const { table, columns, compared, decoders } = shape;
    const [rows, image, operation] = [
      new RowsEvent(event, columns),
      new Image(columns.length),
      operationOf(event),
    ];
    const note = (isOld: boolean): void => {
      const { starts, ends } = image;
      if (starts.includes(ABSENT)) return void this.unreadableTables.add(table);
      const cells = compared.map((place) =>
        starts[place] === NULL ? null : decoders.get(place)!(rows.bytes, starts[place]!, ends[place]!),
      );
      const [sql, state] = [lookupOf(shape, cells), JSON.stringify(cells)];
      const history = this.histories.get(sql) ?? [[0, isOld ? state : NO_ROW]];
      history.push([this.count, isOld ? NO_ROW : state]);
      this.histories.set(sql, history);
      this.tableOf.set(sql, table);
    };
    while (rows.hasMore) {
      if (operation !== 'insert') {
        rows.readOld(image);
        note(true);
      }
      if (operation !== 'delete') {
        rows.readNew(image);
        note(false);
      }
    }
  }
}

function lookupOf({ table, columns, key, compared }: Shape, cells: readonly (string | null)[]): string {
  const values = compared.map((place) => {
    const { type, name } = columns[place]!;
    // ZEROFILL would pad it.
    return NUMBERS.includes(type)
      ? `CONCAT(${quoteName(name!)} + 0)`
      : TIMES.includes(type)
        ? `CONCAT(${quoteName(name!)})`
        : quoteName(name!);
  });
  const conditions = key.map((place) => {
    const { type, name, collation } = columns[place]!;
    const [column, text] = [quoteName(name!), cells[compared.indexOf(place)]!];
    if (NUMBERS.includes(type)) return `${column} = ${text}`;
    if (collation === BINARY_COLLATION) return `${column} = x'${text.slice(2)}'`;
    // Under its collation, another spelling could be taken for this row.
    return `${column} = ${quoteText(text)} AND CAST(CONVERT(${column} USING utf8mb4) AS BINARY) = CAST(${quoteText(text)} AS BINARY)`;
  });
  return `SELECT ${values.join(', ')} FROM ${table} WHERE ${conditions.join(' AND ')}`;
}
