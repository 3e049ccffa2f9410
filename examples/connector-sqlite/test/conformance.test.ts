import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, test } from '@jest/globals';
import { testConnector } from '@millrace/testkit';
import { sqlite } from '../src/index.js';

const folder = mkdtempSync(join(tmpdir(), 'millrace-sqlite-'));
afterAll(() => rmSync(folder, { recursive: true }));

testConnector(
  {
    name: 'sqlite',
    connect: () => sqlite({ path: join(folder, 'kit.db'), 'batch-size': 10 }),
    schema: 'main',
    capabilities: [
      'insert',
      'update',
      'delete',
      'merge',
      'insert-overwrite',
      'run-ids',
      'create-table',
      'create-table-as',
      'alter-table',
      'not-null',
      'defaults',
      'odd-names',
      'keyless-tables',
      'keyless-changes',
      'key-updates',
      'unique-keys',
      'empty-strings',
      'filter-pushdown',
      'atomic-writes',
      'isolation',
      'task-retries',
      'type:boolean',
      'type:tinyint',
      'type:smallint',
      'type:bigint',
      'type:real',
      'type:double',
      'type:decimal',
      'type:binary',
      'type:date',
      'type:timestamp',
    ],
  },
  { describe, test, afterAll },
);
