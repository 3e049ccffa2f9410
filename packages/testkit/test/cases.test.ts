import { expect, test } from '@jest/globals';
import { CAPABILITIES, conformanceSuite } from '../src/index.js';
import { parseCases } from '../src/cases/parse-cases.js';

const titles = (capabilities) =>
  conformanceSuite({ name: 'x', schema: 'x', connect: undefined, capabilities }).checks.map(
    ({ group, name }) => `${group}: ${name}`,
  );

test('each capability changes which checks run, and no two checks share a name', () => {
  for (const capability of CAPABILITIES) {
    const all = CAPABILITIES.filter(
      (other) => other !== (capability === 'upserts' ? 'unique-keys' : 'upserts'),
    );
    const [having, lacking] = [titles(all), titles(all.filter((other) => other !== capability))];
    expect([capability, having.some((title) => !lacking.includes(title))]).toEqual([capability, true]);
    expect(new Set(having).size).toBe(having.length);
  }
});

test.each([
  ['=== a\n\nSELECT 1', 'x.cases:3: A statement must be followed'],
  ['=== a\n\n\nSELECT 1\n--> insrted 1', 'Not an expectation: insrted 1'],
  ['=== a\nneeds: magic', "x.cases:1: 'magic' is not a capability"],
  ["table t (id INTEGER)\n1, 'a'", "Not a row of t: 1, 'a'"],
])('a malformed case file is an error: %j', (text, message) => {
  expect(() => parseCases(text, 'x.cases')).toThrow(message);
});
