import { randomBytes } from 'node:crypto';
import { MillraceError } from '@millrace/core';
import type { Pipeline } from '../job/pipeline.js';
import { GatewaySession } from './client.js';

export interface SubmitOptions {
  /** The REST endpoint of a Flink SQL Gateway. */
  readonly gateway: string;
  /** Returns only when the job has finished, and throws if it fails. */
  readonly wait?: boolean;
  /** Is given the job's id as soon as the cluster has the job. */
  readonly onStarted?: (jobId: string) => Promise<void> | void;
  /** Ends the waiting. A job that has started goes on. */
  readonly signal?: AbortSignal;
}

/** Starts the job, and gives its id. */
export async function submit(
  pipeline: Pipeline,
  { gateway, wait = false, onStarted, signal = new AbortController().signal }: SubmitOptions,
): Promise<string> {
  const { statements, secrets } = pipeline.reveal();
  const session = new GatewaySession(gateway, secrets, signal);
  // The gateway tells why a job failed only if it waits for the job itself, and then gives the id last. So we choose the id.
  const chosen = randomBytes(16).toString('hex');
  await session.open(
    wait ? { 'table.dml-sync': 'true', '$internal.pipeline.job-id': chosen } : { 'table.dml-sync': 'false' },
  );
  let started: string | undefined;
  let asked = performance.now();
  const announce = async (id: string): Promise<void> => {
    if (started === undefined) await onStarted?.((started = id));
    started = id;
  };
  const lookForJob = async (): Promise<void> => {
    if (started !== undefined || performance.now() - asked < 2000) return;
    const exists = await session.execute(`DESCRIBE JOB '${chosen}'`).then(
      () => true,
      () => false,
    );
    asked = performance.now();
    if (exists) await announce(chosen);
  };
  try {
    for (const statement of statements.slice(0, -1)) await session.execute(statement);
    const id = await session.execute(statements.at(-1)!, wait ? lookForJob : undefined);
    if (id === undefined) throw new MillraceError('EXTERNAL_ERROR', 'The SQL Gateway gave no job id');
    await announce(id);
    return id;
  } catch (error) {
    if (!signal.aborted) throw error;
    throw new MillraceError(
      'CANCELLED',
      started
        ? `The job ${started} goes on running on Flink`
        : 'Cancelled. If Flink had the job already, it goes on running.',
    );
  } finally {
    await session.close();
  }
}
