import {
  hasCode,
  MillraceError,
  NO_CHANGES,
  type Checkpoint,
  type Outcome,
  type Receipt,
  type StatementContext,
  type WriteCounts,
} from '@millrace/core';
import { commitVersion, type Draft } from '../../commit/commit-loop.js';
import { RunningWrite } from '../../commit/running-write.js';
import { alreadyApplied } from '../../table/receipt-files.js';
import type { TableSite } from '../../table/table-format.js';
import { TableGuard } from '../../table/table-guard.js';
import { nextTimestamp, type TableMetadata } from '../format/metadata.js';
import { DirectoryStore, holdsSameTable } from './directory-store.js';
import { JobPositions } from './job-positions.js';
import { PointerStore, type MetadataStore } from './metadata-store.js';
import { DELETE_OLD_METADATA, KEPT_METADATA_FILES } from './properties.js';
import { RunIds } from './run-ids.js';
import { ServiceStore } from './service-store.js';
import { TableState } from './table-state.js';

/** Gives the metadata that is to follow `head`, or undefined if nothing changes. It runs once for each attempt. */
export type Change = (
  head: TableState,
  running: RunningWrite,
) => Promise<TableMetadata | undefined> | TableMetadata | undefined;

export interface Commit {
  readonly change: Change;
  /** For a table that is being created: what stands for its head. */
  readonly initial?: TableState;
  /** Given by a statement that writes rows, even if it has none. */
  readonly counts?: WriteCounts;
  readonly receipt?: Receipt;
  readonly checkpoint?: Checkpoint;
}

/** A table across its versions: it loads the newest, and commits the next. */
export class TableHandle {
  readonly guard: TableGuard;
  readonly site: TableSite;
  private readonly store: MetadataStore;
  private running?: RunningWrite;
  private uuid?: string;

  constructor(plain: TableSite) {
    this.guard = new TableGuard(plain);
    const site = (this.site = this.guard.site);
    const { pointer } = site;
    if (!pointer) this.store = new DirectoryStore(site);
    else this.store = 'swap' in pointer ? new PointerStore(site, pointer) : new ServiceStore(pointer);
  }

  async load(): Promise<TableState | undefined> {
    const stored = await this.store.load();
    if (!stored) return undefined;
    const state = new TableState(this.site, stored.metadata, stored);
    const uuid = stored.metadata['table-uuid'];
    if (this.uuid !== undefined && uuid !== this.uuid) throw this.guard.lost();
    this.uuid = uuid;
    // A lease goes with its directory, and is quicker to read than metadata.
    if (state.paths.actual(stored.path).startsWith(`${this.site.location}/metadata/`))
      this.guard.watch(
        async (written) =>
          (await this.running?.isHeld()) === true || holdsSameTable(this.site, uuid, written),
      );
    return state;
  }

  async head(): Promise<TableState> {
    const head = await this.load();
    if (!head) throw new MillraceError('TABLE_NOT_FOUND', `The table ${this.site.label} no longer exists`);
    return head;
  }

  /** Holds back the expiry of `from`'s snapshot and all later ones, by time: version 1 has no sequence numbers. */
  async beginWrite(context: StatementContext, from?: TableState): Promise<RunningWrite> {
    if (from) checkWritable(from);
    const holds = from?.snapshot?.['timestamp-ms'] ?? Date.now();
    return (this.running = await RunningWrite.begin(this.guard, { holds }, context));
  }

  /** A commit that writes no data. */
  async change(
    context: StatementContext,
    change: Change,
    more: Omit<Commit, 'change'> = {},
  ): Promise<Outcome> {
    return (await this.beginWrite(context)).run((running) => this.commit({ change, ...more }, running));
  }

  /** The files that `running` made before this call, and those of the attempt that wins, are kept. */
  async commit(commit: Commit, running: RunningWrite): Promise<Outcome> {
    const { initial, counts = NO_CHANGES } = commit;
    const earlier = new Set(running.pending());
    const discard = (): Promise<void> =>
      running.discard(running.pending().filter((path) => !earlier.has(path)));
    const stored = await commitVersion<TableState>(running, commit, {
      readHead: async () => (initial ? ((await this.load()) ?? initial) : this.head()),
      findReceipt: (key, head) => new RunIds(head).find(key),
      findSequence: async (job, head) => new JobPositions(head).find(job)?.sequence,
      draft: async (head) => {
        if (initial && head.stored)
          throw new MillraceError('ALREADY_EXISTS', `The table ${this.site.label} already exists`);
        checkWritable(head);
        try {
          const next = await nextMetadata(head, commit, running);
          return next && { ...this.publication(head, next, running), discard };
        } catch (error) {
          // If a rival has replaced the head and expired its files, this is only a lost race.
          const isCorrupt = hasCode(error, 'CORRUPT_DATA');
          if (!isCorrupt || (await this.head()).stored?.path === head.stored?.path) throw error;
          return { publish: async () => false, discard };
        }
      },
    });
    return stored ? alreadyApplied(stored) : { status: 'applied', counts };
  }

  private publication(
    head: TableState,
    changed: TableMetadata,
    running: RunningWrite,
  ): Omit<Draft, 'discard'> {
    const previous = head.stored && {
      'timestamp-ms': head.metadata['last-updated-ms'],
      'metadata-file': head.paths.recorded(head.stored.path),
    };
    const log = previous ? [...head.metadata['metadata-log'], previous] : [];
    const settings = head.with(changed);
    const forgotten = log.splice(0, log.length - settings.property(KEPT_METADATA_FILES));
    const oldMetadata = (settings.property(DELETE_OLD_METADATA) ? forgotten : []).map((entry) =>
      head.paths.actual(entry['metadata-file']),
    );
    const oldStates = supersededStates(head, settings);
    // Iceberg's Java expects a commit that adds a snapshot to have that snapshot's time.
    const hasOwnTime = changed['snapshot-log'].at(-1) !== head.metadata['snapshot-log'].at(-1);
    const time = hasOwnTime ? changed['last-updated-ms'] : nextTimestamp(changed);
    const next = { ...changed, 'last-updated-ms': time, 'metadata-log': log };
    return {
      publish: () => this.store.commit(head.stored, next, () => running.confirm()),
      onPublished: async () => {
        // A new table in this directory would have metadata files of the same names.
        const isSameTable = oldMetadata.length > 0 && (await running.isHeld().catch(() => false));
        for (const path of [...(isSameTable ? oldMetadata : []), ...oldStates])
          if (head.paths.owns(path)) await this.site.fileSystem.delete(path).catch(() => undefined);
      },
    };
  }
}

/** The change, with the receipt and the job's position that commit with it. */
async function nextMetadata(
  head: TableState,
  { change, counts, receipt, checkpoint }: Commit,
  running: RunningWrite,
): Promise<TableMetadata | undefined> {
  const changed = await change(head, running);
  if (!changed && !receipt && !checkpoint) return undefined;
  let next = changed ?? head.metadata;
  const snapshot = next.snapshots[head.metadata.snapshots.length];
  if (receipt) {
    // No rollback undoes a change of schema, or the table's creation.
    const time = counts && head.stored && (snapshot?.['timestamp-ms'] ?? nextTimestamp(next));
    next = await new RunIds(head).withReceipt(next, { ...receipt, counts: counts ?? NO_CHANGES }, time);
  }
  const positions = new JobPositions(head);
  if (checkpoint) next = await positions.with(next, checkpoint, running);
  return snapshot ? positions.recorded(next) : next;
}

function supersededStates(before: TableState, after: TableState): string[] {
  const kept = new Set(new JobPositions(after).statePaths());
  return new JobPositions(before).statePaths().filter((path) => !kept.has(path));
}

export function checkWritable({ stored }: TableState): void {
  if (stored?.readOnly) throw new MillraceError('NOT_SUPPORTED', stored.readOnly);
}
