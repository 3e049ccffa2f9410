import {
  displayValue,
  mapConcurrently,
  MillraceError,
  throwIfCancelled,
  type Checkpoint,
  type KeptJob,
  type SchemaJobs,
  type StatementContext,
} from '@millrace/core';
import { corrupt, listNumbered, type FileSystem } from '../io/file-system.js';
import { jsonFile } from '../io/json.js';
import { digest, readVersioned } from '../table/receipt-files.js';
import { labelOf } from './warehouse.js';

const PREFIX = 'v-';
/** More than one, so that a listing which runs beside a store cannot miss them all. */
const KEPT_FILES = 3;

/** One with no `checkpoint` says that the job was removed. */
interface JobFile {
  readonly version: 1;
  readonly schema: string;
  readonly storedAt: number;
  readonly checkpoint?: Omit<Checkpoint, 'state'> & { readonly state?: string };
}

/**
 * A directory of numbered files for each job, of which the highest counts. That one is never deleted, not even with its
 * job or its schema, so no number is ever the highest twice.
 */
export class WarehouseJobs implements SchemaJobs {
  private readonly root: string;

  constructor(
    private readonly fileSystem: FileSystem,
    warehouse: string,
  ) {
    this.root = `${warehouse}/.millrace/jobs`;
  }

  async list(schema: string, context: StatementContext): Promise<Checkpoint[]> {
    return (await this.all(context))
      .flatMap(({ target, checkpoint }) => (target.schema === schema ? checkpoint : []))
      .sort((left, right) => (left.job < right.job ? -1 : 1));
  }

  async read(schema: string, job: string, context: StatementContext): Promise<Checkpoint | undefined> {
    return checkpointOf((await this.latest(this.directoryOf(schema, job), context)).file);
  }

  async store(schema: string, checkpoint: Checkpoint, context: StatementContext): Promise<void> {
    const { job, sequence, source, position, state } = checkpoint;
    const directory = this.directoryOf(schema, job);
    const { number, file } = await this.latest(directory, context);
    const stored = { job, sequence, source, position, state: state && Buffer.from(state).toString('base64') };
    const follows = (file?.checkpoint?.sequence ?? 0) === sequence - 1;
    if (follows && (await this.append(directory, number + 1, schema, stored))) return;
    throw new MillraceError(
      'POSITION_CONFLICT',
      `The position of the job ${displayValue(job)} in ${labelOf({ schema }, context)} is not the one ` +
        'that this run started from. Another copy of the job is running, or its position was reset',
    );
  }

  async remove(schema: string, job: string, context: StatementContext): Promise<boolean> {
    const directory = this.directoryOf(schema, job);
    for (let wasKnown = false; ; wasKnown = true) {
      const { number, file } = await this.latest(directory, context);
      if (!file?.checkpoint) return wasKnown;
      if (await this.append(directory, number + 1, schema)) return true;
    }
  }

  async all(context: StatementContext): Promise<KeptJob[]> {
    const directories = (await this.fileSystem.list(this.root)).filter(({ isDirectory }) => isDirectory);
    const found = await mapConcurrently(directories, 8, ({ name }) =>
      this.latest(`${this.root}/${name}`, context),
    );
    return found.flatMap(({ file }) => {
      const checkpoint = checkpointOf(file);
      if (!checkpoint) return [];
      const { schema, storedAt } = file!;
      return {
        target: { schema },
        checkpoint: { ...checkpoint, committedAt: storedAt },
        remove: () => this.remove(schema, checkpoint.job, context),
      };
    });
  }

  private async latest(
    directory: string,
    { signal }: StatementContext,
  ): Promise<{ number: number; file?: JobFile }> {
    for (let missed: number | undefined; ;) {
      throwIfCancelled(signal);
      const number = (await listNumbered(this.fileSystem, directory, PREFIX)).at(-1);
      if (number === undefined) return { number: 0 };
      const path = `${directory}/${PREFIX}${number}`;
      const file = await readVersioned<JobFile>(this.fileSystem, path);
      if (file) return { number, file };
      if (missed === number) throw corrupt(path, 'is listed, but cannot be read');
      missed = number;
    }
  }

  /** Says whether the file is now the highest. */
  private async append(
    directory: string,
    number: number,
    schema: string,
    checkpoint?: JobFile['checkpoint'],
  ): Promise<boolean> {
    const { fileSystem } = this;
    const pathOf = (each: number): string => `${directory}/${PREFIX}${each}`;
    const file: JobFile = { version: 1, schema, storedAt: Date.now(), checkpoint };
    if (!(await fileSystem.createIfAbsent(pathOf(number), jsonFile(file)))) return false;
    // A writer that has stalled finds its number free again, once later writers have deleted that file.
    const numbers = await listNumbered(fileSystem, directory, PREFIX);
    const old = numbers.slice(0, checkpoint ? -KEPT_FILES : -1);
    await Promise.allSettled(old.map((each) => fileSystem.delete(pathOf(each))));
    return numbers.at(-1) === number;
  }

  private directoryOf(schema: string, job: string): string {
    return `${this.root}/${digest(JSON.stringify([schema, job]))}`;
  }
}

function checkpointOf(file: JobFile | undefined): Checkpoint | undefined {
  if (!file?.checkpoint) return undefined;
  const { state, ...rest } = file.checkpoint;
  return state === undefined ? rest : { ...rest, state: new Uint8Array(Buffer.from(state, 'base64')) };
}
