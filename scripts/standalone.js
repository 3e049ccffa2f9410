// Makes `npm install git+…` work. npm installs only a repository's root package, so this builds the workspace's
// packages and copies them, with what they need, into the root's dist/node_modules.
import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, readFileSync, realpathSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { basename, join, relative, sep } from 'node:path';
import { manifestOf, publicPackages, ROOT } from './workspace.js';

// `prepare` also runs on each install in a checkout. npm sets this only in its own clone of a Git dependency.
if (!process.env._PACOTE_NO_PREPARE_) process.exit();

const DIST = join(ROOT, 'dist');
const packages = publicPackages();
// npm installs the root's own dependencies, which spares compressing DuckDB's binary.
const leftToNpm = manifestOf(ROOT).dependencies;
const copied = new Set(packages.map(({ directory }) => directory));

/** Keeps the nesting of node_modules, so that each package still finds the versions that the lock file gave it. */
function destination(directory) {
  const owner = packages.find((each) => (directory + sep).startsWith(each.directory + sep));
  return owner
    ? join(DIST, 'node_modules', owner.manifest.name, relative(owner.directory, directory))
    : join(DIST, relative(ROOT, directory));
}

function copyDependencies(dependent) {
  const {
    dependencies,
    optionalDependencies = {},
    peerDependencies,
    peerDependenciesMeta,
  } = manifestOf(dependent);
  const { resolve } = createRequire(join(dependent, 'package.json'));
  const wanted = { ...peerDependencies, ...dependencies, ...optionalDependencies };
  for (const [name, range] of Object.entries(wanted)) {
    if (leftToNpm[name] === range || (peerDependenciesMeta?.[name]?.optional && !dependencies?.[name]))
      continue;
    // With a file's name, a package that is named like one of Node's own modules is looked for too.
    const found = resolve
      .paths(`${name}/package.json`)
      .map((modules) => join(modules, name))
      .find((path) => path.startsWith(ROOT + sep) && existsSync(path));
    if (!found && name in optionalDependencies) continue;
    if (!found) throw new Error(`${name}, which ${dependent} needs, is not installed`);
    const directory = realpathSync(found);
    if (copied.has(directory)) continue;
    copied.add(directory);
    // An ignore file would keep files out when npm packs the root.
    const filter = (path) =>
      path !== join(directory, 'node_modules') && !['.npmignore', '.gitignore'].includes(basename(path));
    cpSync(directory, destination(directory), { recursive: true, filter });
    copyDependencies(directory);
  }
}

const tsc = createRequire(import.meta.url).resolve('typescript/bin/tsc');
execFileSync(process.execPath, [tsc, '--build', '--noCheck', ...copied], { stdio: 'inherit' });

for (const { folder, directory, manifest } of packages) {
  for (const file of ['package.json', ...manifest.files])
    cpSync(join(directory, file), join(destination(directory), file), { recursive: true });
  copyDependencies(directory);

  // `millrace/engine` stands for `@millrace/engine`.
  const hasDefault = /^export default |\bdefault(,| })/m.test(
    readFileSync(join(directory, 'dist/index.js'), 'utf8'),
  );
  const entry = ['*', ...(hasDefault ? ['{ default }'] : [])]
    .map((names) => `export ${names} from '${manifest.name}';\n`)
    .join('');
  for (const extension of ['js', 'd.ts']) writeFileSync(join(DIST, `${folder}.${extension}`), entry);
}
