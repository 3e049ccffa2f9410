import { readFile, writeFile } from 'node:fs/promises';
import { delimiter, join } from 'node:path';
import { run } from '../commands.js';
import { CACHE } from '../paths.js';
import { cached, exclusively } from './cache.js';

const DEPENDENCY_PLUGIN = 'org.apache.maven.plugins:maven-dependency-plugin:3.8.1';

const element = (name, content) => (content ? `<${name}>${content}</${name}>` : '');

function dependency(spec) {
  const { artifact, exclude = [] } = typeof spec === 'string' ? { artifact: spec } : spec;
  const [group, name, version, classifier] = artifact.split(':');
  if (!/^\d[\w.-]*$/.test(version ?? '')) throw new Error(`${artifact} is not group:artifact:version`);
  const id = (g, a) => element('groupId', g) + element('artifactId', a);
  const exclusions = exclude.map((other) => element('exclusion', id(...other.split(':')))).join('');
  return element(
    'dependency',
    id(group, name) +
      element('version', version) +
      element('classifier', classifier) +
      element('exclusions', exclusions),
  );
}

/**
 * Resolves artifacts with their dependencies, and gives the class path. Each is
 * `'group:artifact:version[:classifier]'` or `{ artifact, exclude: ['group:artifact', '*:*'] }`.
 */
export async function mavenClasspath(artifacts) {
  const directory = await cached('maven', artifacts, async (cwd) => {
    const pom = `<project><modelVersion>4.0.0</modelVersion>
      <groupId>millrace</groupId><artifactId>e2e</artifactId><version>0</version>
      <dependencies>${artifacts.map(dependency).join('\n')}</dependencies></project>`;
    await writeFile(join(cwd, 'pom.xml'), pom);
    const args = [
      '--batch-mode',
      '--quiet',
      `-Dmaven.repo.local=${join(CACHE, 'maven-repository')}`,
      '-Dmdep.outputFile=classpath.txt',
      `${DEPENDENCY_PLUGIN}:build-classpath`,
    ];
    // Maven's local repository is not safe between processes.
    await exclusively('maven', () => run('mvn', args, { cwd }));
  });
  return (await readFile(join(directory, 'classpath.txt'), 'utf8')).trim();
}

/** Compiles source files against a class path, and gives that class path with their classes in front. */
export async function compileJava(files, classpath) {
  const sources = await Promise.all(files.map((file) => readFile(file, 'utf8')));
  const classes = await cached('javac', [sources, classpath], (directory) =>
    run('javac', ['-proc:none', '-encoding', 'UTF-8', '-d', directory, ...files], {
      env: { CLASSPATH: classpath },
    }),
  );
  return `${classes}${delimiter}${classpath}`;
}
