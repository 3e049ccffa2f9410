import { afterAll, describe, test } from '@jest/globals';
import { oracle } from '@millrace/connector-oracle';
import { allExcept, testConnector } from '@millrace/testkit';
import { isWireDouble, useOracle } from './server.js';

const { url, schema, leftovers } = useOracle();

// The types that are left out arrive as others, such as a DATE as a TIMESTAMP(0): see types.test.ts.
const LACKING = [
  ...(['upserts', 'partitioning', 'odd-names', 'empty-strings'] as const),
  ...([
    'type:boolean',
    'type:date',
    'type:time',
    'type:uuid',
    'type:json',
    'type:array',
    'type:map',
    'type:row',
  ] as const),
];

// Both doubles are slow to apply thousands of staged rows.
const largeRows = process.env.MILLRACE_TEST_H2_CLASSPATH || isWireDouble ? 600 : undefined;

testConnector(
  {
    name: 'oracle',
    connect: () => oracle({ url, 'batch-size': 100 }),
    schema,
    capabilities: allExcept(...LACKING),
    leftovers,
    largeRows,
    reuseTables: isWireDouble,
  },
  { describe, test, afterAll },
);

testConnector(
  {
    name: 'oracle with no staging',
    connect: () => oracle({ url, staging: 'none', 'batch-size': 10 }),
    schema,
    capabilities: allExcept(...LACKING, 'task-retries'),
    leftovers,
    largeRows,
    reuseTables: isWireDouble,
  },
  { describe, test, afterAll },
);
