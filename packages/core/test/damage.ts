import { inspect } from 'node:util';
import { expect } from '@jest/globals';
import { MillraceError } from '@millrace/core';
import fc from 'fast-check';

/** These bytes with a few of them changed, dropped or added. */
export function damagedBytes(bytes: Uint8Array): fc.Arbitrary<Buffer> {
  const byte = fc.oneof(
    fc.nat(255),
    fc.constantFrom(0, 0x7f, 0x80, 0xff, ...Buffer.from('",;\r\n\\{}[]:-.')),
  );
  const edit = fc.tuple(fc.noBias(fc.nat(bytes.length - 1)), fc.nat(2), fc.array(byte, { maxLength: 2 }));
  return fc.array(edit, { minLength: 1, maxLength: 3 }).map((edits) => {
    const result = [...bytes];
    for (const [at, dropped, added] of edits) result.splice(at, dropped, ...added);
    return Buffer.from(result);
  });
}

const ODD_VALUES = [undefined, null, true, -1, 0.5, 1e30, '', 'x', [], [null], [1], {}, { type: 'x' }];

/** This JSON with one member, at any depth, dropped or replaced by a value of any kind. */
export function damagedJson(json: object): fc.Arbitrary<string> {
  let members = 0;
  JSON.stringify(json, (_, value) => (members++, value));
  return fc
    .noBias(fc.tuple(fc.integer({ min: 1, max: members - 1 }), fc.constantFrom(...ODD_VALUES)))
    .map(([at, odd]) => JSON.stringify(json, (_, value) => (at-- === 0 ? odd : value)));
}

/** Each input must be read, or be refused with an error that we meant. Some must be refused. */
export async function expectOwnErrors<T>(inputs: fc.Arbitrary<T>, runs: number, read: (input: T) => unknown) {
  const strays = new Map<string, string>();
  let refused = 0;
  const numRuns = Number(process.env.MILLRACE_FUZZ_RUNS ?? runs);
  for (const input of fc.sample(inputs, { seed: 11, numRuns })) {
    try {
      await read(input);
    } catch (error: any) {
      if (error instanceof MillraceError && !/INTERNAL|EXTERNAL/.test(error.code)) refused++;
      else
        strays.set(
          (error.cause ?? error).stack.split('\n', 3).join('\n').replace(/ \d+/g, ''),
          inspect(input).slice(0, 300),
        );
    }
  }
  expect([...strays]).toEqual([]);
  expect(refused).toBeGreaterThan(0);
}
