// A query on one table, run on each part of the table as it arrives.
import { randomUUID } from 'node:crypto';
import {
  isRetryable,
  MillraceError,
  throwIfCancelled,
  type Column,
  type Page,
  type SqlRuntime,
} from '@millrace/core';
import type { RowsResult } from '../api.js';
import type { QueryPlan } from '../plan/plans.js';
import { compilationOf, type Compilation } from '../query/compile/compilation.js';
import { compileQuery } from '../query/compile/queries.js';
import { isTableChanged, type Attempt } from './attempts.js';
import { readerOf, type ResultReader } from './result-reader.js';
import { ScanParts } from './scan-parts.js';
import { outputsOf, selectList, started } from './shown-rows.js';
import { useRows } from './staging.js';
import { streamableOf, type Streamable } from './streamable.js';

/** Stands for the table's rows in the compiled SQL. No text of a user's can hold it. */
const PLACEHOLDER = `FROM "${randomUUID()}"`;

interface Compiled {
  readonly columns: readonly Column[];
  readonly list: string;
  /** The query's SQL on these rows. */
  on(rows: string): string;
}

/** Undefined, with nothing read, if the query needs its table whole. */
export async function streamedRows(attempt: Attempt, plan: QueryPlan): Promise<RowsResult | undefined> {
  const { call, deadLetters } = attempt;
  const reader = readerOf(call);
  // A transaction's one connection must be free for its next statement. Dead letters are stored before the first row.
  if (!reader || reader.use === 'counts' || call.isInTransaction || deadLetters.take) return undefined;
  const streamable = streamableOf(plan);
  // A whole read can be retried to its end, so it is better where nobody waits for the first row.
  if (!streamable || (reader.use === 'all' && streamable.limit === Infinity)) return undefined;
  const compilation = compilationOf({ ...attempt, runtime: withoutRows(attempt.runtime) }, plan.scans);
  // The usual way gives any error of the query's own again.
  const compiled = await compile(attempt, compilation, streamable).catch(() => undefined);
  if (!compiled) return undefined;
  const parts = new ScanParts(attempt, compilation, streamable.read, reader);
  return started(attempt, compiled.columns, pagesOf(attempt, compiled, streamable, parts, reader));
}

/** Compiling asks for the rows only where a type depends on all of them, as a CSV cell's does. */
function withoutRows(runtime: SqlRuntime): SqlRuntime {
  const query: SqlRuntime['query'] = (sql) =>
    sql.includes(PLACEHOLDER) ? Promise.reject(new Error('The rows have not been read')) : runtime.query(sql);
  return Object.assign(Object.create(runtime) as SqlRuntime, {
    query,
    describe: runtime.describe.bind(runtime),
  });
}

async function compile(
  attempt: Attempt,
  compilation: Compilation,
  { read, query }: Streamable,
): Promise<Compiled> {
  useRows(attempt, compilation, read, { sql: PLACEHOLDER, kind: 'query' });
  const pieces = (await compileQuery(compilation, query)).split(PLACEHOLDER);
  return {
    ...(await selectList(compilation, outputsOf(compilation, query))),
    on: (rows) => pieces.join(rows),
  };
}

async function* pagesOf(
  { runtime, signal }: Attempt,
  compiled: Compiled,
  { read, limit, offset }: Streamable,
  parts: ScanParts,
  reader: ResultReader,
): AsyncGenerator<Page> {
  let [given, toSkip] = [0, offset];
  const select = (rows: string): AsyncGenerator<Page> => {
    const range = `${limit === Infinity ? '' : ` LIMIT ${limit - given}`}${toSkip > 0 ? ` OFFSET ${toSkip}` : ''}`;
    return runtime.pages(`SELECT ${compiled.list} FROM (${compiled.on(rows)}${range})`);
  };
  const skipsAll = async (rows: string): Promise<boolean> => {
    const [row] = await runtime.query(`SELECT count(*) AS n FROM (${compiled.on(rows)} LIMIT ${toSkip + 1})`);
    if (Number(row!.n) > toSkip) return false;
    toSkip -= Number(row!.n);
    return true;
  };
  try {
    const whole = await parts.whole();
    if (whole) {
      yield* select(whole.sql);
      return;
    }
    for (let part; given < limit && (part = await parts.take()); await part.release?.()) {
      reader.onTaken();
      if (toSkip > 0 && (await skipsAll(part.sql))) continue;
      for await (const page of select(part.sql)) {
        // The source is let go before the program gets its last rows.
        if (given + page.rowCount === limit) await parts.finish();
        given += page.rowCount;
        yield page;
        reader.onTaken();
      }
      toSkip = 0;
    }
    await parts.finish();
  } catch (cause) {
    const closing = await parts.finish().catch((failure: unknown) => failure);
    const error = isTableChanged(closing) ? closing : cause;
    throwIfCancelled(signal);
    if (given === 0 || !isRetryable(error)) throw error;
    const message = `${error.message}. The read of ${read.bound.label} was not tried again, because the query has given rows already. Its result is incomplete.`;
    throw new MillraceError(error.code, message, { cause: error, retryable: true });
  }
}
