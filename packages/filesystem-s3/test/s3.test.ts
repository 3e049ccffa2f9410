import { mkdtempSync, readFileSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import { DiskCache } from '../src/disk-cache.js';
import { readOptions } from '../src/options.js';

const read = (scheme: string, options: Record<string, string>, session = {}) =>
  readOptions({ scheme, warehouse: `${scheme}://b/w`, options, session, hasNoRivals: false });

test("Hadoop's spellings work, and a session's keys replace the catalog's with their token", () => {
  const catalog = {
    'fs.s3a.access.key': 'a',
    's3.secret-access-key': 'b',
    's3.session-token': 'c',
    'fs.oss.endpoint': 'x',
  };
  expect(read('s3a', catalog)).toMatchObject({
    endpoint: undefined,
    credentials: { accessKeyId: 'a', secretAccessKey: 'b', sessionToken: 'c' },
  });
  expect(read('s3', catalog, { 's3.access-key': 'd', 's3.secret-key': 'e' }).credentials).toEqual({
    accessKeyId: 'd',
    secretAccessKey: 'e',
  });
});

test('OSS is addressed by host name, in the region of its endpoint', () => {
  const keys = { 'fs.oss.accesskeyid': 'a', 'fs.oss.accesskeysecret': 'b' };
  expect(read('oss', { ...keys, 'fs.oss.endpoint': 'oss-cn-hangzhou-internal.aliyuncs.com' })).toMatchObject({
    endpoint: 'https://oss-cn-hangzhou-internal.aliyuncs.com',
    region: 'cn-hangzhou',
    pathStyle: false,
  });
  expect(() => read('oss', keys)).toThrow('fs.oss.endpoint');
});

test.each([
  [{ 's3.endpont': 'x' }, 's3.endpoint'],
  [{ 's3.access-key': 'hush' }, 'both'],
  [{ 's3.endpoint': 'http://me:hush@127.0.0.1' }, 'no user or password'],
  [{ 'fs.part-size': '1 MB' }, 'at least'],
])('%j is refused', (options, message) => {
  expect(() => read('s3', options)).toThrow(message);
  expect(() => read('s3', options)).not.toThrow('hush');
});

const directory = mkdtempSync(join(tmpdir(), 'millrace-cache-'));
afterAll(() => rmSync(directory, { recursive: true }));

test('the cache evicts what was used longest ago, and takes no file from its reader', async () => {
  const cache = new DiskCache(directory, 250);
  const has = async (key: string, size = 100) => cache.lend(key, await cache.newPath(), size);
  const add = async (key: string, used: number) => {
    const path = await cache.newPath();
    writeFileSync(path, key.repeat(100));
    utimesSync(path, used, used);
    await cache.keep(key, path);
    return path;
  };
  await add('a', 1);
  const inUse = await add('b', 2);
  expect(await has('a')).toBe(true);
  await add('c', 3);
  expect([await has('a'), await has('b'), await has('c')]).toEqual([true, false, true]);
  expect(readFileSync(inUse, 'utf8')).toBe('b'.repeat(100));
  expect([await has('c', 99), await has('c')]).toEqual([false, false]);
});
