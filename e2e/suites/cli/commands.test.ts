import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from '@jest/globals';
import { freePort, ROOT } from '@millrace/e2e';
import { ENDLESS, MILLRACE, useProject } from './project.js';

const project = useProject();
const inBash = (script: string) =>
  project.exec(['bash', '-o', 'pipefail', '-c', script, 'bash', ...MILLRACE]);

describe('millrace sql', () => {
  test('merges a CSV into the default lake, once for a run id', () => {
    project.write('in.csv', 'id,n\n1,5\n2,7\n');
    project.run(
      'sql',
      'CREATE SCHEMA s; CREATE TABLE s.t (id INTEGER PRIMARY KEY NOT ENFORCED, n INTEGER); INSERT INTO s.t VALUES (1, 1)',
    );
    project.write(
      'm.sql',
      `MERGE INTO lake.s.t t USING 'in.csv' s ON t.id = s.id
      WHEN MATCHED THEN UPDATE SET n = t.n + s.n WHEN NOT MATCHED THEN INSERT *`,
    );
    const merge = () => project.run('sql', '-f', 'm.sql', '--format', 'csv', '--run-id', 'r');
    const stdout = 'inserted,updated,deleted\n1,1,0\n';
    expect(merge()).toEqual({ status: 0, stdout, stderr: '' });
    expect(merge()).toEqual({ status: 0, stdout, stderr: expect.stringContaining('already applied') });
    expect(
      project.run('sql', 'FROM s.t WHERE id < $most', '--param', 'most=2', '--format=jsonl').stdout,
    ).toBe('{"id":1,"n":6}\n');
  });

  test('reads statements, or a table, from standard input', () => {
    expect(project.exec([...MILLRACE, 'sql'], 'SELECT 1 AS a').stdout).toBe(' a\n---\n 1\n');
    expect(inBash(`printf 'a;b\\n1;x\\n' | "$@" sql "FROM '/dev/stdin'" --format jsonl`).stdout).toBe(
      '{"a":1,"b":"x"}\n',
    );
  });

  test('stops at the first error, with a caret and no stack', () => {
    project.write('t.csv', 'name\nAda\n');
    const { status, stdout, stderr } = project.run(
      'sql',
      "SELECT 1 AS a;\nSELECT nmae FROM 't.csv';\nSELECT 2",
      '--format',
      'csv',
    );
    expect([status, stdout]).toEqual([1, 'a\n1\n']);
    expect(stderr).toMatch(
      /^COLUMN_NOT_FOUND: .*Did you mean name\?\n {2}2 \| SELECT nmae FROM 't.csv';\n {13}\^\n$/,
    );
  });

  test('with --keep-going runs the rest, and names each failure at the end', () => {
    const sql = "DELETE FROM 'no.csv';\nSELECT 1 / 0;\nMERGE oops;\nSELECT 4 AS a";
    const { status, stdout, stderr } = project.run('sql', sql, '--keep-going', '--format', 'csv');
    expect([status, stdout]).toEqual([1, 'a\n4\n']);
    expect(stderr).toMatch(
      /3 of 4 statements failed:\n.*1 at line 1 \(DELETE FROM 'no.csv'\): TABLE_NOT_FOUND.*\n.*2 at line 2.*INVALID_VALUE.*\n.*3 at line 3.*SYNTAX_ERROR.*\n$/,
    );
  });

  test('with --keep-going writes nothing after a failed SET', () => {
    project.write('t.csv', 'v\n1\n');
    const sql = "SET 'merge.max-delete' = '5%';\nDELETE FROM 't.csv';\nFROM 't.csv'";
    const { status, stdout, stderr } = project.run('sql', sql, '--keep-going', '--format', 'csv');
    expect([status, stdout]).toEqual([1, 'v\n1\n']);
    expect(stderr).toMatch(/2 at line 2 \(DELETE FROM 't.csv'\): INVALID_CONFIG: Skipped, .* at line 1/);
  });

  test('suggests a file whose name is misspelt, and counts what an overwrite would remove', () => {
    project.write('t.csv', 'v\n1\n2\n');
    const script = "FROM 't.cvs'; INSERT OVERWRITE 't.csv' SELECT 3";
    expect(project.run('sql', script, '--dry-run', '--keep-going').stderr).toMatch(
      /Did you mean t.csv\?[^]*OVERWRITE \(old rows removed\): 2 rows\n(?! +…)/,
    );
  });

  test('with --dry-run shows the change and writes nothing', () => {
    project.write('t.csv', 'id,v\n1,old\n');
    const { status, stderr } = project.run('sql', "UPDATE 't.csv' SET v = 'new'", '--dry-run');
    expect([status, project.read('t.csv')]).toEqual([0, 'id,v\n1,old\n']);
    expect(stderr).toMatch(/UPDATE: 1 row\n +~ .*v: 'old' -> 'new'/);
  });

  test('with --log-format json writes nothing else to standard error', () => {
    project.write('t.csv', 'Title\n\nid,v\n1,x\n');
    const { stderr } = project.run(
      'sql',
      "INSERT INTO 'o.csv' FROM 't.csv';\nSELECT oops",
      '--log-format',
      'json',
    );
    expect(
      stderr
        .trimEnd()
        .split('\n')
        .map((line) => JSON.parse(line)),
    ).toMatchObject([
      { level: 'warn', event: 'warning' },
      { level: 'info', event: 'statement', statement: 1, summary: "INSERT INTO 'o.csv'", inserted: 1 },
      { level: 'error', code: 'COLUMN_NOT_FOUND', statement: 2, line: 2, column: 8 },
    ]);
  });

  test('takes a closed pipe calmly and still runs its writes, but not a full disk', () => {
    const sql = "FROM range(100000000); INSERT INTO 'o.csv' SELECT 1 AS a";
    expect(inBash(`"$@" sql "${sql}" --format csv | head -1`)).toEqual({
      status: 0,
      stdout: 'range\n',
      stderr: '',
    });
    expect(project.read('o.csv')).toBe('a\n1\n');
    expect(inBash(`"$@" sql 'SELECT 1' > /dev/full`)).toMatchObject({
      status: 1,
      stderr: expect.stringMatching(/^IO_ERROR: .*space/),
    });
  });

  test.each([
    ['SIGINT', 130],
    ['SIGTERM', 143],
  ] as const)('is cancelled by %s, and leaves nothing', async (signal, status) => {
    const process = project.start([
      ...MILLRACE,
      'sql',
      `SELECT 'started'; CREATE TABLE 'o.csv' AS ${ENDLESS}`,
    ]);
    await process.see(/started/);
    process.child.kill(signal);
    expect(await process.status).toBe(status);
    expect(process.text()).toContain('CANCELLED');
    expect(readdirSync(project.directory, { recursive: true })).toEqual(['tmp']);
  });

  test.each([
    [['slq'], /Did you mean sql/],
    [['SELECT 1'], /put sql before/],
    [['sql', '-f', 'no.sql'], /Cannot read no.sql/],
    [['sql', 'SELECT 1', '--config', 'no.yaml'], /Cannot read no.yaml/],
    [['sql', 'SELECT 1', '--set', 'memory-limt=1GB'], /Did you mean memory-limit/],
  ])('%j exits with 2', (args, message) => {
    expect(project.run(...args)).toEqual({ status: 2, stdout: '', stderr: expect.stringMatching(message) });
  });
});

test("loads a connector from the user's project, and only when it is used", () => {
  project.write(
    'millrace.yaml',
    'catalogs: { crm: { connector: "@acme/crm", schema: "${SCHEMA}" }, gone: { connector: acme-gone } }',
  );
  project.write('.env', 'SCHEMA=sales');
  project.write(
    'node_modules/@acme/crm/package.json',
    '{ "type": "module", "exports": { ".": { "import": "./crm.js" } } }',
  );
  project.write(
    'node_modules/@acme/crm/crm.js',
    "export default ({ schema }) => ({ spiVersion: 1, name: 'crm', listSchemas: async () => [schema], listTables: async () => [], getTable: async () => undefined });",
  );
  expect(project.run('sql', 'SHOW SCHEMAS FROM crm')).toMatchObject({
    status: 0,
    stdout: expect.stringContaining('sales'),
  });
  expect(project.run('sql', 'SHOW SCHEMAS FROM gone')).toMatchObject({
    status: 2,
    stderr: expect.stringContaining('npm install acme-gone'),
  });
});

describe('millrace init and check', () => {
  test('init writes a configuration that passes, and never replaces one', () => {
    expect(project.run('init').status).toBe(0);
    expect(project.run('check')).toMatchObject({ status: 0, stdout: expect.stringMatching(/^ok +lake/) });
    project.write('millrace.yaml', '# mine');
    expect([project.run('init').status, project.read('millrace.yaml')]).toEqual([2, '# mine']);
  });

  test("check shows a catalog's warnings", () => {
    project.write('millrace.yaml', 'catalogs: { crm: { connector: "@acme/warning" } }');
    project.write('node_modules/@acme/warning/package.json', '{ "type": "module", "exports": "./index.js" }');
    project.write(
      'node_modules/@acme/warning/index.js',
      "export default () => ({ spiVersion: 1, name: 'crm', listSchemas: async (context) => (context.warn('x is ignored'), []), listTables: async () => [], getTable: async () => undefined });",
    );
    expect(project.run('check')).toMatchObject({
      status: 0,
      stdout: expect.stringMatching(/^ok +crm.*\n +x is ignored\n/),
    });
  });

  test('check reports on every catalog, and shows no password', async () => {
    project.write(
      'millrace.yaml',
      `catalogs:
  down: { connector: postgres, url: "postgres://me:hunter2@127.0.0.1:${await freePort()}/db" }
  unset: { connector: postgres, url: "\${MILLRACE_NOT_SET}" }
  typo: { connector: file, pth: . }
  name: { connector: postgress }
  fine: { connector: memory }`,
    );
    const { status, stdout, stderr } = project.run('check');
    expect(stdout).toMatch(/FAILED +down: CONNECTION_FAILED.*\n +Check that the server runs/);
    expect(stdout).toMatch(
      /unset: .*MILLRACE_NOT_SET.*\n.*typo: .*Did you mean path.*\n.*name: .*Did you mean postgres.*\nok +fine/,
    );
    expect([status, (stdout + stderr).includes('hunter2')]).toEqual([2, false]);
  });
});

test('the demo merges into PGlite once, reads the past of a lake table, and syncs and compares a schema', () => {
  const { status, stdout, stderr } = project.exec([process.execPath, join(ROOT, 'examples/demo/demo.js')]);
  expect({ status, stderr }).toEqual({ status: 0, stderr: '' });
  expect(stdout).toMatch(
    /inserted 1, updated 1, deleted 1[^]*already applied[^]*Ada Lovelace +125.50[^]*as it was[^]*Grace +0.00/,
  );
  expect(stdout).toMatch(
    /orders +3 +0 +0 +true[^]*differs in total[^]*orders +0 +1 +0 +false[^]*orders +3 +3 +0 +0 +0\n/,
  );
});
