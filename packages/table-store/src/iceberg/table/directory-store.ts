import { MillraceError, withRetries } from '@millrace/core';
import { corrupt, readRequired } from '../../io/file-system.js';
import type { TableSite } from '../../table/table-format.js';
import { isFileFault, deleteIfUnchanged } from '../../table/table-guard.js';
import { decodeMetadata, encodeMetadata } from '../format/metadata-json.js';
import type { TableMetadata } from '../format/metadata.js';
import { decodeCached, versionOf, type MetadataStore, type StoredMetadata } from './metadata-store.js';

const SUFFIXES = ['.metadata.json', '.gz.metadata.json', '.metadata.json.gz'];
const LOAD_ATTEMPTS = 3;

/** The newest first, and last those whose names have no number. */
async function metadataFiles({ fileSystem, location }: TableSite): Promise<string[]> {
  return (await fileSystem.list(`${location}/metadata`))
    .map(({ name }) => name)
    .filter((name) => SUFFIXES.some((suffix) => name.endsWith(suffix)))
    .sort((left, right) => versionOf(right) - versionOf(left));
}

/** Whether the newest metadata file, but for `except`, is that of the table with this UUID. */
export async function holdsSameTable(
  site: TableSite,
  uuid: string | undefined,
  except?: string,
): Promise<boolean> {
  for (const name of await metadataFiles(site)) {
    const path = `${site.location}/metadata/${name}`;
    const bytes = path === except ? undefined : await site.fileSystem.read(path);
    if (bytes) return uuid === undefined || decodeMetadata(bytes, path)['table-uuid'] === uuid;
  }
  return false;
}

/**
 * Iceberg's file-system catalog: the current file is the highest `metadata/v<N>.metadata.json`, and creating
 * the next one is the commit. `version-hint.text` only saves listing the directory.
 */
export class DirectoryStore implements MetadataStore {
  private readonly directory: string;
  private readonly hintPath: string;

  constructor(private readonly site: TableSite) {
    this.directory = `${site.location}/metadata`;
    this.hintPath = `${this.directory}/version-hint.text`;
  }

  async load(): Promise<StoredMetadata | undefined> {
    const { fileSystem } = this.site;
    const read = async (): Promise<StoredMetadata | undefined> => {
      const hint = Buffer.from((await fileSystem.read(this.hintPath)) ?? [])
        .toString()
        .trim();
      const hinted = /^\d{1,15}$/.test(hint) ? await this.newestFrom(Number(hint)) : undefined;
      const found = hinted === undefined ? await this.listed(hint) : { path: hinted };
      return (
        found && {
          ...found,
          metadata: decodeCached(this.site, await readRequired(fileSystem, found), found.path),
        }
      );
    };
    // The table may have been dropped, or created again, between two of those steps.
    return withRetries(
      { initial: 5 },
      read,
      (error, attempt) => attempt < LOAD_ATTEMPTS && isFileFault(error),
    );
  }

  async commit(
    base: StoredMetadata | undefined,
    metadata: TableMetadata,
    confirm: () => Promise<void>,
  ): Promise<boolean> {
    const { fileSystem, label } = this.site;
    const version = base ? versionOf(base.path) + 1 : 1;
    const [path, bytes] = [`${this.directory}/v${version}${SUFFIXES[0]}`, encodeMetadata(metadata)];
    // Old files are deleted oldest first, so while the base is there a free number was never taken.
    const hasBase = async (): Promise<boolean> => !base || (await fileSystem.stat(base.path)) !== undefined;
    const isFree = async (): Promise<boolean> => !(await (base ? this.pathOf(version) : this.listed('')));
    const [follows, free] = await Promise.all([hasBase(), isFree(), confirm()]);
    if (!follows || !free || !(await fileSystem.createIfAbsent(path, bytes, { confirm }))) return false;
    if (!(await hasBase().catch(() => true)) && (await this.isOvertaken(version).catch(() => true))) {
      await deleteIfUnchanged(fileSystem, path, bytes).catch(() => undefined);
      throw new MillraceError(
        'COMMIT_OUTCOME_UNKNOWN',
        `${label} lost its metadata while ${path} was being committed`,
      );
    }
    await this.writeHint(version).catch(() => undefined);
    return true;
  }

  private async isOvertaken(version: number): Promise<boolean> {
    const [newest = ''] = await metadataFiles(this.site);
    return versionOf(newest) > version && (await this.pathOf(version)) !== undefined;
  }

  /** pyiceberg trusts the hint and does not trim it. So it has no newline, and a slow writer mends its own. */
  private async writeHint(committed: number): Promise<void> {
    // Hadoop keeps a checksum beside each local file, and would find the new hint damaged.
    await this.site.fileSystem.delete(`${this.directory}/.version-hint.text.crc`);
    let version = committed;
    do await this.site.fileSystem.replace(this.hintPath, Buffer.from(String(version)));
    while (await this.pathOf(++version));
  }

  private async pathOf(version: number): Promise<string | undefined> {
    for (const path of SUFFIXES.map((suffix) => `${this.directory}/v${version}${suffix}`)) {
      if (await this.site.fileSystem.stat(path)) return path;
    }
    return undefined;
  }

  private async newestFrom(version: number): Promise<string | undefined> {
    let newest: string | undefined;
    for (let path; (path = await this.pathOf(version)); version++) newest = path;
    return newest;
  }

  private async listed(hint: string): Promise<Omit<StoredMetadata, 'metadata'> | undefined> {
    const names = await metadataFiles(this.site);
    const own = names.find((name) => name.startsWith('v') && versionOf(name) >= 0);
    if (own !== undefined) {
      if (/^\d+$/.test(hint) && Number(hint) === versionOf(own) + 1 && !(await this.pathOf(Number(hint)))) {
        throw corrupt(
          `${this.directory}/v${hint}${SUFFIXES[0]}`,
          'is missing, though version-hint.text names it',
        );
      }
      return { path: `${this.directory}/${own}` };
    }
    const [newest, rival] = names;
    if (newest === undefined) return undefined;

    const named = names.find((name) => [hint, hint + SUFFIXES[0]].includes(name));
    if (!named && versionOf(newest) < 0) {
      throw new MillraceError(
        'NOT_SUPPORTED',
        `${this.site.label} has the metadata file ${newest}, whose name does not say which version it is. ` +
          'Open the table through its catalog, or put the name of its current file into metadata/version-hint.text',
      );
    }
    const reason = `${this.site.label} belongs to a catalog that records its current metadata file`;
    if (!named && rival && versionOf(rival) === versionOf(newest)) {
      throw new MillraceError(
        'NOT_SUPPORTED',
        `${reason}, and that may be ${newest} or ${rival}. Open it through its catalog`,
      );
    }
    return {
      path: `${this.directory}/${named ?? newest}`,
      readOnly: `${reason}. From its directory alone it is read as of ${named ?? newest}, and cannot be changed`,
    };
  }
}
