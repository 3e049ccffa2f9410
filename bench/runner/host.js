// A program that embeds the engine: node host.js JOB.json. It prints the result of each of the job's statements, with
// what the statement cost it.
import { existsSync, readFileSync } from 'node:fs';
import { postgres } from '@millrace/connector-postgres';
import { createEngine } from '@millrace/engine';
import { tableStore } from '@millrace/table-store';

const { catalogs, settings, statements, pretendedMemory } = JSON.parse(readFileSync(process.argv[2], 'utf8'));
if (pretendedMemory) process.constrainedMemory = () => pretendedMemory;

const SCHEDSTAT = '/proc/thread-self/schedstat';
/** Linux tells a thread's own CPU time, which other processes cannot lengthen. */
const threadMilliseconds = existsSync(SCHEDSTAT)
  ? () => Number.parseInt(readFileSync(SCHEDSTAT, 'utf8')) / 1e6
  : () => NaN;

/** Gives a function that stops watching, and gives the longest time in which no timer could run. */
function watchEventLoop() {
  const longest = { stall: 0, stallCpu: 0 };
  let [time, cpu] = [performance.now(), threadMilliseconds()];
  const tick = () => {
    const [timeBefore, cpuBefore] = [time, cpu];
    [time, cpu] = [performance.now(), threadMilliseconds()];
    longest.stall = Math.max(longest.stall, time - timeBefore);
    longest.stallCpu = Math.max(longest.stallCpu, cpu - cpuBefore);
  };
  const timer = setInterval(tick, 4);
  return () => {
    tick();
    clearInterval(timer);
    return longest;
  };
}

const db = await createEngine({ catalogs, settings, connectors: { postgres, 'table-store': tableStore } });
// Loading the connectors and starting DuckDB belong to no statement.
for (const name of Object.keys(catalogs)) await db.execute(`SHOW SCHEMAS FROM ${name}`);
await db.execute('SELECT 1');
const results = [];
for (const sql of statements) {
  const [started, usage, stopWatching] = [performance.now(), process.cpuUsage(), watchEventLoop()];
  const reads = [];
  const onProgress = ({ phase }) => phase === 'read' && reads.push(performance.now());
  const rows = await db.query(sql, { onProgress }).toArray();
  const { user, system } = process.cpuUsage(usage);
  const seconds = (performance.now() - started) / 1000;
  results.push({
    ...stopWatching(),
    seconds,
    reading: (reads.at(-1) - reads[0]) / 1000,
    cpu: (user + system) / 1e6,
    rows,
  });
}
await db.close();
console.log(JSON.stringify(results, (_, value) => (typeof value === 'bigint' ? String(value) : value)));
