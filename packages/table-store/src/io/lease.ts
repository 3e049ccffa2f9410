import { readlinkSync } from 'node:fs';
import { hostname } from 'node:os';
import type { FileSystem } from './file-system.js';

const RENEWAL = 2000;

interface LeaseFile<Content> {
  readonly version: 1;
  readonly machine: string;
  readonly pid: number;
  readonly renewed: number;
  readonly content: Content;
}

/** A file that says "this process is still at work". No commit relies on one for being correct. */
export class Lease {
  private renewing: Promise<unknown> = Promise.resolve();
  private readonly timer: NodeJS.Timeout;

  private constructor(
    private readonly fileSystem: FileSystem,
    private readonly path: string,
    content: unknown,
  ) {
    this.timer = setInterval(() => {
      this.renewing = this.renewing
        .then(() => fileSystem.replace(path, encode(content)))
        .catch(() => undefined);
    }, RENEWAL).unref();
  }

  /** For a path that nobody else uses. */
  static async take(fileSystem: FileSystem, path: string, content: unknown): Promise<Lease> {
    await fileSystem.replace(path, encode(content));
    return new Lease(fileSystem, path, content);
  }

  /** Gives undefined if the path is taken. */
  static async contest(fileSystem: FileSystem, path: string): Promise<Lease | undefined> {
    return (await fileSystem.createIfAbsent(path, encode(null)))
      ? new Lease(fileSystem, path, null)
      : undefined;
  }

  /** What a live lease holds. One whose process has died, or was silent for `patience` ms, is deleted. */
  static async read<Content>(
    fileSystem: FileSystem,
    path: string,
    patience: number,
  ): Promise<{ readonly content: Content } | undefined> {
    const bytes = await fileSystem.read(path);
    if (!bytes) return undefined;
    const lease = decode<Content>(bytes);
    if (lease && Date.now() - lease.renewed < patience && mayBeRunning(lease)) return lease;
    await fileSystem.delete(path);
    return undefined;
  }

  async release(): Promise<void> {
    clearInterval(this.timer);
    await this.renewing;
    await this.fileSystem.delete(this.path).catch(() => undefined);
  }
}

function encode(content: unknown): Uint8Array {
  const lease: LeaseFile<unknown> = {
    version: 1,
    machine: machine(),
    pid: process.pid,
    renewed: Date.now(),
    content,
  };
  return Buffer.from(JSON.stringify(lease));
}

function decode<Content>(bytes: Uint8Array): LeaseFile<Content> | undefined {
  try {
    return JSON.parse(new TextDecoder().decode(bytes)) as LeaseFile<Content>;
  } catch {
    return undefined;
  }
}

let knownMachine: string | undefined;

/** Containers can share a host name, and still not see each other's processes. */
function machine(): string {
  try {
    return (knownMachine ??= `${hostname()} ${readlinkSync('/proc/self/ns/pid')}`);
  } catch {
    return (knownMachine = hostname());
  }
}

function mayBeRunning(lease: LeaseFile<unknown>): boolean {
  if (lease.machine !== machine()) return true;
  try {
    return process.kill(lease.pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code !== 'ESRCH';
  }
}
