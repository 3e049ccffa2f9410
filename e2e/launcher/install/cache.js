import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, readlink, rm, symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { CACHE } from '../paths.js';
import { identify, isAlive } from '../processes.js';

export function digest(value) {
  return createHash('sha256').update(JSON.stringify(value)).digest('hex').slice(0, 16);
}

/** Runs `work` while no other process does so under this name. The lock of a dead process is taken over. */
export async function exclusively(name, work) {
  await mkdir(CACHE, { recursive: true });
  const lock = join(CACHE, `${name}.lock`);
  // A symbolic link is made together with its content, so a lock always names its holder.
  const holderOf = () => readlink(lock).catch(() => undefined);
  for (const me = JSON.stringify(identify(process.pid)); ; await sleep(200)) {
    try {
      await symlink(me, lock);
      break;
    } catch (error) {
      if (error.code !== 'EEXIST') throw error;
    }
    const holder = await holderOf();
    if (holder && !isAlive(JSON.parse(holder)) && holder === (await holderOf()))
      await rm(lock, { force: true });
  }
  try {
    return await work();
  } finally {
    await rm(lock, { force: true });
  }
}

/** Gives the cache's directory for `key`, which `fill(directory)` makes the first time. */
export async function cached(kind, key, fill) {
  const name = `${kind}-${digest(key)}`;
  const directory = join(CACHE, name);
  const complete = join(directory, '.complete');
  if (existsSync(complete)) return directory;
  await exclusively(name, async () => {
    if (existsSync(complete)) return;
    process.stderr.write(`Installing ${directory}\n`);
    await rm(directory, { recursive: true, force: true });
    await mkdir(directory);
    await fill(directory);
    await writeFile(complete, JSON.stringify(key));
  });
  return directory;
}
