import type { Checkpoint, Checkpoints } from '@millrace/core';
import { checkSize } from '../../io/file-system.js';
import { Ledger, type StoredCheckpoint } from './ledger.js';
import type { TableHandle } from './table-handle.js';

function withoutState({ job, sequence, source, position }: StoredCheckpoint): Checkpoint {
  return { job, sequence, source, position };
}

export function checkpointsOf(table: TableHandle): Checkpoints {
  const { fileSystem } = table.site;
  return {
    async claim(job) {
      for (let lost: string | undefined; ;) {
        const ledger = new Ledger(await table.head());
        const stored = ledger.checkpoint(job);
        if (!stored) return undefined;
        const path = ledger.statePath(stored);
        const state = path
          ? await fileSystem.read(path)
          : stored.state === undefined
            ? undefined
            : Buffer.from(stored.state, 'base64');
        // Another run of the job may have just replaced the file.
        if (path && !state && path !== lost) {
          lost = path;
          continue;
        }
        if (path) checkSize({ path, size: stored.stateSize }, state?.length);
        return { ...withoutState(stored), ...(state && { state: new Uint8Array(state) }) };
      }
    },

    list: async () => new Ledger(await table.head()).checkpoints().map(withoutState),

    async reset(job, context) {
      let known = false;
      await table.change(context, (head) => {
        const ledger = new Ledger(head);
        known = ledger.checkpoint(job) !== undefined;
        return known ? ledger.withoutCheckpoint(job) : undefined;
      });
      return known;
    },
  };
}
