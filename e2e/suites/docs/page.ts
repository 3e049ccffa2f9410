import { readFileSync } from 'node:fs';
import { mkdir, mkdtemp, rm, symlink, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, beforeEach } from '@jest/globals';
import { ROOT, run } from '@millrace/e2e';
import { scratchDatabase } from '../../support/scratch-database.js';

/** Gives a page's code blocks by heading and language, and knows which of them no test has taken. */
export function page(path: string) {
  const blocks: { heading: string; language: string; code: string }[] = [];
  let heading = '';
  const parts = /^#+ (.*)$|^```(\w*)\n([^]*?)^```$/gm;
  for (const [, title, language, code] of readFileSync(join(ROOT, path), 'utf8').matchAll(parts)) {
    if (title) heading = title;
    else blocks.push({ heading, language, code });
  }
  const untaken = new Set(blocks);
  return {
    untaken: () => [...untaken].map(({ code }) => code),
    section:
      (heading: string) =>
      (language: string, index = 0) => {
        const block = blocks.filter((each) => each.heading === heading && each.language === language)[index];
        if (!block) throw new Error(`${path} has no ${language} block ${index + 1} under "${heading}"`);
        untaken.delete(block);
        return block.code;
      },
  };
}

/** A database for the file, and for each test an empty project that has the checkout's packages. */
export function useReader() {
  const reader = {
    directory: '',
    pg: undefined as Awaited<ReturnType<typeof scratchDatabase>>,
    save: (name: string, text: string) => writeFile(join(reader.directory, name), text),
    /** Offline, so that npx cannot fetch a package called millrace in place of ours. */
    shell: (script: string, env = {}): Promise<string> =>
      run('sh', ['-ec', script], {
        cwd: reader.directory,
        env: { DATABASE_URL: reader.pg.url, npm_config_offline: 'true', ...env },
      }),
    rows: async (sql: string) => (await reader.pg.rows(sql)).map((row) => row.join('|')),
  };
  beforeAll(async () => void (reader.pg = await scratchDatabase()));
  afterAll(() => reader.pg.drop());
  beforeEach(async () => {
    reader.directory = await mkdtemp(join(tmpdir(), 'millrace-docs-'));
    await mkdir(join(reader.directory, 'node_modules'));
    for (const name of ['.bin', '@millrace'])
      await symlink(join(ROOT, 'node_modules', name), join(reader.directory, 'node_modules', name));
  });
  afterEach(() => rm(reader.directory, { recursive: true }));
  return reader;
}
