import { spawn } from 'node:child_process';
import { basename } from 'node:path';
import { ROOT } from './paths.js';

const running = new Set();

/**
 * Runs a program to its end and gives its standard output. It fails, with the output, on a status other than 0.
 * `env` adds to this process's environment. With `show`, the output goes to the terminal instead.
 */
export function run(program, args = [], { env, input, show = false, ...options } = {}) {
  return new Promise((resolve, reject) => {
    const output = show ? 'inherit' : 'pipe';
    const child = spawn(program, args, {
      stdio: [input === undefined ? 'ignore' : 'pipe', output, output],
      env: { ...process.env, ...env },
      ...options,
    });
    running.add(child);
    let stdout = '';
    let stderr = '';
    child.stdout?.setEncoding('utf8').on('data', (text) => (stdout += text));
    child.stderr?.setEncoding('utf8').on('data', (text) => (stderr += text));
    // A program that exits without reading its input is judged by its status.
    child.stdin?.on('error', () => {}).end(input);
    child.on('error', (cause) => reject(new Error(`Cannot run ${program}: ${cause.message}`, { cause })));
    child.on('close', (status, signal) => {
      running.delete(child);
      if (status === 0) return resolve(stdout);
      const tail = `${stdout.slice(-3000)}${stderr.slice(-3000)}`;
      reject(new Error(`${basename(program)} ended with ${signal ?? `status ${status}`}\n${tail}`.trim()));
    });
  });
}

/** Ends the programs that `run` is waiting for. */
export function interruptCommands() {
  for (const child of running) child.kill('SIGTERM');
}

let built;

/** Brings every package's `dist` up to date, once. */
export function build() {
  return (built ??= run('npm', ['run', 'build'], { cwd: ROOT }));
}
