// Shapes of input on which time or memory could grow out of all proportion. `--part NAME` runs one.
import { deepStrictEqual } from 'node:assert';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { changesOf, merge, writeCsv } from '../data/customers.js';
import { withPostgres } from '../data/postgres.js';
import { hosted, reportStalls } from '../runner/hosted.js';
import { figure } from '../runner/tools.js';

const MEGABYTES_IN_A_MEBIBYTE = 2 ** 20 / 1e6;

function* times(count, make) {
  for (let i = 1; i <= count; i++) yield make(i);
}

/** Measures a side, alone or beside a peer whose statement may be `atMost` so many times as fast. */
async function measure(tools, { title, subject, peer, atMost, megabytes }) {
  const { compare, report } = tools;
  const peak = (await compare({ title, subject, peer, warmups: 0 })).megabytes.subject;
  for (const { name, median } of [subject, peer ?? []].flat()) {
    report({ title: `The statement alone, ${name}`, value: median('seconds'), unit: 's' });
    report({ title: 'Its CPU time', value: median('cpu'), unit: 's' });
  }
  if (peer) report({ title: 'Ratio', value: subject.median('seconds') / peer.median('seconds'), atMost });
  report({ title: 'Peak memory', value: peak * MEGABYTES_IN_A_MEBIBYTE, unit: 'MB', atMost: megabytes });
  reportStalls(tools, subject);
}

/** A check that a table has just the rows of a query. */
function holds(client, table, query) {
  const sum = async (rows) =>
    (await client.query(`SELECT count(*), sum(hashtext(r::text)) FROM (${rows}) r`)).rows;
  let expected;
  return async () => deepStrictEqual(await sum(`TABLE ${table}`), (expected ??= await sum(query)));
}

async function subquery(tools, { client, schema }) {
  const items = tools.size(2000, 20);
  const side = async (name, type) => {
    const [item, offer] = [`${schema}.item_${name}`, `${schema}.offer_${name}`];
    await client.query(`CREATE TABLE ${item} AS SELECT generate_series(1, ${items}) AS id;
      CREATE TABLE ${offer} AS SELECT 1 + i % ${items} AS item, (i * 7919 % 997)::${type} AS price
      FROM generate_series(1, ${8 * items}) i; CREATE INDEX ON ${offer} (item)`);
    const query = (catalog) => `SELECT count(*)::int AS offers, sum(o.price)::int AS total
      FROM ${catalog}${item} i, ${catalog}${offer} o
      WHERE i.id = o.item AND o.price = (SELECT min(price) FROM ${catalog}${offer} WHERE item = i.id)`;
    const { rows: expected } = await client.query(query(''));
    return hosted(tools, {
      name,
      statements: [query('pg.')],
      check: (rows) => deepStrictEqual(rows, expected),
    });
  };
  await measure(tools, {
    title: `The cheapest of ${figure(8 * items)} offers for each of ${figure(items)} items`,
    subject: await side('numeric', 'numeric(10, 2)'),
    peer: await side('integer', 'int'),
    atMost: 2,
  });
}

async function values(tools, { client, schema }) {
  const table = `${schema}.listed`;
  const side = (count) =>
    hosted(tools, {
      name: `${figure(count)} rows`,
      statements: [
        `INSERT INTO pg.${table} VALUES ${[...times(count, (i) => `(${i}, 'name ${i}', ${i % 100}.25)`)]}`,
      ],
      before: () =>
        client.query(`DROP TABLE IF EXISTS ${table};
          CREATE TABLE ${table} (id bigint PRIMARY KEY, name text, balance numeric(12, 2))`),
      check: holds(
        client,
        table,
        `SELECT i, 'name ' || i, i % 100 + 0.25 FROM generate_series(1, ${count}) i`,
      ),
    });
  const few = tools.size(5000, 150);
  await measure(tools, {
    title: 'INSERT … VALUES',
    subject: await side(10 * few),
    peer: await side(few),
    atMost: 12,
    megabytes: 400,
  });
}

/** A MERGE of rows with one long text. Half of them are new. */
async function mergeLongRows(tools, { client, schema }, { count, bytes, strategies, settings, megabytes }) {
  const [table, file] = [`${schema}.documents`, join(tools.dir, 'documents.csv')];
  const body = (i) =>
    String(i)
      .padStart(10, '.')
      .repeat(bytes / 10);
  const rows = (last, mark) =>
    `SELECT i, repeat(lpad(i::text, 10, '${mark}'), ${bytes / 10}) FROM generate_series(1, ${last}) i`;
  await writeCsv(
    file,
    times(count, (id) => ({ id, body: body(id) })),
  );
  const check = holds(client, table, rows(count, '.'));
  for (const strategy of strategies) {
    const subject = await hosted(tools, {
      name: `merge.strategy ${strategy}`,
      settings: { ...settings, 'merge.strategy': strategy },
      statements: [
        `MERGE INTO pg.${table} t USING '${file}' s ON t.id = s.id
         WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *`,
      ],
      before: () =>
        client.query(`DROP TABLE IF EXISTS ${table}; CREATE TABLE ${table} (id bigint PRIMARY KEY, body text);
          INSERT INTO ${table} ${rows(Math.floor(count / 2), '-')}`),
      check,
    });
    const title = `A MERGE of ${figure(count)} × ${figure(bytes)} bytes from a CSV into PostgreSQL`;
    await measure(tools, { title, subject, megabytes });
  }
  await rm(file);
}

const LIMITED = { strategies: ['auto', 'engine'], settings: { 'memory-limit': '256 MB' }, megabytes: 600 };

async function columns(tools, { client, schema }) {
  const count = tools.size(2000, 10);
  const side = async (width) => {
    const [table, file] = [`${schema}.of_${width}`, join(tools.dir, `of-${width}.csv`)];
    const names = [...times(width - 1, (column) => `c${column}`)];
    await writeCsv(
      file,
      times(count, (id) => ({ id, ...Object.fromEntries(names.map((name, at) => [name, id + at])) })),
    );
    return hosted(tools, {
      name: `${figure(width)} columns`,
      statements: [
        `MERGE INTO pg.${table} t USING '${file}' s ON t.id = s.id
         WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *`,
      ],
      before: () =>
        client.query(`DROP TABLE IF EXISTS ${table};
          CREATE TABLE ${table} (id int PRIMARY KEY, ${names.map((name) => `${name} int`)});
          INSERT INTO ${table} (id) SELECT generate_series(1, ${count / 2})`),
      check: holds(
        client,
        table,
        `SELECT i, ${names.map((_, at) => `i + ${at}`)} FROM generate_series(1, ${count}) i`,
      ),
    });
  };
  await measure(tools, {
    title: `A MERGE of ${figure(count)} wide rows from a CSV into PostgreSQL`,
    subject: await side(tools.size(1500, 150)),
    peer: await side(tools.size(150, 15)),
    atMost: 12,
  });
}

/** Node's word on the container's limit is replaced, and nothing enforces that limit. So the peak is the test. */
async function container(tools, { schema, fill, checksum, client }) {
  const [rows, count] = [tools.size(1_000_000), tools.size(500_000)];
  const [table, file] = [`${schema}.customers`, join(tools.dir, 'changes.csv')];
  const changes = [...changesOf(count, rows)];
  await writeCsv(file, changes);
  await fill(table, rows);
  await client.query(
    merge(
      table,
      '(SELECT * FROM unnest($1::bigint[], $2::text[], $3::numeric[], $4::boolean[]) u (id, name, amount, closed))',
    ),
    Object.keys(changes[0]).map((key) => changes.map((row) => row[key])),
  );
  const expected = await checksum(table);
  const subject = await hosted(tools, {
    name: 'with no memory-limit',
    pretendedMemory: 512e6,
    statements: [merge(`pg.${table}`, `'${file}'`)],
    before: () => fill(table, rows),
    check: async () => deepStrictEqual(await checksum(table), expected),
  });
  await measure(tools, {
    title: 'The bulk MERGE in a process that is told it has 512 MB',
    subject,
    megabytes: 512,
  });
}

const PARTS = {
  subquery,
  values,
  'rows-1kb': (tools, database) =>
    mergeLongRows(tools, database, { ...LIMITED, count: tools.size(200_000), bytes: 1000 }),
  'rows-100kb': (tools, database) =>
    mergeLongRows(tools, database, { ...LIMITED, count: tools.size(5000), bytes: 100_000 }),
  columns,
  cell: (tools, database) =>
    mergeLongRows(tools, database, {
      count: 1,
      bytes: tools.size(50e6),
      strategies: ['auto'],
      megabytes: 500,
    }),
  container,
};

export default {
  services: ['postgres'],

  run: (tools) =>
    withPostgres(tools, async (database) => {
      for (const [name, part] of Object.entries(PARTS)) if (tools.isChosen(name)) await part(tools, database);
    }),
};
