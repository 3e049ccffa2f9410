import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { debianPackages, ROOT, run } from '@millrace/e2e';

/** The command line of the built CLI. */
export const millrace = (...args) => [process.execPath, join(ROOT, 'packages/cli/bin/millrace.js'), ...args];

async function findGnuTime() {
  const isGnu = (version) => version.includes('GNU');
  for (const program of ['time', 'gtime']) {
    if (await run(program, ['--version']).then(isGnu, () => false)) return program;
  }
  return (await debianPackages(['time'])).path('/usr/bin/time');
}

let gnuTime;

/** Runs a command to its end. Gives its output, its time from start to exit, and the kernel's peak of its memory. */
export async function measureProcess(command, scratch, options) {
  const time = await (gnuTime ??= findGnuTime());
  const report = join(scratch, 'peak-memory');
  const started = performance.now();
  const result = await run(time, ['--format=%M', `--output=${report}`, ...command], options);
  const seconds = (performance.now() - started) / 1000;
  return { result, seconds, megabytes: Number(await readFile(report, 'utf8')) / 1024 };
}
