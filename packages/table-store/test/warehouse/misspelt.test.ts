import { expect, test } from '@jest/globals';
import { KEYED, useLake } from '../support.js';

const lake = useLake();

test("a misspelt table option gets a warning, and another engine's does not", async () => {
  const warnings: string[] = [];
  await lake.run(
    `CREATE TABLE t ${KEYED} WITH ('merge_engine' = 'first-row', 'bucket' = '2', 'write-buffer-size' = '1 MB');
     ALTER TABLE t SET ('write-onyl' = 'true')`,
    { onWarning: (message) => warnings.push(message) },
  );
  expect(warnings).toEqual([
    expect.stringMatching(/'merge_engine'.*Did you mean merge-engine/),
    expect.stringMatching(/'write-onyl'.*Did you mean write-only/),
  ]);
});
