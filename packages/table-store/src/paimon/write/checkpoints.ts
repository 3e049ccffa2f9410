import { displayValue, MillraceError, type Checkpoint, type Checkpoints } from '@millrace/core';
import type { TableView } from '../table-view.js';
import { commit, withWrite } from './commit.js';

/** Called after the snapshot to follow was read, so a rival either shows here or wins the race for the id. */
export async function checkPosition(
  { metadata, layout }: TableView,
  { job, sequence }: Checkpoint,
): Promise<void> {
  await metadata.ledger.recover();
  const stored = (await metadata.ledger.job(job))?.progress?.sequence ?? 0;
  if (stored === sequence - 1) return;
  throw new MillraceError(
    'POSITION_CONFLICT',
    `${layout.label} holds checkpoint ${stored} of the job ${displayValue(job)}, and this run expected ${sequence - 1}. ` +
      'Another copy of the job is running, or its position was reset',
  );
}

export function checkpointsOf(view: TableView): Checkpoints {
  const { ledger } = view.metadata;
  return {
    async claim(job) {
      await ledger.recover();
      const record = await ledger.job(job);
      return record && ledger.load(record);
    },

    async list() {
      await ledger.recover();
      return (await ledger.jobs()).flatMap(({ job, progress }) =>
        progress ? [{ ...progress, job, state: undefined }] : [],
      );
    },

    async reset(job) {
      const snapshot = await withWrite(view, (write) =>
        commit(view, write, async () => {
          await ledger.recover();
          return (
            (await ledger.job(job))?.progress && {
              kind: 'APPEND',
              added: [],
              removed: [],
              note: { jobs: [{ job }] },
            }
          );
        }),
      );
      return snapshot !== undefined;
    },
  };
}
