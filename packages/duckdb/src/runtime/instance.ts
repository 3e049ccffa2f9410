import type { DuckDBConnection, DuckDBInstance } from '@duckdb/node-api';
import { driver } from '../driver.js';
import { confinementSql } from './confinement.js';
import { GrowingLimit, PER_THREAD } from './growing-limit.js';

const OPTIONS = {
  autoinstall_known_extensions: 'false',
  autoload_known_extensions: 'false',
  allow_community_extensions: 'false',
  // The cache would serve the old bytes of a file that is replaced within one tick of its clock.
  enable_external_file_cache: 'false',
  integer_division: 'true',
  ieee_floating_point_ops: 'false',
  errors_as_json: 'true',
  // DuckDB's own threads then take turns among the queries, in place of finishing one first.
  scheduler_process_partial: 'true',
};

const MOST_IDLE_CONNECTIONS = 4;

/** One in-memory DuckDB and its idle connections. */
export class Instance {
  /** An internal error invalidates all of an instance's connections. */
  broken = false;
  /** DuckDB measures the disk's free space only once. After it has run out, each statement has it measure again. */
  hitSpillLimit = false;
  private readonly idle: DuckDBConnection[] = [];
  private users = 0;
  private retired = false;

  private constructor(
    private readonly instance: DuckDBInstance,
    readonly spillDirectory: string,
    readonly growingLimit: GrowingLimit | undefined,
  ) {}

  static async create(
    spillDirectory: string,
    memoryLimit: number | 'growing',
    allowedPaths?: readonly string[],
  ): Promise<Instance> {
    const growingLimit = memoryLimit === 'growing' ? new GrowingLimit() : undefined;
    const bytes = growingLimit?.bytes ?? (memoryLimit as number);
    const created = new Instance(
      await driver.DuckDBInstance.create(':memory:', {
        ...OPTIONS,
        temp_directory: spillDirectory,
        memory_limit: `${bytes} bytes`,
      }),
      spillDirectory,
      growingLimit,
    );
    const connection = await created.take();
    // With fewer than three threads, DuckDB lets the hash table of a GROUP BY grow with its groups, and cannot spill it.
    if (growingLimit) await connection.run("SET GLOBAL threads = greatest(3, current_setting('threads'))");
    else
      await connection.run(
        `SET GLOBAL threads = least(${Math.max(3, Math.floor(bytes / PER_THREAD))}, current_setting('threads'))`,
      );
    // On a single core, DuckDB would have no thread of its own for a polled query.
    await connection.run(`SET GLOBAL TimeZone = 'UTC'; SET GLOBAL Calendar = 'gregorian';
      SET GLOBAL external_threads = least(1, current_setting('threads') - 1)`);
    if (allowedPaths) await connection.run(await confinementSql(allowedPaths));
    created.give(connection);
    return created;
  }

  async take(): Promise<DuckDBConnection> {
    this.users++;
    return this.idle.pop() ?? this.instance.connect();
  }

  give(connection: DuckDBConnection, reusable = true): void {
    this.users--;
    if (reusable && this.idle.length < MOST_IDLE_CONNECTIONS) this.idle.push(connection);
    else connection.closeSync();
    if (this.retired) this.retire();
  }

  async measureDiskAgain(): Promise<void> {
    const connection = await this.take();
    // It fails while other statements have spilled more than the new limit.
    await connection.run('RESET max_temp_directory_size').catch(() => undefined);
    this.give(connection);
  }

  /** After a query ran out of memory under the limit `outgrown`. False if that limit stays. */
  async growPast(outgrown: number): Promise<boolean> {
    if (!this.growingLimit?.growPast(outgrown)) return false;
    const connection = await this.take();
    await connection
      .run(`SET memory_limit = '${this.growingLimit.bytes} bytes'`)
      .finally(() => this.give(connection));
    return true;
  }

  /** Closes it as soon as no call is under way. */
  retire(): void {
    this.retired = true;
    if (this.users > 0) return;
    for (const connection of this.idle.splice(0)) connection.closeSync();
    this.instance.closeSync();
  }
}
