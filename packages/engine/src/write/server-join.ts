// In place of step 2: the target's database works out what changes.
import { yieldIfBusy, type Declined, type Joined, type WriteTransaction } from '@millrace/core';
import { quoteString } from '@millrace/duckdb';
import { MERGE_STRATEGY } from '../catalog/settings.js';
import type { ChangePlan } from '../plan/plans.js';
import { declinedFor, lowerMerge } from '../plan/server/merge.js';
import type { Write } from '../plan/write.js';
import type { Attempt } from '../runtime/attempts.js';
import { newName } from './changes-query.js';
import type { Tallied } from './difference.js';
import { rowsToLoad } from './server-source.js';
import type { Sources } from './sources.js';

/** Undefined if the engine must do it after all. `sources` are those that were read from other catalogs. */
export async function joinOnServer(
  attempt: Attempt,
  plan: ChangePlan,
  sources: Sources | undefined,
  transaction: WriteTransaction,
): Promise<Tallied | undefined> {
  const { strategy, write } = plan;
  if (!strategy) return undefined;
  const outcome = await tryJoin(attempt, plan, sources, transaction);
  const isDeclined = 'declined' in outcome;
  attempt.scans.joinedBy = isDeclined ? `the engine, because ${outcome.declined}` : 'the server';
  if (!isDeclined) return { counts: outcome.counts, table: samplesOf(write, outcome) };
  if (attempt.settings.get(MERGE_STRATEGY) === 'server')
    attempt.warn(
      `The engine joins ${write.target.bound.label}, and not its server, because ${outcome.declined}`,
    );
  return undefined;
}

async function tryJoin(
  attempt: Attempt,
  plan: ChangePlan,
  sources: Sources | undefined,
  transaction: WriteTransaction,
): Promise<Joined | Declined> {
  const { write, sink } = plan;
  const strategy = plan.strategy!;
  if (strategy.kind === 'engine') return { declined: strategy.reason };
  if (!transaction.join) return { declined: 'its transaction cannot join' };
  const computing = (): void =>
    attempt.progress({ phase: 'compute', table: write.target.bound.label, rows: 0 });
  if (strategy.kind === 'server') return (computing(), transaction.join(strategy.merge));

  const { compilation, source, spared } = sources!;
  if (spared) return { declined: 'rows were rejected' };
  if (strategy.above > 0 && !(await hasMoreRows(attempt, plan, sources!, strategy.above)))
    return { declined: 'the source is small' };
  const lowered = await lowerMerge(compilation, write, true);
  if ('declined' in lowered) return lowered;
  await yieldIfBusy();
  const offer = sink.planJoin!(lowered.merge);
  if ('declined' in offer) return offer;

  computing();
  // A value that does not convert is a fault only if its row acts, which the engine's own join will show.
  const loading = await rowsToLoad(attempt, write, source, lowered).catch(declinedFor);
  return 'declined' in loading ? loading : transaction.join(loading.merge, loading.rows);
}

async function hasMoreRows(
  { runtime }: Attempt,
  { write }: ChangePlan,
  sources: Sources,
  rows: number,
): Promise<boolean> {
  const { compilation, source } = sources;
  const staged = write.source!.kind === 'table' ? compilation.staged.get(write.source!.read)! : undefined;
  if (staged?.rowCount !== undefined) return staged.rowCount > rows;
  if (staged?.kind === 'inline') return false;
  return (await runtime.query(`SELECT 1 AS found FROM ${source.from} LIMIT 1 OFFSET ${rows}`)).length > 0;
}

/** The samples in the layout of the engine's own changes, for the checks that look at written values. */
function samplesOf({ target }: Write, { samples }: Joined): string {
  const slots = target.slots.filter(({ name }) => samples.some(({ column }) => column === name));
  const columnsOf = slots.map((slot) => {
    const rows = samples
      .filter(({ column }) => column === slot.name)
      .map(({ branch, text }) => `(${branch}, ${text === null ? 'NULL' : quoteString(text)})`);
    return { slot, rows };
  });
  // Each column has rows of its own, in which the other columns have a value that no check minds.
  const selects = columnsOf.map(({ slot, rows }) => {
    const list = slots.map((each) => `${each === slot ? 'value' : "''"} AS ${newName(each)}`);
    return `SELECT branch, ${list.join(', ')} FROM (VALUES ${rows.join(', ')}) AS sample(branch, value)`;
  });
  return `(${selects.join(' UNION ALL ')})`;
}
