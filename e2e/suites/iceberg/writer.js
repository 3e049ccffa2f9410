// One of the writers that killed-writers.test.ts kills. It prints each step once that step is committed.
import { createEngine } from '@millrace/engine';
import { tableStore } from '@millrace/table-store';

const [warehouse, writer, first] = process.argv.slice(2);
const engine = await createEngine({ catalogs: { lake: tableStore({ warehouse }) } });
process.stdin.on('end', () => process.exit(1)).resume();

const UPKEEP =
  "CALL lake.sys.compact('db.tally'); CALL lake.sys.expire_snapshots('db.tally', retain_max => 2)";

for (let step = Number(first); ; step++) {
  // Each step adds its own row and counts itself in the row that all writers share.
  await engine.execute(
    `MERGE INTO lake.db.tally t USING (VALUES (-1, -1), (${writer}, ${step})) s(writer, step)
     ON t.writer = -1 AND s.writer = -1
     WHEN MATCHED THEN UPDATE SET total = t.total + 1 WHEN NOT MATCHED THEN INSERT VALUES (s.writer, s.step, 0)`,
    { runId: `${writer}/${step}` },
  );
  console.log(step);
  if (step % 4 === Number(writer)) await engine.execute(UPKEEP);
}
