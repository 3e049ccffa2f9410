import { homedir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));

export const IS_ROOT = process.getuid?.() === 0;

/** Root's home is closed to the unprivileged user that some servers insist on, so root caches elsewhere. */
export const CACHE =
  process.env.MILLRACE_CACHE ??
  (IS_ROOT
    ? '/var/cache/millrace'
    : join(process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache'), 'millrace'));
