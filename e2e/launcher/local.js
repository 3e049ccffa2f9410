import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, closeSync, existsSync, mkdtempSync, openSync, readFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { run } from './commands.js';
import { IS_ROOT } from './paths.js';
import { endProcess, identify, isAlive } from './processes.js';

const nobody = (flag) => Number(execFileSync('id', [flag, 'nobody'], { encoding: 'utf8' }));

/** A service's scratch directory and processes. All of that is in `state`, which is plain JSON. */
export class LocalServer {
  #stopped = false;

  static create({ name, unprivileged }) {
    const dir = mkdtempSync(join(tmpdir(), `millrace-${name}-`));
    const user = unprivileged && IS_ROOT ? { uid: nobody('-u'), gid: nobody('-g') } : {};
    if (user.uid !== undefined) chownSync(dir, user.uid, user.gid);
    return new LocalServer({ kind: 'local', dir, user, processes: [] });
  }

  constructor(state) {
    this.state = state;
  }

  get #logFile() {
    return join(this.state.dir, 'output.log');
  }

  /** What a service's `start` is given. */
  tools() {
    const { dir, user, processes } = this.state;
    return {
      dir,
      run: (program, args, options) => run(program, args, { cwd: dir, ...user, ...options }),
      spawn: async (program, args = [], { env, stopSignal } = {}) => {
        const entry = { program, args, env, stopSignal };
        processes.push(entry);
        await this.#launch(entry);
      },
    };
  }

  async #launch(entry) {
    if (this.#stopped) throw new Error('The service was stopped while it was starting');
    const log = openSync(this.#logFile, 'a');
    // In a group of its own, the server outlives `services start`, and Ctrl-C leaves the stopping to us.
    const child = spawn(entry.program, entry.args, {
      cwd: this.state.dir,
      env: { ...process.env, ...entry.env },
      stdio: ['ignore', log, log],
      detached: true,
      ...this.state.user,
    });
    closeSync(log);
    child.unref();
    if (child.pid !== undefined) entry.identity = identify(child.pid);
    await once(child, 'spawn');
  }

  checkAlive() {
    const dead = this.state.processes.find(({ identity }) => !identity || !isAlive(identity));
    if (dead) throw new Error(`${dead.program} has exited`);
  }

  async output() {
    return existsSync(this.#logFile) ? readFileSync(this.#logFile, 'utf8').slice(-4000) : '';
  }

  async restart(signal) {
    await this.#end(signal);
    for (const entry of this.state.processes) await this.#launch(entry);
  }

  async stop() {
    this.#stopped = true;
    await this.#end();
    await rm(this.state.dir, { recursive: true, force: true, maxRetries: 5 });
  }

  async #end(signal) {
    for (const { identity, stopSignal } of this.state.processes.toReversed()) {
      if (identity) await endProcess(identity, signal ?? stopSignal);
    }
  }
}
