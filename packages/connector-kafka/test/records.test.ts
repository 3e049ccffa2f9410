import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { withoutAborted } from '../src/client/fetch.js';
import { splitBatches, type RecordBatch } from '../src/records/batch.js';
import { COMPRESSIONS } from '../src/records/compression.js';
import { partitionOfKey } from '../src/records/partitioner.js';
import { batchOf, SEEDED } from './support.js';

const bytes = fc.option(fc.uint8Array({ maxLength: 300, size: 'max' }).map((array) => Buffer.from(array)));
const records = fc.array(
  fc.record(
    {
      key: bytes,
      value: bytes,
      timestamp: fc.integer({ min: 0, max: 2 ** 50 }),
      headers: fc.array(fc.tuple(fc.string({ unit: 'grapheme' }), bytes), { maxLength: 2 }),
    },
    { noNullPrototype: true },
  ),
  { minLength: 1 },
);

test.each(COMPRESSIONS)('records come back from a batch under %s', async (compression) => {
  const property = fc.asyncProperty(records, async (sent) => {
    const [batch] = splitBatches(await batchOf(sent, compression), 'p');
    const read = [];
    for (const record = await batch!.records(); record.next();) {
      expect(record.offset).toBe(read.length);
      read.push({
        key: record.key,
        value: record.value,
        timestamp: record.timestamp,
        headers: record.headers(),
      });
    }
    expect(read).toEqual(sent);
  });
  await fc.assert(property, { ...SEEDED, numRuns: 20 });
});

test('a batch that a fetch cut short is left out, and a damaged one is an error', async () => {
  const batch = await batchOf([{ key: null, value: Buffer.from('value') }]);
  for (let cut = 0; cut < batch.length; cut++) {
    expect(splitBatches(Buffer.concat([batch, batch.subarray(0, cut)]), 'p')).toHaveLength(1);
  }
  batch[batch.length - 2]! ^= 1;
  expect(() => splitBatches(batch, 'partition 3')).toThrow('offset 0 of partition 3 is damaged');
});

test("an aborted transaction ends at its own producer's marker", () => {
  const log = ['1 data', '2 data', '1 data', '2 commit', '1 data', '1 abort', '1 data', '1 commit', '1 data'];
  const batches = log.map((entry, lastOffset) => {
    const [producer, kind] = entry.split(' ');
    return {
      lastOffset,
      producerId: BigInt(producer!),
      isTransactional: true,
      isControl: kind !== 'data',
      marker: () => kind,
    };
  });
  const aborted = [8, 0].map((firstOffset) => ({ producerId: 1n, firstOffset }));
  const kept = [...withoutAborted(batches as unknown as RecordBatch[], aborted)];
  expect(kept.map(({ lastOffset }) => lastOffset)).toEqual([1, 6]);
});

test.each([
  ['21', -973932308],
  ['abc', 479470107],
  ['foobar', -790332482],
  ['a-little-bit-long-string', -985981536],
])("the key %s hashes as in Kafka's Java client", (key, hash) => {
  expect(partitionOfKey(Buffer.from(key), 2 ** 31)).toBe(hash & 0x7fffffff);
});
