import { cp, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { answer, copyToLake, customerTotals } from '../data/copy.js';
import { changesOf, merge, outcomesOf, writeCsv } from '../data/customers.js';
import { openLake, records, totals } from '../data/lake.js';
import { withPostgres } from '../data/postgres.js';
import { figure } from '../runner/tools.js';

const LIMIT = 'memory-limit=512 MB';

async function withLake(dir, work) {
  const lake = await openLake(join(dir, 'warehouse'));
  try {
    return await work(lake);
  } finally {
    await lake.close();
  }
}

/** Each gives a side for so many rows, and what its `rows` must then be. */
const WORKS = {
  async merge({ dir }, database, rows) {
    const [table, file] = [`${database.schema}.customers`, join(dir, `changes-${rows}.csv`)];
    await writeCsv(file, changesOf(rows / 2, rows));
    let [count, cents] = [rows, (rows / 1000) * 499_500 * 100];
    for (const { id, balance, closed } of outcomesOf(rows / 2, rows)) {
      count += id > 1e9 ? 1 : closed ? -1 : 0;
      cents += (closed ? 0 : Math.round(balance * 100)) - (id > 1e9 ? 0 : (id % 1000) * 100);
    }
    return {
      ...database.cli(merge(`pg.${table}`, `'${file}'`), LIMIT),
      before: () => database.fill(table, rows),
      rows: async () =>
        (await database.client.query(`SELECT count(*)::float8, sum(balance * 100)::float8 FROM ${table}`))
          .rows,
      expected: [{ count, sum: cents }],
    };
  },

  async copy(tools, database, rows) {
    const table = `${database.schema}.of_${rows}`;
    await database.fill(table, rows, { keyed: false });
    const [expected] = (await database.client.query(customerTotals(table).replace('strlen', 'length'))).rows;
    return { ...copyToLake(tools, database, table, LIMIT), expected: Object.values(expected).join() };
  },

  async compaction({ dir }, database, rows) {
    const table = `runs${rows}`;
    const [directory, pristine] = [join(dir, 'warehouse/default.db', table), join(dir, table)];
    await withLake(dir, (lake) => lake.loadWithUpdates(table, rows, rows / 40));
    await cp(directory, pristine, { recursive: true });
    const levels = `SELECT count(DISTINCT level) AS levels, sum(record_count) AS records FROM lake.default.${table}$files`;
    return {
      ...database.cli(`CALL lake.sys.compact('default.${table}')`, LIMIT),
      async before() {
        await rm(directory, { recursive: true });
        await cp(pristine, directory, { recursive: true });
      },
      rows: async () => [
        await answer(database, totals(`lake.default.${table}`)),
        await answer(database, levels),
      ],
      expected: [await answer(database, totals(`lake.default.${table}`)), `1,${rows}`],
    };
  },

  async 'continuous job'({ dir }, database, rows) {
    const source = `events${rows}`;
    await withLake(dir, (lake) => lake.run(`CREATE TABLE ${source} AS ${records(rows, 'i', 0)}`));
    const settings = [LIMIT, 'execution.checkpointing.interval=1 s', 'execution.stop-when-idle=true'];
    return {
      ...database.cli(`INSERT INTO lake.default.followed SELECT * FROM lake.default.${source}`, ...settings),
      before: () => withLake(dir, (lake) => lake.create('followed')),
      rows: () => answer(database, totals('lake.default.followed')),
      expected: await answer(database, totals(`lake.default.${source}`)),
    };
  },
};

const USUAL_ROWS = {
  merge: 1_000_000,
  copy: 10_000_000,
  compaction: 10_000_000,
  'continuous job': 2_000_000,
};

export default {
  services: ['postgres'],

  run: (tools) =>
    withPostgres(tools, async (database) => {
      for (const [work, usual] of Object.entries(USUAL_ROWS)) {
        if (!tools.isChosen(work)) continue;
        // The two sizes leave different rows, so each is held against its own.
        const side = async (rows) => {
          const { expected, ...members } = await WORKS[work](tools, database, rows);
          async function check() {
            const found = await members.rows();
            if (isDeepStrictEqual(found, expected)) return 'as expected';
            throw new Error(`Expected ${JSON.stringify(expected)}, and found ${JSON.stringify(found)}`);
          }
          return { ...members, name: `${figure(rows)} rows`, rows: check };
        };
        const rows = tools.size(usual, 1000);
        const { megabytes } = await tools.compare({
          title: `Ten times the rows in 512 MB: ${work}`,
          subject: await side(10 * rows),
          peer: await side(rows),
          atMost: 12,
          warmups: 0,
        });
        const value = Math.round((megabytes.subject * 2 ** 20) / 1e6);
        tools.report({ title: 'Peak memory', value, unit: 'MB', atMost: 1000 });
      }
    }),
};
