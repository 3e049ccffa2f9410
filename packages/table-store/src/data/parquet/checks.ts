import { open, stat } from 'node:fs/promises';
import {
  displayName,
  hasCode,
  mapConcurrently,
  MillraceError,
  parsers,
  toMillraceError,
  type SettingWithDefault,
  type StatementContext,
} from '@millrace/core';
import { quoteString } from '@millrace/duckdb';
import type { FileCache } from '../../io/file-cache.js';
import type { BorrowedFiles } from '../../io/file-system.js';
import { verifyChecksums } from './checksums.js';
import { ParquetFile, type FooterColumn } from './footer.js';
import { parquetPathList } from './reader.js';

export const VERIFY_CHECKSUMS: SettingWithDefault<boolean> = {
  key: 'read.verify-checksums',
  description: "Whether a lake table's Parquet files are checked for damage before they are read",
  parser: parsers.boolean,
  default: 'true',
};

export interface ParquetRead {
  /** The files as the table names them, in the order in which they were borrowed. */
  readonly paths: readonly string[];
  readonly borrowed: BorrowedFiles;
  /** Whether the query reads this column, and if so, how finely the table holds its timestamps. */
  unitOf(column: FooterColumn): 'microseconds' | 'nanoseconds' | undefined;
}

interface KnownColumn extends FooterColumn {
  isVerified?: boolean;
}

/** Refuses what DuckDB would read wrongly without a word: damaged bytes, and INT96 timestamps that it would cut. */
export async function checkParquetFiles(
  read: ParquetRead,
  cache: FileCache,
  context: StatementContext,
): Promise<void> {
  await mapConcurrently(read.paths, 4, async (path, index) => {
    const localPath = read.borrowed.localPaths[index]!;
    const columns = await verifiedColumns(path, localPath, read, cache, context).catch(
      async (error: unknown) => {
        if (hasCode(error, 'CORRUPT_DATA')) await read.borrowed.forget?.(index);
        throw toMillraceError(error, 'IO_ERROR', `Cannot read ${path}`);
      },
    );
    const readsNanoseconds = columns.some((column) => read.unitOf(column) === 'nanoseconds');
    for (const [place, column] of columns.entries()) {
      if (!column.hasInt96 || read.unitOf(column) !== 'microseconds') continue;
      const [cut] = await context.runtime.query(cutInt96(localPath, place, column, readsNanoseconds));
      if (!cut) continue;
      throw new MillraceError(
        'NOT_SUPPORTED',
        `The file ${path} has the INT96 timestamp ${cut.value as string} in its column ${displayName(column.name)}, which the column's type cannot hold`,
      );
    }
  });
}

/** A column is checked once for as long as its file stays as it is. */
async function verifiedColumns(
  path: string,
  localPath: string,
  read: ParquetRead,
  cache: FileCache,
  { settings, signal }: StatementContext,
): Promise<readonly KnownColumn[]> {
  const { ino, size, birthtimeMs, mtimeMs } = await stat(localPath);
  // A cache of remote files marks each use of a copy by its time.
  const key = `${path}#${ino} ${size} ${birthtimeMs} ${localPath === path ? mtimeMs : ''}`;
  const due = (columns: readonly KnownColumn[]): number[] =>
    [...columns.keys()].filter((index) => !columns[index]!.isVerified && read.unitOf(columns[index]!));
  const verifies = settings.get(VERIFY_CHECKSUMS);
  const known = cache.find<KnownColumn>(key);
  if (known && (!verifies || due(known).length === 0)) return known;

  const handle = await open(localPath);
  try {
    const file = await ParquetFile.of(path, handle, size);
    const footer = await file.footer();
    const columns: readonly KnownColumn[] = known ?? footer.columns;
    if (!verifies) return columns;
    const wanted = due(columns);
    await verifyChecksums(file, footer, new Set(wanted), signal);
    for (const index of wanted) columns[index]!.isVerified = true;
    cache.set(key, columns);
    return columns;
  } finally {
    await handle.close();
  }
}

/** A query for an INT96 that is finer than a microsecond or, if it is read beside nanoseconds, beyond their years. */
function cutInt96(
  localPath: string,
  place: number,
  { isNested }: FooterColumn,
  besideNanoseconds: boolean,
): string {
  // DuckDB prints an INT96 as this struct, and escapes the quotes of a string beside it.
  const printed = quoteString(String.raw`\{'date': '?([^,']+)'?, 'time': '([^']+)'\}`);
  const parts = isNested
    ? `unnest(regexp_extract_all(CAST(#${place + 1} AS VARCHAR), ${printed}, ['date', 'time']))`
    : `#${place + 1}`;
  const tests = [
    'nanosecond(CAST(t.time AS TIME_NS)) % 1000 <> 0',
    ...(besideNanoseconds
      ? ["CAST(t.date AS DATE) NOT BETWEEN DATE '1677-09-22' AND DATE '2262-04-10'"]
      : []),
  ];
  const file = `read_parquet(${parquetPathList([localPath])}, int96_as = 'struct', hive_partitioning = false)`;
  return `SELECT concat(t.date, ' ', t.time) AS value FROM (SELECT ${parts} AS t FROM ${file}) WHERE ${tests.join(' OR ')} LIMIT 1`;
}
