import type { ScanRequest } from '@millrace/core';
import { INJECTIONS } from '../faults/injections.js';
import { expectLines, expectTrue } from '../harness/expect.js';
import { STANDARD, type TestRows } from '../harness/tables.js';
import { group, type Check } from './check.js';

const ROWS: TestRows = [
  [1, 'a', 10],
  [2, 'b', 20],
  [3, 'c', 30],
];

export const SCAN_CHECKS: readonly Check[] = group('scans', [
  {
    name: 'a table is listed and described',
    needs: [],
    async run(trial) {
      const table = await trial.rig.makeTable(STANDARD, ROWS);
      const { columns } = await trial.query(`SELECT * FROM ${table}`);
      expectLines(
        'The columns',
        columns.map(({ name }) => name.toLowerCase()),
        ['id', 'name', 'n'],
      );
      const { lines } = await trial.query(`DESCRIBE ${table}`);
      expectTrue(
        lines.some((line) => /^'name'/i.test(line)),
        `DESCRIBE lacks a column:\n${lines.join('\n')}`,
      );
      if (!table.startsWith(`${trial.rig.schema}.`)) return;
      const listed = await trial.rig.listTables();
      expectTrue(
        listed.some((name) => table.endsWith(`.${name}`)),
        `SHOW TABLES lacks ${table}`,
      );
    },
  },
  {
    name: 'a filter reaches the scan, unless pushdown is off',
    needs: ['filter-pushdown'],
    async run(trial) {
      const sql = `SELECT name FROM ${await trial.rig.makeTable(STANDARD, ROWS)} WHERE id = 2`;
      const requests: ScanRequest[] = [];
      trial.rig.probe.on('scan', (proceed, request) => {
        requests.push(request);
        return proceed();
      });
      await trial.expectRows(sql, ["'b'"]);
      await trial.expectRows(sql, ["'b'"], { settings: { pushdown: false } });
      const pushed = requests.map(({ filters }) => (filters.length > 0 ? 'pushed' : 'not pushed'));
      expectLines('The filter with pushdown on and off', pushed, ['pushed', 'not pushed']);
      expectTrue((await trial.query(`EXPLAIN ${sql}`)).lines.length > 0, 'EXPLAIN shows nothing');
    },
  },
  {
    name: 'a split that fails is read again without doubling rows',
    needs: [],
    settings: { 'retry-policy': 'task' },
    async run(trial) {
      const table = await trial.rig.makeTable(STANDARD, ROWS);
      const struck = INJECTIONS['the middle of a split'](trial.rig.probe);
      await trial.expectRows(`SELECT count(*), sum(n) FROM ${table}`, ['3, 60']);
      expectTrue(struck(), 'No split was read');
    },
  },
  {
    name: 'a query that is abandoned leaves the table usable',
    needs: [],
    async run(trial) {
      const table = await trial.rig.makeTable(STANDARD, ROWS);
      const rows = trial.rig.engine.query(`SELECT * FROM ${table}`)[Symbol.asyncIterator]();
      await rows.next();
      await rows.return?.();
      await trial.expectRows(`SELECT count(*) FROM ${table}`, ['3']);
    },
  },
]);
