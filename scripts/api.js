// npm run api [-- --check]: writes each built package's public API to api/, or fails where it differs from that.
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { CompilerState, Extractor, ExtractorConfig } from '@microsoft/api-extractor';
import { publicPackages, ROOT } from './workspace.js';

const REPORTS = join(ROOT, 'api');
const check = process.argv.includes('--check');
const scratch = mkdtempSync(join(tmpdir(), 'millrace-api-'));
const packages = publicPackages();
const entryOf = ({ directory, manifest }) => join(directory, manifest.exports['.'].types);
const reportOf = ({ folder }) => `${folder}.api.md`;

function configOf(each) {
  const quiet = { default: { logLevel: 'none' } };
  return ExtractorConfig.prepare({
    configObjectFullPath: undefined,
    packageJsonFullPath: join(each.directory, 'package.json'),
    configObject: {
      projectFolder: each.directory,
      mainEntryPointFilePath: entryOf(each),
      newlineKind: 'lf',
      compiler: {
        overrideTsconfig: {
          compilerOptions: { module: 'nodenext', target: 'es2023', types: ['node'], skipLibCheck: true },
          files: [entryOf(each)],
        },
      },
      apiReport: {
        enabled: true,
        reportFileName: reportOf(each),
        reportFolder: REPORTS,
        reportTempFolder: scratch,
        includeForgottenExports: true,
      },
      messages: { extractorMessageReporting: quiet, tsdocMessageReporting: quiet },
    },
  });
}

const faults = [];
try {
  mkdirSync(REPORTS, { recursive: true });
  const configs = packages.map(configOf);
  const compilerState = CompilerState.create(configs[0], { additionalEntryPoints: packages.map(entryOf) });
  for (const [index, each] of packages.entries()) {
    const { errorCount } = Extractor.invoke(configs[index], {
      compilerState,
      localBuild: !check,
      messageCallback: (message) => (message.handled = message.logLevel !== 'error'),
    });
    const [committed, current] = [REPORTS, scratch].map((folder) => join(folder, reportOf(each)));
    if (errorCount > 0) faults.push(`The API of ${each.manifest.name} cannot be read.`);
    else if (!existsSync(committed) || readFileSync(committed, 'utf8') !== readFileSync(current, 'utf8'))
      faults.push(`The API of ${each.manifest.name} differs from api/${reportOf(each)}.`);
  }
} finally {
  rmSync(scratch, { recursive: true });
}
for (const report of readdirSync(REPORTS)) {
  if (packages.map(reportOf).includes(report)) continue;
  if (check) faults.push(`api/${report} has no package.`);
  else rmSync(join(REPORTS, report));
}
if (faults.length > 0) {
  console.error(faults.join('\n'));
  if (check) console.error('If the change is meant, run `npm run api` and commit api/.');
  process.exitCode = 1;
}
