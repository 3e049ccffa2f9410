import { messageOf, type CommitRequest, type StoredReceipt } from '@millrace/core';
import { commitVersion } from '../../commit/commit-loop.js';
import { RunningWrite } from '../../commit/running-write.js';
import { alteredMeanwhile, conflict } from '../../table/table-guard.js';
import { rowsOf, type DataFile, type ManifestEntry } from '../codec/manifest.js';
import { noteProperties, type CommitNote } from '../metadata/commit-notes.js';
import type { CommitKind, Snapshot } from '../metadata/snapshots.js';
import type { TableView } from '../table-view.js';
import type { FileChanges } from './file-changes.js';
import { writeIndexManifest } from './index-writer.js';
import { ManifestWriter } from './manifest-writer.js';

export interface Proposal extends FileChanges {
  readonly kind: CommitKind;
  readonly note?: CommitNote;
}

/** Gives what is to follow `latest`, or nothing to commit. It throws if the work no longer fits the table. */
export type Propose = (latest: Snapshot | undefined) => Promise<Proposal | undefined>;

const BATCH_IDENTIFIER = 2n ** 63n - 1n;

/** A write that keeps expiry away from the newest snapshot, or from an older one, and from all after it. */
export async function beginWrite({ metadata, context }: TableView, holds?: number): Promise<RunningWrite> {
  return RunningWrite.begin(
    metadata.guard,
    { holds: holds ?? (await metadata.snapshots.latest())?.id ?? 0 },
    context,
  );
}

export async function withWrite<T>(
  view: TableView,
  work: (write: RunningWrite) => Promise<T>,
  holds?: number,
): Promise<T> {
  return (await beginWrite(view, holds)).run(work);
}

/** Publishes the next snapshot, unless there is nothing to propose, or the request's receipt is `stored` already. */
export async function commit(
  view: TableView,
  write: RunningWrite,
  propose: Propose,
  request: Omit<CommitRequest, 'accepted'> = {},
): Promise<{ readonly published?: Snapshot; readonly stored?: StoredReceipt }> {
  const { metadata, context } = view;
  const confirm = (): Promise<void> => write.confirm();
  let published: Snapshot | undefined;
  const stored = await commitVersion<Snapshot | undefined>(write, request, {
    async readHead() {
      const latest = await metadata.snapshots.latest();
      if (latest && latest.schemaId > view.layout.id) await checkSchema(view);
      return latest;
    },
    findReceipt: (key) => metadata.findReceipt(key),
    async findSequence(job) {
      await metadata.notes.recover();
      return (await metadata.notes.job(job))?.progress?.sequence;
    },
    async draft(latest) {
      const proposal = await propose(latest);
      if (!proposal) return undefined;
      const manifests = new ManifestWriter(view, write);
      const id = (latest?.id ?? 0) + 1;
      const snapshot = { ...(await draftSnapshot(view, manifests, latest, proposal, write)), id };
      await manifests.finish();
      if (proposal.note) await metadata.notes.pin(id);
      const [isNext] = await Promise.all([isUnexpired(view, latest), checkSchema(view), confirm()]);
      return {
        publish: async () => isNext && metadata.snapshots.publish(snapshot, { confirm }),
        discard: () => manifests.discard(),
        async onPublished() {
          published = snapshot;
          if (!proposal.note) return;
          await metadata.notes.archive(snapshot).catch((error: unknown) => {
            context.warn(
              `The commit succeeded, and the next writer will finish recording it: ${messageOf(error)}`,
            );
          });
        },
      };
    },
  });
  return { published, stored };
}

export async function draftSnapshot(
  view: TableView,
  manifests: ManifestWriter,
  latest: Snapshot | undefined,
  proposal: Proposal,
  write: RunningWrite,
): Promise<Omit<Snapshot, 'id'>> {
  const { metadata, layout } = view;
  const { kind, added, removed, changelog = [], note } = proposal;
  const entries = (kind: ManifestEntry['kind'], files: readonly DataFile[]): ManifestEntry[] =>
    files.map((file) => ({ kind, file }));
  try {
    const base = await manifests.list(await manifests.merge(await metadata.manifests.ofSnapshot(latest)));
    const delta = await manifests.list(
      await manifests.manifests([...entries('delete', removed), ...entries('add', added)]),
    );
    const log =
      changelog.length > 0
        ? await manifests.list(await manifests.manifests(entries('add', changelog)))
        : undefined;
    const rowsBefore = latest?.totalRecordCount ?? rowsOf(await metadata.manifests.liveFiles(latest));
    return {
      version: 3,
      schemaId: layout.id,
      baseManifestList: base.name,
      baseManifestListSize: base.size,
      deltaManifestList: delta.name,
      deltaManifestListSize: delta.size,
      changelogManifestList: log?.name,
      changelogManifestListSize: log?.size,
      indexManifest: await writeIndexManifest(view, manifests, latest, proposal),
      commitUser: write.id,
      commitIdentifier: BATCH_IDENTIFIER,
      commitKind: kind,
      // Time travel searches by it, so it must not go back with the clock.
      timeMillis: Math.max(Date.now(), latest?.timeMillis ?? 0),
      totalRecordCount: rowsBefore + rowsOf(added) - rowsOf(removed),
      deltaRecordCount: rowsOf(added) - rowsOf(removed),
      changelogRecordCount: rowsOf(changelog),
      watermark: latest?.watermark ?? undefined,
      nextRowId: latest?.nextRowId ?? undefined,
      properties: note && noteProperties(note),
    };
  } catch (error) {
    await manifests.discard();
    throw error;
  }
}

/** If `latest` has expired, so may the next id. Creating that again would succeed, and no reader would see it. */
async function isUnexpired(
  { metadata: { snapshots } }: TableView,
  latest: Snapshot | undefined,
): Promise<boolean> {
  return latest ? snapshots.exists(latest.id) : !(await snapshots.latest());
}

async function checkSchema(view: TableView): Promise<void> {
  const { schema } = view.layout;
  const latest = await view.metadata.schemas.latest();
  if (latest?.id === schema.id && latest.timeMillis === schema.timeMillis) return;
  throw latest ? alteredMeanwhile(view.layout) : conflict(view.layout, 'it was dropped or renamed meanwhile');
}
