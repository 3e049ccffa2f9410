import { existsSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { isAbsolute, join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { didYouMean, messageOf, MillraceError, type ConnectorFactory } from '@millrace/core';
import type { ConnectorResolver } from '@millrace/engine';

const DATABASES = ['postgres', 'oracle', 'mysql', 'ignite', 'phoenix', 'kafka'];
const OUR_PACKAGES: ReadonlyMap<string, string> = new Map([
  ...DATABASES.map((name) => [name, `@millrace/connector-${name}`] as const),
  ['table-store', '@millrace/table-store'],
]);
const SHORT_NAMES = [...OUR_PACKAGES.keys(), 'file', 'memory', 'datagen', 'print'];

/** Looks in the user's project first, and then beside the CLI. */
export function connectorResolver(projectDirectory: string): ConnectorResolver {
  const origins = [...new Set([projectDirectory, process.cwd()])].map((directory) =>
    join(directory, 'package.json'),
  );
  return async (name) => {
    const specifier = OUR_PACKAGES.get(name) ?? name;
    const isPath = specifier.startsWith('.') || isAbsolute(specifier);
    for (const origin of isPath ? origins.slice(0, 1) : [...origins, fileURLToPath(import.meta.url)]) {
      const entry = resolveFrom(origin, specifier);
      if (entry !== undefined) return loadFactory(entry, name);
    }
    const advice = isPath
      ? ` There is no such file in ${projectDirectory}`
      : (!OUR_PACKAGES.has(name) && didYouMean(name, SHORT_NAMES)) ||
        ` Install it with: npm install ${specifier}`;
    throw new MillraceError('INVALID_CONFIG', `The connector '${name}' is not installed.${advice}`);
  };
}

function resolveFrom(origin: string, specifier: string): string | undefined {
  const require = createRequire(origin);
  try {
    const entry = require.resolve(specifier);
    return isAbsolute(entry) ? entry : undefined;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ERR_PACKAGE_PATH_NOT_EXPORTED') return undefined;
  }
  // Node can resolve from another directory only as `require` would, which misses a package that is only for `import`.
  const root = require.resolve
    .paths(specifier)
    ?.map((modules) => join(modules, specifier))
    .find((directory) => existsSync(join(directory, 'package.json')));
  if (root === undefined) return undefined;
  const manifest = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8')) as { exports?: unknown };
  const target = importTarget(manifest.exports);
  return target && join(root, target);
}

function importTarget(exports: unknown): string | undefined {
  if (typeof exports !== 'object' || exports === null)
    return typeof exports === 'string' ? exports : undefined;
  return Object.entries(exports)
    .filter(([condition]) => ['.', 'node', 'import', 'default'].includes(condition))
    .map(([, target]) => importTarget(target))
    .find(Boolean);
}

async function loadFactory(entry: string, name: string): Promise<ConnectorFactory> {
  let exported: { default?: { default?: unknown } };
  try {
    exported = (await import(pathToFileURL(entry).href)) as typeof exported;
  } catch (cause) {
    throw new MillraceError('INVALID_CONFIG', `The connector '${name}' failed to load: ${messageOf(cause)}`, {
      cause,
    });
  }
  // TypeScript's CommonJS output has its default export one level down.
  const factory = [exported.default, exported.default?.default].find((value) => typeof value === 'function');
  if (factory) return factory as ConnectorFactory;
  throw new MillraceError(
    'INVALID_CONFIG',
    `'${name}' is no connector: its default export must be a ConnectorFactory`,
  );
}
