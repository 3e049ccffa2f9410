// One of the writers that killed-writers.test.ts kills. It prints each step once that step is committed.
import { createEngine } from '@millrace/engine';
import { tableStore } from '@millrace/table-store';

const [warehouse, writer, first] = process.argv.slice(2);
const engine = await createEngine({ catalogs: { lake: tableStore({ warehouse }) } });
process.stdin.on('end', () => process.exit(1)).resume();

const UPKEEP = [
  "CALL lake.sys.compact('sums')",
  "CALL lake.sys.expire_snapshots('tally', retain_max => 1)",
  "CALL lake.sys.remove_orphan_files('tally', older_than => TIMESTAMPTZ '9999-01-01 00:00:00Z')",
];

for (let step = Number(first); ; step++) {
  // A blind insert that would show if it were repeated, an append, and a change of a row that all writers read.
  await engine.execute(
    `INSERT INTO sums VALUES (${writer}, 1), (-1, 1);
     INSERT INTO events VALUES (${writer}, ${step});
     UPDATE tally SET n = n + 1 WHERE writer IN (${writer}, -1)`,
    { runId: `${writer}/${step}` },
  );
  console.log(step);
  if (step % 2 === Number(writer) % 2) await engine.execute(UPKEEP[step % UPKEEP.length]);
}
