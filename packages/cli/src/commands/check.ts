import { existsSync } from 'node:fs';
import {
  displayName,
  messageOf,
  MillraceError,
  quoteIdentifier,
  toMillraceError,
  type ErrorCode,
} from '@millrace/core';
import { createEngine, type CatalogConfig, type Engine } from '@millrace/engine';
import { loadConfig, type Config } from '../config/config.js';
import { connectorResolver } from '../config/connectors.js';
import { EXIT } from '../exit.js';
import { firstColumn } from '../first-column.js';
import { formatDuration } from '../log/progress.js';
import { printable } from '../output/escape.js';
import { untilSignalled } from '../signals.js';
import type { Invocation } from './index.js';

const TIMEOUT_MILLISECONDS = 30_000;

const ADVICE: Partial<Record<ErrorCode, string>> = {
  CONNECTION_FAILED: 'Check that the server runs, and the host, port, user, password and TLS options.',
  PERMISSION_DENIED: 'Check the user and password, and that the user may list schemas and tables.',
  IO_ERROR: 'Check the path, and that this user may read it.',
};

interface Finding {
  readonly text: string;
  readonly error?: MillraceError;
  /** The catalog's warnings, and what is missing only to follow the catalog's log. */
  readonly notes?: readonly string[];
}

export async function run({ args, output, log }: Invocation): Promise<number> {
  const config = await loadConfig(args.one('config'));
  if (!config.file)
    log.info('There is no millrace.yaml here, so this is the default catalog. millrace init writes one.');
  // A bad setting is the file's fault, and no catalog's.
  await (await createEngine({ settings: config.settings })).close();
  if (config.catalogs.size === 0)
    log.warn(`${config.file} has no catalogs. Only files can be read and written.`);

  return untilSignalled(log, async (signal) => {
    const checks = Array.from(config.catalogs, ([name, read]) => ({
      name,
      finding: tryCatalog(name, read, config, signal),
    }));
    const errors: MillraceError[] = [];
    for (const { name, finding } of checks) {
      const { text, error, notes = [] } = await finding;
      if (error) errors.push(error);
      const advice = error && ADVICE[error.code];
      await output.write(
        `${error ? 'FAILED' : 'ok    '}  ${printable(`${displayName(name)}: ${text}`)}\n${advice ? `        ${advice}\n` : ''}`,
      );
      for (const note of notes) await output.write(`        ${printable(note)}\n`);
    }
    if (errors.length === 0) return EXIT.done;
    return errors.some(({ code }) => code === 'INVALID_CONFIG') ? EXIT.usage : EXIT.failed;
  });
}

/** Each catalog gets an engine of its own, so that one's fault cannot hide another's. */
async function tryCatalog(
  name: string,
  read: () => CatalogConfig,
  config: Config,
  signal: AbortSignal,
): Promise<Finding> {
  const started = performance.now();
  const limit = new AbortController();
  const timer = setTimeout(() => limit.abort(), TIMEOUT_MILLISECONDS);
  signal.addEventListener('abort', () => limit.abort());
  try {
    const catalog = read();
    const engine = await createEngine({
      catalogs: { [name]: catalog },
      connectors: connectorResolver(config.directory),
    });
    const warnings: string[] = [];
    const listed = (what: string): Promise<string[]> =>
      firstColumn(engine, `SHOW ${what}`, limit.signal, (message) => warnings.push(message));
    try {
      const schemas = await listed(`SCHEMAS FROM ${quoteIdentifier(name)}`);
      // A connector may know its schemas without asking its server.
      if (schemas[0] !== undefined)
        await listed(`TABLES FROM ${quoteIdentifier(name)}.${quoteIdentifier(schemas[0])}`);
      const count = `${schemas.length} ${schemas.length === 1 ? 'schema' : 'schemas'}`;
      return {
        text: `${catalog.connector}, ${count}, ${formatDuration(performance.now() - started)}${noteOnDirectory(catalog)}`,
        notes: [...warnings, ...(await notesOnLog(engine, quoteIdentifier(name), limit.signal))],
      };
    } finally {
      await engine.close();
    }
  } catch (thrown) {
    const timedOut = limit.signal.aborted && !signal.aborted;
    const error = timedOut
      ? new MillraceError('CONNECTION_FAILED', `No answer within ${formatDuration(TIMEOUT_MILLISECONDS)}`)
      : toMillraceError(thrown, 'INTERNAL_ERROR');
    return { text: `${error.code}: ${error.message}`, error };
  } finally {
    clearTimeout(timer);
  }
}

/** Most users never follow a log, so none of this fails the check. */
async function notesOnLog(engine: Engine, catalog: string, signal: AbortSignal): Promise<string[]> {
  if (!(await firstColumn(engine, `SHOW PROCEDURES FROM ${catalog}`, signal)).includes('check_log'))
    return [];
  try {
    const problems = await engine
      .query<{ problem: string; remedy: string; is_warning: boolean }>(`CALL ${catalog}.sys.check_log()`, {
        signal,
      })
      .toArray();
    const isRefused = problems.some((each) => !each.is_warning);
    const heading = isRefused
      ? 'Its log cannot be followed yet, which only sync --follow and table$changes need:'
      : 'Its log can be followed, but:';
    const lines = problems.flatMap(({ problem, remedy, is_warning }) => [
      `- ${isRefused && is_warning ? 'Only advice: ' : ''}${problem}`,
      `  ${remedy}`,
    ]);
    return problems.length > 0 ? [heading, ...lines] : [];
  } catch (error) {
    return [`Whether its log can be followed is unknown: ${messageOf(error)}`];
  }
}

function noteOnDirectory({ connector, path, warehouse }: CatalogConfig): string {
  const directory = connector === 'file' ? path : warehouse;
  const missing = typeof directory === 'string' && !/^[a-z]\w+:/i.test(directory) && !existsSync(directory);
  return missing ? `. ${directory} does not exist yet, and the first write will make it` : '';
}
