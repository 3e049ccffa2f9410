import { crc32 } from 'node:zlib';
import type { Checkpoint, ReceiptKey } from '@millrace/core';
import type { RunningWrite } from '../../commit/running-write.js';
import { checkContent } from '../../io/checksums.js';
import { listNumbered, readRequired } from '../../io/file-system.js';
import { jsonFile, parseJson } from '../../io/json.js';
import {
  checkVersion,
  digest,
  readVersioned,
  ReceiptFiles,
  type KeptReceipt,
} from '../../table/receipt-files.js';
import type { TableSite } from '../../table/table-format.js';
import { checkFileName } from '../codec/manifest.js';
import type { Consumers } from './consumers.js';
import type { Snapshot, Snapshots } from './snapshots.js';

/** What a snapshot of ours says beside its rows, in its property `millrace.commit`. */
export interface CommitNote {
  readonly receipt?: KeptReceipt;
  readonly jobs?: readonly JobRecord[];
  /** The commit undoes all those after this snapshot, so their run ids may be used again. */
  readonly rollsBackTo?: number;
}

export interface JobRecord {
  readonly job: string;
  /** Absent when the job was reset. */
  readonly progress?: Omit<Checkpoint, 'job' | 'state'> & {
    readonly state?: { readonly name: string; readonly size: number; readonly crc32?: number };
  };
}

const NOTE = 'millrace.commit';
const PIN = 'millrace-commit-';

export function noteProperties(note: CommitNote): Snapshot['properties'] {
  return { [NOTE]: JSON.stringify({ version: 1, ...note }) };
}

/**
 * Run ids and job positions. They commit as a note in the snapshot that has the rows. Any Paimon engine may expire that
 * snapshot, so the writer first pins it with a consumer file, then copies the note to `_millrace`, and then unpins it.
 * If the writer stops half way, whoever finds the pin finishes those steps.
 */
export class CommitNotes {
  private readonly directory: string;
  private readonly receiptFiles: ReceiptFiles<KeptReceipt & { readonly snapshot: number }>;

  constructor(
    private readonly site: TableSite,
    private readonly snapshots: Snapshots,
    private readonly consumers: Consumers,
  ) {
    this.directory = `${site.location}/_millrace`;
    this.receiptFiles = new ReceiptFiles(site.fileSystem, `${this.directory}/receipts`);
  }

  /** Writers that race for one id share its pin, which delays no expiry until a snapshot has that id. */
  pin(snapshotId: number): Promise<void> {
    return this.consumers.hold(`${PIN}${snapshotId}`, snapshotId);
  }

  static isPin(consumerId: string): boolean {
    return consumerId.startsWith(PIN);
  }

  /** After this, these files have every commit that was made before the call. */
  async recover(): Promise<void> {
    const pinned = (await this.consumers.ids())
      .filter((id) => CommitNotes.isPin(id))
      .map((id) => Number(id.slice(PIN.length)));
    if (pinned.length === 0) return;
    const latest = (await this.snapshots.latest())?.id ?? 0;
    for (const id of pinned.filter((id) => id <= latest).sort((left, right) => left - right)) {
      const snapshot = await this.snapshots.find(id);
      await (snapshot ? this.archive(snapshot) : this.consumers.delete(`${PIN}${id}`));
    }
  }

  /** Copies a snapshot's note to files of its own, and unpins the snapshot. */
  async archive(snapshot: Snapshot): Promise<void> {
    const text = snapshot.properties?.[NOTE];
    const note = parseJson(text ?? '{"version": 1}') as CommitNote & { version: number };
    checkVersion(note, this.snapshots.pathOf(snapshot.id));
    if (note.receipt) await this.receiptFiles.add({ ...note.receipt, snapshot: snapshot.id });
    for (const record of note.jobs ?? []) {
      const path = `${this.jobDirectory(record.job)}/at-${snapshot.id}`;
      await this.site.fileSystem.createIfAbsent(path, jsonFile({ version: 1, ...record }));
    }
    if (note.rollsBackTo !== undefined) {
      for (const receipt of await this.receiptFiles.list()) {
        if (receipt.snapshot > note.rollsBackTo && receipt.snapshot < snapshot.id)
          await this.receiptFiles.delete(receipt);
      }
    }
    await this.consumers.delete(`${PIN}${snapshot.id}`);
  }

  findReceipt(key: ReceiptKey): Promise<KeptReceipt | undefined> {
    return this.receiptFiles.find(key);
  }

  receipts(): Promise<KeptReceipt[]> {
    return this.receiptFiles.list();
  }

  /** The job's newest record, or its newest as of a snapshot. */
  async job(job: string, asOf = Infinity): Promise<JobRecord | undefined> {
    return this.newest(this.jobDirectory(job), asOf);
  }

  async jobs(): Promise<JobRecord[]> {
    const records = await Promise.all(
      (await this.jobDirectories()).map((directory) => this.newest(directory, Infinity)),
    );
    return records.filter((record) => record !== undefined);
  }

  /** The snapshots at which the job's kept records were committed, ascending. */
  history(job: string): Promise<number[]> {
    return listNumbered(this.site.fileSystem, this.jobDirectory(job), 'at-');
  }

  /** Stores the checkpoint's state, and gives the record that a commit's note is to carry. */
  async prepare({ job, state, ...progress }: Checkpoint, write: RunningWrite): Promise<JobRecord> {
    if (!state) return { job, progress };
    const path = write.newPath(this.stateDirectory, 'state-');
    await this.site.fileSystem.create(path, state);
    return {
      job,
      progress: {
        ...progress,
        state: { name: path.slice(this.stateDirectory.length + 1), size: state.length, crc32: crc32(state) },
      },
    };
  }

  async load({ job, progress }: JobRecord): Promise<Checkpoint | undefined> {
    if (!progress) return undefined;
    const { state, ...rest } = progress;
    if (!state) return { job, ...rest };
    const path = `${this.stateDirectory}/${state.name}`;
    const bytes = await readRequired(this.site.fileSystem, { path });
    checkContent({ ...state, path }, bytes);
    return { job, ...rest, state: new Uint8Array(bytes) };
  }

  get stateDirectory(): string {
    return `${this.directory}/state`;
  }

  async statePaths(): Promise<string[]> {
    const paths: string[] = [];
    for (const directory of await this.jobDirectories()) {
      for (const id of await listNumbered(this.site.fileSystem, directory, 'at-')) {
        const state = (await this.read(`${directory}/at-${id}`))?.progress?.state;
        if (state) paths.push(`${this.stateDirectory}/${state.name}`);
      }
    }
    return paths;
  }

  /** Drops the job records that no rollback to this snapshot, to a later one or to a tagged one could restore. */
  async expire(earliest: number, tagged: readonly number[]): Promise<void> {
    const { fileSystem } = this.site;
    for (const directory of await this.jobDirectories()) {
      const older = (await listNumbered(fileSystem, directory, 'at-')).filter((id) => id <= earliest);
      // For a tag from before the job began, its first record shows that it had no position then.
      const kept = new Set(tagged.map((tag) => older.findLast((id) => id <= tag) ?? older[0]));
      for (const id of older.slice(0, -1).filter((id) => !kept.has(id))) {
        const state = (await this.read(`${directory}/at-${id}`))?.progress?.state;
        await fileSystem.delete(`${directory}/at-${id}`);
        if (state) await fileSystem.delete(`${this.stateDirectory}/${state.name}`);
      }
    }
  }

  private async newest(directory: string, asOf: number): Promise<JobRecord | undefined> {
    const id = (await listNumbered(this.site.fileSystem, directory, 'at-')).findLast((id) => id <= asOf);
    // A record that has just expired was followed by a newer one.
    return id === undefined
      ? undefined
      : ((await this.read(`${directory}/at-${id}`)) ?? this.newest(directory, asOf));
  }

  private async read(path: string): Promise<JobRecord | undefined> {
    const record = await readVersioned<JobRecord>(this.site.fileSystem, path);
    if (record?.progress?.state) checkFileName(record.progress.state.name, path);
    return record;
  }

  private async jobDirectories(): Promise<string[]> {
    const entries = await this.site.fileSystem.list(`${this.directory}/jobs`);
    return entries
      .filter(({ isDirectory }) => isDirectory)
      .map(({ name }) => `${this.directory}/jobs/${name}`);
  }

  private jobDirectory(job: string): string {
    return `${this.directory}/jobs/${digest(job)}`;
  }
}
