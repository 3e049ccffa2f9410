import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';

export class UsageError extends Error {}

/**
 * Finds the definitions in a folder: the default exports of `<name>.js` or, given `entry`, of `<name>/<entry>`.
 * Only those asked for are loaded, so that a fault in one does not stop the others.
 */
export function discover(kind, folder, entry) {
  const fileOf = (name) => (entry ? join(folder, name, entry) : join(folder, `${name}.js`));
  const listed = existsSync(folder) ? readdirSync(folder) : [];
  const names = [...new Set(listed.map((file) => file.replace(/\.js$/, '')))]
    .filter((name) => existsSync(fileOf(name)))
    .sort();
  return {
    names,
    async load(name) {
      if (!names.includes(name)) {
        throw new UsageError(`There is no ${kind} "${name}". Choose from: ${names.join(', ')}.`);
      }
      return { ...(await import(pathToFileURL(fileOf(name)).href)).default, name };
    },
  };
}
