import { afterAll, describe, test } from '@jest/globals';
import { tableStore } from '@millrace/table-store';
import { allExcept, testConnector } from '@millrace/testkit';
import { filesUnder, temporaryDirectory } from '../../../packages/table-store/test/support.js';

const warehouse = temporaryDirectory();

testConnector(
  {
    name: 'table-store',
    connect: () => tableStore({ warehouse }),
    schema: 'conformance',
    // Paimon holds a time only to the millisecond, and a UUID or JSON as a string.
    capabilities: allExcept('unique-keys', 'task-retries', 'type:time', 'type:uuid', 'type:json'),
    leftovers: async () => filesUnder(warehouse, /\/running\/|\.tmp$/),
  },
  { describe, test, afterAll },
);
