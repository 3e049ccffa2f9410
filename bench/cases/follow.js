import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cp, readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { run, waitUntil } from '@millrace/e2e';
import pg from 'pg';
import { ask, Databases, PEERS, Source } from '../data/backlog.js';
import { debezium, subscription } from '../peers/followers.js';
import { figure } from '../runner/tools.js';

const TABLES = ['pgbench_accounts', 'pgbench_branches', 'pgbench_tellers', 'pgbench_history'];
const LAKES = ['paimon', 'iceberg'];
const CHANGES_IN_TRANSACTION = 4;

const execute = ([program, ...args], cwd) => run(program, args, { cwd });

const following = ({ millrace }, source, target) =>
  millrace('sync', `${source.url}#public`, `${target}#public`, '--follow');
const catchingUp = (...args) => [...following(...args), '--set', 'execution.stop-when-idle=true'];

/** Fails unless the copy has the source's rows. */
async function confirmed(source, target, tables) {
  const sql = tables
    .map((table) => `SELECT count(*), sum(hashtext(t::text)) FROM ${table} t`)
    .join(' UNION ALL ');
  const [expected, found] = [String(await ask(source.url, sql)), String(await ask(target, sql))];
  if (found !== expected) throw new Error(`The copy has ${found}, and the source ${expected}`);
  return 'as the source';
}

async function pgbenchSource({ size }, sources, name) {
  const source = new Source(await sources.create(name));
  await source.pgbench(['--initialize', '--quiet', '--scale', size(10, 1)]);
  // It has no key, so a job that stops when idle would otherwise compare it.
  await ask(source.url, 'ALTER TABLE pgbench_history REPLICA IDENTITY FULL');
  return source;
}

/** Makes a first copy in a database, and gives a side that catches up from there. */
async function intoDatabase(tools, source, targets, name, tables) {
  const kept = await targets.create(`${name}_kept`);
  // The job's name would otherwise be the target's, which is a copy of this database.
  const named = ['--set', `pipeline.name=${name}`];
  const slot = await source.keepSlotOf(() =>
    execute([...catchingUp(tools, source, kept), ...named], tools.dir),
  );
  await ask(kept, 'VACUUM ANALYZE');
  const restore = () => targets.create(name, `${name}_kept`);
  const target = await restore();
  return {
    name: 'Millrace',
    before: () => restore().then(() => source.rewind(slot)),
    command: [...catchingUp(tools, source, target), ...named],
    options: { cwd: tools.dir },
    rows: () => confirmed(source, target, tables),
    target,
    restore,
  };
}

async function intoLake(tools, source, format) {
  const { dir, millrace } = tools;
  const [warehouse, kept] = [join(dir, format), join(dir, `${format}-kept`)];
  const command = catchingUp(tools, source, `${format}:${warehouse}`);
  const slot = await source.keepSlotOf(() => execute(command, dir));
  await cp(warehouse, kept, { recursive: true });
  return {
    name: 'Millrace',
    async before() {
      await rm(warehouse, { recursive: true });
      await cp(kept, warehouse, { recursive: true });
      await source.rewind(slot);
    },
    command,
    options: { cwd: dir },
    async rows() {
      await execute(millrace('compare', `${source.url}#public`, `${warehouse}#public`), dir);
      return String(await ask(source.url, 'SELECT count(*), sum(delta) FROM pgbench_history'));
    },
  };
}

async function catchUp(tools, sources, targets, parts) {
  const transactions = tools.size(250_000, 100);
  const source = await pgbenchSource(tools, sources, 'backlog');
  const sides = {};
  for (const part of parts)
    sides[part] = await (part === 'postgres'
      ? intoDatabase(tools, source, targets, part, TABLES)
      : intoLake(tools, source, part));
  await ask(source.url, `CREATE PUBLICATION ${PEERS} FOR TABLE ${TABLES}`);
  await source.keepSlotOf(() =>
    ask(source.url, `SELECT pg_create_logical_replication_slot('${PEERS}', 'pgoutput')`),
  );
  await source.pgbench(
    ['--no-vacuum', '--protocol=prepared', '--client=2', '--transactions', transactions / 2],
    {
      PGOPTIONS: '-c synchronous_commit=off',
    },
  );
  await ask(
    source.url,
    "UPDATE pgbench_branches SET filler = 'end' WHERE bid = 1",
    'VACUUM ANALYZE',
    'CHECKPOINT',
  );

  const title = `Catching up on ${figure(transactions * CHANGES_IN_TRANSACTION)} changes of pgbench, into`;
  for (const [part, subject] of Object.entries(sides)) {
    if (part === 'postgres') {
      const peer = subscription(source, subject.target, subject.restore);
      const rows = () => peer.after().then(subject.rows);
      const peers = [{ ...peer, rows }];
      await tools.compare({
        title: `${title} PostgreSQL`,
        headline: true,
        subject,
        peers,
        atMost: 1,
        warmups: 0,
      });
    } else {
      const peers = tools.smoke ? [] : [await debezium(source, transactions)];
      await tools.compare({
        title: `${title} ${part}`,
        headline: part === 'paimon',
        subject,
        peers,
        atMost: 0.5,
        warmups: 0,
      });
    }
  }
}

/** A transaction's lag runs from its start at the source until a query at the target sees it. */
async function lag(tools, sources, targets) {
  const source = await pgbenchSource(tools, sources, 'lag');
  const target = await targets.create('lag');
  await execute(catchingUp(tools, source, target), tools.dir);
  const [program, ...args] = following(tools, source, target);
  const job = spawn(program, args, { cwd: tools.dir, stdio: 'ignore' });
  const ended = once(job, 'exit');
  const client = new pg.Client({ connectionString: target });
  try {
    await client.connect();
    const isReading = 'SELECT FROM pg_replication_slots WHERE database = current_database() AND active';
    await waitUntil('the job reads', async () => (await ask(source.url, isReading)).length > 0);
    let starts;
    const load = source
      .pgbench([
        '--no-vacuum',
        '--protocol=prepared',
        '--client=4',
        '--rate=500',
        '--time',
        tools.size(60, 1),
      ])
      .then(() =>
        ask(source.url, 'SELECT extract(epoch FROM mtime::timestamptz) FROM pgbench_history ORDER BY 1'),
      )
      .then((rows) => (starts = rows.flat().map(Number)));
    const arrivals = [];
    while (arrivals.length < (starts?.length ?? Infinity)) {
      if (job.exitCode !== null) throw new Error(`The job has ended with status ${job.exitCode}`);
      const { rows } = await client.query('SELECT count(*)::int FROM pgbench_history');
      while (arrivals.length < rows[0].count) arrivals.push(Date.now() / 1000);
      await Promise.all([setTimeout(50), Promise.race([load, setTimeout(50)])]);
    }
    const kilobytes = Number(/VmHWM:\s*(\d+)/.exec(await readFile(`/proc/${job.pid}/status`, 'utf8'))[1]);
    await confirmed(source, target, TABLES);
    const lags = starts.map((start, index) => arrivals[index] - start).sort((a, b) => a - b);
    const rate = Math.round(starts.length / (starts.at(-1) - starts[0]));
    console.log('\nFollowing pgbench into PostgreSQL, with an interval of 1 s');
    tools.report({ title: 'Transactions a second', value: rate, atLeast: 490 });
    tools.report({ title: 'Median lag', value: lags[lags.length >> 1], unit: 's' });
    tools.report({ title: 'Lag of 99%', value: lags[Math.floor(lags.length * 0.99)], unit: 's', atMost: 2 });
    tools.report({
      title: 'Peak memory',
      value: Math.round((kilobytes * 1024) / 1e6),
      unit: 'MB',
      atMost: 400,
    });
  } finally {
    job.kill();
    await Promise.all([ended, client.end()]);
  }
}

async function memory(tools, sources, targets) {
  const side = async (rows) => {
    const source = new Source(await sources.create(`rows_${rows}`));
    await ask(source.url, 'CREATE TABLE t (id int PRIMARY KEY, name text, balance numeric(12,2))');
    const catching = await intoDatabase(tools, source, targets, `rows_${rows}`, ['t']);
    return { ...catching, name: `${figure(rows)} rows`, source, count: rows };
  };
  const [subject, peer] = [await side(tools.size(5_000_000)), await side(tools.size(500_000))];
  for (const { source, count } of [subject, peer])
    await ask(
      source.url,
      `INSERT INTO t SELECT i, 'customer ' || i, i % 1000 FROM generate_series(1, ${count}) i`,
    );
  const { megabytes } = await tools.compare({
    title: 'One large transaction, into PostgreSQL',
    subject,
    peer,
    warmups: 0,
  });
  tools.report({ title: 'Ratio of peak memory', value: megabytes.subject / megabytes.peer, atMost: 1.5 });
}

export default {
  services: ['postgres', 'postgres-source'],

  async run(tools) {
    const { env, isChosen, smoke } = tools;
    const sources = new Databases(env.MILLRACE_TEST_POSTGRES_SOURCE_URL);
    const targets = new Databases(env.MILLRACE_TEST_POSTGRES_URL);
    try {
      // A smoke run does with one lake format.
      const parts = ['postgres', ...LAKES].filter((part) => isChosen(part, !smoke || part !== LAKES[1]));
      if (parts.length > 0) await catchUp(tools, sources, targets, parts);
      if (isChosen('lag')) await lag(tools, sources, targets);
      if (isChosen('memory')) await memory(tools, sources, targets);
    } finally {
      await sources.drop();
      await targets.drop();
    }
  },
};
