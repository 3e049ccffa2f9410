import type * as duck from '@duckdb/node-api';
import { formatDecimal, formatTime, yieldIfBusy, type Page, type Value } from '@millrace/core';
import { driver } from '../driver.js';
import { isoDate, isoOffset, isoTimestamp } from './iso.js';

const Id = driver.DuckDBTypeId;
const ROWS_IN_A_TURN = 128;

type Reader = (value: never) => Value;

const AS_IT_IS: Reader = (value: Value) => value;

const PLAIN: Partial<Record<duck.DuckDBTypeId, Reader>> = {
  [Id.BOOLEAN]: AS_IT_IS,
  [Id.TINYINT]: AS_IT_IS,
  [Id.SMALLINT]: AS_IT_IS,
  [Id.INTEGER]: AS_IT_IS,
  [Id.BIGINT]: AS_IT_IS,
  [Id.UTINYINT]: AS_IT_IS,
  [Id.USMALLINT]: AS_IT_IS,
  [Id.UINTEGER]: (value: number) => BigInt(value),
  [Id.FLOAT]: shortestReal,
  [Id.DOUBLE]: AS_IT_IS,
  [Id.VARCHAR]: AS_IT_IS,
  [Id.DECIMAL]: ({ value, scale }: duck.DuckDBDecimalValue) => formatDecimal(value, scale),
  // The bytes are a view of the chunk's memory, which is freed.
  [Id.BLOB]: ({ bytes }: duck.DuckDBBlobValue) => new Uint8Array(bytes),
  [Id.DATE]: ({ days }: duck.DuckDBDateValue) => isoDate(days),
  [Id.TIME]: ({ micros }: duck.DuckDBTimeValue) => formatTime(Number(micros), 6),
  [Id.TIME_NS]: ({ nanos }: duck.DuckDBTimeNSValue) => formatTime(Number(nanos), 9),
  [Id.TIME_TZ]: ({ micros, offset }: duck.DuckDBTimeTZValue) =>
    formatTime(Number(micros), 6) + isoOffset(offset),
  [Id.TIMESTAMP_S]: ({ seconds }: duck.DuckDBTimestampSecondsValue) => isoTimestamp(seconds, 0),
  [Id.TIMESTAMP_MS]: ({ millis }: duck.DuckDBTimestampMillisecondsValue) => isoTimestamp(millis, 3),
  [Id.TIMESTAMP]: ({ micros }: duck.DuckDBTimestampValue) => isoTimestamp(micros, 6),
  [Id.TIMESTAMP_NS]: ({ nanos }: duck.DuckDBTimestampNanosecondsValue) => isoTimestamp(nanos, 9),
  [Id.TIMESTAMP_TZ]: ({ micros }: duck.DuckDBTimestampTZValue) => isoTimestamp(micros, 6, 'Z'),
  [Id.TIMESTAMP_TZ_NS]: ({ nanos }: duck.DuckDBTimestampTZNanosecondsValue) => isoTimestamp(nanos, 9, 'Z'),
};

/** Turns a result's chunks into pages, and frees each at once: the garbage collector is far too late. */
export function pageReader(
  columnTypes: readonly duck.DuckDBType[],
): (chunk: duck.DuckDBDataChunk) => Promise<Page> {
  const readers = columnTypes.map(readerOf);
  return async (chunk) => {
    const { rowCount } = chunk;
    const columns: Value[][] = [];
    for (const [index, reader] of readers.entries()) {
      const vector = chunk.getColumnVector(index);
      const values: Value[] = [];
      for (let row = 0; row < rowCount; row++) {
        values.push(read(vector.getItem(row), reader));
        if (row % ROWS_IN_A_TURN === ROWS_IN_A_TURN - 1) await yieldIfBusy();
      }
      columns.push(values);
    }
    chunk.reset();
    return { rowCount, columns };
  };
}

function read(value: duck.DuckDBValue | undefined, reader: Reader): Value {
  return value === null || value === undefined ? null : reader(value as never);
}

function readAll(values: readonly duck.DuckDBValue[], reader: Reader): readonly Value[] {
  return reader === AS_IT_IS ? (values as Value[]) : values.map((value) => read(value, reader));
}

function readerOf(type: duck.DuckDBType): Reader {
  switch (type.typeId) {
    case Id.LIST:
    case Id.ARRAY: {
      const element = readerOf(type.valueType);
      return ({ items }: duck.DuckDBListValue) => readAll(items, element);
    }
    case Id.MAP: {
      const [keys, values] = [readerOf(type.keyType), readerOf(type.valueType)];
      return ({ entries }: duck.DuckDBMapValue) =>
        new Map(entries.map(({ key, value }) => [read(key, keys), read(value, values)]));
    }
    case Id.STRUCT: {
      const fields = type.entryTypes.map(
        (entry, index) => [type.entryNames[index]!, readerOf(entry)] as const,
      );
      return ({ entries }: duck.DuckDBStructValue) =>
        Object.fromEntries(fields.map(([name, reader]) => [name, read(entries[name], reader)]));
    }
    default:
      return PLAIN[type.typeId] ?? String;
  }
}

/** 0.1 rather than 0.10000000149011612: the shortest number that is the same REAL. */
function shortestReal(value: number): number {
  if (value === 0 || !Number.isFinite(value)) return value;
  for (let digits = 6; digits < 9; digits++) {
    const shorter = Number(value.toPrecision(digits));
    if (Math.fround(shorter) === value) return shorter;
  }
  return Number(value.toPrecision(9));
}
