import { expect, test } from '@jest/globals';
import { LocalFileSystem, tableStore, type FileSystemRequest } from '@millrace/table-store';
import { failure, useLake } from '../support.js';

const lake = useLake({ warehouse: 'acme://bucket/lake' });

test('a plug-in that is missing is named', async () => {
  await expect(
    lake.open({ 'fs.plugin': 'millrace-filesystem-absent' }).run('SHOW TABLES'),
  ).rejects.toMatchObject(failure('INVALID_CONFIG', 'npm install millrace-filesystem-absent'));
});

test("a scheme's plug-in gets its options in lower case", async () => {
  const requests: FileSystemRequest[] = [];
  const acme = (request: FileSystemRequest) => (requests.push(request), new LocalFileSystem());
  expect(await lake.open({ fileSystems: { acme }, 'Acme.apiKey': 'K' }).rows('SHOW TABLES')).toEqual([]);
  expect(requests).toMatchObject([{ scheme: 'acme', options: { 'acme.apikey': 'K' }, hasNoRivals: false }]);
});

test.each([
  [{ warehouse: 'acme://b' }, 'fs.plugin'],
  [{ warehouse: 'acme://b', 'fs.plugin': 'node:child_process' }, 'millrace-filesystem-'],
  [{ warehouse: 's3://me:hush@b/w' }, 'give its keys as options'],
  [{ warehouse: 'w', uri: 'postgresql://me:hush@db' }, "needs a 'metastore'"],
])('%j is refused', (options, message) => {
  expect(() => tableStore(options)).toThrow(message);
  expect(() => tableStore(options)).not.toThrow('hush');
});
