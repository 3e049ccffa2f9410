import { MillraceError, type Changes, type Rows } from '@millrace/core';
import type { Probe, Step, WriteCall } from './probe.js';

export function transientFault(): MillraceError {
  return new MillraceError('CONNECTION_FAILED', 'A fault that the conformance kit injected', {
    retryable: true,
  });
}

/** Arms one fault. The function that it gives says whether the fault has struck. */
export type Injection = (probe: Probe) => () => boolean;

const before =
  (step: Step): Injection =>
  (probe) =>
    probe.once(step, () => Promise.reject(transientFault()));

async function* failAfterFirst<Item>(items: AsyncIterable<Item> | Iterable<Item>): AsyncIterable<Item> {
  for await (const item of items) {
    yield item;
    break;
  }
  throw transientFault();
}

async function breakOff(rows: Rows): Promise<Rows> {
  switch (rows.form) {
    case 'pages':
      return { form: 'pages', pages: failAfterFirst(rows.pages) };
    case 'text':
      return { form: 'text', pages: failAfterFirst(rows.pages) };
    case 'csv':
      return { form: 'csv', bytes: failAfterFirst(rows.bytes) };
    case 'relation':
      await rows.release?.();
      throw transientFault();
  }
}

/**
 * The changes with another `id` to insert or `n` to assign, so that they show if they are applied, even in a target where
 * writing a row twice does no harm. A row id is left as it is.
 */
export function poisoned({ changes, action, context }: WriteCall): Changes {
  if (action === 'delete') return changes;
  const { columns, sql, rowCount } = changes.rows;
  const index = columns.findLastIndex(
    ({ name }) => name.toLowerCase() === (action === 'insert' ? 'id' : 'n'),
  );
  const cell = `c${index}`;
  const shifted = `SELECT * REPLACE (cast_to_type(CAST(${cell} AS BIGINT) + 1000, ${cell}) AS ${cell}) FROM (${sql})`;
  return { ...changes, rows: context.runtime.rowSource(columns, shifted, rowCount) };
}

/** Faults by the step that they strike. */
export const INJECTIONS = {
  'looking the table up': before('get-table'),
  planning: before('plan'),
  beginning: before('begin'),
  'starting a scan': before('scan'),
  'the middle of a split': (probe) => probe.once('read', async (proceed) => breakOff(await proceed())),
  'the start of a write': before('write'),
  'the middle of a write': (probe) =>
    probe.once('write', async (_, call) => {
      const { branch, rows } = poisoned(call);
      const broken = {
        columns: rows.columns,
        rowCount: rows.rowCount,
        sql: rows.sql,
        pages: () => failAfterFirst(rows.pages()),
        text: () => failAfterFirst(rows.text()),
        csv: () => failAfterFirst(rows.csv()),
      };
      await call.transaction.write(call.sink, { branch, rows: broken });
      throw transientFault();
    }),
  'the end of a write': (probe) =>
    probe.once('write', async (_, call) => {
      await call.transaction.write(call.sink, poisoned(call));
      throw transientFault();
    }),
  'the start of the commit': before('commit'),
} satisfies Record<string, Injection>;
