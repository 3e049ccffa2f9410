import { execFile } from 'node:child_process';
import { cpSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { run } from '@millrace/e2e';
import { installPyiceberg } from '../../e2e/suites/iceberg/suite.js';

const ICEBERG = "WITH ('table-format' = 'iceberg')";
/** pyiceberg compares matched rows one by one in Python, which can take very long. */
const PEER_SECONDS = 120;

const orders = (
  ids,
  note,
) => `SELECT id, CAST(id % 1000 AS INTEGER) AS customer, CAST(id % 9973 AS DECIMAL(12, 2)) AS amount,
  TIMESTAMP '2024-01-01 00:00:00' + to_seconds(id) AS placed, '${note} ' || id AS note FROM ${ids}`;

async function merge({ dir, size, compare, report, millrace, query }) {
  const [rows, changes] = [size(5_000_000), size(100_000)];
  const table = join(dir, 'warehouse/db/orders');
  const pristine = join(dir, 'pristine');
  // Four in five changes update a row, spread over the whole table. The others are new.
  const ids = `(SELECT n * ${Math.floor((1.25 * rows) / changes)} AS id FROM range(${changes}) t(n))`;
  await query(`CREATE TABLE lake.db.orders ${ICEBERG} AS ${orders(`range(${rows}) t(id)`, 'old')};
    CREATE TABLE lake.db.changes ${ICEBERG} AS ${orders(ids, 'new')}`);
  const [{ file_path: source }] = await query('SELECT file_path FROM lake.db.changes$files');
  cpSync(table, pristine, { recursive: true });
  const before = () => {
    rmSync(table, { recursive: true });
    cpSync(pristine, table, { recursive: true });
  };
  const checksum = () =>
    query(
      'SELECT count(*) AS n, CAST(bit_xor(hash(id, customer, amount, placed, note)) AS STRING) AS hash FROM lake.db.orders',
    );

  const { seconds } = await compare({
    title: `MERGE of ${changes.toLocaleString('en-US')} rows into ${rows.toLocaleString('en-US')}`,
    subject: {
      name: 'millrace',
      before,
      command: millrace(
        'sql',
        `MERGE INTO lake.db.orders t USING '${source}' s ON t.id = s.id WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *`,
      ),
      options: { cwd: dir },
      rows: checksum,
    },
  });
  const [ours] = await checksum();
  const [{ n: updated }] = await query("SELECT count(*) AS n FROM lake.db.orders WHERE note LIKE 'new %'");
  if (updated !== changes) throw new Error(`The MERGE left ${updated} changed rows, not ${changes}`);

  const python = await installPyiceberg();
  before();
  const version = Number(readFileSync(join(table, 'metadata/version-hint.text'), 'utf8'));
  const metadata = (number) => join(table, `metadata/v${number}.metadata.json`);
  const args = [join(import.meta.dirname, '../peers/iceberg-upsert.py'), metadata(version), source];
  const started = performance.now();
  const finished = await promisify(execFile)(python, args, {
    timeout: PEER_SECONDS * 1000,
    killSignal: 'SIGKILL',
  }).catch((error) => {
    if (!error.killed) throw error;
  });
  const peerSeconds = (performance.now() - started) / 1000;
  if (finished) {
    renameSync(finished.stdout, metadata(version + 1));
    if (JSON.stringify(await checksum()) !== JSON.stringify([ours]))
      throw new Error('pyiceberg left other rows than we did');
  }
  report({
    title: `pyiceberg's upsert, ${finished ? 'with the same rows' : 'stopped unfinished'}`,
    value: peerSeconds,
    unit: 's',
  });
  report({
    title: `Its time over ours${finished ? '' : ', at least'}`,
    value: peerSeconds / seconds.subject,
    atLeast: 3,
  });
}

/** Each spec takes a quarter's events, and then late ones for the day in question. */
async function oneDay({ dir, size, compare, report, millrace, query }) {
  const perQuarter = size(1_000_000);
  const load = (start, days, count) => `INSERT INTO lake.db.events SELECT id,
    TIMESTAMP '${start} 00:00:00' + to_seconds(id * ${days * 86_400} // ${count}), 'click' FROM range(${count}) t(id)`;
  const quarter = (start) => `${load(start, size(90, 45), perQuarter)}; ${load('2024-02-10', 2, 100)}`;
  await query(`CREATE TABLE lake.db.events (id BIGINT, ts TIMESTAMP, kind STRING) PARTITIONED BY (month(ts)) ${ICEBERG};
    ${quarter('2024-01-01')}; ALTER TABLE lake.db.events REPLACE PARTITION FIELD month(ts) WITH day(ts);
    ${quarter('2024-04-01')}; ALTER TABLE lake.db.events ADD PARTITION FIELD bucket(${size(4, 2)}, id); ${quarter('2024-07-01')}`);

  const count = (condition) => `SELECT count(*) AS n FROM lake.db.events WHERE ${condition}`;
  const sql = count("ts >= TIMESTAMP '2024-02-10 00:00:00' AND ts < TIMESTAMP '2024-02-11 00:00:00'");
  const side = (name, statement) => ({
    name,
    command: millrace('sql', statement),
    options: { cwd: dir },
    rows: (output) => output,
  });
  await compare({
    title: 'One day of a table with three specs',
    subject: side('pruned', sql),
    peer: side('with pushdown off', `SET 'pushdown' = 'false'; ${sql}`),
  });

  // The query must give the same rows when every file that cannot hold the day is gone.
  const files = await query('SELECT file_path, partition FROM lake.db.events$files');
  const others = files.filter(({ partition }) => !/^ts_month=2024-02$|^ts_day=2024-02-10/.test(partition));
  const expected = JSON.stringify(await query(sql));
  for (const { file_path: path } of others) rmSync(path);
  if (JSON.stringify(await query(sql)) !== expected)
    throw new Error('The query needs a file that cannot hold its day');
  const opened = Number(/files read\D+(\d+)/.exec(JSON.stringify(await query(`EXPLAIN ANALYZE ${sql}`)))[1]);
  report({ title: `Files opened, of ${files.length}`, value: opened, atMost: files.length - others.length });
}

export default {
  async run(tools) {
    const query = async (sql) => {
      const [program, ...args] = tools.millrace('sql', '--format', 'jsonl', sql);
      const lines = (await run(program, args, { cwd: tools.dir })).split('\n');
      return lines.filter((line) => line.startsWith('{')).map((line) => JSON.parse(line));
    };
    await query('CREATE SCHEMA lake.db');
    await merge({ ...tools, query });
    await oneDay({ ...tools, query });
  },
};
