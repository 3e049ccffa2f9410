import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout } from 'node:timers/promises';
import { expect, test } from '@jest/globals';
import fc from 'fast-check';
import { openLake } from '../../peers/lake.js';

const KILLS_PER_WRITER = Number(process.env.MILLRACE_KILLS ?? 3);

/** Runs a writer from `step` until a moment after its first commit, and gives the first step that it did not acknowledge. */
async function runAndKill(warehouse: string, writer: number, step: number, delay: number) {
  const child = spawn(
    process.execPath,
    [join(import.meta.dirname, 'writer.js'), warehouse, `${writer}`, `${step}`],
    {
      stdio: ['pipe', 'pipe', 'inherit'],
    },
  );
  const closed = once(child, 'close');
  let next = step;
  for await (const line of createInterface({ input: child.stdout })) {
    if (next === step) void setTimeout(delay).then(() => child.kill('SIGKILL'));
    next = Number(line) + 1;
  }
  expect(await closed).toEqual([null, 'SIGKILL']);
  return next;
}

test('four writers under kill -9 lose no acknowledged commit, and repeat none', async () => {
  const lake = await openLake('killed');
  try {
    await lake.run(`CREATE TABLE tally (writer INTEGER, step INTEGER, total INTEGER) PARTITIONED BY (writer)
      WITH ('table-format' = 'iceberg'); INSERT INTO tally VALUES (-1, -1, 0)`);
    const acknowledged = await Promise.all(
      [0, 1, 2, 3].map(async (writer) => {
        let step = 0;
        for (const delay of fc.sample(fc.nat(800), {
          seed: writer,
          numRuns: KILLS_PER_WRITER,
          unbiased: true,
        })) {
          step = await runAndKill(lake.warehouse, writer, step, delay);
        }
        return step;
      }),
    );
    await lake.run(`CALL lake.sys.compact('db.tally'); CALL lake.sys.expire_snapshots('db.tally', retain_max => 1);
      CALL lake.sys.remove_orphan_files('db.tally', older_than => TIMESTAMPTZ '9999-01-01 00:00:00Z')`);

    const rows = await lake.query('SELECT * FROM tally');
    for (const [writer, count] of acknowledged.entries()) {
      const steps = rows.filter((row) => row.writer === writer).map(({ step }) => step);
      // The last kill may have come between a commit and its acknowledgement.
      expect([count, count + 1]).toContain(steps.length);
      expect(steps.sort((a, b) => a - b)).toEqual([...steps.keys()]);
    }
    expect(rows.filter(({ writer }) => writer === -1)).toEqual([
      { writer: -1, step: -1, total: rows.length - 1 },
    ]);
    const files = readdirSync(join(lake.warehouse, 'db/tally/data'), { recursive: true }) as string[];
    expect(files.filter((path) => path.endsWith('.parquet'))).toHaveLength(5);
  } finally {
    await lake.close();
  }
});
