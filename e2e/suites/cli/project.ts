import { spawn, spawnSync, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { afterEach, beforeEach } from '@jest/globals';
import { ROOT } from '@millrace/e2e';

export const MILLRACE = [process.execPath, join(ROOT, 'packages/cli/bin/millrace.js')];

/** Runs for minutes unless it is cancelled. */
export const ENDLESS = 'SELECT count(*) FROM range(1000000000000) t(n) WHERE n % 7 = 1';

/** Gives each test an empty directory, and the built command to run in it. */
export function useProject() {
  const children: ChildProcess[] = [];
  const options = () => ({
    cwd: project.directory,
    env: {
      ...process.env,
      TERM: 'xterm',
      MILLRACE_HISTORY: project.path('history'),
      TMPDIR: project.path('tmp'),
    },
  });
  const project = {
    directory: '',
    path: (name: string) => join(project.directory, name),
    read: (name: string) => readFileSync(project.path(name), 'utf8'),
    write(name: string, text: string) {
      mkdirSync(dirname(project.path(name)), { recursive: true });
      writeFileSync(project.path(name), text);
    },
    exec([program, ...args]: string[], input = '') {
      const { status, stdout, stderr } = spawnSync(program!, args, { ...options(), input, encoding: 'utf8' });
      return { status, stdout, stderr };
    },
    run: (...args: string[]) => project.exec([...MILLRACE, ...args]),
    /** A running process, with both of its outputs as one text. */
    start([program, ...args]: string[]) {
      const child = spawn(program!, args, options());
      children.push(child);
      let [text, seen] = ['', 0];
      for (const stream of [child.stdout, child.stderr])
        stream.setEncoding('utf8').on('data', (more) => (text += more));
      return {
        child,
        status: once(child, 'close').then(([status]) => status),
        text: () => text,
        type: (keys: string) => void child.stdin.write(keys),
        /** Waits for output that comes after what was last seen. */
        async see(pattern: RegExp) {
          for (const deadline = Date.now() + 30_000; Date.now() < deadline; await setTimeout(20)) {
            const match = pattern.exec(text.slice(seen));
            if (match) return void (seen += match.index + match[0].length);
          }
          throw new Error(`Never saw ${pattern} in ${JSON.stringify(text.slice(seen))}`);
        },
      };
    },
    inTerminal: (...args: string[]) =>
      project.start(['python3', join(import.meta.dirname, 'terminal.py'), ...MILLRACE, ...args]),
  };
  beforeEach(() => {
    project.directory = mkdtempSync(join(tmpdir(), 'millrace-cli-'));
    mkdirSync(project.path('tmp'));
  });
  afterEach(() => {
    for (const child of children.splice(0)) child.kill('SIGKILL');
    rmSync(project.directory, { recursive: true, force: true, maxRetries: 3 });
  });
  return project;
}
