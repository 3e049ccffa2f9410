import {
  displayName,
  MillraceError,
  Settings,
  type Connector,
  type ReceiptKey,
  type StatementContext,
} from '@millrace/core';
import type { Database, StatementRuntime } from '@millrace/duckdb';
import type { Progress, StatementOptions } from '../api.js';
import type { BoundTable } from '../catalog/bound-table.js';
import { matchingNames } from '../catalog/names.js';
import { MEMORY_LIMIT } from '../catalog/settings.js';
import type { SessionState } from '../catalog/state.js';
import { givenTable } from '../connectors/index.js';
import type { Identifier } from '../sql/cursor.js';
import { isBegin, isSetup, stepsOf } from '../sql/failed-statement.js';
import { lineOf, type Fragment } from '../sql/script.js';
import type { Borrowed } from './borrowed.js';
import { Cleanups } from './cleanups.js';
import type { Transaction } from './transaction.js';

const LONGEST_RUN_ID = 200;

/** What the statements of one call share. */
export class CallState {
  readonly cleanups = new Cleanups();
  /** The open transaction: that of a BEGIN in this script, or of the `transaction` that the call is part of. */
  transaction?: Transaction;
  /** The application's transactions, for the statement under way. Inside one of our transactions, that has them. */
  borrowed?: Borrowed;
  /** The engine runs it for another statement, so its writes are not a transaction's own. */
  isNested = false;
  /** The steps of the run id that have been taken. */
  steps = 0;
  /** The label of what the statement under way changes. */
  target?: string;
  /** Unless `memory-limit` is set, the statement under way keeps its rows on disk, in as little memory as will do. */
  spillsEarly = false;
  /** In a dry run: the tables that earlier statements would have changed, as `displayName` spells them in full. */
  readonly previewed = new Set<string>();
  /** The continuous job that the statement runs, for its progress. */
  job?: Pick<Progress, 'job' | 'target'>;
  /** The script's statements after the one under way: the first of them, and how many follow that. */
  private later?: { readonly next?: Fragment; readonly more: number };
  /** Takes each warning for the call's results. */
  collectWarning?: (message: string) => void;
  /** Those that hold the program's rows. */
  readonly givenRuntimes: StatementRuntime[] = [];
  private readonly tables = new Map<string, Promise<BoundTable>>();
  /** That of the statement set which this call is a member of. */
  private parent?: CallState;
  private pinned?: Database;
  private stepsBeforeStatement = 0;
  private failedSetup?: { readonly what: string; readonly line: number; readonly error: MillraceError };

  constructor(
    readonly session: SessionState,
    readonly options: StatementOptions,
    readonly signal: AbortSignal,
    /** The engine's, and the call's own. A SET in the script overrides the call's. */
    private readonly defaults: ReadonlyMap<string, string>,
    readonly overrides: Map<string, string>,
  ) {
    const { runId } = options;
    if (runId === undefined) return;
    if (
      typeof runId !== 'string' ||
      runId === '' ||
      runId.length > LONGEST_RUN_ID ||
      runId.includes('\0') ||
      !runId.isWellFormed()
    ) {
      throw new MillraceError(
        'INVALID_CONFIG',
        `A run id must be a text of 1 to ${LONGEST_RUN_ID} characters`,
      );
    }
  }

  settings(): Settings {
    return new Settings(new Map([...this.defaults, ...this.session.settings, ...this.overrides]));
  }

  /** A call for a statement that the engine runs on behalf of this one, with none of its guards. */
  nested(options: StatementOptions, settings: Settings): CallState {
    const inherited = [...settings.texts].filter(
      ([key]) => !/^(errors|execution|merge)\./.test(key) || key === 'merge.non-transactional',
    );
    const call = new CallState(this.session, options, this.signal, new Map(), new Map());
    call.settings = () => new Settings(new Map(inherited));
    call.failedSetup = this.failedSetup;
    call.transaction = this.transaction;
    call.borrowed = this.borrowed;
    call.isNested = true;
    return call;
  }

  /** A call for one statement of a set, which takes the next step of the run id. */
  member(signal: AbortSignal, own: ReadonlyMap<string, string>): CallState {
    const call = new CallState(
      this.session,
      this.options,
      signal,
      this.defaults,
      new Map([...this.overrides, ...own]),
    );
    call.parent = this;
    call.steps = this.steps++;
    call.collectWarning = this.collectWarning;
    call.database = (settings) => this.database(settings);
    call.givenTable = (wanted, settings) => this.givenTable(wanted, settings);
    return call;
  }

  /** One of ours or the application's, so its catalog has just one connection. */
  get isInTransaction(): boolean {
    return this.transaction !== undefined || this.borrowed !== undefined;
  }

  /** The catalog as the open transaction sees it. */
  viewOf(connector: Connector): Connector {
    return (this.transaction ?? this.borrowed)?.viewOf(connector) ?? connector;
  }

  /** After a transient fault: whether the statement can run again. */
  async recover(): Promise<boolean> {
    return this.transaction ? this.transaction.recover() : (this.borrowed?.isUsable ?? true);
  }

  /** Once the program's rows are stored, the rest of the call must use the same database. */
  async database(settings: Settings): Promise<Database> {
    const limit = settings.get(MEMORY_LIMIT) ?? (this.spillsEarly ? 'growing' : undefined);
    return this.pinned ?? this.session.engine.database(limit);
  }

  /** Each write, DDL statement and transaction takes the next step, whether or not it turns out to change anything. */
  nextStep(): ReceiptKey | undefined {
    const { runId } = this.options;
    return runId === undefined ? undefined : { runId, step: this.steps++ };
  }

  beginStatement(script: readonly Fragment[], index: number): void {
    this.later = { next: script[index + 1], more: script.length - index - 2 };
    this.job = undefined;
    this.stepsBeforeStatement = this.steps;
    this.target = undefined;
    this.spillsEarly = false;
  }

  /** The statement has turned out to be a job that never ends by itself. */
  runsForever(): void {
    if (this.parent) return this.parent.runsForever();
    const { next, more = 0 } = this.later ?? {};
    if (!next) return;
    this.later = undefined;
    this.warn(
      `The job runs until it is stopped, so the statement at line ${lineOf(next)}${more > 0 ? ` and ${more} more` : ''} cannot be reached. ` +
        'To run several jobs, write EXECUTE STATEMENT SET BEGIN …; …; END.',
    );
  }

  /** Notes that the statement has failed, in a script that goes on. */
  failStatement(statement: Fragment, error: MillraceError, fillsTemporary: boolean): void {
    // Otherwise the steps after it would shift once it is mended, and be applied again.
    const steps = stepsOf(statement);
    if (steps > 0) this.steps = this.stepsBeforeStatement + steps;
    if (this.failedSetup || !(fillsTemporary || isSetup(statement, error.code === 'SYNTAX_ERROR'))) return;
    const line = lineOf(statement);
    const what = fillsTemporary ? 'a write to a temporary table' : 'a SET, USE or declaration';
    this.failedSetup = {
      what: isBegin(statement) ? 'a BEGIN' : what,
      line,
      error,
    };
  }

  /** Why the script may write nothing more, if that is so. */
  writeRefusal(): MillraceError | undefined {
    if (!this.failedSetup) return undefined;
    const { what, line, error } = this.failedSetup;
    return new MillraceError(
      'INVALID_CONFIG',
      `Skipped, because ${what} failed at line ${line}. Without it, a write could go unguarded or to another table.`,
      { cause: error },
    );
  }

  warn(message: string): void {
    this.collectWarning?.(message);
    this.options.onWarning?.(message);
    this.session.engine.options.logger?.warn(message);
  }

  /** The rows that the program passed under this name. They are read once, whatever happens after. */
  givenTable(wanted: Identifier, settings: Settings): Promise<BoundTable> | undefined {
    const given = Object.entries(this.options.tables ?? {}).map(([name, source]) => ({ name, source }));
    const [found] = matchingNames(given, wanted);
    if (!found) return undefined;
    const { name, source } = found;
    const load = async (): Promise<BoundTable> => {
      const runtime = (this.pinned = await this.database(settings)).scope(this.signal);
      this.cleanups.add(() => runtime.close());
      this.givenRuntimes.push(runtime);
      const context: StatementContext = {
        catalog: name,
        settings,
        signal: this.signal,
        runtime,
        defer: (cleanup) => this.cleanups.add(cleanup),
        warn: (message) => this.warn(message),
      };
      return {
        table: await givenTable(name, source, context),
        name: { schema: '', table: name },
        context,
        path: [name],
        label: displayName(name),
      };
    };
    if (!this.tables.has(name)) this.tables.set(name, load());
    return this.tables.get(name);
  }
}
