import { inspect, isDeepStrictEqual } from 'node:util';
import { measureProcess } from './process.js';

export function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/**
 * @typedef {object} Side One side of a comparison. It has `command` or `run`.
 * @property {string} name
 * @property {() => unknown} [before] Not timed: puts the data back as it was.
 * @property {string[]} [command] A program and its arguments. The whole process is measured.
 * @property {{ env?: object, cwd?: string, input?: string }} [options] For `command`.
 * @property {() => unknown} [run] Timed in this process, so its memory is not known.
 * @property {(result: unknown) => unknown} rows Not timed: the rows that the side gave or left, or a checksum of
 *   them. It is handed the command's output, or the result of `run`.
 */

async function measureCall(run) {
  const started = performance.now();
  const result = await run();
  return { result, seconds: (performance.now() - started) / 1000 };
}

async function sample(side, scratch) {
  await side.before?.();
  const { result, ...cost } = side.command
    ? await measureProcess(side.command, scratch, side.options)
    : await measureCall(side.run);
  const rows = await side.rows?.(result);
  if (rows === undefined)
    throw new Error(`${side.name} must give its \`rows\`, to show that it did the work`);
  return { cost, rows };
}

/**
 * Gives each side's samples of `{ seconds, megabytes }`, and fails unless all sides of a round gave the same rows.
 * The sides take turns at going first, so that drift in the machine favours none.
 */
export async function race(sides, { runs, warmups, scratch }) {
  const samples = sides.map(() => []);
  for (let round = -warmups; round < runs; round++) {
    let first;
    const order = [...sides.keys()];
    for (const index of round % 2 === 0 ? order : order.reverse()) {
      const { name } = sides[index];
      const { cost, rows } = await sample(sides[index], scratch);
      first ??= { name, rows };
      if (!isDeepStrictEqual(rows, first.rows)) {
        throw new Error(`The rows differ.\n${first.name}: ${inspect(first.rows)}\n${name}: ${inspect(rows)}`);
      }
      if (round >= 0) samples[index].push(cost);
    }
  }
  return samples;
}
