import { toMillraceError } from '@millrace/core';
import { submit } from '@millrace/flink';
import { EXIT, UsageError } from '../exit.js';
import { untilSignalled } from '../signals.js';
import type { Invocation } from './index.js';
import { readPipelines } from './pipeline.js';

export async function run(invocation: Invocation): Promise<number> {
  const { args, output, log } = invocation;
  const [gateway, wait] = [args.one('gateway'), args.has('wait')];
  if (gateway === undefined) throw new UsageError('Name the SQL Gateway: --gateway http://host:8083.');
  const jobs = await readPipelines(invocation);
  if (jobs.length > 1 && !wait)
    throw new UsageError('Several jobs need --wait, so that each sees what the one before it wrote.');
  return untilSignalled(log, async (signal) => {
    try {
      for (const job of jobs) {
        await submit(job, { gateway, wait, signal, onStarted: (id) => output.write(`${id}\n`) });
        if (wait) log.info('The job has finished.');
      }
      return EXIT.done;
    } catch (error) {
      if (!signal.aborted) throw error;
      log.error(toMillraceError(error, 'CANCELLED'));
      return EXIT.failed;
    }
  });
}
