import { displayValue, messageOf, MillraceError, throwIfCancelled } from '@millrace/core';
import type { Environment } from '../../catalog/environment.js';
import { reviseCheckpoint } from '../../follow/keeper.js';
import { DROPPED } from '../../follow/record.js';
import { partsOf, type FoundJob } from './find-jobs.js';
import { heldIfReadable, Logs, type Held } from './job-source.js';

/**
 * The record goes last, since only it names the subscription: after a kill the job is still listed, and can be dropped
 * again. `isForced` forgets a job whose source cannot be reached.
 */
export async function dropJob(env: Environment, job: FoundJob, isForced = false): Promise<void> {
  const held = heldIfReadable(env, job);
  const logs = new Logs(env);
  const found = held ? await logs.find(held.log) : [];
  const unsubscribe = async (): Promise<void> => {
    const faults = found.length > 0 ? [] : [['no catalog leads to it', ...logs.faults].join('; ')];
    for (const { log, context } of found) {
      try {
        return void (await log.unsubscribe(held!.subscription, context));
      } catch (error) {
        throwIfCancelled(env.signal);
        faults.push(messageOf(error));
      }
    }
    leftAtSource(env, job, held!, faults.join('; '), isForced);
  };

  if (held && found.length === 0) await unsubscribe();
  if (job.target.table === undefined) await shutOut(job);
  if (found.length > 0) await unsubscribe();
  if (job.target.table === undefined) for (const part of await partsOf(job)) await part.remove();
  await job.remove();
  // A run that was just starting may have subscribed meanwhile.
  if (found.length > 0) await unsubscribe();
}

/** A running SYNC would take the loss of its subscription for an accident, and make another. */
function shutOut({ place, target: { schema }, checkpoint: { job } }: FoundJob): Promise<boolean> {
  return reviseCheckpoint({ ...place, schema }, job, 100, (stored) =>
    stored.source.startsWith(DROPPED) ? undefined : { ...stored, source: DROPPED + stored.source },
  );
}

function leftAtSource(
  env: Environment,
  { checkpoint: { job } }: FoundJob,
  held: Held,
  why: string,
  isForced: boolean,
): void {
  const fault = `The job ${job} has a subscription at ${held.log}, which may keep its log for ever, and it cannot be removed: ${why.replace(/\.$/, '')}.`;
  const later = `CALL sys.drop_subscription(${displayValue(held.subscription)}) in a catalog of that database`;
  if (isForced) return env.warn(`${fault} If the source still exists, ${later}.`);
  throw new MillraceError(
    'INVALID_CONFIG',
    `${fault} Configure a catalog for the source, and drop the job again. Or CALL sys.drop_job(${displayValue(job)}, force => true), and then ${later}.`,
  );
}
