// One of the writers that killed-writers.test.ts kills. It prints each step once that step is committed.
import { createEngine } from '@millrace/engine';
import { tableStore } from '@millrace/table-store';

const [options, writer, first] = process.argv.slice(2);
const engine = await createEngine({ catalogs: { lake: tableStore(JSON.parse(options)) } });
process.stdin.on('end', () => process.exit(1)).resume();

for (let step = Number(first); ; step++) {
  // An append that would show if it were repeated, and a change of a row that all writers read.
  await engine.execute(
    `INSERT INTO events VALUES (${writer}, ${step}); UPDATE tally SET n = n + 1 WHERE writer IN (${writer}, -1)`,
    {
      runId: `${writer}/${step}`,
    },
  );
  console.log(step);
  if (step % 2 === Number(writer) % 2) await engine.execute("CALL lake.sys.compact('tally')");
}
