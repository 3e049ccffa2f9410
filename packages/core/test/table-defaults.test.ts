import { expect, test } from '@jest/globals';
import { readTableDefaults } from '@millrace/core';

const [QUOTA, ENABLED, SIZE, ADDRESS] = [
  'self-optimizing.quota',
  'self-optimizing.enabled',
  'read.split.target-size',
  'log-store.address',
];
const KEYS = [QUOTA, ENABLED, SIZE, ADDRESS, 'team.owner', 'bucket'];

test.each([
  ['the built-in list', '', '', [QUOTA, ENABLED, SIZE]],
  [
    'added names and prefixes, with spaces',
    ' team. ;; log-store.address ',
    '',
    [QUOTA, ENABLED, SIZE, ADDRESS, 'team.owner'],
  ],
  ['a name is no prefix', 'team', '', [QUOTA, ENABLED, SIZE]],
  ['an excluded name beats a prefix', 'team.', `${QUOTA}; team.owner`, [ENABLED, SIZE]],
  ['an excluded family', '', 'self-optimizing.', [SIZE]],
  ['a name added within an excluded family', QUOTA, 'self-optimizing.', [QUOTA, SIZE]],
  ['a prefix that is no rule excludes nothing', '', 'read.', [QUOTA, ENABLED, SIZE]],
  ['an entry in both lists counts in neither', `${SIZE};team.`, `team.;${SIZE}`, [QUOTA, ENABLED, SIZE]],
  ['a key that shapes data is always stored', 'bucket', '', [QUOTA, ENABLED, SIZE]],
])('%s', (_, additional, excluded, expected) => {
  const options = {
    ...Object.fromEntries(KEYS.map((key) => [`table.${key}`, 4])),
    'table-properties.non-persisted.additional': additional,
    'table-properties.non-persisted.excluded': excluded,
    warehouse: 'elsewhere',
  };
  const fours = (keys: string[]) => Object.fromEntries(keys.map((key) => [key, '4']));
  expect(readTableDefaults(options, 'a catalog', (key) => key === 'bucket')).toEqual({
    merged: fours(expected),
    persisted: fours(KEYS.filter((key) => !expected.includes(key))),
  });
});
