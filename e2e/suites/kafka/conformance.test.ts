import { afterAll, describe, test } from '@jest/globals';
import { kafka } from '@millrace/connector-kafka';
import { allExcept, testConnector } from '@millrace/testkit';
import { CATALOG } from './support/harness.js';

testConnector(
  {
    name: 'kafka',
    connect: () => kafka(CATALOG),
    schema: 'default',
    capabilities: allExcept(
      'insert-overwrite',
      'alter-table',
      'keyless-changes',
      'unique-keys',
      'defaults',
      'update-to-default',
      'partitioning',
      'filter-pushdown',
    ),
    reuseTables: true,
  },
  { describe, test, afterAll },
);
