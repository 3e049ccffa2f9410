import { ROOT } from '@millrace/e2e';

const BARE_DUCKDB = `
import { DuckDBInstance } from '@duckdb/node-api';
const connection = await (await DuckDBInstance.create()).connect();
const result = await connection.runAndReadAll('SELECT 1');
console.log(String(result.getRows()[0][0]));`;

const lastValue = (stdout) => Number(stdout.trim().split('\n').at(-1));

export default {
  async run({ dir, compare, millrace }) {
    await compare({
      title: 'Start, run SELECT 1 and exit',
      atMost: 1.5,
      subject: {
        name: 'millrace sql',
        command: millrace('sql', 'SELECT 1'),
        options: { cwd: dir },
        rows: lastValue,
      },
      peer: {
        name: 'a bare DuckDB script',
        command: [process.execPath, '--input-type=module', '--eval', BARE_DUCKDB],
        options: { cwd: ROOT },
        rows: lastValue,
      },
    });
  },
};
