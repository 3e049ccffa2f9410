import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

export const ROOT = join(import.meta.dirname, '..');

export function manifestOf(directory) {
  return JSON.parse(readFileSync(join(directory, 'package.json'), 'utf8'));
}

/** The packages that a release publishes, each after those that it depends on. */
export function publicPackages() {
  const all = readdirSync(join(ROOT, 'packages'))
    .sort()
    .map((folder) => ({ folder, directory: join(ROOT, 'packages', folder) }))
    .filter(({ directory }) => existsSync(join(directory, 'package.json')))
    .map((found) => ({ ...found, manifest: manifestOf(found.directory) }))
    .filter(({ manifest }) => !manifest.private);
  const afterDependencies = (dependent) => [
    ...all
      .filter(({ manifest }) => dependent.manifest.dependencies?.[manifest.name])
      .flatMap(afterDependencies),
    dependent,
  ];
  return [...new Set(all.flatMap(afterDependencies))];
}
