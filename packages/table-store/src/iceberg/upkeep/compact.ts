import { AGAIN, hasCode, withBackoff, type StatementContext } from '@millrace/core';
import { RACE_PACING } from '../../commit/commit-loop.js';
import { groupBy } from '../../data/collections.js';
import { ALWAYS } from '../../data/pruning.js';
import { Scratch } from '../../data/scratch.js';
import type { Compaction } from '../../table/table-format.js';
import { conflict } from '../../table/table-guard.js';
import { isDeletionVector } from '../format/manifest.js';
import { currentView, partitionOf, planFiles, taskKey, type FileTask } from '../read/plan.js';
import { TARGET_FILE_SIZE } from '../table/properties.js';
import type { Change, TableHandle } from '../table/table-handle.js';
import type { TableState } from '../table/table-state.js';
import type { Writing } from '../write/content-files.js';
import { withEmptySnapshot, withNewSnapshot } from '../write/new-snapshot.js';
import { rewriteFiles } from '../write/rewrite-files.js';
import { checkSameShape } from '../write/transaction.js';
import { checkCanWriteFiles } from '../write/value-checks.js';

/** Which of a table's data files a compaction writes again. */
export type FileChoice = (tasks: readonly FileTask[], state: TableState) => FileTask[];

/** A file below this share of the target size is small. */
const SMALL = 0.5;
/** Without `full`, a partition is due at this many small files, and a file at this many delete files. */
const DUE_COUNT = 5;
/** A file has one deletion vector at most, so it is also due when that removes this share of its rows. */
const DUE_SHARE = 0.3;
const ATTEMPTS = 3;

/** Rewrites files into the current spec, folds deletes in, and joins small files. No row changes. */
export async function compact(
  table: TableHandle,
  choose: FileChoice,
  context: StatementContext,
): Promise<Compaction> {
  return withBackoff({ ...RACE_PACING, signal: context.signal }, async (attempt) => {
    const running = await table.beginWrite(context, await table.head());
    try {
      return await running.run(async () => {
        if (attempt > 1) await running.takeTurn();
        return rewrite(table, choose, { state: await table.head(), running, context });
      });
    } catch (error) {
      if (attempt < ATTEMPTS && hasCode(error, 'WRITE_CONFLICT')) return AGAIN;
      throw error;
    }
  });
}

const sizeOf = ({ data }: FileTask): number => Number(data.file.file_size_in_bytes);

async function rewrite(table: TableHandle, choose: FileChoice, writing: Writing): Promise<Compaction> {
  const { state, running, context } = writing;
  checkCanWriteFiles(state);
  const chosen = choose((await planFiles(currentView(state), ALWAYS)).tasks, state);
  const added = await Scratch.use(context.runtime, (scratch) => rewriteFiles(chosen, writing, scratch));

  const read = new Set(chosen.map(taskKey));
  let filesRemoved = 0;
  const change: Change = async (head) => {
    checkSameShape(state, head);
    const { tasks, deleteFiles } = await planFiles(currentView(head), ALWAYS);
    const rewritten = tasks.filter((task) => read.has(taskKey(task)));
    if (rewritten.length !== chosen.length)
      throw conflict(head.site, 'another writer changed files that were being compacted');
    const stillNeeded = new Set(tasks.flatMap((task) => (read.has(taskKey(task)) ? [] : task.deletes)));
    const removed = [
      ...rewritten.map(({ data }) => data),
      ...deleteFiles.filter((entry) => !stillNeeded.has(entry)),
    ];
    filesRemoved = removed.length;
    return removed.length > 0
      ? withNewSnapshot(head, { added, removed, operation: 'replace' }, running)
      : undefined;
  };
  await table.commit({ change }, running);
  // That snapshot's manifests still name the old specs. Once it has expired, their columns can go without a trace.
  if (chosen.some(({ data }) => hasFormerSource(data.specId, state)))
    await table.commit({ change: (head) => withEmptySnapshot(head, running) }, running);
  return { filesRemoved, filesAdded: added.length };
}

function hasFormerSource(specId: number, state: TableState): boolean {
  const sources = state.spec().fields.map(({ sourceId }) => sourceId);
  return state.spec(specId).fields.some(({ sourceId }) => !sources.includes(sourceId));
}

export function isSmall(task: FileTask, state: TableState): boolean {
  return sizeOf(task) < SMALL * state.property(TARGET_FILE_SIZE);
}

/** The choice of `CALL compact`, which is `full`, and of `maintain()`. */
export function dueFiles(full: boolean): FileChoice {
  return (tasks, state) => {
    const isStale = ({ data, deletes }: FileTask): boolean =>
      full
        ? data.specId !== state.spec().id || deletes.length > 0
        : deletes.length >= DUE_COUNT ||
          deletes.some(
            ({ file }) =>
              isDeletionVector(file) && file.record_count >= DUE_SHARE * Number(data.file.record_count),
          );

    return [...groupBy(tasks, ({ data }) => partitionOf(data)).values()].flatMap((partition) => {
      const candidates = partition.filter((task) => isStale(task) || isSmall(task, state));
      return candidates.length >= (full ? 2 : DUE_COUNT) || candidates.some(isStale) ? candidates : [];
    });
  };
}
