import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { freePort } from './ports.js';

/**
 * For a service's `start`: runs the nodes of a cluster, given as `{ name: [program, ...args] }`, under a supervisor.
 * Gives the URL at which a test can `signalNode`.
 */
export async function spawnNodes({ dir, spawn }, commands, options) {
  const [file, port] = [join(dir, 'nodes.json'), await freePort()];
  await writeFile(file, JSON.stringify(commands));
  await spawn(process.execPath, [join(import.meta.dirname, 'supervisor.js'), file, String(port)], options);
  return `http://127.0.0.1:${port}`;
}

/**
 * `kill` resolves once the node has ended. `run` thaws a frozen node, and starts a dead one on the same ports and data.
 * @param {'kill' | 'freeze' | 'run'} action
 */
export async function signalNode(supervisor, name, action) {
  const { status } = await fetch(`${supervisor}/${name}/${action}`, { method: 'POST' });
  if (status !== 204) throw new Error(`Cannot ${action} the node ${name}: HTTP ${status}`);
}
