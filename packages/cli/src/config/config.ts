import { existsSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { didYouMean, displayName, MillraceError } from '@millrace/core';
import type { CatalogConfig, SettingValues } from '@millrace/engine';
import { readText } from '../text-input.js';
import { interpolate, loadDotEnv } from './environment.js';

export const DEFAULT_FILE = 'millrace.yaml';

export interface Config {
  /** Undefined when there is no file. */
  readonly file?: string;
  /** Where connector packages are looked for, and what relative paths start from. */
  readonly directory: string;
  /** Each throws if its catalog is configured wrongly, so that `check` can go on to the next. */
  readonly catalogs: ReadonlyMap<string, () => CatalogConfig>;
  readonly settings: SettingValues;
}

type Mapping = Readonly<Record<string, unknown>>;

const SECTIONS = ['catalogs', 'settings'];
const PATH_OPTION = /(^|[.-])(path|warehouse|file|filename|dir|directory)$|^ssl(root)?cert$|^sslkey$/;

export async function loadConfig(given: string | undefined): Promise<Config> {
  const file = given ?? [DEFAULT_FILE, 'millrace.yml'].find((name) => existsSync(name));
  const directory = resolve(dirname(file ?? '.'));
  await loadDotEnv(directory);
  if (directory !== process.cwd()) await loadDotEnv('.');
  if (file === undefined) {
    const lake = (): CatalogConfig => ({ connector: 'table-store', warehouse: './warehouse' });
    return { directory, catalogs: new Map([['lake', lake]]), settings: {} };
  }

  const root = mappingOf(await parseYaml(await readText(file), file), file);
  const stray = Object.keys(root).find((key) => !SECTIONS.includes(key));
  if (stray !== undefined) {
    const suggestion = didYouMean(stray, SECTIONS) || ` A catalog goes under 'catalogs', indented.`;
    throw new MillraceError('INVALID_CONFIG', `${file} has an unknown section '${stray}'.${suggestion}`);
  }
  const catalogs = Object.entries(mappingOf(root.catalogs, `'catalogs' in ${file}`)).map(
    ([name, options]) =>
      [name, () => catalogOf(options, `catalog ${displayName(name)} in ${file}`, directory)] as const,
  );
  const settings = flatten(mappingOf(root.settings, `'settings' in ${file}`), `the settings in ${file}`);
  return { file, directory, catalogs: new Map(catalogs), settings };
}

/** Every scalar stays text, so a password `0123` or a version `1.10` arrives as it was written. */
async function parseYaml(text: string, file: string): Promise<unknown> {
  const { LineCounter, parseDocument } = await import('yaml');
  const lineCounter = new LineCounter();
  const lines = text.replace(/\r\n?/g, '\n');
  const document = parseDocument(lines, {
    schema: 'failsafe',
    merge: true,
    prettyErrors: false,
    lineCounter,
  });
  const [fault] = [...document.errors, ...document.warnings];
  try {
    if (!fault) return document.toJS();
  } catch (cause) {
    throw new MillraceError(
      'INVALID_CONFIG',
      `${file} has an alias that cannot be resolved. Quote a value that starts with *`,
      { cause },
    );
  }
  // The library's own messages may quote the text, and with it a password.
  const { line, col } = lineCounter.linePos(fault.pos[0]);
  const problem = fault.code.toLowerCase().replaceAll('_', ' ');
  const advice = /[{[].*[^"']\$\{/.test(lines.split('\n')[line - 1] ?? '')
    ? '. Inside { }, put "${NAME}" in quotes'
    : '';
  throw new MillraceError(
    'INVALID_CONFIG',
    `${file} is not valid YAML at line ${line}, column ${col}: ${problem}${advice}`,
  );
}

function isMapping(value: unknown): value is Mapping {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

function mappingOf(value: unknown, what: string): Mapping {
  if (isMapping(value)) return value;
  if (!value) return {};
  throw new MillraceError('INVALID_CONFIG', `${what} must be a mapping of 'name: value' lines`);
}

/** Nested keys are joined by dots, and a list by commas. Variables are filled in last, so they stay data. */
function flatten(mapping: Mapping, owner: string, prefix = ''): Record<string, string> {
  const entries = Object.entries(mapping).flatMap(([name, value]): [string, string][] => {
    const key = prefix + name;
    const where = `The option '${key}' of ${owner}`;
    if (isMapping(value) && key.length < 1000) return Object.entries(flatten(value, owner, `${key}.`));
    const texts = [value ?? ''].flat();
    if (texts.every((text) => typeof text === 'string')) return [[key, interpolate(texts.join(), where)]];
    throw new MillraceError('INVALID_CONFIG', `${where} must be a text or a list of texts`);
  });
  return Object.fromEntries(entries);
}

function catalogOf(value: unknown, what: string, directory: string): CatalogConfig {
  const { connector, ...options } = flatten(mappingOf(value, `The ${what}`), `the ${what}`);
  if (!connector) {
    throw new MillraceError(
      'INVALID_CONFIG',
      `The ${what} needs a 'connector', such as 'connector: postgres'`,
    );
  }
  for (const [key, text] of Object.entries(options)) {
    const isPath = PATH_OPTION.test(key) && text !== '' && !/^[a-z][\w+.-]+:/i.test(text);
    if (isPath && directory !== process.cwd()) options[key] = resolve(directory, text);
  }
  return { ...options, connector };
}
