import { existsSync, readdirSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { run } from '../commands.js';
import { IS_ROOT } from '../paths.js';
import { cached, exclusively } from './cache.js';

/** Downloads those of the packages and their dependencies that the system lacks. */
async function download(packages, directory) {
  const plan = await run('apt-get', ['install', '--simulate', '--no-install-recommends', ...packages]);
  const missing = [...plan.matchAll(/^Inst (\S+)/gm)].map((match) => match[1]);
  if (missing.length > 0) await run('apt-get', ['download', ...missing], { cwd: directory });
}

/**
 * Unpacks Debian packages into the cache. Unlike an install, that needs no root and starts no daemon.
 * `path('/usr/sbin/x')` finds a file there or on the system, and `env` lets programs find their libraries.
 */
export async function debianPackages(packages) {
  const root = await cached('debian', packages, async (directory) => {
    await download(packages, directory).catch(async (error) => {
      if (!IS_ROOT || error.cause?.code === 'ENOENT') throw error;
      await exclusively('apt', () => run('apt-get', ['update']));
      await download(packages, directory);
    });
    for (const archive of readdirSync(directory).filter((file) => file.endsWith('.deb'))) {
      await run('dpkg-deb', ['--extract', archive, '.'], { cwd: directory });
      await rm(join(directory, archive));
    }
  });
  const libraries = ['usr/lib', 'lib']
    .map((folder) => join(root, folder))
    .filter(existsSync)
    .flatMap((folder) => [
      folder,
      ...readdirSync(folder)
        .filter((n) => n.includes('-linux-'))
        .map((n) => join(folder, n)),
    ]);
  return {
    root,
    env: { LD_LIBRARY_PATH: [...libraries, process.env.LD_LIBRARY_PATH].filter(Boolean).join(':') },
    path(file) {
      const found = [join(root, file), file].find(existsSync);
      if (!found) throw new Error(`${file} is not in the Debian packages ${packages.join(', ')}`);
      return found;
    },
  };
}
