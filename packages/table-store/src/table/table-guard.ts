import { hasCode, MillraceError } from '@millrace/core';
import type { FileSystem, WriteGuard } from '../io/file-system.js';
import { overriding } from '../io/overriding.js';
import type { TableSite } from './table-format.js';

/** Whether the directory still holds the same table. The check ignores `written`, a file that we have just put there. */
type IdentityCheck = (written?: string) => Promise<boolean>;

/** Lease files need no check: if one lands in another table's directory, its holder deletes it all the same. */
const LEASE = /\/_millrace\/running\/[^/]*$/;

export function conflict({ label }: Pick<TableSite, 'label'>, reason: string): MillraceError {
  return new MillraceError('WRITE_CONFLICT', `Nothing was written to ${label}, because ${reason}`, {
    retryable: true,
  });
}

export function alteredMeanwhile(site: Pick<TableSite, 'label'>): MillraceError {
  return conflict(site, 'it was altered or replaced meanwhile');
}

/** Whether a missing file could have caused the error. */
export function isFileFault(error: unknown): boolean {
  return hasCode(error, 'CORRUPT_DATA', 'IO_ERROR');
}

/**
 * Stops a statement from writing into another table than the one it opened. After a drop or a rename, a new table may
 * have the same directory, and the same names for its snapshots and schemas.
 */
export class TableGuard {
  /** The site, with a file system that leaves nothing in the directory once the table has left it. */
  readonly site: TableSite;
  private isSame?: IdentityCheck;

  constructor(private readonly plain: TableSite) {
    const { fileSystem } = plain;
    const within = (): WriteGuard => ({ within: this.isSame && plain.location });
    const guarded: Partial<FileSystem> = {
      create: (path, bytes) => this.conflictIfLost(fileSystem.create(path, bytes, within())),
      createFrom: (path, fill) => this.conflictIfLost(fileSystem.createFrom(path, fill, within())),
      copy: (from, to) => this.conflictIfLost(fileSystem.copy(from, to, within())),
      createIfAbsent: (path, bytes, own) =>
        this.writeChecked(path, bytes, { ...within(), ...own }, (guard) =>
          fileSystem.createIfAbsent(path, bytes, guard),
        ),
      replace: async (path, bytes, own) => {
        await this.writeChecked(path, bytes, { ...within(), ...own }, (guard) =>
          fileSystem.replace(path, bytes, guard).then(() => true),
        );
      },
    };
    this.site = { ...plain, fileSystem: overriding(fileSystem, guarded) };
  }

  /** Called once the table is known to exist. Until then the directory may be made. */
  watch(isSame: IdentityCheck): void {
    this.isSame = isSame;
  }

  async confirm(): Promise<void> {
    if (this.isSame && !(await this.isSame())) throw this.lost();
  }

  /** Reports a missing file as a conflict, and not as damage, if the table was dropped or renamed. */
  async conflictIfLost<T>(work: Promise<T>): Promise<T> {
    try {
      return await work;
    } catch (error) {
      if (isFileFault(error) && (await this.isSame?.().catch(() => true)) === false) throw this.lost();
      throw error;
    }
  }

  /** An object store cannot check and write in one step, so there the check comes after, and a stray file is deleted. */
  private async writeChecked(
    path: string,
    bytes: Uint8Array,
    guard: WriteGuard,
    write: (guard: WriteGuard) => Promise<boolean>,
  ): Promise<boolean> {
    if (LEASE.test(path)) return this.conflictIfLost(write(guard));
    let isConfirmed = false;
    const confirm = async (): Promise<void> => {
      await Promise.all([this.confirm(), guard.confirm?.()]);
      isConfirmed = true;
    };
    if (!(await this.conflictIfLost(write({ ...guard, confirm })))) return false;
    // The file is written by now, so an error in the check must not be reported as a failed write.
    if (isConfirmed || (await this.isSame?.(path).catch(() => true)) !== false) return true;
    await deleteIfUnchanged(this.plain.fileSystem, path, bytes);
    throw this.lost();
  }

  lost(): MillraceError {
    const message = `${this.plain.label} was dropped or renamed while this statement ran`;
    return new MillraceError('WRITE_CONFLICT', message, { retryable: true });
  }
}

/** Deletes a file that we wrote, unless it is someone else's by now. */
export async function deleteIfUnchanged(
  fileSystem: FileSystem,
  path: string,
  bytes: Uint8Array,
): Promise<void> {
  const found = await fileSystem.read(path);
  if (found && Buffer.compare(found, bytes) === 0) await fileSystem.delete(path);
}
