import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { afterAll, expect, test } from '@jest/globals';

// These run the built CLI in a project of its own, as a user would.
const path = (relative: string) => fileURLToPath(new URL(relative, import.meta.url));
const project = mkdtempSync(join(tmpdir(), 'millrace-project-'));
mkdirSync(join(project, 'node_modules'));
afterAll(() => rmSync(project, { recursive: true }));

function millrace(catalog: string, sql: string) {
  writeFileSync(join(project, 'millrace.yaml'), `catalogs:\n  shop: ${catalog}\n`);
  const args = [path('../../../packages/cli/bin/millrace.js'), 'sql', '--format', 'csv', sql];
  return spawnSync(process.execPath, args, { cwd: project, encoding: 'utf8' });
}

function install(name: string, code: string) {
  const folder = join(project, 'node_modules', name);
  mkdirSync(folder);
  writeFileSync(
    join(folder, 'package.json'),
    JSON.stringify({ name, type: 'module', exports: './index.js' }),
  );
  writeFileSync(join(folder, 'index.js'), code);
}

const [, GUIDE_CONNECTOR] = /```js\n([^]*?)```/.exec(
  readFileSync(path('../../../docs/writing-a-connector.md'), 'utf8'),
);

test('the connector is loaded by its package name', () => {
  symlinkSync(path('..'), join(project, 'node_modules/millrace-connector-sqlite'), 'junction');
  writeFileSync(join(project, 'stock.csv'), 'sku,n\n007,5\n008,1\n');
  const merge = `MERGE INTO stock t USING 'stock.csv' s ON t.sku = s.sku
    WHEN MATCHED THEN UPDATE SET n = t.n + s.n WHEN NOT MATCHED THEN INSERT *`;
  const catalog = '{ connector: millrace-connector-sqlite, path: ./shop.db }';
  expect(millrace(catalog, `CREATE TABLE stock (sku STRING, n INTEGER); ${merge}; ${merge}`)).toMatchObject({
    status: 0,
  });
  expect(millrace(catalog, 'SELECT * FROM stock ORDER BY sku').stdout).toBe('sku,n\n007,10\n008,2\n');
});

test("the guide's first connector works", () => {
  install('folder', GUIDE_CONNECTOR);
  const { stdout } = millrace(
    '{ connector: folder, path: node_modules/folder }',
    "SELECT bytes FROM files WHERE name = 'index.js'",
  );
  expect(stdout).toBe(`bytes\n${Buffer.byteLength(GUIDE_CONNECTOR)}\n`);
});

test('a connector for another SPI version is refused, and the error says so', () => {
  install('from-the-future', GUIDE_CONNECTOR.replace('spiVersion: 1', 'spiVersion: 99'));
  const { status, stderr } = millrace('{ connector: from-the-future, path: . }', 'SELECT * FROM files');
  expect(stderr).toMatch(/^INVALID_CONFIG: .*\b99\b/);
  expect(status).not.toBe(0);
});
