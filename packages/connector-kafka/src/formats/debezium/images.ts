import type { Column, Value } from '@millrace/core';
import type { DebeziumOptions } from '../../config/table-options.js';
import { converter } from '../convert.js';
import { isObject, member } from '../exact-json.js';
import { corrupt } from '../format.js';
import type { ConnectSchema } from './connect-schema.js';
import { meaningOf, presumedMeaning, spelled } from './semantic-types.js';
import { placeholderTest } from './unavailable.js';

export const UNAVAILABLE: unique symbol = Symbol('unavailable');

/** A row before or after a change. */
export type Image = readonly (Value | typeof UNAVAILABLE)[];

/** Reads a row by the schema that it was written with, if it has one. Gives undefined for no row. */
export type ImageReader = (row: unknown, writer: ConnectSchema | undefined) => Image | undefined;

type CellReader = (row: Readonly<Record<string, unknown>>) => Image[number];

function byName<T>(
  candidates: readonly T[] | undefined,
  nameOf: (candidate: T) => string,
  name: string,
): T | undefined {
  return (
    candidates?.find((each) => nameOf(each) === name) ??
    candidates?.find((each) => nameOf(each).toLowerCase() === name.toLowerCase())
  );
}

/** `latest` gives the defaults of columns that were added after a row was written. With `only`, other columns are null. */
export function imageReader(
  columns: readonly Column[],
  latest: ConnectSchema | undefined,
  { placeholder, decimals }: DebeziumOptions,
  only?: readonly string[],
): ImageReader {
  const isPlaceholder = placeholderTest(placeholder);

  function cellReader({ name, type }: Column, writer: ConnectSchema | undefined): CellReader {
    if (only && !only.includes(name)) return () => null;
    const convert = converter(type, 'text', name);
    const [field, current] = [writer, latest].map((schema) =>
      byName(schema?.fields, ({ field }) => field, name),
    );
    if (writer && !field) return () => convert(current && spelled(meaningOf(current), current.default));
    const meaning = field ? meaningOf(field) : presumedMeaning(type, decimals);
    return (row) => {
      let encoded = member(row, field?.field ?? name);
      if (encoded === undefined) encoded = member(row, byName(Object.keys(row), String, name) ?? name);
      return isPlaceholder(encoded, type) ? UNAVAILABLE : convert(spelled(meaning, encoded));
    };
  }

  const readers = new WeakMap<object, CellReader[]>();
  return (row, writer) => {
    if (row === null || row === undefined) return undefined;
    if (!isObject(row)) throw corrupt('Its row is not an object');
    let cells = readers.get(writer ?? columns);
    if (!cells) readers.set(writer ?? columns, (cells = columns.map((column) => cellReader(column, writer))));
    return cells.map((read) => read(row));
  };
}
