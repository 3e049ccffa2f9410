import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { defaultLimit, GrowingLimit } from './growing-limit.js';
import { Instance } from './instance.js';
import { createSpoolRoot, ensurePrivate, sweepSpoolRoots } from './spool.js';
import { StatementRuntime } from './statement-runtime.js';

export interface DatabaseOptions {
  /**
   * In bytes. Beyond it, DuckDB spills to the system's temporary directory. A `growing` one starts low, and is raised
   * only when a query cannot run within it.
   */
  readonly memoryLimit?: number | 'growing';
  /** DuckDB may use only these files and directories, besides its own for spooling and spilling. */
  readonly allowedPaths?: readonly string[];
}

/** An embedded DuckDB, shared by any number of statements. It starts when it is first asked a query. */
export class Database {
  private current?: Promise<Instance>;
  private readonly swept = sweepSpoolRoots().catch(() => undefined);
  private names = 0;
  private isClosed = false;
  private readonly firstLimit: number;

  private constructor(
    private readonly root: string,
    private readonly options: DatabaseOptions,
  ) {
    const { memoryLimit = defaultLimit() } = options;
    this.firstLimit = memoryLimit === 'growing' ? new GrowingLimit().bytes : memoryLimit;
  }

  static async open(options: DatabaseOptions = {}): Promise<Database> {
    return new Database(await createSpoolRoot(), options);
  }

  /** The runtime of one statement. Close it when the statement ends. It may read the rows of `sources` too. */
  scope(
    signal: AbortSignal = new AbortController().signal,
    sources: readonly StatementRuntime[] = [],
  ): StatementRuntime {
    const name = `s${++this.names}`;
    return new StatementRuntime({
      name,
      root: this.root,
      signal,
      sources,
      memoryLimit: this.firstLimit,
      instance: () => this.instance(),
      ensure: (directory) => {
        if (!this.isClosed) ensurePrivate(this.root, directory);
      },
    });
  }

  async close(): Promise<void> {
    this.isClosed = true;
    const instance = await this.current?.catch(() => undefined);
    this.current = undefined;
    instance?.retire();
    await this.swept;
    await rm(this.root, { recursive: true, force: true });
  }

  private async instance(): Promise<Instance> {
    const pending = (this.current ??= Instance.create(
      join(this.root, `spill${++this.names}`),
      this.options.memoryLimit ?? this.firstLimit,
      this.options.allowedPaths && [this.root, ...this.options.allowedPaths],
    ));
    const instance = await pending;
    if (!instance.broken) return instance;
    if (this.current === pending) {
      this.current = undefined;
      instance.retire();
    }
    return this.instance();
  }
}
