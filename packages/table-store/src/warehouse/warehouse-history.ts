import { randomUUID } from 'node:crypto';
import { mapConcurrently, type History, type PastRun, type ReceiptKey } from '@millrace/core';
import { listSuffixes, type FileSystem } from '../io/file-system.js';
import { jsonFile } from '../io/json.js';
import { digest, readVersioned } from '../table/receipt-files.js';

const MOST_RUNS = 1000;
const PREFIX = 'run-';

/** A file for each of the latest SYNCs, named `run-END-KEY-STATE`, so that a listing is enough to find one or the oldest. */
export class WarehouseHistory implements History {
  constructor(
    private readonly fileSystem: FileSystem,
    private readonly directory: string,
  ) {}

  async record(run: PastRun): Promise<void> {
    const key = keyOf({ runId: run.runId ?? randomUUID(), step: run.step ?? 0 });
    const names = await this.names();
    const earlier = names.filter((name) => name.includes(key));
    if (earlier.some(isFinished)) return;
    const own = `${String(run.endedAt).padStart(15, '0')}-${key}-${run.unfinished ? 'started' : 'finished'}`;
    await this.fileSystem.replace(this.pathOf(own), jsonFile({ version: 1, run }), { durable: true });
    const oldest = names.filter((name) => !earlier.includes(name)).slice(MOST_RUNS - 1);
    await mapConcurrently(
      [...earlier, ...oldest].filter((name) => name !== own),
      16,
      (name) => this.fileSystem.delete(this.pathOf(name)),
    );
  }

  async find(receipt: ReceiptKey): Promise<PastRun | undefined> {
    const key = keyOf(receipt);
    const names = (await this.names()).filter((name) => name.includes(key));
    const name = names.find(isFinished) ?? names[0];
    return name === undefined ? undefined : this.read(name);
  }

  async list(): Promise<PastRun[]> {
    const runs = await mapConcurrently((await this.names()).filter(isFinished), 16, (name) =>
      this.read(name),
    );
    return runs.filter((run) => run !== undefined);
  }

  /** The newest is first. */
  private async names(): Promise<string[]> {
    const names = await listSuffixes(this.fileSystem, this.directory, PREFIX);
    return names
      .filter((name) => /-(started|finished)$/.test(name))
      .sort()
      .reverse();
  }

  private async read(name: string): Promise<PastRun | undefined> {
    return (await readVersioned<{ run: PastRun }>(this.fileSystem, this.pathOf(name)))?.run;
  }

  private pathOf(name: string): string {
    return `${this.directory}/${PREFIX}${name}`;
  }
}

const keyOf = ({ runId, step }: ReceiptKey): string => digest(JSON.stringify([runId, step]));
const isFinished = (name: string): boolean => name.endsWith('finished');
