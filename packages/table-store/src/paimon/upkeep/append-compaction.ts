import type { RunningWrite } from '../../commit/running-write.js';
import { Scratch } from '../../data/scratch.js';
import { bytesOf, type DataFile } from '../codec/manifest.js';
import { areAlike, readNumberedFiles } from '../read/file-records.js';
import { OPTIONS } from '../schema/options.js';
import type { TableView } from '../table-view.js';
import type { FileChanges } from '../write/file-changes.js';
import { writeDataFiles } from '../write/file-writer.js';
import { isWorthPurging, LARGE_ENOUGH } from './keyed-compaction.js';
import type { Bucket } from './lookup.js';

/** Joins neighbouring small files, so that the rows keep their order, and purges the rows that vectors mask. */
export async function compactAppendBucket(
  view: TableView,
  write: RunningWrite,
  { files, deletions }: Bucket,
  { full }: { readonly full: boolean },
): Promise<FileChanges> {
  const { layout } = view;
  const stretches: DataFile[][] = [[]];
  for (const file of files.toSorted((left, right) => Number(left.minSequence - right.minSequence))) {
    if (file.size < LARGE_ENOUGH * layout.targetFileSize) stretches.at(-1)!.push(file);
    else stretches.push([]);
  }
  const least = full ? 2 : layout.options.get(OPTIONS.minFileCount);
  const groups = stretches
    .map((stretch) => (full ? stretch : ofSimilarSize(stretch)))
    .filter((group) => group.length >= least);
  const joined = new Set(groups.flat());
  for (const file of files)
    if (!joined.has(file) && isWorthPurging(file, deletions, full)) groups.push([file]);
  const added: DataFile[] = [];
  for (const group of groups) {
    // Files of one schema and format are read in order as they are.
    const mixed = !areAlike(group, layout) || group.some((file) => deletions.has(file));
    const written = await Scratch.use(view.context.runtime, async (scratch) =>
      writeDataFiles(view, write, {
        rows: await readNumberedFiles(view, group, layout.fields, scratch, deletions),
        orderBy: mixed ? ['file', 'pos'] : [],
        place: group[0],
        purpose: 'rewrite',
        firstSequence: group[0]!.minSequence,
        expectedSize: bytesOf(group),
      }),
    );
    added.push(...written);
  }
  return { added, removed: groups.flat() };
}

/** Leaves out the oldest files while one outweighs all that follow, or each small write would copy it again. */
function ofSimilarSize(files: readonly DataFile[]): readonly DataFile[] {
  let rest = bytesOf(files);
  const first = files.findIndex((file) => file.size <= (rest -= file.size));
  return first < 0 ? [] : files.slice(first);
}
