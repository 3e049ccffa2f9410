import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from '@jest/globals';
import { Arguments } from '../src/arguments.js';
import { COMMANDS } from '../src/commands/index.js';
import { loadConfig } from '../src/config/config.js';

const root = mkdtempSync(join(tmpdir(), 'millrace-config-'));
afterAll(() => rmSync(root, { recursive: true }));

let projects = 0;
async function catalogOf(yaml: string | Buffer, dotEnv?: string) {
  const directory = join(root, String(++projects));
  mkdirSync(directory);
  writeFileSync(join(directory, 'millrace.yaml'), yaml);
  if (dotEnv) writeFileSync(join(directory, '.env'), dotEnv);
  return (await loadConfig(join(directory, 'millrace.yaml'))).catalogs.get('c')!();
}

describe('millrace.yaml', () => {
  test('gives values as they are written, with nested keys and lists flattened', async () => {
    const yaml =
      'catalogs:\n  c: { connector: x, password: 0123, table: { bucket: 1.10 }, brokers: [a, b], on: no }';
    expect(await catalogOf(yaml)).toEqual({
      connector: 'x',
      password: '0123',
      'table.bucket': '1.10',
      brokers: 'a,b',
      on: 'no',
    });
  });

  test('takes variables as data, and from .env only where the environment has none', async () => {
    process.env.MILLRACE_SET = 'a: "b" ${C} #';
    const yaml =
      'catalogs:\n  c:\n    connector: x\n    v: ${MILLRACE_SET}|${MILLRACE_FILED}|${MILLRACE_NONE:-d}|$${E}';
    expect((await catalogOf(yaml, '\ufeffMILLRACE_FILED="f #1"\r\nMILLRACE_SET=loses\r\n')).v).toBe(
      'a: "b" ${C} #|f #1|d|${E}',
    );
  });

  test('has its paths start from its own directory, and may be UTF-16', async () => {
    const yaml = Buffer.from(
      '\ufeffcatalogs:\r\n  c: { connector: x, warehouse: w, path: "s3://b/k", password: ./p }',
      'utf16le',
    );
    expect(await catalogOf(yaml)).toMatchObject({
      warehouse: join(root, String(projects), 'w'),
      path: 's3://b/k',
      password: './p',
    });
  });

  test.each([
    ['catalog: {}', /Did you mean catalogs/],
    ['catalogs: [a]', /must be a mapping/],
    ['catalogs: { c: { url: hunter2 } }', /needs a 'connector'/],
    [
      'catalogs: { c: { connector: x, url: "${MILLRACE_NONE}" } }',
      /'url' of the catalog c .* MILLRACE_NONE, which is not set/,
    ],
    ['catalogs:\n  c: { connector: x, url: ${URL} }', /line 2.*in quotes/],
    ['catalogs:\n  c:\n    password: "hunter2', /line 3/],
    ['catalogs:\n  c:\n    password: *hunter2', /alias/],
    ['catalogs:\n  c:\n    password: !hunter2', /line 3/],
    ['catalogs:\n  c: {}\n  c: {}', /line 3.*duplicate key/],
  ])('%j is refused, and not quoted', async (yaml, message) => {
    const error = await catalogOf(yaml).catch((thrown) => thrown);
    expect(error).toMatchObject({ code: 'INVALID_CONFIG', message: expect.stringMatching(message) });
    expect(error.message).not.toContain('hunter2');
  });
});

describe('arguments', () => {
  const parse = (...argv: string[]) => new Arguments(argv, COMMANDS.sql!.flags);

  test('may be SQL that starts with a comment, and values with any character', () => {
    const args = parse('--param', 'a=b=c d', '-- note: x = 1\nSELECT 1', '--param=e=f g');
    expect([args.positionals, args.pairs('param')]).toEqual([
      ['-- note: x = 1\nSELECT 1'],
      { a: 'b=c d', e: 'f g' },
    ]);
  });

  test.each([
    [['--dryrun'], /Did you mean --dry-run/],
    [['--dry-run=false'], /takes no value/],
    [['--run-id', '--dry-run'], /needs a value/],
    [['--run-id', ''], /needs a value/],
    [['--format', 'jsno'], /Did you mean json/],
  ])('%j is refused', (argv, message) => {
    expect(() => parse(...argv)).toThrow(message);
  });
});
