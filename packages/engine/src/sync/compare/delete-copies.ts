// DELETE cannot remove two of three equal rows, so this goes to the target's writer with the rows' ids.
import { ignoring, type Column, type WritePlan, type WriteTransaction } from '@millrace/core';
import type { BoundTable } from '../../catalog/bound-table.js';
import { store } from '../../jobs/local-table.js';
import { writerOf } from '../../plan/target.js';
import { compilationOf, nameOf } from '../../query/compile/compilation.js';
import { compileRead } from '../../query/compile/relations.js';
import { addSlot, readTable } from '../../query/resolve/relations.js';
import type { Slot } from '../../query/tree.js';
import type { Attempt } from '../../runtime/attempts.js';
import { Cleanups } from '../../runtime/cleanups.js';
import { stage } from '../../runtime/staging.js';
import type { Proof } from '../../write/apply.js';
import { commitChanges } from '../../write/sinks.js';
import { withTables } from '../nested.js';
import type { TablePair } from '../pair.js';
import { overtaken } from '../run-id.js';
import { numberedCopies } from './differing-rows.js';
import { equalityOf } from './equality.js';

/**
 * Deletes as many copies of each row as `extras` has, from a target without a key, and gives the count. It changes nothing and
 * gives undefined if the target cannot address single copies.
 */
export async function deleteCopies(
  attempt: Attempt,
  pair: TablePair,
  extras: BoundTable,
  proof: Proof = {},
): Promise<number | undefined> {
  const sink = extras.table.columns.length > 0 && (await planDelete(pair));
  if (!sink) return undefined;
  return withTables(attempt, {}, async (inner) => {
    const { number, contended, runtime } = inner;
    const cleanups = new Cleanups();
    let open: WriteTransaction | undefined;
    try {
      const transaction = (open = await sink.begin({ number, contended, receipt: proof.receipt }));
      const copies = await store(
        inner,
        await copiesQuery(inner, pair, extras, { sink, transaction, cleanups }),
      );
      const ids = sink.rowId.map((_, index) => `id${index}`).join(', ');
      const [row] = await runtime.query(`
        SELECT CAST(coalesce(sum(chosen), 0) AS BIGINT) AS copies, count(*) AS ids, bool_or(chosen < copies) AS is_shared
        FROM (SELECT count(*) FILTER (is_chosen) AS chosen, count(*) AS copies FROM ${copies} GROUP BY ${ids}) WHERE chosen > 0`);
      if (row!.is_shared) return undefined;
      const table = await store(inner, `SELECT DISTINCT ${ids} FROM ${copies} WHERE is_chosen ORDER BY ALL`);
      const count = Number(row!.ids);
      const { status } = await commitChanges(
        inner,
        pair.target.label,
        transaction,
        {
          table,
          counts: [count],
          rows: (_, offset = 0, limit = count) =>
            runtime.rowSource(
              sink.rowId,
              `FROM ${table} LIMIT ${limit} OFFSET ${offset}`,
              Math.min(limit, count - offset),
            ),
        },
        proof,
      );
      open = undefined;
      if (status !== 'applied') throw overtaken();
      return Number(row!.copies);
    } finally {
      await open?.rollback().catch(() => undefined);
      await cleanups.run();
    }
  });
}

function namesRead({ columns, deletedAt }: TablePair): string[] {
  return [...columns.map(({ target }) => target.name), ...(deletedAt === undefined ? [] : [deletedAt])];
}

async function planDelete(pair: TablePair): Promise<WritePlan | undefined> {
  const branches = [{ action: 'delete', columns: [] }] as const;
  const writer = writerOf(pair.target);
  const sink = await writer
    .plan({ statement: 'delete', branches, reads: namesRead(pair), deletesCopies: true }, pair.target.context)
    .catch(ignoring('NOT_SUPPORTED'));
  return sink?.rowId.length ? sink : undefined;
}

interface Deleting {
  readonly sink: WritePlan;
  readonly transaction: WriteTransaction;
  readonly cleanups: Cleanups;
}

/** A query with the row id, as `id<n>`, of each row that equals an extra one, and whether it `is_chosen` to go. */
async function copiesQuery(
  attempt: Attempt,
  pair: TablePair,
  extras: BoundTable,
  { sink, transaction, cleanups }: Deleting,
): Promise<string> {
  const compilation = compilationOf(attempt);
  const { plan } = compilation;
  const [target, extra] = [readTable(attempt, pair.target).read, readTable(attempt, extras).read];
  const slotOf = (column: Column): Slot =>
    target.slots.find(({ name }) => name === column.name) ??
    addSlot(attempt, target, { ...column, hidden: true });
  const ids = sink.rowId.map(slotOf);
  const values = extras.table.columns.map(slotOf);
  const marks = target.slots.filter(({ name }) => name === pair.deletedAt);
  for (const slot of [...ids, ...values, ...marks, ...extra.slots]) plan.needed.add(slot);
  await stage(attempt, compilation, extra, {
    open: () => extras.table.scan(plan.requestFor(extra), extras.context),
    cleanups,
  });
  await stage(attempt, compilation, target, {
    open: () => transaction.scan(plan.requestFor(target)),
    cleanups,
  });

  // The extras are the target's own rows, so each value is spelled as its copy is.
  const keysOf = (slots: readonly Slot[]): string[] =>
    slots.map(
      (slot, index) => `${equalityOf(extras.table.columns[index]!, true).keyOf(nameOf(slot))} AS key${index}`,
    );
  const idList = ids.map((slot, index) => `${nameOf(slot)} AS id${index}`);
  const rows = `SELECT ${[...idList, ...keysOf(values)].join(', ')} FROM ${compileRead(compilation, target)}
    WHERE ${marks.map((slot) => `${nameOf(slot)} IS NULL`).join(' AND ') || 'true'}`;
  const keys = values.map((_, index) => `key${index}`);
  const counts = `SELECT ${keys.join(', ')}, count(*) AS copies
    FROM (SELECT ${keysOf(extra.slots).join(', ')} FROM ${compileRead(compilation, extra)}) GROUP BY ALL`;
  return `SELECT * EXCLUDE (${keys.join(', ')}) FROM (${numberedCopies(rows, counts, keys)})`;
}
