import type { Connector, ConnectorFactory, DataType, Settings, StatementContext } from '@millrace/core';
import type { Progress, RecordSource, StatementOptions } from '../api.js';
import { Access } from '../catalog/access.js';
import type { Environment } from '../catalog/environment.js';
import type { CallState } from './call-state.js';
import { Cleanups } from './cleanups.js';
import { DeadLetters } from './dead-letters.js';
import { ScanLog } from './scan-log.js';

/** One statement under way, or one batch of a job: what lasts through all of its attempts. */
export interface Execution extends Environment {
  readonly call: CallState;
  readonly cleanups: Cleanups;
  readonly scans: ScanLog;
  readonly deadLetters: DeadLetters;
  /** By their ids. */
  readonly slotNames: readonly string[];
  progress(progress: Omit<Progress, 'attempt'>): void;
  /** Stores rows that the statement could not use, by statements of their own, and says how many differ. */
  setAside(rows: SetAside): Promise<number>;
  /** It has its own rows in DuckDB, which its `cleanups` free. It shares the warnings and the dead letters. */
  openBatch(options?: Pick<StatementOptions, 'dryRun'>): Promise<Execution>;
}

/** Rows on their way to the table or file of `errors.reject-to` or `errors.dead-letter-table`. */
export interface SetAside {
  /** As the setting gives it: a table's name, or a file's path. */
  readonly destination: string;
  readonly columns: Readonly<Record<string, DataType>>;
  /** A row that agrees with another in these columns is not stored again, so a second run adds nothing. */
  readonly identity: readonly string[];
  readonly rows: RecordSource;
}

export type SetAsideRunner = (execution: Execution, rows: SetAside) => Promise<number>;

interface Shared {
  readonly settings: Settings;
  readonly options: StatementOptions;
  readonly warnings: Set<string>;
  readonly deadLetters?: DeadLetters;
}

export function openExecution(call: CallState, setAside: SetAsideRunner): Promise<Execution> {
  return open(call, setAside, { settings: call.settings(), options: call.options, warnings: new Set() });
}

async function open(call: CallState, setAside: SetAsideRunner, shared: Shared): Promise<Execution> {
  const { session, signal } = call;
  const { settings, options, warnings } = shared;
  const runtime = (await call.database(settings)).scope(signal, call.givenRuntimes);
  const cleanups = new Cleanups();
  cleanups.add(() => runtime.close());
  const deadLetters = shared.deadLetters ?? (await DeadLetters.open(settings, runtime));
  const access = new Access(session.engine.options, session.settings);
  const contexts = new Map<Connector | ConnectorFactory, StatementContext>();
  const slotNames = [''];

  const warn = (message: string, topic = message): void => {
    if (!warnings.has(topic)) call.warn(message);
    warnings.add(topic);
  };
  const newContext = (connector: Connector | ConnectorFactory, catalog: string): StatementContext => ({
    catalog,
    settings,
    signal,
    runtime,
    readOnly: options.dryRun,
    confined: access.confined,
    checkPath:
      access.confined && connector === session.engine.paths ? (path) => access.checkPath(path) : undefined,
    connectorFactory: (name) => session.engine.catalogs.factory(name),
    defer: (cleanup) => cleanups.add(cleanup),
    warn: (message) => warn(message),
    deadLetter: deadLetters.take,
  });

  const execution: Execution = {
    call,
    session,
    options,
    settings,
    signal,
    runtime,
    access,
    cleanups,
    deadLetters,
    slotNames,
    now: new Date().toISOString(),
    scans: new ScanLog(),
    contextFor(connector, catalog) {
      if (!contexts.has(connector)) contexts.set(connector, newContext(connector, catalog));
      return contexts.get(connector)!;
    },
    viewOf: (connector) => call.viewOf(connector),
    catalogsInUse: () => Array.from(contexts.values(), ({ catalog }) => catalog),
    givenTable: (name) => call.givenTable(name, settings),
    nextId: (name = '') => slotNames.push(name) - 1,
    warn,
    hasWarned: (topic) => warnings.has(topic),
    progress: (progress) => options.onProgress?.({ ...call.job, ...progress, attempt: 1 }),
    setAside: (rows) => setAside(execution, rows),
    openBatch: (more) => open(call, setAside, { ...shared, options: { ...options, ...more }, deadLetters }),
  };
  return execution;
}
