import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { median } from './measure.js';

let jobs = 0;

/**
 * A side that runs statements in a program of its own, on the catalogs of `withPostgres`. `check` is given each
 * statement's rows, and throws if they are wrong. `runs` collects what `host.js` printed for each statement of each run.
 */
export async function hosted({ dir }, { name, before, check, ...job }) {
  const { catalogs } = JSON.parse(await readFile(join(dir, 'millrace.yaml'), 'utf8'));
  const file = join(dir, `job-${++jobs}.json`);
  await writeFile(file, JSON.stringify({ catalogs, ...job }));
  const runs = [];
  return {
    name,
    before,
    command: [process.execPath, join(import.meta.dirname, 'host.js'), file],
    async rows(stdout) {
      runs.push(JSON.parse(stdout));
      await check(...runs.at(-1).map(({ rows }) => rows));
      return 'as expected';
    },
    runs,
    /** The median of one statement's `seconds`, `reading` (the seconds of its scans), `cpu`, `stall` or `stallCpu`. */
    median: (measure, statement = 0) => median(runs.map((run) => run[statement][measure])),
  };
}

/** Reports each run's longest stall of the event loop, by its median. */
export function reportStalls({ report }, { name, runs }) {
  const longest = (measure) => median(runs.map((run) => Math.max(...run.map((each) => each[measure]))));
  report({ title: `Longest stall, ${name}`, value: longest('stall'), unit: 'ms', atMost: 100 });
  report({ title: "The same in the main thread's CPU time", value: longest('stallCpu'), unit: 'ms' });
}
