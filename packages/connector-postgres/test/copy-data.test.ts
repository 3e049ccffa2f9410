import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { CopyDataSieve } from '../src/driver/copy-data.js';

function framed(type: string, body: Uint8Array) {
  const header = Buffer.alloc(5, type);
  header.writeInt32BE(body.length + 4, 1);
  return Buffer.concat([header, body]);
}

test('rows and other messages are told apart wherever the socket cuts them', () => {
  const message = fc.tuple(
    fc.constantFrom('d', 'd', 'N', 'c'),
    fc.uint8Array({ maxLength: 120, size: 'max' }),
  );
  const cuts = fc.array(fc.integer({ min: 1, max: 200 }), { minLength: 1 });
  const property = fc.property(fc.array(message), cuts, (messages, sizes) => {
    const bytes = Buffer.concat(messages.map(([type, body]) => framed(type, body)));
    const sieve = new CopyDataSieve();
    const sifted = [];
    for (let start = 0, turn = 0; start < bytes.length; turn++) {
      sifted.push(sieve.sift(bytes.subarray(start, (start += sizes[turn % sizes.length]))));
    }
    expect(Buffer.concat(sifted.map(({ data }) => data))).toEqual(
      Buffer.concat(messages.flatMap(([type, body]) => (type === 'd' ? [body] : []))),
    );
    expect(Buffer.concat(sifted.flatMap(({ others }) => others))).toEqual(
      Buffer.concat(messages.flatMap(([type, body]) => (type === 'd' ? [] : [framed(type, body)]))),
    );
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});
