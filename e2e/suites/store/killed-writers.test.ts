import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout } from 'node:timers/promises';
import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { filesUnder, useLake } from '../../../packages/table-store/test/support.js';
import { SEED } from '../../support/seed.js';

const KILLS_PER_WRITER = Number(process.env.MILLRACE_KILLS ?? 4);
const WRITERS = [0, 1, 2, 3];
const lake = useLake();

/** Kills a writer `delay` ms after its first step. It is given the first step that it has not acknowledged. */
async function killAfter(delay: number, writer: number, step: number) {
  const args = [join(import.meta.dirname, 'writer.js'), lake.warehouse, `${writer}`, `${step}`];
  const child = spawn(process.execPath, args, { stdio: ['pipe', 'pipe', 'inherit'] });
  const closed = once(child, 'close');
  const acknowledged: number[] = [];
  for await (const line of createInterface({ input: child.stdout })) {
    if (acknowledged.push(Number(line)) === 1) void setTimeout(delay).then(() => child.kill('SIGKILL'));
  }
  expect(await closed).toEqual([null, 'SIGKILL']);
  return step + acknowledged.length;
}

test('four writers under kill -9 lose no acknowledged commit, and repeat none', async () => {
  const busy =
    "'snapshot.num-retained.min' = '2', 'snapshot.num-retained.max' = '3', 'manifest.merge-min-count' = '3'";
  const keyed = `(writer INT, n INT, PRIMARY KEY (writer) NOT ENFORCED) WITH (${busy}, 'bucket' = '2'`;
  await lake.run(`CREATE TABLE sums ${keyed}, 'merge-engine' = 'aggregation', 'fields.n.aggregate-function' = 'sum');
    CREATE TABLE tally ${keyed}); INSERT INTO tally SELECT i, 0 FROM range(-1, 4) r(i);
    CREATE TABLE events (writer INT, step INT) WITH (${busy})`);
  const steps = await Promise.all(
    WRITERS.map(async (writer) => {
      const delays = fc.sample(fc.nat(2000), {
        seed: SEED + writer,
        numRuns: KILLS_PER_WRITER,
        unbiased: true,
      });
      let step = 0;
      for (const delay of delays) step = await killAfter(delay, writer, step);
      return step;
    }),
  );

  for (const table of ['sums', 'tally', 'events']) {
    await lake.run(`CALL lake.sys.compact('${table}'); CALL lake.sys.expire_snapshots('${table}', retain_max => 1);
      CALL lake.sys.remove_orphan_files('${table}', older_than => TIMESTAMPTZ '9999-01-01 00:00:00Z')`);
    expect(filesUnder(lake.directoryOf(table), /parquet$/).map((path) => [path])).toEqual(
      await lake.rows(`SELECT file_path FROM ${table}$files ORDER BY 1`),
    );
  }
  const counted = [
    'FROM sums',
    'FROM tally',
    'SELECT coalesce(writer, -1), count(*)::INT FROM events GROUP BY ROLLUP (writer)',
  ];
  for (const query of counted) {
    const counts = new Map((await lake.rows(query)) as [number, number][]);
    // A writer's last kill may have come between a commit and its acknowledgement.
    for (const writer of WRITERS) expect([steps[writer], steps[writer] + 1]).toContain(counts.get(writer));
    expect(counts.get(-1)).toBe(WRITERS.reduce((sum, writer) => sum + counts.get(writer)!, 0));
  }
  expect(
    await lake.rows('SELECT writer FROM events GROUP BY writer HAVING count(DISTINCT step) <> max(step) + 1'),
  ).toEqual([]);
});
