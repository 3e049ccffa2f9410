import { rm } from 'node:fs/promises';
import {
  mapConcurrently,
  quoteIdentifier,
  type DataType,
  type Row,
  type SqlRuntime,
  type Value,
} from '@millrace/core';
import { quoteString } from '@millrace/duckdb';
import type { FileSystem } from '../io/file-system.js';
import { addChecksums, blankChecksums, CHECKSUMS_KEY } from './parquet/checksums.js';
import { parseWrittenStatistics, type WrittenStatistics } from './statistics.js';

/** A Parquet field id, with those of the parts: a row's fields, `element`, or `key` and `value`. */
export interface FieldIds {
  readonly id: number;
  readonly children?: readonly (readonly [name: string, ids: FieldIds])[];
}

export interface FileColumn {
  readonly name: string;
  /** An expression over the source, cast to the very DuckDB type that the file is to hold. */
  readonly sql: string;
  /** The type of that expression, which says how its statistics are read. */
  readonly type: DataType;
  readonly ids: FieldIds;
}

export interface SortKey {
  readonly sql: string;
  readonly descending?: boolean;
  readonly nullsFirst?: boolean;
}

export interface FileWrite {
  /** A query that gives the same rows each time. It may be run twice. */
  readonly source: string;
  readonly columns: readonly FileColumn[];
  /** Expressions over the source. Rows that differ in them go to different files. */
  readonly groupBy?: readonly string[];
  /** Expressions over the source. A group's files follow one another in this order, and so do their rows. */
  readonly orderBy?: readonly (string | SortKey)[];
  readonly targetFileSize: number;
  /** A guess at the size of all files together. It saves writing a large file only to split it. */
  readonly expectedSize?: number;
  /** Without such a guess: rows like the source's that are cheap to get, and about how many the source has. */
  readonly like?: { readonly sql: string; readonly rowCount: number };
  /** A codec as DuckDB's COPY names it. */
  readonly compression: string;
  readonly compressionLevel?: number;
  readonly rowGroupRows?: number;
  /** A fresh path for a file of the group that has these values. */
  newPath(group: readonly Value[]): string;
}

export interface WrittenFile {
  readonly path: string;
  readonly group: readonly Value[];
  readonly size: number;
  readonly rowCount: number;
  /** One for each column. Nothing is known of a nested one. */
  readonly statistics: readonly WrittenStatistics[];
}

/** What a file format has written to a local path. `dataSize` leaves out what does not grow with the rows. */
export interface EncodedFile extends Omit<WrittenFile, 'path' | 'group'> {
  readonly dataSize: number;
}

/** Writes a query, whose columns are the file's, to a local path. */
export type FileEncoder = (
  sql: string,
  localPath: string,
  write: FileWrite,
  runtime: SqlRuntime,
) => Promise<EncodedFile>;

/** Finding out that a column has more distinct values would take a third of the time to write it. */
const MOST_DICTIONARY_VALUES = 2048;

export const encodeParquet: FileEncoder = async (sql, localPath, write, runtime) => {
  const options = [
    'FORMAT parquet, RETURN_STATS, USE_TMP_FILE false',
    `COMPRESSION ${quoteString(write.compression)}`,
    ...(write.compression === 'zstd' ? [`COMPRESSION_LEVEL ${write.compressionLevel ?? 1}`] : []),
    ...(write.rowGroupRows ? [`ROW_GROUP_SIZE ${write.rowGroupRows}`] : []),
    `DICTIONARY_SIZE_LIMIT ${MOST_DICTIONARY_VALUES}`,
    `KV_METADATA {${quoteString(CHECKSUMS_KEY)}: '${blankChecksums(write.columns.length)}'}`,
    `FIELD_IDS {${write.columns.map(({ name, ids }) => fieldIds(name, ids)).join(', ')}}`,
  ];
  const [result] = (await runtime.query(
    `COPY (${allOptional(sql, write.columns)}) TO ${quoteString(localPath)} (${options.join(', ')})`,
  )) as [Row];
  const [rowCount, size] = [Number(result.count), Number(result.file_size_bytes)];
  await addChecksums(localPath, size);
  const texts = result.column_statistics as ReadonlyMap<Value, ReadonlyMap<Value, Value>>;
  return {
    size,
    rowCount,
    dataSize: size - Number(result.footer_size_bytes),
    statistics: write.columns.map(({ name, type }) =>
      parseWrittenStatistics(texts.get(quoteIdentifier(name)), type, rowCount),
    ),
  };
};

/** DuckDB makes a column REQUIRED if its statistics show no NULL, and it cannot see through random(). */
function allOptional(sql: string, columns: readonly FileColumn[]): string {
  const slots = columns.map((_, index) => `c${index}`);
  const values = columns.map(
    ({ name }, index) => `CASE WHEN always THEN c${index} END AS ${quoteIdentifier(name)}`,
  );
  return `SELECT ${values.join(', ')} FROM (SELECT *, random() >= 0 AS always FROM (${sql}) AS r(${slots.join(', ')}))`;
}

function fieldIds(name: string, { id, children }: FieldIds): string {
  const parts = children?.map((child) => fieldIds(...child)).join(', ');
  return `${quoteIdentifier(name)}: ${parts ? `{__duckdb_field_id: ${id}, ${parts}}` : id}`;
}

/** A file may be this much over its target before it is split. */
const SLACK = 1.5;
const FIRST_FILE_ROWS = 1_000_000;
const SAMPLED_ROWS = 65_536;

/**
 * Writes rows to files of about the target size, and gives none for no rows. Groups are sorted in a table
 * that can spill and then cut into files, so memory does not grow with their number. DuckDB's own
 * partitioned and size-limited COPY does not keep the order of rows.
 */
export async function writeFiles(
  write: FileWrite,
  runtime: SqlRuntime,
  fileSystem: FileSystem,
  encode: FileEncoder = encodeParquet,
): Promise<WrittenFile[]> {
  const { columns, groupBy = [], orderBy = [], targetFileSize } = write;
  const select = (sqlOf: (column: FileColumn, index: number) => string): string =>
    `SELECT ${columns.map((column, index) => `${sqlOf(column, index)} AS ${quoteIdentifier(column.name)}`).join(', ')}`;
  // Qualified, so that an output column of the same name cannot stand in for a sort key.
  const sorted = (given: readonly (string | SortKey)[]): string => {
    const keys = given.map((key): SortKey => (typeof key === 'string' ? { sql: key } : key));
    const order = keys.map(
      ({ descending, nullsFirst }, index) =>
        `w.k${index}${descending ? ' DESC' : ''} NULLS ${nullsFirst ? 'FIRST' : 'LAST'}`,
    );
    const values = [
      ...columns.map(({ sql }, index) => `${sql} AS w${index}`),
      ...keys.map(({ sql }, index) => `${sql} AS k${index}`),
    ];
    return `FROM (SELECT ${values.join(', ')} FROM (${write.source})) AS w${keys.length ? ` ORDER BY ${order.join(', ')}` : ''}`;
  };
  let rowsPerFile: number | undefined;

  async function tryFile(
    sql: string,
    group: readonly Value[],
    maySplit: boolean,
  ): Promise<WrittenFile[] | undefined> {
    const path = write.newPath(group);
    let files: WrittenFile[] | undefined;
    await fileSystem.createFrom(path, async (localPath) => {
      const { dataSize, ...file } = await encode(sql, localPath, write, runtime);
      if (dataSize * 8 > targetFileSize) rowsPerFile = Math.ceil((file.rowCount * targetFileSize) / dataSize);
      if (maySplit && file.rowCount > 1 && dataSize > targetFileSize * SLACK) return false;
      files = file.rowCount > 0 ? [{ ...file, path, group }] : [];
      return file.rowCount > 0;
    });
    return files;
  }

  async function sampledSize(): Promise<number> {
    const { like } = write;
    if (!like || like.rowCount <= 2 * FIRST_FILE_ROWS) return 0;
    const path = await runtime.spoolPath('.sample');
    const sample = `${select(({ sql }) => sql)} FROM (${like.sql}) LIMIT ${SAMPLED_ROWS}`;
    const { dataSize, rowCount } = await encode(sample, path, write, runtime);
    await rm(path);
    return (dataSize * like.rowCount) / Math.max(1, rowCount);
  }

  if (groupBy.length === 0 && (write.expectedSize || (await sampledSize())) <= targetFileSize * SLACK) {
    const files = await tryFile(`${select((_, index) => `w.w${index}`)} ${sorted(orderBy)}`, [], true);
    if (files) return files;
  }

  const table = await runtime.tableName();
  const groupKeys = groupBy.map((_, index) => `k${index}`);
  const kept = [...columns.map((_, index) => `w${index}`), ...groupKeys];
  await runtime.run(`CREATE TABLE ${table} AS SELECT ${kept.join(', ')} ${sorted([...groupBy, ...orderBy])}`);
  const groups = await runtime.query(
    `SELECT ${[...groupKeys, 'min(rowid) AS first', 'count(*) AS count'].join(', ')} FROM ${table} GROUP BY ALL ORDER BY first`,
  );
  const written = await mapConcurrently(groups, 2, async (row) => {
    const group = groupKeys.map((key) => row[key] as Value);
    const end = Number(row.first) + Number(row.count);
    const files: WrittenFile[] = [];
    for (let next = Number(row.first), maySplit = true; next < end;) {
      const rows = rowsPerFile ?? FIRST_FILE_ROWS * (files.length + 1);
      const range = `w.rowid >= ${next} AND w.rowid < ${Math.min(end, next + rows)}`;
      const [file]: WrittenFile[] =
        (await tryFile(
          `${select((_, index) => `w.w${index}`)} FROM ${table} AS w WHERE ${range}`,
          group,
          maySplit,
        )) ?? [];
      maySplit = file !== undefined;
      if (file) files.push(file);
      next += file?.rowCount ?? 0;
    }
    return files;
  });
  await runtime.run(`DROP TABLE ${table}`);
  return written.flat();
}
