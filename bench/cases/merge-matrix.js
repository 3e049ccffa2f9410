import { join } from 'node:path';
import { run } from '@millrace/e2e';
import { ask, Databases } from '../data/backlog.js';
import { commandsOn } from '../data/postgres.js';
import { KEYS, Shape } from '../data/shapes.js';
import { atDistance } from '../runner/distance.js';
import { median } from '../runner/measure.js';
import { figure } from '../runner/tools.js';

const ROWS_BY_WIDTH = { 5: 1_000_000, 50: 200_000 };
const PERCENTS = [1, 10, 50];
const LINE = { delayMs: 5, megabits: 100 };

/** The time in which the command starts and ends, with no work between. */
async function startOf({ compare, millrace, dir }) {
  const subject = {
    name: 'Millrace',
    command: millrace('sql', 'SELECT 1'),
    options: { cwd: dir },
    rows: String,
  };
  return (await compare({ title: 'The start, which each ratio below leaves out', subject, runs: 9 })).seconds
    .subject;
}

/** Each run starts from a copy of the database `kept`. `url` reaches that copy, maybe from afar. */
async function cell(tools, { databases, shape, start }, title, percent, url) {
  const file = join(tools.dir, 'changes.csv');
  const { cli, psql } = await commandsOn(url, tools);
  const copy = await databases.create('copy', 'kept');
  const { command, options } = psql('', `\\copy (${shape.changes(percent)}) TO '${file}' CSV HEADER`);
  await run(command[0], command.slice(1), options);
  const side = (members) => ({
    ...members,
    before: () => databases.create('copy', 'kept'),
    rows: () => ask(copy, 'SELECT count(*), sum(hash_record(t)) FROM customers t'),
  });
  const byHand = psql(
    'psql',
    `CREATE TEMPORARY TABLE changes (${shape.definition}, closed boolean)`,
    `\\copy changes FROM '${file}' CSV HEADER`,
    'ANALYZE changes',
    shape.merge('customers', 'changes'),
  );
  const { seconds } = await tools.compare({
    title: `${title}, ${percent}% changed`,
    subject: side(cli(shape.merge('pg.public.customers', `'${file}'`))),
    peer: side(byHand),
    warmups: 0,
  });
  const ratio = (seconds.subject - start) / seconds.peer;
  tools.report({ title: 'After the start', value: ratio, atMost: 1.1 });
  return ratio;
}

export default {
  services: ['postgres'],

  async run(tools) {
    const { env, size, smoke, isChosen, report } = tools;
    const databases = new Databases(env.MILLRACE_TEST_POSTGRES_URL);
    const ratios = [];
    try {
      const start = await startOf(tools);
      for (const key of Object.keys(KEYS).filter((key) => isChosen(key)))
        for (const [width, rows] of Object.entries(ROWS_BY_WIDTH)) {
          const shape = new Shape(key, Number(width), size(rows));
          await ask(await databases.create('kept'), ...shape.fill('customers'));
          const url = await databases.create('copy');
          const setting = { databases, shape, start };
          const title = `${figure(shape.rows)} rows of ${width} columns, ${key} key`;
          for (const percent of smoke ? [50] : PERCENTS)
            ratios.push(await cell(tools, setting, title, percent, url));
          if (key !== 'uuid' || width !== '5') continue;
          const far = await atDistance(url, LINE);
          const remote = `${title}, over ${LINE.delayMs} ms and ${LINE.megabits} Mbit/s`;
          ratios.push(await cell(tools, setting, remote, 50, far.url).finally(far.close));
        }
      console.log(`\nAll ${ratios.length} cells`);
      report({ title: 'The median', value: median(ratios), atMost: 1 });
      report({ title: 'The worst', value: Math.max(...ratios), atMost: 1.1 });
    } finally {
      await databases.drop();
    }
  },
};
