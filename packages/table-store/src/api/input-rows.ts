import {
  displayName,
  MillraceError,
  valueToText,
  type Column,
  type DataType,
  type TextPage,
  type Value,
} from '@millrace/core';

/** Values are as in `Value`. A BIGINT may also be a safe `number`, and a timestamp a `Date`. An absent key is NULL. */
export type InputRow = Readonly<Record<string, Value | Date | undefined>>;
export type InputRows = Iterable<InputRow> | AsyncIterable<InputRow>;

const PAGE_ROWS = 8192;

/** As text, which the runtime converts exactly or refuses. `given` collects the keys that the rows have. */
export async function* textPages(
  rows: InputRows,
  columns: readonly Column[],
  given: Set<string>,
  label: string,
): AsyncGenerator<TextPage> {
  let page: InputRow[] = [];
  const finish = (): TextPage => {
    for (const row of page) for (const key in row) given.add(key);
    const unknown = [...given].find((key) => !columns.some(({ name }) => name === key));
    if (unknown !== undefined)
      throw new MillraceError('COLUMN_NOT_FOUND', `${label} has no column ${displayName(unknown)}`);
    const texts = columns.map(({ name, type }) =>
      page.map((row) => (given.has(name) ? textOf(row[name], type, name) : null)),
    );
    const rowCount = page.length;
    page = [];
    return { rowCount, columns: texts };
  };
  // `for await` would make a promise for each row of an array.
  if (Symbol.iterator in rows) {
    for (const row of rows) if (page.push(row) === PAGE_ROWS) yield finish();
  } else {
    for await (const row of rows) if (page.push(row) === PAGE_ROWS) yield finish();
  }
  if (page.length > 0) yield finish();
}

function textOf(value: InputRow[string], type: DataType, column: string): string | null {
  if (value === null || value === undefined) return null;
  if (typeof value === 'number' && type.kind === 'bigint' && !Number.isSafeInteger(value)) {
    throw new MillraceError(
      'INVALID_VALUE',
      `The number ${value} for the column ${displayName(column)} is not a safe integer. Give a bigint`,
    );
  }
  if (!(value instanceof Date)) return valueToText(value, type);
  return String(value.toJSON()).replace('Z', type.kind === 'timestamp' ? '' : 'Z');
}
