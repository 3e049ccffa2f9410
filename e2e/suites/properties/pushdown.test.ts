import { inspect } from 'node:util';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { postgres } from '@millrace/connector-postgres';
import { createEngine } from '@millrace/engine';
import fc from 'fast-check';
import { scratchDatabase } from '../../support/scratch-database.js';
import { rounds, SEED } from '../../support/seed.js';

const quoted = (...texts: string[]) => texts.map((text) => `'${text.replaceAll("'", "''")}'`);

/** Each column's type and values, and further constants that are not exactly of its type. */
const COLUMNS = {
  small: { type: 'smallint', values: ['-32768', '0', '1', '2', '32767'], others: ['1.5', '40000', '1e0'] },
  big: { type: 'bigint', values: ['-1', '9007199254740992', '9007199254740993'], others: ['-0.5'] },
  money: { type: 'numeric(10, 2)', values: ['-0.01', '0', '1.10', '1.11'], others: ['1.105', '1'] },
  single: {
    type: 'real',
    values: ['0.1', '0', '16777216', ...quoted('NaN', '-Infinity')],
    others: ['0.1e0', '16777217'],
  },
  wide: { type: 'float8', values: ['0.1', '1e300', ...quoted('-0', 'NaN', 'Infinity')], others: ['0'] },
  word: {
    type: 'text',
    values: quoted('', 'a', 'A', 'a ', 'B', 'é', '\uff5e', '😀', "'", '\\', '%', '?', '$1'),
  },
  short: { type: 'varchar(2)', values: quoted('a', 'ab', 'B'), others: quoted('abc') },
  padded: { type: 'char(3)', values: quoted('a', 'a b', 'B'), others: quoted('a  ') },
  mood: { type: 'mood', values: quoted('sad', 'ok', 'happy') },
  flag: { type: 'boolean', values: ['true', 'false'] },
  day: {
    type: 'date',
    values: quoted('1969-12-31', '2024-02-29', 'infinity'),
    others: ["TIMESTAMP '2024-02-29 12:00:00'"],
  },
  moment: {
    type: 'timestamp(3)',
    values: quoted('1969-12-31 23:59:59.999', '2024-03-31 02:30:00'),
    others: ["TIMESTAMP '2024-03-31 02:30:00.0004'", "DATE '2024-03-31'"],
  },
  instant: { type: 'timestamptz', values: quoted('2024-10-27 00:30:00+00', '2024-10-27 02:30:00+01') },
  token: {
    type: 'uuid',
    values: quoted('00000000-0000-0000-0000-000000000001', 'f0000000-0000-0000-0000-000000000000'),
  },
};

const comparison = fc.constantFrom(...Object.entries(COLUMNS)).chain(([column, { values, others = [] }]) => {
  const constant = fc.constantFrom(...values, ...others);
  const not = fc.constantFrom('', 'NOT ');
  const operator = fc.constantFrom('=', '<>', '<', '<=', '>', '>=', 'IS DISTINCT FROM');
  return fc.oneof(
    fc.tuple(operator, constant).map(([sign, value]) => `${column} ${sign} ${value}`),
    fc.tuple(operator, constant).map(([sign, value]) => `${value} ${sign} ${column}`),
    fc
      .tuple(not, fc.array(fc.option(constant, { nil: 'NULL', freq: 10 }), { minLength: 1, maxLength: 3 }))
      .map(([negation, list]) => `${column} ${negation}IN (${list.join(', ')})`),
    fc
      .tuple(not, constant, constant)
      .map(([negation, low, high]) => `${column} ${negation}BETWEEN ${low} AND ${high}`),
    not.map((negation) => `${column} IS ${negation}NULL`),
  );
});

const { condition } = fc.letrec((tie) => ({
  condition: fc.oneof(
    { maxDepth: 2 },
    comparison,
    fc
      .tuple(tie('condition'), fc.constantFrom('AND', 'OR'), tie('condition'))
      .map((parts) => `(${parts.join(' ')})`),
    tie('condition').map((operand) => `NOT (${operand})`),
  ),
}));

const query = fc.oneof(
  { weight: 3, arbitrary: condition.map((where) => `SELECT id FROM things WHERE ${where}`) },
  condition.map((where) => `SELECT count(*) AS id FROM (SELECT * FROM things WHERE ${where} LIMIT 20)`),
  fc
    .tuple(
      fc.constantFrom('JOIN', 'LEFT JOIN'),
      condition,
      fc.constantFrom('b.id < 30', 'b.id IS NULL', 'a.id > 50'),
    )
    .map(
      ([join, inner, outer]) =>
        `SELECT a.id FROM things a ${join} (SELECT id FROM things WHERE ${inner}) b ON a.id = b.id WHERE ${outer}`,
    ),
);

const SUMMED = ['small', 'big', 'money', 'id'];
const aggregate = fc.oneof(
  fc.constantFrom('count(*)', 'count(1)', 'count(DISTINCT word)', 'count(*) FILTER (flag)'),
  fc
    .tuple(fc.constantFrom('count', 'min', 'max'), fc.constantFrom(...Object.keys(COLUMNS)))
    // Either zero may be the least.
    .map(([name, column]) => (column === 'wide' ? `${name}(wide) + 0` : `${name}(${column})`)),
  fc
    .tuple(fc.constantFrom('sum', 'avg'), fc.constantFrom(...SUMMED))
    .map(([name, column]) => `${name}(${column})`),
);

const totals = fc
  .record({
    keys: fc.subarray(Object.keys(COLUMNS), { maxLength: 2 }),
    aggregates: fc.array(aggregate, { minLength: 1, maxLength: 3 }),
    where: fc.oneof(fc.constantFrom('true = true', 'id < 0', 'id >= 0', 'id > 90'), comparison),
    having: fc.constantFrom('', 'HAVING count(*) > 3', 'HAVING max(id) - min(id) > 50 OR sum(small) IS NULL'),
  })
  .map(({ keys, aggregates, where, having }) => {
    const list = [...keys.map((key) => (key === 'wide' ? 'wide + 0' : key)), ...aggregates];
    return `SELECT ${list} FROM things WHERE ${where} ${keys.length > 0 ? `GROUP BY ${keys}` : ''} ${having}`;
  });

const bounded = fc
  .tuple(
    fc.constantFrom(
      ...Object.keys(COLUMNS).map((name) => [name, name]),
      ['small', 'money'],
      ['money', 'big'],
      ['day', 'moment'],
      ['instant', 'day'],
      ['word', 'padded'],
      ['big', 'single'],
      ['single', 'wide'],
    ),
    fc.constantFrom('=', '<>', '<', '<=', '>', '>='),
    fc.constantFrom('min', 'max', ''),
    fc.nat(100),
  )
  .map(([[column, other], sign, name, id]) => {
    const bound = `(SELECT ${name}(${other}) FROM things WHERE id ${name ? '>=' : '='} ${id})`;
    return `SELECT id FROM things WHERE ${id % 2 ? `${column} ${sign} ${bound}` : `${bound} ${sign} ${column}`}`;
  });

let database, engine;

beforeAll(async () => {
  database = await scratchDatabase();
  const row = fc.tuple(...Object.values(COLUMNS).map(({ values }) => fc.constantFrom(...values, 'NULL')));
  const rows = fc.sample(row, { seed: SEED, numRuns: 100 }).map((cells, id) => `(${id}, ${cells})`);
  await database.client.query(`CREATE TYPE mood AS ENUM ('sad', 'ok', 'happy');
    CREATE TABLE things (id int PRIMARY KEY, ${Object.entries(COLUMNS).map(([name, { type }]) => `${name} ${type}`)});
    INSERT INTO things VALUES ${rows}`);
  engine = await createEngine({ catalogs: { pg: postgres({ url: database.url }) } });
});

afterAll(async () => {
  await engine?.close();
  await database?.drop();
});

async function firstColumn(sql: string, pushdown: boolean) {
  const cells = [];
  for await (const row of engine.query(sql, { settings: { pushdown } }))
    cells.push(String(Object.values(row)[0]));
  return cells.sort();
}

/** The columns, with all that is known of them, and the rows in some order. */
async function resultOf(sql: string, pushdown: boolean) {
  for await (const result of engine.script(sql, { settings: { pushdown } })) {
    const rows = [];
    for await (const { rowCount, columns } of result.pages)
      for (let row = 0; row < rowCount; row++) rows.push(inspect(columns.map((cells) => cells[row])));
    return { columns: result.columns, rows: rows.sort() };
  }
}

test.each([
  ['aggregate', totals, /pushed aggregates/],
  ['bound', bounded, /rows: \d\d?\n[^]*rows: \d\d?\n/],
])(
  'a random %s gives the same result with pushdown on and off',
  async (_, queries, sign) => {
    const numRuns = rounds(80);
    let pushed = 0;
    await fc.assert(
      fc.asyncProperty(queries, async (sql) => {
        expect(await resultOf(sql, true)).toEqual(await resultOf(sql, false));
        const plan = await engine.query(`EXPLAIN ANALYZE ${sql}`).toArray();
        if (sign.test(plan.map((line) => line.plan).join('\n'))) pushed++;
      }),
      { seed: SEED, numRuns },
    );
    expect(pushed).toBeGreaterThan(numRuns / 5);
  },
  3_600_000,
);

test('a random query gives the same rows with pushdown on and off', async () => {
  const numRuns = rounds(250);
  let pushed = 0;
  await fc.assert(
    fc.asyncProperty(query, async (sql) => {
      expect(await firstColumn(sql, true)).toEqual(await firstColumn(sql, false));
      const plan = await firstColumn(`EXPLAIN ${sql}`, true);
      if (plan.some((line) => /FROM "public"\."things".* WHERE /.test(line))) pushed++;
    }),
    { seed: SEED, numRuns },
  );
  expect(pushed).toBeGreaterThan(numRuns / 3);
}, 3_600_000);
