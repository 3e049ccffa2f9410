import { afterAll, describe, test } from '@jest/globals';
import { ignite } from '@millrace/connector-ignite';
import { allExcept, testConnector } from '@millrace/testkit';

testConnector(
  {
    name: 'ignite',
    connect: () => ignite({ url: process.env.MILLRACE_TEST_IGNITE_URL, batchSize: 10 }),
    schema: 'PUBLIC',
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
      ...(['keyless-tables', 'keyless-changes', 'upserts', 'partitioning', 'update-to-default'] as const),
      ...(['alter-table', 'odd-names', 'type:time', 'type:timestamptz', 'type:json'] as const),
      ...(['type:array', 'type:map', 'type:row'] as const),
    ),
    reuseTables: true,
  },
  { describe, test, afterAll },
);
