import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import { updateChart } from '../../../bench/runner/chart.js';
import { benchTools } from '../../../bench/runner/tools.js';

const scratch = mkdtempSync(join(tmpdir(), 'millrace-bench-test-'));
afterAll(() => rmSync(scratch, { recursive: true }));

const tools = (options = {}) => benchTools({ scratch, print: () => {}, onMiss: () => {}, ...options });
const script = (name, code) => ({ name, command: [process.execPath, '-e', code], rows: (output) => output });

test('the sides take turns at going first', async () => {
  const order = [];
  const side = (name) => ({ name, run: () => order.push(name), rows: () => 1 });
  await tools().compare({ subject: side('a'), peer: side('b'), runs: 3, warmups: 0 });
  expect(order.join('')).toBe('abbaab');
});

test("a process's peak memory is measured", async () => {
  const subject = script('large', 'Buffer.alloc(200 * 2 ** 20, 1)');
  const { megabytes } = await tools({ smoke: true }).compare({ subject, peer: script('small', '0') });
  expect(megabytes.subject - megabytes.peer).toBeGreaterThan(150);
});

test('sides that give different rows are an error', async () => {
  const sides = { subject: script('a', 'console.log(1)'), peer: script('b', 'console.log(2)') };
  await expect(tools({ smoke: true }).compare(sides)).rejects.toThrow('The rows differ');
});

test('a missed target is reported', () => {
  let misses = 0;
  const { report } = tools({ onMiss: () => misses++ });
  report({ title: 'files', value: 3, atMost: 3 });
  report({ title: 'files', value: 4, atMost: 3 });
  expect(misses).toBe(1);
});

test('a chart takes a new comparison in place of the old one, and keeps the others', () => {
  const file = join(scratch, 'chart.svg');
  const draw = (title, seconds) => updateChart(file, { title, sides: [{ name: 'a & b', seconds }] });
  draw('first', 1);
  draw('second', 2);
  draw('first', 3);
  const texts = [...readFileSync(file, 'utf8').matchAll(/>([^<]+)<\/text>/g)].map(([, text]) => text);
  expect(texts).toEqual(['first', 'a &#38; b', '3.00 s', 'second', 'a &#38; b', '2.00 s']);
});
