import { createHash, randomUUID } from 'node:crypto';
import { link, mkdir, readdir, rm, stat, utimes } from 'node:fs/promises';
import { join } from 'node:path';
import { mapConcurrently, toMillraceError } from '@millrace/core';

const KEPT = /^[\da-f]{64}$/;
const IN_USE = /^in-use-(\d+)-/;
/** After this long, a file that is in use is taken for one that a killed process left. */
const ABANDONED = 86_400_000;

/**
 * Local copies of immutable objects, shared by all of a user's processes. A reader gets a hard link of its own,
 * so that eviction needs no lock and never takes a file from a running query.
 */
export class DiskCache {
  /** What the directory held when it was last counted, and what this process has added since. */
  private bytes = Infinity;
  private trimming: Promise<unknown> = Promise.resolve();
  private readonly directory: string;

  constructor(
    parent: string,
    private readonly capacity: number,
  ) {
    this.directory = join(parent, 'v1');
  }

  /** A name for the caller's own use, which it removes when it is done. */
  async newPath(): Promise<string> {
    await mkdir(this.directory, { recursive: true, mode: 0o700 }).catch((error: unknown) => {
      throw toMillraceError(
        error,
        'IO_ERROR',
        "Cannot make the cache. Name another place in 'fs.cache.directory'",
      );
    });
    return join(this.directory, `in-use-${Date.now()}-${randomUUID()}`);
  }

  /** Puts the copy of `key` at `path`, and says whether there was one. One of another size is dropped. */
  async lend(key: string, path: string, size: number | undefined): Promise<boolean> {
    const kept = this.pathOf(key);
    if (
      !(await link(kept, path).then(
        () => true,
        () => false,
      ))
    )
      return false;
    if (size !== undefined && (await stat(path)).size !== size) {
      await Promise.all([kept, path].map((each) => rm(each, { force: true })));
      return false;
    }
    await utimes(path, new Date(), new Date());
    return true;
  }

  /** `path` came from `newPath`, and is complete. A failure costs only a later download. */
  async keep(key: string, path: string): Promise<void> {
    try {
      const { size } = await stat(path);
      if (size > this.capacity) return;
      await link(path, this.pathOf(key));
      this.bytes += size;
    } catch {
      return;
    }
    await (this.trimming = this.trimming.then(() => this.trim()).catch(() => undefined));
  }

  async forget(key: string): Promise<void> {
    await rm(this.pathOf(key), { force: true }).catch(() => undefined);
  }

  /** It makes some room beyond what is needed, so that not every new file costs a count. */
  private async trim(): Promise<void> {
    if (this.bytes <= this.capacity) return;
    const found = await mapConcurrently(await readdir(this.directory), 8, async (name) => {
      const path = join(this.directory, name);
      if (Date.now() - Number(IN_USE.exec(name)?.[1]) > ABANDONED) await rm(path, { force: true });
      const status = KEPT.test(name) && (await stat(path).catch(() => undefined));
      return status ? [{ path, size: status.size, used: status.mtimeMs }] : [];
    });
    const files = found.flat().sort((left, right) => left.used - right.used);
    this.bytes = files.reduce((sum, { size }) => sum + size, 0);
    if (this.bytes <= this.capacity) return;
    for (const { path, size } of files) {
      if (this.bytes <= this.capacity * 0.9) break;
      await rm(path, { force: true });
      this.bytes -= size;
    }
  }

  private pathOf(key: string): string {
    return join(this.directory, createHash('sha256').update(key).digest('hex'));
  }
}
