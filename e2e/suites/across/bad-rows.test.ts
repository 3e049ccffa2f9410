// Dirty files, beside what the server itself says to each row in turn through a plain client.
import { mkdtempSync, readFileSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { afterAll, afterEach, beforeAll, describe, expect, test } from '@jest/globals';
import { mysql } from '@millrace/connector-mysql';
import { postgres } from '@millrace/connector-postgres';
import { createEngine, type Engine } from '@millrace/engine';
import { failure } from '../../support/lines.js';
import { scratchDatabase } from '../../support/scratch-database.js';
import { rounds, sampled, SEED, seededRandom } from '../../support/seed.js';
import { useMysql } from '../mysql/server.js';

const my = useMysql();
let pg: Awaited<ReturnType<typeof scratchDatabase>>;
const folder = mkdtempSync(join(tmpdir(), 'millrace-bad-rows-'));
const engines: Engine[] = [];
beforeAll(async () => {
  pg = await scratchDatabase();
  await pg.rows("CREATE TYPE state AS ENUM ('new', 'paid')");
  await pg.rows('CREATE DOMAIN points AS int CHECK (VALUE >= 0)');
});
afterEach(async () => {
  for (const engine of engines.splice(0)) await engine.close();
});
afterAll(async () => {
  await pg.drop();
  rmSync(folder, { recursive: true });
});

const SERVERS = {
  postgres: {
    catalog: () => postgres({ url: pg.url }),
    sql: async (text: string) =>
      (await pg.rows(text)).map((row) => row.map((cell) => cell ?? 'NULL').join('|')),
    types: { state: 'state', points: 'points' },
    text: (value: string) => `convert_from('\\x${Buffer.from(value).toString('hex')}', 'UTF8')`,
    fillName: [
      `CREATE OR REPLACE FUNCTION fill() RETURNS trigger LANGUAGE plpgsql AS
       $$ BEGIN IF NEW.qty = 1 THEN NEW.name := 'filled'; END IF; NEW.qty := abs(NEW.qty); RETURN NEW; END $$`,
      'CREATE TRIGGER fill BEFORE INSERT ON orders FOR EACH ROW EXECUTE FUNCTION fill()',
    ],
  },
  mysql: {
    catalog: () => mysql({ url: my.url }),
    sql: (text: string) => my.sql("SET sql_mode = 'STRICT_ALL_TABLES'").then(() => my.sql(text)),
    types: { state: "ENUM('new', 'paid')", points: 'int unsigned' },
    text: (value: string) => `CONVERT(x'${Buffer.from(value).toString('hex')}' USING utf8mb4)`,
    fillName: [
      `CREATE TRIGGER fill BEFORE INSERT ON orders FOR EACH ROW
       SET NEW.name = IF(NEW.qty = 1, 'filled', NEW.name), NEW.qty = abs(NEW.qty)`,
    ],
  },
};

const COLUMNS = ['id', 'name', 'state', 'customer', 'qty', 'points'];
type Cells = (string | null)[];
const FAULTS: ((row: Cells) => Cells)[] = [
  (row) => row.with(1, null),
  (row) => row.with(1, 'a\0b'),
  (row) => row.with(1, 'FORBIDDEN'),
  (row) => row.with(2, 'lost'),
  (row) => row.with(3, '99'),
  (row) => row.with(4, '0'),
  (row) => row.with(4, '60'),
  (row) => row.with(4, 'many'),
  (row) => row.with(5, '-1'),
  (row) => [...row, 'more'],
  (row) => row.slice(0, -1),
];

/** Each fault comes at least once. Rows 1 to 20 of the target exist, and `ids` are the file's. */
function dirtyRows(random: () => number, ids: number[], faults = FAULTS) {
  const pick = <T>(items: T[]) => items[Math.floor(random() * items.length)]!;
  const rows = ids.map((id): Cells => [
    `${id}`,
    pick(['ann', 'Bø', "o'x"]),
    pick(['new', 'paid', null]),
    pick(['1', '2', null]),
    pick(['1', '7', '30']),
    pick(['0', '5', null]),
  ]);
  const order = [...rows.keys()]
    .map((index) => [random(), index] as const)
    .sort(([left], [right]) => left - right);
  for (const [count, [, index]] of order.slice(0, faults.length + 6).entries())
    rows[index] = (faults[count] ?? pick(faults))(rows[index]!);
  return rows;
}

function csv(name: string, rows: Cells[], columns = COLUMNS) {
  const path = join(folder, name);
  writeFileSync(
    path,
    [columns, ...rows].map((row) => `${row.map((cell) => cell ?? '').join(',')}\n`).join(''),
  );
  return path;
}

const range = (first: number, count: number) => Array.from({ length: count }, (_, index) => first + index);
const UPSERT = 'ON t.id = s.id WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *';

describe.each(sampled(Object.entries(SERVERS)))('%s', (_, server) => {
  const { sql, types } = server;
  let files = 0;

  /** `orders` is Millrace's, and `twin` the plain client's. An update leaves `cap` alone, and an insert takes its default. */
  async function setUp(settings = {}) {
    await sql('DROP TABLE IF EXISTS orders, twin, rejects, staff, customers');
    await sql('CREATE TABLE customers (id int PRIMARY KEY)');
    await sql('INSERT INTO customers VALUES (1), (2)');
    for (const table of ['orders', 'twin']) {
      await sql(`CREATE TABLE ${table} (id int PRIMARY KEY, name varchar(20) NOT NULL, state ${types.state}, customer int,
        qty int, points ${types.points}, cap int DEFAULT 50, CHECK (qty > 0), CHECK (qty <= cap), CHECK (name <> 'forbidden'),
        FOREIGN KEY (customer) REFERENCES customers (id))`);
      await sql(
        `INSERT INTO ${table} (id, name, qty, cap) VALUES ${range(1, 20).map((id) => `(${id}, 'old', 1, ${id % 2 ? 10 : 99})`)}`,
      );
    }
    const engine = await createEngine({ catalogs: { db: server.catalog() }, settings });
    engines.push(engine);
    return engine;
  }

  /** Applies the rows to `twin` one by one, and gives the lines that the server refuses. */
  async function rowByRow(rows: Cells[]) {
    const refused: number[] = [];
    const known = new Set(await sql('SELECT id FROM twin'));
    for (const [index, row] of rows.entries()) {
      const values = row.map((cell, column) =>
        cell === null ? 'NULL' : column === 1 ? server.text(cell) : `'${cell}'`,
      );
      const statement =
        known.has(row[0]!) && row.length === COLUMNS.length
          ? `UPDATE twin SET ${COLUMNS.map((name, column) => `${name} = ${values[column]}`)} WHERE id = ${row[0]}`
          : `INSERT INTO twin (${COLUMNS}) VALUES (${values})`;
      await sql(statement).then(
        () => known.add(row[0]!),
        () => refused.push(index + 2),
      );
    }
    return refused;
  }

  const contents = (table: string) => sql(`SELECT * FROM ${table} ORDER BY id`);
  const rejectedLines = async () =>
    (await sql('SELECT place FROM rejects'))
      .map((place) => Number(/line (\d+)$/.exec(place)![1]))
      .sort((left, right) => left - right);

  const WAYS = [
    ['INSERT', 40, {}],
    ['MERGE', 40, { 'merge.strategy': 'server' }],
    ['MERGE', 1100, { 'merge.strategy': 'engine' }],
    ['MERGE', 1100, { 'merge.strategy': 'server' }],
    ['INSERT', 1100, {}],
    ['MERGE', 40, { 'retry-policy': 'task' }],
    ['MERGE', 40, { 'merge.strategy': 'engine', 'merge.skip-unchanged': 'true' }],
  ] as const;

  test.each(sampled(WAYS))(
    '%s of %d rows sets aside what the server refuses, as its dry run says: %j',
    async (verb, count, settings) => {
      for (let round = 0; round < rounds(2); round++) {
        const db = await setUp({ ...settings, 'errors.reject-to': 'rejects' });
        // A file whose cells all convert is first written as it is, and any other is screened first.
        const faults = round % 2 === 0 ? FAULTS : [...FAULTS.slice(0, 7), FAULTS[8]!];
        const rows = dirtyRows(
          seededRandom(SEED * 1000 + round + count),
          range(verb === 'INSERT' ? 21 : 5, count),
          faults,
        );
        const path = csv(`${files++}.csv`, rows);
        const statement =
          verb === 'INSERT'
            ? `INSERT INTO orders BY NAME FROM '${path}'`
            : `MERGE INTO orders t USING '${path}' s ${UPSERT}`;
        const refused = await rowByRow(rows);

        const dry = await db.execute(statement, { dryRun: true });
        delete dry.preview;
        expect(dry.rejected).toBe(refused.length);
        const runId = `load ${files}`;
        expect(await db.execute(statement, { runId })).toEqual(dry);
        expect(await db.execute(statement, { runId })).toMatchObject({ alreadyApplied: true });
        expect(await rejectedLines()).toEqual(refused);
        expect(await contents('orders')).toEqual(await contents('twin'));
      }
    },
  );

  test.each(sampled([...FAULTS.entries()]))(
    'without the setting, the run and the dry run name the line of fault %d',
    async (_index, fault) => {
      const db = await setUp();
      const rows = range(18, 6).map((id): Cells => [`${id}`, 'ann', 'new', '1', '1', '0']);
      rows[4] = fault(rows[4]!);
      const path = csv('one.csv', rows);
      const before = await contents('orders');
      const [line] = await rowByRow(rows);
      for (const dryRun of [true, false]) {
        const outcome = await db.execute(`MERGE INTO orders t USING '${path}' s ${UPSERT}`, { dryRun }).then(
          () => 'done',
          ({ message }) => message,
        );
        expect(outcome).toContain(line ? `${path}, line ${line}` : 'done');
      }
      expect(await contents('orders')).toEqual(line ? before : await contents('twin'));
    },
  );

  /** A drop folder with these files, and a job on it that ends when it has loaded them. */
  function job(parts: Cells[][], statement: string) {
    const inbox = mkdtempSync(join(folder, 'inbox-'));
    for (const [index, rows] of parts.entries()) {
      const path = csv(join(basename(inbox), `${index}.csv`), rows);
      utimesSync(path, 1e9 + index, 1e9 + index);
    }
    return `CREATE TEMPORARY TABLE ${basename(inbox).replace('-', '_')} (${COLUMNS.map((name) => `${name} ${/name|state/.test(name) ? 'STRING' : 'INT'}`)})
        WITH ('connector' = 'file', 'path' = '${inbox}', 'format' = 'csv', 'source.monitor-interval' = '10 ms', 'source.settle-time' = '10 ms');
      SET 'execution.checkpointing.interval' = '10 ms'; SET 'execution.stop-when-idle' = 'true';
      ${statement.replace('inbox', basename(inbox).replace('-', '_'))}`;
  }

  const JOBS = [
    'INSERT INTO orders BY NAME FROM inbox',
    `MERGE INTO orders t USING inbox s ${UPSERT}`,
    `MERGE INTO orders t USING inbox s ${UPSERT.replace('WHEN MATCHED', 'WHEN MATCHED AND t.name IS NOT NULL')}`,
  ];

  test.each(sampled(JOBS))('a job ends as if each record came alone: %s', async (statement) => {
    const db = await setUp({ 'errors.reject-to': 'rejects' });
    const random = seededRandom(SEED);
    const parts = [0, 1].map(() =>
      dirtyRows(
        random,
        range(0, 50).map(() => 12 + Math.floor(random() * 18)),
      ),
    );
    const refused = [...(await rowByRow(parts[0]!)), ...(await rowByRow(parts[1]!))];
    const script = job(parts, statement);
    expect(await db.execute(script)).toMatchObject({ rejected: refused.length });
    await db.execute(script.slice(script.lastIndexOf(';') + 1));
    expect(await rejectedLines()).toEqual(refused.sort((left, right) => left - right));
    expect(await contents('orders')).toEqual(await contents('twin'));
  });

  test.each(sampled(JOBS))('without the setting, a job names the line: %s', async (statement) => {
    const db = await setUp();
    const good: Cells = ['30', 'ann', 'new', '1', '1', '0'];
    for (const fault of [FAULTS[0]!, FAULTS[4]!]) {
      await expect(db.execute(job([[good, fault(good.with(0, '31'))]], statement))).rejects.toMatchObject(
        failure('CONSTRAINT_VIOLATION', /0.csv, line 3: /),
      );
    }
  });

  test('a rejected row keeps its target row from NOT MATCHED BY SOURCE', async () => {
    const db = await setUp({ 'errors.reject-to': 'rejects' });
    const rows: Cells[] = [
      ['1', 'ann', 'new', '1', '1', '0'],
      ['2', null, 'new', '1', '1', '0'],
      ['3', 'ann', 'new', '99', '1', '0'],
    ];
    const mirror = (path: string) =>
      db.execute(
        `MERGE INTO orders t USING (FROM '${path}') s ${UPSERT} WHEN NOT MATCHED BY SOURCE THEN DELETE`,
      );
    expect(await mirror(csv('ragged.csv', [...rows, ['4', 'ann']]))).toMatchObject({
      updated: 1,
      deleted: 0,
      rejected: 3,
    });
    expect(await mirror(csv('whole.csv', rows))).toMatchObject({ updated: 1, deleted: 17, rejected: 2 });
    expect(await sql('SELECT id, name FROM orders ORDER BY id')).toEqual(['1|ann', '2|old', '3|old']);
  });

  test('where a trigger mends rows, the server decides', async () => {
    const db = await setUp({ 'errors.reject-to': 'rejects' });
    for (const statement of server.fillName) await sql(statement);
    const rows = range(21, 2100).map((id): Cells => [`${id}`, id % 700 ? 'ann' : null, id % 3 ? '1' : '-7']);
    rows[5] = ['26', 'ann', '0'];
    rows[2090] = ['2111', 'ann', '-51'];
    const insert = `INSERT INTO orders BY NAME FROM '${csv('mended.csv', rows, ['id', 'name', 'qty'])}'`;
    await expect(db.execute(insert, { settings: { 'errors.reject-limit': 2 } })).rejects.toMatchObject(
      failure('LIMIT_EXCEEDED', /More than 2 rows/),
    );
    expect(await db.execute(insert)).toMatchObject({ inserted: 2097, rejected: 3 });
    expect(await rejectedLines()).toEqual([7, 2081, 2092]);
  });

  test('a row goes with its rejected parent, and a repeated key fails with its line', async () => {
    const db = await setUp({ 'errors.reject-to': join(folder, 'staff-rejects.jsonl') });
    rmSync(join(folder, 'staff-rejects.jsonl'), { force: true });
    await sql('CREATE TABLE staff (id int PRIMARY KEY, boss int, FOREIGN KEY (boss) REFERENCES staff (id))');
    const rows: Cells[] = [
      ['1', null],
      ['2', '1'],
      ['3', '9'],
      ['4', '3'],
      ['5', '2'],
    ];
    const insert = `INSERT INTO staff FROM '${csv('staff.csv', rows, ['id', 'boss'])}'`;
    expect(await db.execute(insert, { dryRun: true })).toMatchObject({ inserted: 3, rejected: 2 });
    expect(await db.execute(insert)).toMatchObject({ inserted: 3, rejected: 2 });
    expect(readFileSync(join(folder, 'staff-rejects.jsonl'), 'utf8')).toMatch(
      /line 4.*boss = '9' fails the foreign key.*\n.*line 5/,
    );
    await expect(db.execute(insert)).rejects.toMatchObject(
      failure('CONSTRAINT_VIOLATION', /staff.csv, line 2: .*duplicate/i),
    );
  });

  test.each(sampled([1100, 5]))('a key that its column cannot hold, among %d', async (count) => {
    const db = await setUp({ 'errors.reject-to': 'rejects' });
    await sql(`CREATE TABLE staff (id varchar(9), state ${types.state}, n int, PRIMARY KEY (id, state))`);
    await sql("INSERT INTO staff VALUES ('k1', 'new', 0)");
    const rows = range(1, count).map((id): Cells => [
      id === 2 ? 'k\0' : `k${id}`,
      id === 3 ? 'lost' : 'new',
      '1',
    ]);
    const path = csv('keys.csv', rows, ['id', 'state', 'n']);
    const merge = `MERGE INTO staff t USING '${path}' s ${UPSERT.replace('ON', 'ON t.state = s.state AND')}`;
    const lines = server === SERVERS.postgres ? [3, 4] : [4];
    expect(await db.execute(merge)).toMatchObject({ updated: 1, inserted: count - 1 - lines.length });
    expect(await rejectedLines()).toEqual(lines);
  });

  test('a dry run does not miss the parents that its own script would have added', async () => {
    const db = await setUp();
    const orders = "INSERT INTO orders (id, name, customer) VALUES (30, 'ann', 3)";
    await expect(db.execute(orders, { dryRun: true })).rejects.toMatchObject(
      failure('CONSTRAINT_VIOLATION', /foreign key/),
    );
    expect(await db.execute(`INSERT INTO customers VALUES (3); ${orders}`, { dryRun: true })).toMatchObject({
      inserted: 2,
    });
  });

  test('inside a transaction, and from a table of the same database', async () => {
    const db = await setUp({ 'errors.reject-to': 'rejects' });
    const script = `BEGIN; INSERT INTO customers VALUES (3);
      INSERT INTO orders (id, name, customer) SELECT id + 20, name, id FROM twin WHERE id < 6; COMMIT`;
    await sql(
      'CREATE TABLE rejects (source text, place text, reason text, ' +
        (server === SERVERS.mysql ? '`row`' : '"row"') +
        ' text)',
    );
    expect(await db.execute(script)).toMatchObject({ inserted: 4, rejected: 2 });
    expect(await sql('SELECT customer FROM orders WHERE id > 20 ORDER BY 1')).toEqual(['1', '2', '3']);
  });
});
