import { spawnSync } from 'node:child_process';
import { waitUntil } from './ports.js';

/** The start time of a live process. With its id, that tells it from a later process that has the same id. */
function startTime(pid) {
  const { stdout, error } = spawnSync('ps', ['-o', 'stat=', '-o', 'lstart=', '-p', String(pid)], {
    encoding: 'utf8',
    env: { ...process.env, LC_ALL: 'C', TZ: 'UTC' },
  });
  if (error) throw error;
  const [state, ...time] = stdout.trim().split(/\s+/);
  return state === '' || state.startsWith('Z') ? undefined : time.join(' ');
}

/** A reference to a process that can be stored, and used by another process. */
export function identify(pid) {
  return { pid, since: startTime(pid) };
}

export function isAlive({ pid, since }) {
  return since !== undefined && startTime(pid) === since;
}

/** Signals a process that leads its own group, and kills the group if it has not ended in time. */
export async function endProcess(identity, signal = 'SIGTERM') {
  const ended = () => waitUntil(`process ${identity.pid} ends`, () => !isAlive(identity), { seconds: 15 });
  if (!isAlive(identity)) return;
  try {
    process.kill(identity.pid, signal);
    await ended();
  } catch {
    if (!isAlive(identity)) return;
    process.kill(-identity.pid, 'SIGKILL');
    await ended();
  }
}
