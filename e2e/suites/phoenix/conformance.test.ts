import { afterAll, describe, test } from '@jest/globals';
import { phoenix } from '@millrace/connector-phoenix';
import { allExcept, testConnector } from '@millrace/testkit';

testConnector(
  {
    name: 'phoenix',
    connect: () => phoenix({ url: process.env.MILLRACE_TEST_PHOENIX_URL, batchSize: 10 }),
    schema: 'DEFAULT',
    settings: { 'merge.non-transactional': true },
    capabilities: allExcept(
      ...([
        'atomic-writes',
        'isolation',
        'task-retries',
        'run-ids',
        'create-table-as',
        'insert-overwrite',
      ] as const),
      ...(['keyless-tables', 'keyless-changes', 'unique-keys', 'partitioning', 'update-to-default'] as const),
      ...(['alter-table', 'odd-names', 'type:time', 'type:timestamptz', 'type:json'] as const),
      ...(['type:array', 'type:map', 'type:row', 'type:date', 'type:uuid'] as const),
      ...(['not-null', 'empty-strings', 'non-finite-floats'] as const),
    ),
    reuseTables: true,
    largeRows: 3000,
  },
  { describe, test, afterAll },
);
