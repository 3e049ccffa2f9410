import { afterAll, describe, test } from '@jest/globals';
import { memory } from '@millrace/engine';
import { allExcept, testConnector } from '../src/index.js';

testConnector(
  {
    name: 'memory',
    connect: () => memory({}),
    schema: 'kit',
    capabilities: allExcept('upserts', 'partitioning', 'filter-pushdown'),
  },
  { describe, test, afterAll },
);
