import { expect, test } from '@jest/globals';
import { engines, scratch } from './support.js';

const db = engines()();
const file = scratch();
const MEBIBYTE = 2 ** 20;
const nested = (open: string, inner: string, close: string, levels: number) =>
  open.repeat(levels) + inner + close.repeat(levels);
const from = (name: string, content: string) => `FROM '${file(name, content)}'`;

test.each<[string, () => string, RegExp]>([
  ['a long statement', () => `SELECT '${'x'.repeat(16 * MEBIBYTE)}'`, /16777216 characters/],
  ['nested subqueries', () => nested('FROM (', 'SELECT 1', ')', 201), /200 levels/],
  ['a chain of NOT', () => `SELECT ${'NOT '.repeat(5000)}true`, /200 levels/],
  ['a deep type', () => `CREATE TABLE t (a ${nested('ARRAY<', 'INT', '>', 65)})`, /64 levels/],
  ['a deep type in brackets', () => `CREATE TABLE t (a INT${'[]'.repeat(5000)})`, /64 levels/],
  ['a long CSV record', () => from('long.csv', `a,b\n1,"${'x'.repeat(65 * MEBIBYTE)}"\n`), /64 MB/],
  ['a long CSV header', () => from('wide.csv', `${'x'.repeat(MEBIBYTE)}\n1\n`), /256 kB/],
  ['a long JSON record', () => from('long.jsonl', `{"a":"${'x'.repeat(65 * MEBIBYTE)}"}\n`), /64 MB/],
  ['many JSON keys', () => from('keys.json', JSON.stringify({ ...Array(4097).fill(1) })), /4096/],
  [
    'deep JSON',
    () => `SELECT json_structure(a::JSON) ${from('deep.jsonl', `{"a":${nested('[', '', ']', 100_000)}}`)}`,
    /128 levels/,
  ],
])('%s is LIMIT_EXCEEDED', async (_, sql, message) => {
  await expect((await db).execute(sql())).rejects.toMatchObject({
    code: 'LIMIT_EXCEEDED',
    message: expect.stringMatching(message),
  });
});

test("a program's row that is circular is LIMIT_EXCEEDED", async () => {
  const given: object[] = [];
  given.push({ given });
  await expect((await db).execute('FROM given', { tables: { given } })).rejects.toMatchObject({
    code: 'LIMIT_EXCEEDED',
  });
});
