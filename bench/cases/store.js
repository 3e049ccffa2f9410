import { cpSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { Database } from '@millrace/duckdb';
import { openLake, records, totals } from '../data/lake.js';
import { figure } from '../runner/tools.js';

async function writeAndScan({ size, compare }, lake) {
  const [commits, count] = [size(50, 6), size(50_000)];
  await compare({
    title: `Write ${commits} commits of ${figure(count)} records, with compaction`,
    subject: {
      name: 'millrace',
      before: () => lake.create('written'),
      run: () => lake.writeCommits('written', commits, count),
      rows: () => lake.totals('written'),
    },
  });
  await compare({
    title: 'Scan them',
    subject: { name: 'millrace', run: () => lake.totals('written'), rows: (result) => result },
  });
}

async function mergedRead({ size, compare }, lake) {
  const [rows, updates] = [size(10_000_000), size(250_000)];
  await lake.loadWithUpdates('merged', rows, updates);
  const database = await Database.open();
  const duck = database.scope();
  const plainTotals = async (from) => Object.values((await duck.query(totals(from)))[0]).join(' ');

  async function compareWithPlainScan(title, atMost) {
    const files = await lake.query('SELECT file_path, record_count FROM merged$files');
    const parquet = `read_parquet([${files.map((file) => `'${file.file_path}'`)}])`;
    const expected = await plainTotals(
      `(FROM ${parquet} QUALIFY row_number() OVER (PARTITION BY id ORDER BY _SEQUENCE_NUMBER DESC) = 1)`,
    );
    const stored = files.reduce((sum, file) => sum + file.record_count, 0n);
    await compare({
      title,
      atMost,
      runs: 15,
      subject: { name: 'millrace', run: () => lake.totals('merged'), rows: (result) => result },
      // A plain scan also gives the records that were replaced, so it is checked by their number.
      peer: {
        name: 'DuckDB on the same files',
        run: () => plainTotals(parquet),
        rows: (result) => (result.startsWith(`${stored} `) ? expected : result),
      },
    });
  }

  try {
    await compareWithPlainScan(
      `Merged read of ${figure(rows)} rows and four runs of ${figure(updates)}`,
      2.5,
    );
    await lake.run("CALL lake.sys.compact('merged')");
    await compareWithPlainScan('The same after full compaction', 1.2);
  } finally {
    await database.close();
  }
}

async function smallMerge({ dir, size, compare, millrace }, lake) {
  const side = async (rows) => {
    const table = `rows${rows}`;
    const [directory, pristine] = [join(dir, 'warehouse/default.db', table), join(dir, table)];
    await lake.create(table);
    await lake.run(`INSERT INTO ${table} ${records(rows, 'i', 0)}`);
    cpSync(directory, pristine, { recursive: true });
    const changes = records(100, `i * ${Math.floor(rows / 90)}`, 1);
    return {
      name: `into ${figure(rows)} rows`,
      before() {
        rmSync(directory, { recursive: true });
        cpSync(pristine, directory, { recursive: true });
      },
      command: millrace(
        'sql',
        `MERGE INTO ${table} t USING (${changes}) s ON t.id = s.id WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *`,
      ),
      options: { cwd: dir },
      rows: () => lake.query(`SELECT count(*) AS arrived FROM ${table} NATURAL JOIN (${changes})`),
    };
  };
  await compare({
    title: 'MERGE of 100 scattered rows, whole process',
    atMost: 1.5,
    runs: 5,
    subject: await side(size(10_000_000)),
    peer: await side(size(100_000, 1000)),
  });
}

async function keyLookup({ size, compare }, lake) {
  const side = async (commits) => {
    const table = `commits${commits}`;
    await lake.create(table);
    for (let round = 0; round < commits; round++)
      await lake.run(`INSERT INTO ${table} ${records(50, `i * ${commits} + ${round}`, 0)}`);
    return {
      name: `after ${figure(commits)} commits`,
      async run() {
        const rows = [];
        for (let id = 0; id < size(100, 5); id++)
          rows.push(...(await lake.query(`SELECT * FROM ${table} WHERE id = ${id * 9}`)));
        return rows;
      },
      rows: (rows) => rows,
    };
  };
  await compare({
    title: 'Key lookups on a warm engine',
    atMost: 2,
    subject: await side(size(2000, 6)),
    peer: await side(size(20, 2)),
  });
}

export default {
  async run(tools) {
    const lake = await openLake(join(tools.dir, 'warehouse'));
    try {
      for (const part of [writeAndScan, mergedRead, smallMerge, keyLookup])
        if (tools.isChosen(part.name)) await part(tools, lake);
    } finally {
      await lake.close();
    }
  },
};
