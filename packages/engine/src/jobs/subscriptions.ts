import { hasCode, type Checkpoint } from '@millrace/core';
import { decodePosition } from '../changes/position.js';
import { ChangesStream } from '../changes/stream.js';
import { checkpointsOf } from '../plan/plan-stream.js';
import type { StreamPlan } from '../plan/plans.js';
import type { Execution } from '../runtime/execution.js';

/** After a job on `table$changes`: removes a subscription that no stored position will name. */
export async function releaseUnnamed(
  execution: Execution,
  { stream, write }: StreamPlan,
  last: Checkpoint | undefined,
  failure?: unknown,
): Promise<void> {
  const changes = stream.table.stream;
  const subscription = decodePosition(last?.position)?.subscription;
  if (!(changes instanceof ChangesStream) || !subscription || execution.options.dryRun) return;
  const context = { ...stream.context, signal: new AbortController().signal };
  const release = (): Promise<unknown> => changes.source.log.unsubscribe(subscription, context);
  if (changes.use.isVolatile) return execution.session.defer(release);

  // A job that is dropped just before it subscribes has made the subscription anew.
  if (!hasCode(failure, 'POSITION_CONFLICT')) return;
  const target = write.target.bound;
  const stored = await checkpointsOf(target).list(target.context);
  if (!stored.some(({ position }) => decodePosition(position)?.subscription === subscription))
    await release();
}
