import { join } from 'node:path';
import { run } from '../commands.js';
import { CACHE } from '../paths.js';
import { cached, exclusively } from './cache.js';

/** Installs conda-forge packages such as `'name=1.2'` with micromamba. `bin('x')` is the path of a program. */
export async function condaPackages(packages) {
  const directory = await cached('conda', packages, async (cwd) => {
    const source = ['--override-channels', '--channel', 'conda-forge'];
    const args = ['create', '--yes', '--quiet', '--prefix', join(cwd, 'env'), ...source, ...packages];
    const env = { MAMBA_ROOT_PREFIX: join(CACHE, 'conda-packages') };
    await exclusively('conda', () => run('micromamba', args, { env }));
  });
  const root = join(directory, 'env');
  return { root, bin: (program) => join(root, 'bin', program) };
}
