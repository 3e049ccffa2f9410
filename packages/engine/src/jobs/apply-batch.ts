import { hasCode, MillraceError, once, sumOfCounts } from '@millrace/core';
import { badCellOf } from '@millrace/duckdb';
import type { WriteResult } from '../api.js';
import type { Environment } from '../catalog/environment.js';
import { REJECT_TO } from '../catalog/settings.js';
import { planWrite } from '../plan/plan-write.js';
import type { StreamPlan } from '../plan/plans.js';
import type { Attempt } from '../runtime/attempts.js';
import { orRollBack } from '../runtime/cleanups.js';
import { explainFailure } from '../runtime/failures.js';
import { writeResultOf } from '../runtime/receipts.js';
import { applyWrite, type Applied, type Proof } from '../write/apply.js';
import { storeRejects } from '../write/rejects.js';
import { mayBeBadRow } from '../write/screen.js';
import { writeForBatch } from './batch-write.js';
import { inTimeOrder, type Batch } from './batch.js';
import { store } from './local-table.js';
import { hasRows } from './net-change.js';
import { BatchScreen } from './screen-batch.js';
import { JobState, type JobColumns } from './state.js';

/**
 * A pass ends once so many keys wait. Finding each costs a few statements, so this bounds the time to a failure. Many
 * need to wait only where the records come from several partitions, whose order is not certain.
 */
const MOST_WAITING_KEYS = { certain: 8, uncertain: 500 };

export interface Records {
  readonly batch: Batch;
  /** The batch is known to have no records, good or bad. */
  readonly isEmpty?: boolean;
  /** When each record was made, where the stream's own order may differ. */
  readonly times: readonly number[];
  /** Earlier batches have been applied, and have left this state. */
  readonly resumes: boolean;
  readonly state?: Uint8Array;
  readonly columns?: JobColumns;
}

/** One attempt at a batch. The checkpoint is handed back with the state that the batch leaves. */
export async function applyBatch(
  attempt: Attempt,
  plan: StreamPlan,
  records: Records,
  proof: Proof,
): Promise<Applied & Pick<Proof, 'checkpoint'>> {
  const { batch, times, isEmpty } = records;
  const open = once(() => BatchScreen.open(attempt, plan, { batch, times }, stateOf(attempt, records)));
  // Netting hides a bad record behind a later one of its key, and what is set aside must not depend on where batches end.
  const isRejecting =
    attempt.settings.get(REJECT_TO) !== undefined && plan.stream.table.stream!.changes === 'append';
  const first = !isEmpty && (isRejecting || attempt.options.dryRun) ? await (await open())?.run() : undefined;
  for (let good = first ?? { batch, times, rejects: [] }; ;) {
    try {
      await storeRejects(attempt, good.rejects);
      const applied = await applyRecords(attempt, plan, { ...records, ...good }, proof);
      if (good.rejects.length === 0) return applied;
      return {
        ...applied,
        result: { ...applied.result, rejected: (applied.result.rejected ?? 0) + good.rejects.length },
      };
    } catch (cause) {
      const error =
        cause instanceof MillraceError && badCellOf(cause) ? await explainFailure(attempt, cause) : cause;
      if (attempt.options.dryRun || !mayBeBadRow(attempt, batch.places !== undefined, error)) throw error;
      const fewer = await (await open())?.run(error);
      if (!fewer || fewer.rejects.length <= good.rejects.length) throw error;
      good = fewer;
    }
  }
}

function stateOf(attempt: Attempt, { state, resumes, columns }: Records): JobState {
  return new JobState(attempt, state, resumes, columns);
}

/**
 * A batch's net change can break a constraint that its records do not, as when two rows swap a unique
 * value by way of a third. It is then applied in steps, each the net change of some records, and all in one commit.
 */
async function applyRecords(
  attempt: Attempt,
  plan: StreamPlan,
  records: Records,
  given: Proof,
): Promise<Applied & Pick<Proof, 'checkpoint'>> {
  const state = stateOf(attempt, records);
  const { write, divide } = await writeForBatch(attempt, plan, records.batch, state);
  const { receipt } = given;
  const checkpoint = given.checkpoint && { ...given.checkpoint, state: state.encode() };
  const { connector, name, context } = write.target.bound;
  try {
    return {
      ...(await applyWrite(attempt, await planWrite(attempt, write), { receipt, checkpoint })),
      checkpoint,
    };
  } catch (error) {
    if (!hasCode(error, 'CONSTRAINT_VIOLATION') || !divide || !connector?.begin || attempt.options.dryRun)
      throw error;
  }

  const batch = await inTimeOrder(attempt, records.batch, records.times);
  const transaction = await connector.begin({ subject: name, receipt }, context);
  const within: Attempt = {
    ...attempt,
    viewOf: (each) => (each === connector ? transaction.catalog : attempt.viewOf(each)),
  };
  return orRollBack(transaction, async () => {
    const steps = await (await writeForBatch(within, plan, batch, stateOf(attempt, records))).divide!();
    const results: WriteResult[] = [];
    await applySteps(
      within,
      steps.changes,
      MOST_WAITING_KEYS[records.times.length > 0 ? 'uncertain' : 'certain'],
      async (changes) => {
        results.push(
          (await applyWrite(within, await planWrite(within, await steps.writeOf(changes)), {})).result,
        );
      },
    );
    const outcome = await transaction.commit({ counts: sumOfCounts(results), receipt, checkpoint });
    return { result: writeResultOf(outcome, receipt), checkpoint };
  });
}

/**
 * Halves each run of changes that fails. The order between partitions is not certain, so a single change that
 * fails waits for the next pass, along with the later ones of its key.
 */
async function applySteps(
  env: Environment,
  all: string,
  mostWaiting: number,
  apply: (changes: string) => Promise<void>,
): Promise<void> {
  let violation: MillraceError | undefined;
  const succeeds = (changes: string): Promise<boolean> =>
    apply(changes).then(
      () => true,
      (error: unknown) => {
        if (!hasCode(error, 'CONSTRAINT_VIOLATION')) throw error;
        violation = error;
        return false;
      },
    );

  let pending = await store(env, `SELECT *, dense_rank() OVER (ORDER BY place, key) AS step FROM (${all})`);
  for (;;) {
    /** Each key's first step that has not been applied. */
    const waiting = new Map<number, number>();
    let progressed = false;
    /** The first step that this pass has left untried. */
    let rest = Number.MAX_SAFE_INTEGER;
    const attempt = async (from: number, to: number): Promise<void> => {
      if (waiting.size >= mostWaiting) {
        rest = Math.min(rest, from);
        return;
      }
      const changes = `FROM ${pending} WHERE step BETWEEN ${from} AND ${to} AND key NOT IN (${[-1, ...waiting.keys()].join(', ')})`;
      const [found] = await env.runtime.query(
        `SELECT min(step) AS first, max(step) AS last, min(key) AS key FROM (${changes}) HAVING count(*) > 0`,
      );
      if (!found) return;
      const [first, last] = [Number(found.first), Number(found.last)];
      if (await succeeds(changes)) progressed = true;
      else if (first < last) {
        const middle = Math.floor((first + last) / 2);
        await attempt(first, middle);
        await attempt(middle + 1, last);
      } else waiting.set(Number(found.key), first);
    };
    await attempt(1, Number.MAX_SAFE_INTEGER);

    // A key may be able to take its last values at once, though not its next ones.
    const done = [-1];
    for (const [key, step] of progressed ? [] : waiting) {
      const left = `${pending} WHERE key = ${key} AND step`;
      if ((await hasRows(env, `${left} > ${step}`)) && (await succeeds(`FROM ${left} >= ${step}`)))
        done.push(key);
    }
    if (waiting.size === 0) return;
    if (!progressed && done.length === 1) throw withAdvice(violation!);
    const waits = [...waiting].map(([key, step]) => ` OR (key = ${key} AND step >= ${step})`).join('');
    pending = await store(
      env,
      `FROM ${pending} WHERE key NOT IN (${done.join(', ')}) AND (step >= ${rest}${waits})`,
    );
  }
}

function withAdvice(violation: MillraceError): MillraceError {
  const advice =
    'The job found no order of its changes that avoids this. If rows swap unique values at once, ' +
    'make the constraint DEFERRABLE INITIALLY DEFERRED, or drop it where the database cannot defer it.';
  return new MillraceError(violation.code, `${violation.message.replace(/\.$/, '')}. ${advice}`, {
    cause: violation.cause,
  });
}
