// Columns that the names of folders hold, as in `sales/region=eu/part-0.parquet`.
import { sep } from 'node:path';
import {
  indexOfColumn,
  isCarriedAsText,
  percentDecoded,
  types,
  type Column,
  type DataType,
  type Predicate,
  type StatementContext,
} from '@millrace/core';
import { convertText, literal, positional, positionalNames, quoteString } from '@millrace/duckdb';
import { FILE, type Contents } from '../format.js';
import { noContents } from '../union.js';

const NULL_VALUE = '__HIVE_DEFAULT_PARTITION__';

/** A column whose value follows from a file's label. */
export interface DerivedColumn extends Column {
  readonly textOf: (label: string) => string | null;
}

export interface PartitionKey {
  readonly name: string;
  readonly values: Set<string>;
}

interface Labelled {
  readonly label: string;
}

/** As Hive does, and also what Windows refuses in a name. */
function escape(text: string): string {
  return text.replace(
    // eslint-disable-next-line no-control-regex
    /[\x00-\x1f\x7f"#%'*/:=?\\{[\]^<>|]|[ .]$|^\.|^_(?=_HIVE_DEFAULT_PARTITION__$)/g,
    (character) => `%${character.charCodeAt(0).toString(16).toUpperCase().padStart(2, '0')}`,
  );
}

export function folderName(column: string, text: string | null): string {
  return `${escape(column)}=${text === null ? NULL_VALUE : escape(text)}`;
}

function pairsIn(path: string): [name: string, text: string | null][] {
  const folders = path.replaceAll(sep, '/').split('/').slice(0, -1);
  return folders.flatMap((folder) => {
    const [, name, value] = /^([^=]+)=(.*)$/s.exec(folder) ?? [];
    return name === undefined
      ? []
      : [[percentDecoded(name), value === NULL_VALUE ? null : percentDecoded(value!)]];
  });
}

/** The keys in these paths, the outermost first, by their names in lower case. */
export function partitionKeys(paths: readonly string[]): Map<string, PartitionKey> {
  const keys = new Map<string, PartitionKey>();
  for (const [name, text] of paths.flatMap(pairsIn)) {
    const key = keys.get(name.toLowerCase()) ?? { name, values: new Set() };
    keys.set(name.toLowerCase(), key);
    if (text !== null) key.values.add(text);
  }
  return keys;
}

/**
 * Whole numbers and dates, as in Spark. `month=01` is a number, but `zip=00501` is a code and stays text, and so do
 * values that would become equal.
 */
export function inferredType({ values }: PartitionKey): DataType {
  const texts = [...values];
  if (texts.length === 0) return types.string;
  if (texts.every(isDate)) return types.date;
  if (!texts.every((text) => /^(0\d?|-?[1-9]\d{0,17})$/.test(text))) return types.string;
  if (new Set(texts.map(BigInt)).size < texts.length) return types.string;
  return texts.every((text) => Math.abs(Number(text)) < 2 ** 31) ? types.integer : types.bigint;
}

function isDate(text: string): boolean {
  return /^(?!0000)\d{4}-\d\d-\d\d$/.test(text) && new Date(text).toJSON()?.startsWith(text);
}

/** It is NULL for a file that has no such folder above it. */
export function partitionColumn(column: Column): DerivedColumn {
  const wanted = column.name.toLowerCase();
  return {
    ...column,
    textOf: (label) => pairsIn(label).findLast(([name]) => name.toLowerCase() === wanted)?.[1] ?? null,
  };
}

/** A query with a row for each label: its values of the columns, and then the label. */
async function valuesOf(
  labels: readonly string[],
  columns: readonly DerivedColumn[],
  { runtime }: StatementContext,
): Promise<string> {
  const texts = [...columns.map(({ textOf }) => labels.map(textOf)), labels];
  const names = positionalNames(texts.length);
  const { sql } = await runtime.load(
    names.map((name) => ({ name, type: types.string })),
    { form: 'text', pages: [{ rowCount: labels.length, columns: texts }] },
  );
  const values = columns.map(
    (column, index) => `${convertText(`c${index}`, column, "a folder's name")} AS v${index}`,
  );
  return `SELECT ${values.join(', ')}, ${names.at(-1)} AS label FROM ${positional(sql, names.length)}`;
}

/** The contents of these files, answering for the partition columns too. */
export function withPartitions(
  contents: Contents,
  files: readonly Labelled[],
  partitions: readonly DerivedColumn[],
  context: StatementContext,
): Contents['select'] {
  return async (names, limit, reject) => {
    const wanted = partitions.filter(({ name }) => names.includes(name));
    // JSON files of no rows have no columns to select.
    if (partitions.length > 0 && contents.columns.length === 0) return noContents(partitions).select(names);
    if (wanted.length === 0) return contents.select(names, limit, reject);
    const rows = await context.runtime.query(
      await valuesOf([...new Set(files.map(({ label }) => label))], wanted, context),
    );
    // A join would not keep the rows' order. An enum's code is a lookup by hash that does.
    const fileNumber = `enum_code(CAST(c0 AS ENUM(${rows.map(({ label }) => quoteString(label as string)).join(', ')})))`;
    const read = [...new Set([FILE, ...names.filter((name) => indexOfColumn(wanted, name) < 0)])];
    const values = names.map((name) => {
      const index = indexOfColumn(wanted, name);
      if (index < 0) return `c${read.indexOf(name)}`;
      const type = types.array(isCarriedAsText(wanted[index]!) ? types.string : wanted[index]!.type);
      return `${literal(
        rows.map((row) => row[`v${index}`]!),
        type,
      )}[CAST(${fileNumber} AS BIGINT) + 1]`;
    });
    return `SELECT ${values.join(', ')} FROM ${positional(await contents.select(read, limit, reject), read.length)}`;
  };
}

/** The files whose rows can meet the filters, which name only these columns. */
export async function filesMeeting<File extends Labelled>(
  files: readonly File[],
  filters: readonly Predicate[],
  columns: readonly DerivedColumn[],
  context: StatementContext,
): Promise<readonly File[]> {
  if (filters.length === 0) return files;
  const values = await valuesOf(
    files.map(({ label }) => label),
    columns,
    context,
  );
  const rows = await context.runtime.query(
    `SELECT label FROM (${values}) WHERE ${conditionOf({ kind: 'and', operands: filters }, columns)}`,
  );
  const kept = new Set(rows.map(({ label }) => label));
  return files.filter(({ label }) => kept.has(label));
}

function conditionOf(predicate: Predicate, columns: readonly Column[]): string {
  if (predicate.kind === 'not') return `NOT (${conditionOf(predicate.operand, columns)})`;
  if (!('column' in predicate))
    return predicate.operands.map((each) => `(${conditionOf(each, columns)})`).join(` ${predicate.kind} `);
  const index = indexOfColumn(columns, predicate.column);
  const { type } = columns[index]!;
  if (predicate.kind === 'is-null') return `v${index} IS NULL`;
  if (predicate.kind === 'compare')
    return `v${index} ${predicate.operator} ${literal(predicate.value, type)}`;
  return `v${index} IN (${predicate.values.map((value) => literal(value, type)).join(', ')})`;
}
