import { fork } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const SCRIPT = fileURLToPath(new URL('worker-process.js', import.meta.url));

/** A process with an engine of its own. `run` gives `{ result }`, `{ error }` or `{ killed }`. */
export async function startWorker(catalogOptions: object) {
  const spool = mkdtempSync(join(tmpdir(), 'millrace-worker-'));
  const env = { ...process.env, CATALOG_OPTIONS: JSON.stringify(catalogOptions), TMPDIR: spool };
  const child = fork(SCRIPT, { env, execArgv: [] });
  const ended = once(child, 'exit').then(([status]) => {
    rmSync(spool, { recursive: true, force: true });
    if (!child.killed && status !== 0) throw new Error(`The worker crashed with status ${status}`);
    return { killed: true };
  });
  const reply = () => Promise.race([once(child, 'message').then(([message]) => message), ended]);
  await reply();
  return {
    get alive() {
      return !child.killed;
    },
    run(sql: string, options: object) {
      child.send({ sql, options });
      return reply();
    },
    kill() {
      child.kill('SIGKILL');
      return ended;
    },
    /** It must end by itself, which shows that the engine left no handle open. */
    stop() {
      if (child.connected) child.disconnect();
      return ended;
    },
  };
}
