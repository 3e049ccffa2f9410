import { displayName, hasCode, MillraceError, type StatementContext } from '@millrace/core';
import { duckType, literal, unionAll } from '@millrace/duckdb';
import { groupBy, unique } from '../../data/collections.js';
import { fromDatum } from '../../data/datum.js';
import { checkParquetFiles } from '../../data/parquet/checks.js';
import type { FooterColumn } from '../../data/parquet/footer.js';
import { parquetPathList, readParquet } from '../../data/parquet/reader.js';
import type { Scratch } from '../../data/scratch.js';
import { corrupt } from '../../io/file-system.js';
import { defaultOf } from '../format/defaults.js';
import type { ManifestEntry } from '../format/manifest.js';
import { parseNameMapping } from '../format/name-mapping.js';
import { LAST_UPDATED, ROW_ID } from '../format/row-lineage.js';
import { caseTwins, dataTypeOf, lackedType, type NestedField } from '../format/schema.js';
import { NAME_MAPPING } from '../table/properties.js';
import { encrypted, type TableState } from '../table/table-state.js';
import {
  asField,
  namesOf,
  nodeOf,
  nullOf,
  groupBySchema,
  type FileNode,
  type FilesOfSchema,
} from './file-schema.js';

export interface Reading {
  readonly state: TableState;
  /** Holds the files until the query is no longer needed. */
  readonly scratch: Scratch;
  readonly context: StatementContext;
}

/** Further columns by name, each with one whole number for all the rows of a file. */
export type FileLabels = Readonly<Record<string, (entry: ManifestEntry) => number>>;

/** The stored rows of some files, as the columns `v0`, `v1`, … for the fields, then `pos`, then the labels. */
export async function fileQuery(
  entries: readonly ManifestEntry[],
  fields: readonly NestedField[],
  labels: FileLabels,
  reading: Reading,
): Promise<string> {
  const { state } = reading;
  entries.forEach(checkReadable);
  checkKnownTypes(fields, state);
  const mappingText = state.metadata.properties[NAME_MAPPING];
  const mapping = mappingText === undefined ? undefined : parseNameMapping(mappingText);
  const isRead = ({ id, name }: FooterColumn): boolean =>
    fields.some((field) => (id === undefined ? namesOf(field.id, mapping).includes(name) : id === field.id));
  const { localPaths, schemas } = await openFiles(entries, isRead, reading);
  const schemaOf = new Map(schemas.flatMap((schema) => schema.localPaths.map((path) => [path, schema])));
  const files = entries.map((entry, index) => ({ entry, localPath: localPaths[index]! }));

  const queries = [...groupBy(files, ({ localPath }) => schemaOf.get(localPath)!)].map(
    ([{ columns }, group]) => {
      const hasIds = columns.some(({ id }) => id !== null);
      if (!hasIds && mappingText === undefined) {
        throw new MillraceError(
          'NOT_SUPPORTED',
          `The file ${group[0]!.entry.file.file_path} has no field ids, and its table has no name mapping ('${NAME_MAPPING}')`,
        );
      }
      const perFile = (constant: (entry: ManifestEntry) => string): string => {
        const constants = group.map(({ entry }) => constant(entry));
        return unique(constants).length === 1
          ? constants[0]!
          : `[${constants.join(', ')}][CAST(file_index AS BIGINT) + 1]`;
      };
      const nodes = fields.map(({ id }) => nodeOf(id, columns, mapping));
      const alias = (node: FileNode): string => `p${columns.indexOf(node)}`;
      const values = fields.map((field, index) => {
        const node = nodes[index];
        const stored = node
          ? asField(alias(node), node, field, mapping)
          : perFile((entry) => absentValue(field, entry, state));
        const inherited = inheritedValue(field, perFile);
        return inherited ? `coalesce(${stored}, ${inherited})` : stored;
      });
      const needed = unique(nodes.filter((node) => node !== undefined));
      if (!hasIds) checkDistinctNames(needed, columns, group[0]!.entry);
      const source = readParquet(
        group.map(({ localPath }) => localPath),
        (needed.length > 0 ? needed : [columns.find(({ id }) => id !== null) ?? columns[0]!]).map((node) => ({
          from: node.id ?? node.name,
          as: alias(node),
          duckType: node.type,
        })),
      );
      const selected = [
        ...values.map((sql, index) => `${sql} AS v${index}`),
        'file_row_number AS pos',
        ...Object.entries(labels).map(
          ([name, label]) => `CAST(${perFile((entry) => String(label(entry)))} AS BIGINT) AS ${name}`,
        ),
      ];
      return `SELECT ${selected.join(', ')} FROM ${source}`;
    },
  );
  return unionAll(queries);
}

/**
 * Tools that rewrite a table's files in place leave their recorded sizes behind. Such a file is accepted if
 * its footer is whole and counts the recorded rows.
 */
async function openFiles(
  entries: readonly ManifestEntry[],
  isRead: (column: FooterColumn) => boolean,
  { state, scratch, context }: Reading,
): Promise<{ localPaths: readonly string[]; schemas: FilesOfSchema[] }> {
  const { fileSystem, cache } = state.site;
  const { signal } = context;
  const files = entries.map(({ file }) => ({
    path: state.paths.readable(file.file_path),
    size: Number(file.file_size_in_bytes),
  }));
  let sizesAgree = true;
  const borrowed = await fileSystem.borrow(files, signal).catch((error: unknown) => {
    if (!hasCode(error, 'CORRUPT_DATA')) throw error;
    sizesAgree = false;
    return fileSystem.borrow(
      files.map(({ path }) => ({ path })),
      signal,
    );
  });
  scratch.defer(() => borrowed.release());
  const { localPaths } = borrowed;
  const unitOf = (column: FooterColumn): 'microseconds' | undefined =>
    isRead(column) ? 'microseconds' : undefined;
  await checkParquetFiles({ paths: files.map(({ path }) => path), borrowed, unitOf }, cache, context);
  const schemas = await groupBySchema(localPaths, scratch.runtime);
  if (!sizesAgree) {
    const footers = await scratch.runtime.query(
      `SELECT file_name, num_rows FROM parquet_file_metadata(${parquetPathList(localPaths)})`,
    );
    const counts = new Map(footers.map((footer) => [footer.file_name, Number(footer.num_rows)]));
    entries.forEach(({ file }, index) => {
      const count = counts.get(localPaths[index]);
      if (count !== Number(file.record_count))
        throw corrupt(files[index]!.path, `has ${count} rows, and the table records ${file.record_count}`);
    });
  }
  return { localPaths, schemas };
}

/** What NULL in a column of row lineage stands for. A file from before format version 3 may have no row ids yet. */
function inheritedValue(
  { id }: NestedField,
  perFile: (constant: (entry: ManifestEntry) => string) => string,
): string | undefined {
  const long = (value: (entry: ManifestEntry) => bigint | number): string =>
    `CAST(${perFile((entry) => (entry.file.first_row_id == null ? 'NULL' : String(value(entry))))} AS BIGINT)`;
  if (id === ROW_ID.id) return `${long(({ file }) => file.first_row_id!)} + file_row_number`;
  return id === LAST_UPDATED.id ? long(({ sequence }) => sequence) : undefined;
}

/** A column of a type that we lack stops only the statements that need its values. `need` says why one does. */
export function checkKnownTypes(
  fields: readonly NestedField[],
  { site }: TableState,
  need = 'Leave it out',
): void {
  for (const { name, type } of fields) {
    const lacked = lackedType(type);
    if (lacked === undefined) continue;
    throw new MillraceError(
      'NOT_SUPPORTED',
      `The column ${displayName(name)} of ${site.label} cannot be read, since Iceberg's ${lacked} is not supported. ${need}`,
    );
  }
}

/** Asked for `aB` by name, DuckDB gives the values of a column `Ab` that comes before it. */
function checkDistinctNames(
  needed: readonly FileNode[],
  columns: readonly FileNode[],
  { file }: ManifestEntry,
): void {
  for (const node of needed) {
    const twins = caseTwins(columns.filter(({ name }) => name.toLowerCase() === node.name.toLowerCase()));
    if (!twins) continue;
    throw new MillraceError(
      'NOT_SUPPORTED',
      `The file ${file.file_path} has no field ids, and its columns ${twins.join(' and ')} differ only in letter case`,
    );
  }
}

function checkReadable({ file }: ManifestEntry): void {
  if (file.key_metadata) throw encrypted(file.file_path);
  const format = file.file_format.toUpperCase();
  if (format === 'PARQUET') return;
  throw new MillraceError(
    'NOT_SUPPORTED',
    `The file ${file.file_path} is in the format ${format}. Of an Iceberg table, only Parquet files can be read`,
  );
}

/** A file lacks the columns that were added after it. One from a Hive table has its partition's only in its manifest entry. */
function absentValue(field: NestedField, { specId, file }: ManifestEntry, state: TableState): string {
  const { fields } = state.spec(specId);
  const index = fields.findIndex(
    ({ sourceId, source }) => sourceId === field.id && source?.transform.name === 'identity',
  );
  if (index < 0) return defaultOf(field, 'initial-default');
  const datum = file.partition[index] ?? null;
  if (datum === null) return nullOf(field.type);
  const { type } = fields[index]!;
  return `CAST(${literal(fromDatum(datum, type), type)} AS ${duckType(dataTypeOf(field.type))})`;
}
