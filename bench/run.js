// npm run bench -- [NAME…] [--smoke] [--runs N] [--part NAME] [--chart FILE]
import { mkdtempSync, rmSync } from 'node:fs';
import { availableParallelism, cpus, tmpdir, totalmem } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { build, command, discover, UsageError } from '@millrace/e2e';
import { updateChart } from './runner/chart.js';
import { benchTools } from './runner/tools.js';

function readArguments() {
  try {
    const options = {
      smoke: { type: 'boolean' },
      runs: { type: 'string' },
      part: { type: 'string', multiple: true },
      chart: { type: 'string' },
      'no-build': { type: 'boolean' },
    };
    const { values, positionals } = parseArgs({ options, allowPositionals: true });
    if (values.runs !== undefined && !(/^\d+$/.test(values.runs) && values.runs >= 3))
      throw new Error('--runs takes a count of 3 or more');
    return { ...values, runs: values.runs && Number(values.runs), chosen: positionals };
  } catch (error) {
    throw new UsageError(
      `${error.message}\nUsage: npm run bench -- [NAME…] [--smoke] [--runs N] [--part NAME] [--chart FILE] [--no-build]`,
    );
  }
}

await command(async (services) => {
  const { chosen, smoke = false, runs, part: parts, chart, 'no-build': noBuild } = readArguments();
  const { names, load } = discover('benchmark', join(import.meta.dirname, 'cases'));
  if (!noBuild) await build();
  const cases = await Promise.all((chosen.length > 0 ? chosen : names).map(load));
  const scratch = mkdtempSync(join(tmpdir(), 'millrace-bench-'));
  process.on('exit', () => rmSync(scratch, { recursive: true, force: true }));

  const memory = `${Math.round(totalmem() / 2 ** 30)} GiB`;
  console.log(`Node ${process.version}, ${availableParallelism()} cores of ${cpus()[0]?.model}, ${memory}`);
  const tools = benchTools({
    parts,
    onHeadline: chart && ((comparison) => updateChart(chart, comparison)),
    smoke,
    runs,
    scratch,
    print: console.log,
    onMiss: () => (process.exitCode = 1),
  });
  for (const benchmark of cases) {
    if (benchmark.optional && chosen.length === 0) continue;
    console.log(`\n=== ${benchmark.name} ===`);
    await services.makeRoomFor(benchmark.services ?? []);
    const env = await services.start(benchmark.services ?? []);
    const dir = mkdtempSync(join(scratch, `${benchmark.name}-`));
    await benchmark.run({ ...tools, env, dir });
    rmSync(dir, { recursive: true, force: true });
  }
});
