import { expect, test } from '@jest/globals';
import { Meter } from '../src/log/progress.js';

test('a phase has its own rate, and a time left where its total is known', () => {
  const meter = new Meter();
  meter.record({ phase: 'read', table: 's', rows: 0, attempt: 1 }, 0);
  meter.record({ phase: 'read', table: 's', rows: 50_000, attempt: 1 }, 1000);
  expect(meter.describe(1000)).toBe('Reading s, 50,000 rows, 50,000 rows/s');
  meter.record({ phase: 'write', table: 't', rows: 0, totalRows: 50_000, attempt: 1 }, 1000);
  meter.record({ phase: 'write', table: 't', rows: 1000, totalRows: 50_000, attempt: 1 }, 3000);
  expect(meter.describe(3000)).toBe('Writing t, 1,000 of 50,000 rows, 500 rows/s, 1 min 38 s left');
});
