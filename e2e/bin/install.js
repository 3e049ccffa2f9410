// Downloads what the suites and their services need, so that CI can do it while other checks run.
import { join } from 'node:path';
import { discover, ROOT } from '../launcher/index.js';
import { isLeftOut } from '../launcher/selection.js';

const suites = discover('suite', join(ROOT, 'e2e/suites'), 'suite.js');
const services = discover('service', join(ROOT, 'e2e/services'));

const wanted = (await Promise.all(suites.names.map(suites.load))).filter((suite) => !isLeftOut(suite));
const serviceNames = new Set(wanted.flatMap((suite) => suite.services ?? []));
for (const name of serviceNames) {
  const service = await services.load(name);
  for (const need of service.needs ?? []) serviceNames.add(need);
  wanted.push(service);
}

await Promise.all(
  wanted.map(async ({ name, install }) => {
    try {
      await install?.();
    } catch (error) {
      console.error(`Cannot install what ${name} needs: ${error.message}`);
      process.exitCode = 1;
    }
  }),
);
