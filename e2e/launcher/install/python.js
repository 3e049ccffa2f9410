import { join } from 'node:path';
import { run } from '../commands.js';
import { cached } from './cache.js';

/** Makes a virtual environment from requirements such as `'name[extra]==1.2.3'`, and gives its interpreter. */
export async function pythonVenv(requirements) {
  const loose = requirements.find((requirement) => !requirement.includes('=='));
  if (loose) throw new Error(`Pin the version of ${loose} with ==`);
  const version = await run('python3', ['--version']);
  const venv = await cached('python', [version, requirements], async (directory) => {
    await run('python3', ['-m', 'venv', directory]);
    await run(join(directory, 'bin/pip'), [
      'install',
      '--quiet',
      '--disable-pip-version-check',
      ...requirements,
    ]);
  });
  return join(venv, 'bin/python');
}
