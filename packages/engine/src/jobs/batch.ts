import {
  indexOfColumn,
  isCarriedAsText,
  types,
  type Column,
  type MalformedRecord,
  type StreamBatch,
  type Table,
} from '@millrace/core';
import { literal, quoteString, storageType } from '@millrace/duckdb';
import type { BoundTable } from '../catalog/bound-table.js';
import type { Environment } from '../catalog/environment.js';
import { ROW_KIND } from '../plan/streams.js';
import { localTable, store } from './local-table.js';
import type { JobState } from './state.js';

export const SEQUENCE: Column = { name: '$sequence', type: types.bigint, hidden: true };

/** What a record does to the query's rows. A stream that only appends takes nothing back, whatever its `_row_kind` says. */
export const EFFECT: Column = { name: '$effect', type: types.string, hidden: true };

/** Whether a record's values can reach the target. Those of a delete cannot. */
export const MATTERS: Column = { name: '$matters', type: types.boolean, hidden: true };

/** Records of a stream: the `columns` that were read, then the kind and the sequence, named `c0`, `c1` and so on. */
export interface Batch {
  readonly columns: readonly Column[];
  readonly sql: string;
  /** A further column of `sql`, which is false where a later record takes this one back whole. */
  readonly latest?: string;
  /** As the stream gave them. A batch that is made from another has neither. */
  readonly places?: StreamBatch['places'];
  readonly malformed?: readonly MalformedRecord[];
}

/** `parts` are queries in the stream's order, each with the columns and the kind. */
export function batchOf(columns: readonly Column[], parts: readonly string[]): Batch {
  const nulls = [...columns, ROW_KIND].map(
    (column, index) => `CAST(NULL AS ${storageType(column)}) AS c${index}`,
  );
  const records = parts.length === 0 ? `SELECT ${nulls.join(', ')} WHERE false` : parts.join(' UNION ALL ');
  return { columns, sql: `SELECT *, row_number() OVER () AS c${columns.length + 1} FROM (${records})` };
}

/** The batch in the order in which its records were made, if the stream gave a time for each. */
export async function inTimeOrder(env: Environment, batch: Batch, times: readonly number[]): Promise<Batch> {
  if (times.length === 0) return batch;
  const columns = [{ name: 'time', type: types.double }];
  const pages = [{ rowCount: times.length, columns: [times] }];
  const { sql } = await env.runtime.load(columns, { form: 'pages', pages });
  const sequence = `c${batch.columns.length + 1}`;
  const sorted = await store(
    env,
    `SELECT b.* EXCLUDE (${sequence}) FROM (${batch.sql}) b POSITIONAL JOIN (${sql}) t(time) ORDER BY time, ${sequence}`,
  );
  return batchOf(batch.columns, [`FROM ${sorted}`]);
}

/** The stream's table, with a batch for its rows. A column that was not read is NULL, and nothing asks for it. */
export function batchTable(
  env: Environment,
  stream: BoundTable,
  absent: ReadonlySet<string>,
  current: () => Batch,
): BoundTable {
  const all = [...stream.table.columns, SEQUENCE, EFFECT, MATTERS].map((column) =>
    column.rarePresence && !absent.has(column.name) ? { ...column, presence: undefined } : column,
  );
  const bound = localTable(stream, all, () => {
    const { columns, sql, latest = 'true' } = current();
    const given = new Map([...columns, ROW_KIND, SEQUENCE].map(({ name }, index) => [name, `c${index}`]));
    given.set(EFFECT.name, stream.table.stream!.changes === 'append' ? "'+I'" : `c${columns.length}`);
    given.set(MATTERS.name, `starts_with(c${columns.length}, '+') AND ${latest}`);
    return `SELECT ${all.map(({ name }) => given.get(name) ?? 'NULL').join(', ')} FROM (${sql})`;
  });
  const { places } = current();
  const table: Table = {
    ...bound.table,
    primaryKey: stream.table.primaryKey,
    stream: stream.table.stream,
    scan(request, context) {
      for (const record of current().malformed ?? []) request.reject?.(record);
      return bound.table.scan(request, context);
    },
    places,
    async locate(column, text) {
      const { columns, sql } = current();
      const cell = `CAST(c${indexOfColumn(columns, column)} AS VARCHAR)`;
      // A JSON string is shown without its quotes.
      const matches = `${quoteString(text)} IN (${cell}, trim(${cell}, '"'))`;
      const [row] = places
        ? await env.runtime.query(
            `SELECT c${columns.length + 1} AS number FROM (${sql}) WHERE ${matches} ORDER BY 1 LIMIT 1`,
          )
        : [];
      return row && (await places!([Number(row.number)]))[0];
    },
  };
  return { ...bound, table };
}

/** Gives an upsert stream its old values, from each key's last row, which the state keeps. */
export async function withOldValues(
  env: Environment,
  { columns, sql }: Batch,
  { primaryKey = [], stream }: Table,
  state: JobState,
): Promise<Batch> {
  const names = columns.map((_, index) => `c${index}`);
  const nameOf = (name: string | undefined): string | undefined =>
    names[columns.findIndex((column) => column.name === name)];
  const [kind, sequence] = [`c${columns.length}`, `c${columns.length + 1}`];
  // These flags come last and are no part of the layout, since a state from an earlier version has none.
  const rare = columns.filter(({ name }) => columns.some(({ rarePresence }) => rarePresence === name));
  const usual = columns.filter((column) => !rare.includes(column));
  const stored = [...usual, ...rare];
  const layout = `rows of ${usual.map(({ name }) => name).join(', ')}`;
  const stateTypes = stored.map((column) => (isCarriedAsText(column) ? types.string : column.type));
  const fields = stored.map((column, index) => {
    const isFlag = columns.some(({ presence }) => presence === column.name);
    const fallback = literal(isFlag ? true : (column.initialDefault ?? null), stateTypes[index]!);
    return { id: stream?.columnIds?.get(column.name) ?? column.name, fallback };
  });
  const restored = columns.map((column, index) => {
    const cell = `c${stored.indexOf(column)}`;
    return `${rare.includes(column) ? `coalesce(${cell}, true)` : cell} AS c${index}`;
  });
  const all = `SELECT ${restored.join(', ')}, '+I' AS ${kind}, 0 AS ${sequence} FROM (${await state.open(layout, stateTypes, fields)}) UNION ALL ${sql}`;
  const window = `WINDOW byKey AS (PARTITION BY ${primaryKey.map(nameOf).join(', ')} ORDER BY ${sequence})`;
  // A value that the record leaves out is the one that the key had before, unless it was deleted since.
  const filled = columns.map(({ name, presence }, index) => {
    if (columns.some((column) => column.presence === name))
      return `coalesce(last_value(CASE WHEN ${kind} = '-D' THEN false WHEN c${index} THEN true END IGNORE NULLS) OVER byKey, false) AS c${index}`;
    const flag = nameOf(presence);
    return flag
      ? `(last_value(CASE WHEN ${kind} = '-D' THEN [NULL] WHEN ${flag} THEN [c${index}] END IGNORE NULLS) OVER byKey)[1] AS c${index}`
      : `c${index}`;
  });
  const history = await store(
    env,
    `SELECT *, lag(CASE WHEN ${kind} <> '-D' THEN struct_pack(${names.join(', ')}) END) OVER byKey AS old, lead(${sequence}) OVER byKey IS NULL AS latest
     FROM (SELECT ${filled.join(', ')}, ${kind}, ${sequence} FROM (${all}) ${window}) ${window}`,
  );
  const kept = stored.map(({ name }, index) => `${nameOf(name)} AS c${index}`);
  await state.save(
    layout,
    stateTypes,
    `SELECT ${kept.join(', ')} FROM ${history} WHERE latest AND ${kind} <> '-D'`,
    fields.map(({ id }) => id),
  );
  return {
    columns,
    latest: 'latest',
    sql: `SELECT ${names.join(', ')}, if(old IS NULL, '+I', '+U') AS ${kind}, ${sequence} * 2 + 1 AS ${sequence}, latest FROM ${history} WHERE ${sequence} > 0 AND ${kind} <> '-D'
      UNION ALL SELECT ${names.map((name) => `old.${name}`).join(', ')}, if(${kind} = '-D', '-D', '-U'), ${sequence} * 2, false FROM ${history} WHERE old IS NOT NULL`,
  };
}
