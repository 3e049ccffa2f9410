import {
  displayName,
  MillraceError,
  MAX_DECIMAL_PRECISION,
  quoteIdentifier,
  type Column,
  type DataType,
  type StatementContext,
} from '@millrace/core';
import { duckErrorOf, duckType, quoteString, storageType } from '@millrace/duckdb';
import { indexOfColumn, positional } from '../../relations.js';
import type { Contents, Encoder, Format, SourceFile } from '../format.js';
import { exactPathSql } from '../io/paths.js';
import { decodeDefinition, DEFINITION_KEY, encodeDefinition, type Definition } from './definition.js';

export const parquetFormat: Format = {
  typed: true,
  encoder: (_options, context) => parquetEncoder([], context),
  open: (files, _options, context) =>
    openParquet(files, context).catch((cause: unknown) => {
      if (!duckErrorOf(cause) || context.signal.aborted) throw cause;
      const { message, code } = cause as MillraceError;
      const what = files.length === 1 ? files[0]!.label : 'the files';
      throw new MillraceError(
        code === 'IO_ERROR' ? code : 'CORRUPT_DATA',
        `Cannot read ${what} as Parquet: ${message}`,
        { cause },
      );
    }),
};

/** Parquet has no time with an offset, and DuckDB would move one to UTC. So it is stored as text. */
function physicalType(type: DataType): string {
  return duckType(withoutTimeZones(type));
}

function withoutTimeZones(type: DataType): DataType {
  switch (type.kind) {
    case 'timetz':
      return { kind: 'string' };
    case 'array':
      return { ...type, element: withoutTimeZones(type.element) };
    case 'map':
      return { ...type, key: withoutTimeZones(type.key), value: withoutTimeZones(type.value) };
    case 'row':
      return {
        ...type,
        fields: type.fields.map(({ name, type }) => ({ name, type: withoutTimeZones(type) })),
      };
    default:
      return type;
  }
}

async function openParquet(files: readonly SourceFile[], context: StatementContext): Promise<Contents> {
  const paths = `[${files.map(({ path }) => exactPathSql(path)).join(', ')}]`;
  const all = `SELECT * FROM read_parquet(${paths}, union_by_name = ${files.length > 1}, hive_partitioning = false)`;
  const [actual, inexact] = await Promise.all([
    context.runtime.describe(all),
    inexactColumns(paths, context),
  ]);
  const stored = files.length === 1 ? await storedDefinition(paths, actual, context) : undefined;
  const columns = stored?.columns ?? actual.map(({ name, type }) => ({ name, type }));
  return {
    columns,
    primaryKey: stored?.primaryKey,
    async select(names) {
      const values = names.map((name) => {
        const index = indexOfColumn(columns, name);
        const reason = inexact.get(name);
        if (reason)
          throw new MillraceError(
            'NOT_SUPPORTED',
            `The column ${displayName(name)} of ${files[0]!.label} ${reason}`,
          );
        return `CAST(c${index} AS ${storageType(columns[index]!)})`;
      });
      return `SELECT ${values.join(', ')} FROM ${positional(all, columns.length)}`;
    },
    rewriter: () => parquetEncoder(actual, context),
  };
}

/** The columns that DuckDB would round to doubles, each with the reason. */
async function inexactColumns(paths: string, { runtime }: StatementContext): Promise<Map<string, string>> {
  const fields = await runtime.query(
    `SELECT name, type, num_children, precision FROM parquet_schema(${paths})`,
  );
  const reasons = new Map<string, string>();
  const isFloat = new Map<string, boolean>();
  // The fields come depth first, file after file. `open` counts what each open group still has to come.
  const open: number[] = [];
  let column = '';
  for (const { name, type, num_children: children, precision } of fields) {
    if (open.length === 1) column = name as string;
    if (Number(precision) > MAX_DECIMAL_PRECISION)
      reasons.set(column, `has more than ${MAX_DECIMAL_PRECISION} digits`);
    if (open.length === 1 && type !== null) {
      const float = type === 'DOUBLE' || type === 'FLOAT';
      if (isFloat.get(column) === !float)
        reasons.set(column, 'is a float in some of the files and not in others');
      isFloat.set(column, float);
    }
    if (open.length > 0) open[open.length - 1]!--;
    open.push(Number(children));
    while (open.at(-1) === 0) open.pop();
  }
  return reasons;
}

async function storedDefinition(
  paths: string,
  actual: readonly Column[],
  { runtime }: StatementContext,
): Promise<Definition | undefined> {
  const [row] = await runtime.query(
    `SELECT value FROM parquet_kv_metadata(${paths}) WHERE key = '${DEFINITION_KEY}'`,
  );
  const holds = (type: DataType, column: Column): boolean => physicalType(type) === duckType(column.type);
  return row && decodeDefinition(Buffer.from(row.value as Uint8Array).toString(), actual, holds, runtime);
}

/** `old` are the columns of the file that is replaced. They keep types that Millrace reads as wider ones. */
function parquetEncoder(old: readonly Column[], { runtime }: StatementContext): Encoder {
  return async ({ columns, primaryKey, sql }, path) => {
    const values = columns.map(({ name, type }, index) => {
      const before = old.find((column) => column.name === name);
      const same = before && duckType(before.type) === duckType(type);
      const physical = (same && before.native?.type.replace(/^VARCHAR$/, '')) || physicalType(type);
      return `CAST(c${index} AS ${physical}) AS ${quoteIdentifier(name)}`;
    });
    const metadata = `{'${DEFINITION_KEY}': ${quoteString(encodeDefinition({ columns, primaryKey }))}}`;
    await runtime.run(
      `COPY (SELECT ${values.join(', ')} FROM ${positional(sql, columns.length)}) TO ${quoteString(path)}
       (FORMAT parquet, USE_TMP_FILE false, KV_METADATA ${metadata})`,
    );
  };
}
