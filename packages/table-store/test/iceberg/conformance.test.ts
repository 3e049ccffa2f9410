import { afterAll, describe, test } from '@jest/globals';
import { allExcept, testConnector } from '@millrace/testkit';
import { tableStore } from '../../src/index.js';
import { filesUnder, temporaryDirectory } from '../support.js';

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
