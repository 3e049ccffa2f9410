import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { compileJava } from '@millrace/e2e';
import paimonSuite from '../../e2e/suites/paimon/suite.js';
import { openLake } from '../data/lake.js';
import { figure } from '../runner/tools.js';

/** A peer that stays running, so that it is measured warm. */
function startPeer(name, program, args) {
  const child = spawn(program, args, { stdio: ['pipe', 'pipe', 'pipe'] });
  const closed = once(child, 'close');
  const replies = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  let log = '';
  child.stderr.on('data', (text) => (log = (log + text).slice(-4000)));
  return {
    name,
    async ask(line) {
      child.stdin.write(`${line}\n`);
      const { value, done } = await replies.next();
      if (done) throw new Error(`${name} stopped:\n${log}`);
      return value;
    },
    stop: () => (child.stdin.end(), closed),
  };
}

export default {
  async run({ dir, size, compare, isChosen }) {
    const installed = await paimonSuite.install();
    const classpath = await compileJava(
      [join(import.meta.dirname, '../peers/PaimonBench.java')],
      installed.MILLRACE_TEST_PAIMON_CLASSPATH,
    );
    const java = startPeer('Java Paimon', 'java', ['-XX:+UseParallelGC', '-cp', classpath, 'PaimonBench']);
    const python = startPeer('pypaimon', installed.MILLRACE_TEST_PYPAIMON, [
      join(import.meta.dirname, '../peers/pypaimon_bench.py'),
    ]);
    const lake = await openLake(join(dir, 'warehouse'));
    const pathOf = (table) => join(dir, 'warehouse/default.db', table);
    try {
      const [commits, count] = [size(50, 6), size(50_000)];
      const writing = (name, table, run) => ({
        name,
        before: () => lake.create(table),
        run,
        rows: () => lake.totals(table),
      });
      const theirs = (peer, atMost) => ({
        ...writing(peer.name, 'theirs', () => peer.ask(`write ${commits} ${count} ${pathOf('theirs')}`)),
        atMost,
      });
      if (isChosen('write'))
        await compare({
          title: `${commits} commits of ${figure(count)} keyed records into a lake table`,
          headline: true,
          subject: writing('Millrace', 'ours', () => lake.writeCommits('ours', commits, count)),
          peers: [theirs(java, 0.4), ...(isChosen('pypaimon') ? [theirs(python, 1)] : [])],
        });

      if (!isChosen('read')) return;
      const [rows, updates] = [size(10_000_000), size(250_000)];
      await lake.loadWithUpdates('merged', rows, updates);
      await compare({
        title: `Merged read of ${figure(rows)} rows and four runs of ${figure(updates)}`,
        headline: true,
        atMost: 0.33,
        runs: 9,
        subject: { name: 'Millrace', run: () => lake.totals('merged'), rows: (totals) => totals },
        peer: {
          name: java.name,
          run: () => java.ask(`scan 0 0 ${pathOf('merged')}`),
          rows: (totals) => totals,
        },
      });
    } finally {
      await Promise.all([lake.close(), java.stop(), python.stop()]);
    }
  },
};
