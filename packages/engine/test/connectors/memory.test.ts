import { expect, test } from '@jest/globals';
import { useSandbox } from './harness.js';

// The conformance kit's own tests run on this connector. These are the changes that the kit does not make.
const box = useSandbox();

const CREATE = `CREATE TEMPORARY TABLE t (id INTEGER PRIMARY KEY NOT ENFORCED, v STRING DEFAULT '7');
  INSERT INTO t VALUES (1, '1.5'), (2, NULL);`;

test('a new type must fit every value exactly', async () => {
  expect(await box.failure(`${CREATE} ALTER TABLE t MODIFY v INTEGER`)).toMatch(/^INVALID_VALUE: .*'1.5'/);
  await box.run('ALTER TABLE t MODIFY v DECIMAL(3, 1); INSERT INTO t (id) VALUES (3)');
  expect(await box.rows('SELECT v FROM t')).toEqual([['1.5'], [null], ['7.0']]);
});

test('a new column has its place and default, and NOT NULL is checked', async () => {
  expect(await box.failure(`${CREATE} ALTER TABLE t ADD COLUMN n INTEGER NOT NULL`)).toMatch(
    /^CONSTRAINT_VIOLATION/,
  );
  await box.run('ALTER TABLE t ADD COLUMN n INTEGER NOT NULL DEFAULT 5 FIRST');
  expect(await box.rows('FROM t LIMIT 1')).toEqual([[5, 1, '1.5']]);
});

test('the key follows a renamed column, and cannot be dropped', async () => {
  await box.run(`${CREATE} ALTER TABLE t RENAME COLUMN id TO k`);
  expect(await box.failure("INSERT INTO t VALUES (1, 'x')")).toMatch(/primary key \(k\) = \(1\)/);
  expect(await box.failure('ALTER TABLE t DROP COLUMN k')).toMatch(/primary key/);
});
