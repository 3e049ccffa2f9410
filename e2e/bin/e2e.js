// npm run e2e [-- suite… [jest options]]
import { closeSync, mkdtempSync, openSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { LEFT_OUT } from '../../scripts/long-only.js';
import { isLeftOut } from '../launcher/selection.js';
import { build, command, discover, ROOT, run, UsageError } from '../launcher/index.js';

/**
 * @typedef {object} Suite The default export of e2e/suites/<name>/suite.js.
 * @property {string[]} [services]
 * @property {string[]} [repeats] Other suites, whose tests it runs against its own servers.
 * @property {string} [except] A pattern for the test files that it does not repeat.
 * @property {string} [tests] A pattern for the names of the tests that it runs.
 * @property {boolean} [build] The tests start processes that import the built packages.
 * @property {boolean} [optional] Runs only when it is named.
 * @property {boolean} [slow] Left out of a short run, unless it is named.
 * @property {() => Promise<object | void>} [install] Downloads tools, and gives further variables.
 * @property {(env: object) => Promise<object | void>} [prepare] Runs once the services are up, and gives more.
 */

const JEST = [
  '--experimental-vm-modules',
  '--disable-warning=ExperimentalWarning',
  'node_modules/jest/bin/jest.js',
];

const args = process.argv.slice(2);
const firstOption = args.findIndex((arg) => arg.startsWith('-'));
const jestOptions = firstOption < 0 ? [] : args.splice(firstOption);

async function runSuite(suite, services, output) {
  await services.makeRoomFor(suite.services ?? []);
  if (suite.build) await build();
  const env = { ...(await suite.install?.()), ...(await services.start(suite.services ?? [])) };
  const prepared = await suite.prepare?.(env);
  const only = (suite.repeats ?? [suite.name]).map((name) => `--roots=${join(ROOT, 'e2e/suites', name)}`);
  if (suite.except) only.unshift(`--testPathIgnorePatterns=${[suite.except, ...LEFT_OUT].join('|')}`);
  if (suite.tests) only.unshift(`--testNamePattern=${suite.tests}`);
  await run(
    process.execPath,
    [...JEST, '--config=e2e/jest.config.js', '--runInBand', ...only, ...jestOptions],
    {
      cwd: ROOT,
      env: { ...env, ...prepared },
      stdio: ['ignore', output, output],
    },
  );
}

/** Suites that run side by side print when they end, so that their lines do not mix. */
async function withOutput(live, work) {
  if (live) return work('inherit');
  const directory = mkdtempSync(join(tmpdir(), 'millrace-e2e-'));
  const file = openSync(join(directory, 'output'), 'w');
  try {
    return await work(file);
  } finally {
    closeSync(file);
    console.error(readFileSync(join(directory, 'output'), 'utf8'));
    rmSync(directory, { recursive: true });
  }
}

await command(async (first, another) => {
  const { names, load } = discover('suite', join(ROOT, 'e2e/suites'), 'suite.js');
  if (jestOptions.some((option) => ['--help', '-h'].includes(option)))
    throw new UsageError(`Usage: npm run e2e [-- SUITE… [JEST OPTIONS]]\nSuites: ${names.join(', ')}`);
  const suites = await Promise.all((args.length > 0 ? args : names).map(load));
  const isSkipped = (suite) => isLeftOut(suite) && args.length === 0;
  const summary = suites.filter(isSkipped).map(({ name }) => `not run  ${name} (name it to run it)`);
  const [heavy, light] = [[], []];
  for (const suite of suites.filter((suite) => !isSkipped(suite))) {
    const needed = await Promise.all((suite.services ?? []).map((name) => first.definitions.load(name)));
    (needed.some((service) => service.heavy) ? heavy : light).push(suite);
  }
  // Each lane has servers of its own, and only the first starts heavy ones.
  const lanes = Math.max(1, Number(process.env.MILLRACE_LANES) || 1);

  async function runLane(services, queues) {
    for (let suite; (suite = queues.find((queue) => queue.length > 0)?.shift());) {
      console.error(`\n=== ${suite.name} ===`);
      const started = Date.now();
      let verdict = 'passed ';
      await withOutput(lanes === 1, (output) => runSuite(suite, services, output)).catch((error) => {
        console.error(error.message);
        verdict = 'FAILED ';
        process.exitCode = 1;
      });
      if (services.closed) return;
      summary.push(`${verdict}  ${suite.name} (${Math.round((Date.now() - started) / 1000)} s)`);
      if (lanes > 1) console.error(summary.at(-1));
    }
    await services.close();
  }

  const others = Array.from({ length: lanes - 1 }, () => runLane(another(), [light]));
  await Promise.all([runLane(first, [heavy, light]), ...others]);
  console.log(`\n${summary.join('\n')}`);
});
