import { posix } from 'node:path';
import { sweepOrphans, type SweepRequest } from '../../commit/orphan-sweep.js';
import type { WriteNotice } from '../../commit/write-leases.js';
import { filesBelow } from '../../io/paths.js';
import { filesOf } from '../codec/manifest.js';
import type { TableView } from '../table-view.js';
import { commit, withWrite } from '../write/commit.js';
import { checkMayDeleteFiles, References } from './references.js';

const TEMPORARY = /^\..*\.tmp$/;

export async function removeOrphanFiles(view: TableView, request: SweepRequest): Promise<string[]> {
  await checkMayDeleteFiles(view);
  return sweepOrphans(view.metadata.site, request, view.context, {
    listCandidates: () => candidateFiles(view),
    deletesAtOnce: 8,
    commitNothing: (lapsed) => commitNothing(view, lapsed),
    async findNeeded() {
      // The lease keeps snapshots from expiring while they are read one by one.
      const used = await withWrite(view, () => usedPaths(view), 0);
      await view.metadata.guard.confirm();
      return (path) => used.has(path);
    },
  });
}

async function commitNothing(view: TableView, lapsed: readonly WriteNotice[]): Promise<void> {
  const { metadata } = view;
  const { schema } = await metadata.require();
  const id = schema.id + 1;
  if (lapsed.some(({ schemaId }) => schemaId === id))
    await metadata.schemas.publish({ ...schema, id, timeMillis: Date.now(), millrace: undefined });
  const newest = { ...view, layout: metadata.schemas.adopt((await metadata.require()).schema) };
  await withWrite(newest, (write) =>
    commit(newest, write, async () => ({ kind: 'COMPACT', added: [], removed: [] })),
  );
}

async function usedPaths({ metadata }: TableView): Promise<Set<string>> {
  const references = new References(metadata);
  await metadata.current();
  const snapshots = await metadata.snapshots.all();
  for (const [index, snapshot] of snapshots.entries()) {
    // Each snapshot has the files of the one before, and those that it adds.
    if (snapshots[index - 1]?.id !== snapshot.id - 1) await references.addSnapshot(snapshot);
    await references.addManifests(snapshot);
    await references.addFiles(filesOf(await metadata.manifests.changes(snapshot), 'add'));
  }
  await references.addTags();
  await metadata.notes.recover();
  return new Set([...references.paths, ...(await metadata.notes.statePaths())]);
}

/** Only the directories whose every file a snapshot accounts for. Elsewhere, only temporary files. */
async function candidateFiles({ metadata }: TableView): Promise<string[]> {
  const { fileSystem, location } = metadata.site;
  const accounted = [metadata.manifests.directory, metadata.notes.stateDirectory, `${location}/index`];
  const isAccounted = (directory: string): boolean =>
    accounted.includes(directory) || /^(\/[^/]*=[^/]*)*\/bucket-\d+$/.test(directory.slice(location.length));
  return (await filesBelow(fileSystem, location))
    .filter((path) => isAccounted(posix.dirname(path)) || TEMPORARY.test(posix.basename(path)))
    .sort();
}
