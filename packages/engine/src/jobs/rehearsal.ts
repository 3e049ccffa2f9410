import { hasCode } from '@millrace/core';
import type { StatementOptions } from '../api.js';
import { planWrite } from '../plan/plan-write.js';
import type { ChangePlan, DirectPlan, StreamPlan } from '../plan/plans.js';
import { showsKinds } from '../plan/shared-key.js';
import { refusal } from '../plan/streams.js';
import { writerOf } from '../plan/target.js';
import type { Write } from '../plan/write.js';
import { runAttempts, type Attempt } from '../runtime/attempts.js';
import type { Execution } from '../runtime/execution.js';
import { writeForBatch } from './batch-write.js';
import { batchOf } from './batch.js';
import { JobState } from './state.js';

/** Plans an empty batch, so that what cannot be done is refused before the stream is read. */
export async function rehearse(attempt: Attempt, plan: StreamPlan): Promise<DirectPlan | ChangePlan> {
  const state = new JobState(attempt, undefined, false);
  const { write } = await writeForBatch(attempt, plan, batchOf(plan.columns, []), state);
  const planned = await planWrite(attempt, write);
  if (plan.kind === 'job' && plan.write.kind === 'insert' && !showsKinds(write))
    await checkDeletable(plan, write);
  return planned;
}

async function checkDeletable({ stream }: StreamPlan, { target: { bound } }: Write): Promise<void> {
  const { primaryKey, changelog } = stream.table;
  // A lake table with no key is taken to grow only, until it shows otherwise.
  if (stream.table.stream!.changes === 'append' || !(primaryKey?.length ?? changelog)) return;
  await writerOf(bound)
    .plan({ statement: 'merge', branches: [{ action: 'delete', columns: [] }] }, bound.context)
    .catch((error: unknown) => {
      if (!hasCode(error, 'NOT_SUPPORTED') || bound.table.primaryKey?.length) throw error;
      throw refusal(
        `follow the updates and deletes of ${stream.label} into ${bound.label}: ${error.message}`,
      );
    });
}

/** Frees what the work leaves in DuckDB at once, and not when the job ends. */
export async function inBatch<Result>(
  execution: Execution,
  work: (attempt: Attempt) => Promise<Result>,
  options?: Pick<StatementOptions, 'dryRun'>,
): Promise<Result> {
  const batch = await execution.openBatch(options);
  return runAttempts(batch, work).finally(() => batch.cleanups.run());
}
