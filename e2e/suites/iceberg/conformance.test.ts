import { afterAll, describe, test } from '@jest/globals';
import { allExcept, testConnector } from '@millrace/testkit';
import { tableStore } from '@millrace/table-store';
import { filesUnder, temporaryDirectory } from '../../../packages/table-store/test/support.js';

const warehouse = temporaryDirectory();

testConnector(
  {
    name: 'Iceberg tables',
    connect: () => tableStore({ warehouse }),
    schema: 'kit',
    tableProperties: { 'table-format': 'iceberg' },
    capabilities: allExcept('unique-keys', 'defaults', 'task-retries', 'type:json'),
    leftovers: async () => filesUnder(warehouse, /\/running\/|\.tmp$/),
  },
  { describe, test, afterAll },
);
