// Lets `npm test` and `npm start` work on a fresh clone: installs what is missing and, with --build, builds it.
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

const root = join(import.meta.dirname, '..');

function npm(...args) {
  // npm's own script is known under `npm run`, and spares Windows a shell.
  const [program, ...script] = process.env.npm_execpath
    ? [process.execPath, process.env.npm_execpath]
    : ['npm'];
  const { status, stdout, stderr, error } = spawnSync(program, [...script, ...args], {
    cwd: root,
    encoding: 'utf8',
    maxBuffer: Infinity,
  });
  if (status === 0) return;
  console.error(error?.message ?? `${stdout}${stderr}`);
  process.exit(status ?? 1);
}

function packagesOf(lockFile) {
  const path = join(root, lockFile);
  return existsSync(path) ? JSON.parse(readFileSync(path, 'utf8')).packages : {};
}

const installed = packagesOf('node_modules/.package-lock.json');
const outdated = Object.entries(packagesOf('package-lock.json')).some(
  ([path, { version, optional }]) =>
    path.includes('node_modules/') &&
    !optional &&
    !(path in installed && installed[path].version === version),
);
if (outdated) {
  console.error('Installing dependencies…');
  npm('install', '--include=dev');
}
if (process.argv.includes('--build')) {
  console.error('Building…');
  npm('run', 'build');
}
