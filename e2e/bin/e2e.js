// npm run e2e [-- suite… [jest options]]
import { join } from 'node:path';
import { build, command, discover, ROOT, run } from '../launcher/index.js';

/**
 * @typedef {object} Suite The default export of e2e/suites/<name>/suite.js.
 * @property {string[]} [services]
 * @property {boolean} [build] The tests start processes that import the built packages.
 * @property {boolean} [optional] Runs only when it is named.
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

async function runSuite(suite, services) {
  await services.makeRoomFor(suite.services ?? []);
  if (suite.build) await build();
  const env = { ...(await suite.install?.()), ...(await services.start(suite.services ?? [])) };
  const prepared = await suite.prepare?.(env);
  const only = `--roots=${join(ROOT, 'e2e/suites', suite.name)}`;
  await run(process.execPath, [...JEST, '--config=e2e/jest.config.js', '--runInBand', only, ...jestOptions], {
    cwd: ROOT,
    env: { ...env, ...prepared },
    show: true,
  });
}

await command(async (services) => {
  const { names, load } = discover('suite', join(ROOT, 'e2e/suites'), 'suite.js');
  const suites = await Promise.all((args.length > 0 ? args : names).map(load));
  const summary = [];
  for (const suite of suites) {
    if (suite.optional && args.length === 0) {
      summary.push(`not run  ${suite.name} (runs only when named)`);
      continue;
    }
    console.error(`\n=== ${suite.name} ===`);
    const started = Date.now();
    let verdict = 'passed ';
    await runSuite(suite, services).catch((error) => {
      console.error(error.message);
      verdict = 'FAILED ';
      process.exitCode = 1;
    });
    if (services.closed) return;
    summary.push(`${verdict}  ${suite.name} (${Math.round((Date.now() - started) / 1000)} s)`);
  }
  console.log(`\n${summary.join('\n')}`);
});
