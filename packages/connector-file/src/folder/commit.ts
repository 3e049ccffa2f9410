import {
  AGAIN,
  hasCode,
  withBackoff,
  mapConcurrently,
  messageOf,
  type StatementContext,
} from '@millrace/core';
import { writeConflict } from '@millrace/duckdb';
import type { SourceFile } from '../format.js';
import { childOf, nameWithin } from '../io/paths.js';
import { MISSING, type FileStore } from '../store/file-store.js';
import { FILES_AT_ONCE } from '../union.js';
import { manifestIn, writeManifest, type Manifest, type StoredManifest } from '../manifest.js';

/** No upload takes longer, in milliseconds. */
const LONGEST_WRITE = 86_400_000;

/** How long the others wait for a writer that has died, in milliseconds. */
const LEASE = 30_000;

/** A lease only keeps rivals from shutting each other out for ever. Nothing is lost if a clock is wrong. */
function isLeased({ leasedUntil = 0 }: Manifest): boolean {
  const left = leasedUntil - Date.now();
  return left > 0 && left < 2 * LEASE;
}

export function waitForTurn(folder: SourceFile, store: FileStore, context: StatementContext): Promise<void> {
  return withBackoff<void>({ signal: context.signal }, async () =>
    !store.hasLocks && isLeased(await manifestIn(folder, store, context)) ? AGAIN : undefined,
  );
}

function isRecent(name: string): boolean {
  return Date.now() - Number(/-(\d{13})-[^/]*$/.exec(name)?.[1]) < LONGEST_WRITE;
}

export interface NewFile {
  /** Below the folder. It has the time of its write between hyphens, and no other write uses it. */
  readonly name: string;
  readonly write: (localPath: string) => Promise<void>;
}

export interface FolderChange extends Omit<Manifest, 'excluded' | 'leasedUntil'> {
  readonly added: readonly NewFile[];
  readonly retired: readonly SourceFile[];
}

/**
 * Adds and removes files so that Millrace's readers see all of the change or none, also after a crash. The manifest
 * first excludes the new files, and once they are all there, the old ones in their place. A bucket has no lock, so a
 * rival may replace the manifest in between, and the second swap then fails.
 */
export async function commitFiles(
  folder: SourceFile,
  before: StoredManifest = { excluded: [], fileVersion: MISSING },
  { added, retired, ...table }: FolderChange,
  store: FileStore,
  context: StatementContext,
): Promise<void> {
  const fileOf = (name: string): SourceFile => childOf(folder, name);
  const names = added.map(({ name }) => name);
  for (const name of [...before.excluded, ...names]) await context.checkPath?.(fileOf(name).path);
  const removeAll = (some: readonly string[]): Promise<unknown> =>
    mapConcurrently(some, FILES_AT_ONCE, (name) => store.remove(fileOf(name), folder));
  const swap = async (manifest: Manifest, version: string): Promise<string> => {
    await writeManifest(folder, manifest, version, store, context);
    const stored = await manifestIn(folder, store, context);
    if (stored.excluded.join() !== manifest.excluded.join()) throw writeConflict(folder.label);
    return stored.fileVersion;
  };

  if (!store.hasLocks && isLeased(before)) throw writeConflict(folder.label);
  const pending = { ...before, excluded: [...before.excluded, ...names], leasedUntil: undefined };
  const lease = (version: string): Promise<string> =>
    swap({ ...pending, leasedUntil: store.hasLocks ? undefined : Date.now() + LEASE }, version);
  let begun = lease(before.fileVersion);
  await begun;
  const renew = (): void => void (begun = begun.then(lease)).catch(() => undefined);
  const renewing = store.hasLocks ? undefined : setInterval(renew, LEASE / 3);
  const outstanding: string[] = [];
  try {
    // A rival in a bucket may yet upload a file that is not there now, so its name stays excluded.
    for (const name of store.hasLocks ? [] : before.excluded.filter(isRecent))
      if (!(await store.stat(fileOf(name)))) outstanding.push(name);
    await removeAll(before.excluded);
    await mapConcurrently(added, FILES_AT_ONCE, (file) =>
      store.replace(fileOf(file.name), MISSING, file.write, context),
    );
    clearInterval(renewing);
    await begun;
  } catch (error) {
    clearInterval(renewing);
    await removeAll(names).catch(() => undefined);
    await begun.then((version) => swap(pending, version)).catch(() => undefined);
    throw error;
  }

  const old = retired.map((file) => nameWithin(folder, file));
  const committed = { ...table, excluded: [...outstanding, ...old] };
  await writeManifest(folder, committed, await begun, store, context).catch(async (error: unknown) => {
    if (hasCode(error, 'WRITE_CONFLICT')) await removeAll(names).catch(() => undefined);
    throw error;
  });
  if (old.length === 0) return;

  // The write has committed, so nothing may fail it now. The next one removes what is left.
  await (async () => {
    await removeAll(old);
    const { fileVersion, ...stored } = await manifestIn(folder, store, context);
    if (stored.excluded.join() === committed.excluded.join())
      await writeManifest(folder, { ...stored, excluded: outstanding }, fileVersion, store, context);
  })().catch((error: unknown) => {
    context.warn(
      `The files that ${folder.label} had before are not all removed, so other programs may still read them: ${messageOf(error)}`,
    );
  });
}
