// Has a job copy some of its tables again.
import { hasCode, MillraceError, types, type Procedure } from '@millrace/core';
import type { Catalog } from '../catalog/catalogs.js';
import type { Environment } from '../catalog/environment.js';
import { requireTableIn } from '../catalog/argument.js';
import type { Notify } from '../sync/sync.js';
import { forgetting, reviseRecord, type JobPlace } from './keeper.js';
import { recordOf } from './record.js';

/** Gives the jobs that follow any of the tables. */
async function copyAgain(place: JobPlace, tables: readonly string[]): Promise<string[]> {
  const { connector, schema, context } = place;
  const told: string[] = [];
  for (const { job } of (await connector.jobs?.list(schema, context)) ?? []) {
    const stored = await connector.jobs!.read(schema, job, context);
    const record = stored && recordOf(stored);
    const isConcerned = tables.some(
      (name) => record?.tables.has(name) === true || record?.copying.includes(name),
    );
    if (isConcerned && (await reviseRecord(place, job, forgetting(tables)))) told.push(job);
  }
  return told;
}

/** A SYNC that runs once moves tables past their job's position, so the job would apply some changes twice. */
export const notifyJobs: Notify = async (attempt, target, tables) => {
  const jobs = await copyAgain(target, tables).catch((error: unknown) => {
    // A role that syncs need not have the ledger's positions.
    if (hasCode(error, 'PERMISSION_DENIED', 'INVALID_CONFIG')) return [];
    throw error;
  });
  for (const job of jobs)
    attempt.warn(
      `The job ${job} follows tables of ${target.label}. It will compare them again before it goes on.`,
    );
};

export function copyAgainProcedure(env: Environment, catalog: Catalog | undefined): Procedure {
  return {
    name: 'copy_again',
    description: 'Has the SYNC that follows into a table compare and mend it, while its other tables go on',
    parameters: [{ name: 'table', type: types.string }],
    async call({ table }) {
      const { connector, context, name, label } = await requireTableIn(env, catalog, table as string);
      const jobs = await copyAgain({ connector, context, schema: name.schema }, [name.table]);
      if (jobs.length === 0)
        throw new MillraceError(
          'INVALID_VALUE',
          `No SYNC follows into ${label}, or it is to be copied already`,
        );
      return { columns: [{ name: 'job', type: types.string }], rows: jobs.map((job) => [job]) };
    },
  };
}
