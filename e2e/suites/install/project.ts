import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect } from '@jest/globals';
import { run } from '@millrace/e2e';
import { scratchDatabase } from '../../support/scratch-database.js';

/** `npm run` passes on the checkout's settings and commands, which a user's terminal would not have. */
const OUTSIDE = {
  ...Object.fromEntries(
    Object.keys(process.env)
      .filter((name) =>
        /^(npm_(package_|lifecycle_|config_(local_prefix|omit))|INIT_CWD$|NODE_PATH$)/.test(name),
      )
      .map((name) => [name, undefined]),
  ),
  PATH: process.env.PATH.split(':')
    .filter((directory) => !directory.endsWith('node_modules/.bin'))
    .join(':'),
  npm_config_prefer_offline: 'true',
  npm_config_audit: 'false',
  npm_config_update_notifier: 'false',
};

export type Project = Awaited<ReturnType<typeof emptyProject>>;

export async function emptyProject(directory: string) {
  const project = {
    directory,
    save: (name: string, text: string) => writeFile(join(directory, name), text),
    run: (program: string, ...args: string[]): Promise<string> =>
      run(program, args, { cwd: directory, env: OUTSIDE }),
    millrace: (...args: string[]) => project.run('npx', '--offline', 'millrace', ...args),
  };
  await mkdir(directory);
  await project.save('package.json', '{ "private": true }');
  return project;
}

/** Merges into PostgreSQL through `import`, through `require` and with the command, in that order. */
export async function expectMerges(project: Project, scope: string, beforeCommand = async () => {}) {
  const pg = await scratchDatabase();
  const merge = `MERGE INTO pg.public.stock t USING 'delivery.csv' s ON t.sku = s.sku
    WHEN MATCHED THEN UPDATE SET n = t.n + s.n WHEN NOT MATCHED THEN INSERT *`;
  const program = `createEngine({ catalogs: { pg: postgres({ url: ${JSON.stringify(pg.url)} }) } }).then((db) =>
    db.execute(${JSON.stringify(merge)}).finally(() => db.close()));`;
  try {
    await pg.client.query(
      `CREATE TABLE stock (sku text PRIMARY KEY, n int); INSERT INTO stock VALUES ('a', 100)`,
    );
    await project.save('delivery.csv', 'sku,n\na,1\nb,2\n');
    await project.save(
      'merge.mjs',
      `import { createEngine } from '${scope}/engine'; import postgres from '${scope}/connector-postgres'; ${program}`,
    );
    await project.save(
      'merge.cjs',
      `const { createEngine } = require('${scope}/engine'), { postgres } = require('${scope}/connector-postgres'); ${program}`,
    );
    await project.run('node', 'merge.mjs');
    await project.run('node', 'merge.cjs');

    await beforeCommand();
    await project.save('millrace.yaml', `catalogs: { pg: { connector: postgres, url: '${pg.url}' } }`);
    expect(await project.millrace('sql', merge, '--format', 'csv')).toBe('inserted,updated,deleted\n0,2,0\n');
    expect(await pg.rows('SELECT * FROM stock ORDER BY sku')).toEqual([
      ['a', 103],
      ['b', 6],
    ]);
  } finally {
    await pg.drop();
  }
}

/** Loads each of these both ways, in one process. */
export async function expectLoads(project: Project, specifiers: string[]) {
  await project.save(
    'load.cjs',
    `const assert = require('node:assert');
    for (const name of ${JSON.stringify(specifiers)}) {
      const required = require(name);
      import(name).then((imported) => {
        assert.notDeepEqual(Object.keys(imported), [], name);
        for (const key of Object.keys(imported)) assert.equal(required[key], imported[key], name);
      });
    }`,
  );
  await project.run('node', 'load.cjs');
}
