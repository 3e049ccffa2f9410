import { describe, expect, test } from '@jest/globals';
import { types, type Connector, type Table } from '@millrace/core';
import { Database } from '@millrace/duckdb';
import { memory } from '@millrace/engine';
import fc from 'fast-check';
import { engines, rowsOf, scratch } from './support.js';

const open = engines();
const file = scratch();
const times = <T>(count: number, make: (index: number) => T): T[] =>
  Array.from({ length: count }, (_, index) => make(index));

/** What DuckDB is given to run or to stream while `work` runs. */
async function sqlDuring(work: () => Promise<unknown>): Promise<string[]> {
  const sent: string[] = [];
  const database = await Database.open();
  const prototype = Object.getPrototypeOf(database.scope());
  await database.close();
  const spies = (['run', 'query', 'pages'] as const).map((name) => {
    const real = Reflect.get(prototype, name);
    Reflect.set(prototype, name, function (this: unknown, sql: string) {
      sent.push(sql);
      return real.call(this, sql);
    });
    return () => Reflect.set(prototype, name, real);
  });
  await work().finally(() => spies.forEach((restore) => restore()));
  return sent;
}

describe('a long VALUES list', () => {
  const KINDS = [
    ['0', '-5', '007', '1700000000', '-9223372036854775808', '1.50', '-0.25', '1e3', '1_000', '1 + 1', '$n'],
    ['1', '2.5', "'3'", '1'.repeat(40), '-0', '-0.0', '+4'],
    ["''", "'a''b'", "E'x\\ny'", "'😀\"\\'", "upper('a')", "'a' || 'b'", '$text', '$nul', "'a'::varchar(1)"],
    ['true', 'FALSE', "'yes'", '1 < 2'],
    ["DATE '2024-02-29'", "'2024-03-01'", "TIMESTAMP '2024-01-01 10:00:00.5'", '$date', "'x'"],
    ["'00000000-0000-0000-0000-00000000000a'::uuid", "'F0000000-0000-0000-0000-000000000000'"],
    ['[1, 2]', '[]', '[NULL]', "['3']", '$list'],
    ["{'a': 1}", "{'a': 2.5, 'b': 'x'}"],
    ["(1, 'a')", "(2, 'b')"],
    ["'1.5'::double", "'NaN'::double", '0.1::real', '1'],
    ['\'{"a": 1.0}\'::jsonb', "'[]'", '$object'],
    ["'\\x00ff'::bytea", '$bytes'],
    ["INTERVAL '1 day'", "'2 hours'", '(SELECT NULL)'],
  ];
  const params = {
    n: 7n,
    text: "it's",
    nul: 'a\0b',
    date: new Date(0),
    list: [4],
    object: { b: 2 },
    bytes: new Uint8Array([1]),
  };

  test('has the types and the values of a short one with the same rows', async () => {
    const db = await open();
    const outcome = async (rows: string[]) => {
      try {
        for await (const result of db.script(`VALUES ${rows}`, { params })) {
          if (result.kind !== 'rows') continue;
          const cells = [];
          for await (const page of result.pages) cells.push(...page.columns[0]!);
          return { type: result.columns[0]!.type, cells };
        }
      } catch (error: any) {
        return { code: error.code };
      }
    };
    const column = fc
      .constantFrom(...KINDS)
      .chain((cells) => fc.array(fc.constantFrom(...cells, 'NULL'), { minLength: 1, maxLength: 4 }));
    let given = 0;
    await fc.assert(
      fc.asyncProperty(column, async (cells) => {
        const rows = cells.map((cell) => `(${cell})`);
        const short = await outcome(rows);
        const copies = Math.ceil(100 / rows.length);
        const expected = short!.cells ? { ...short, cells: times(copies, () => short!.cells).flat() } : short;
        expect(await outcome(times(copies, () => rows).flat())).toEqual(expected);
        if (short!.cells) given++;
      }),
      { seed: 1, numRuns: 50 },
    );
    expect(given).toBeGreaterThan(30);
  });

  test('keeps its order and its defaults, and reaches DuckDB in bounded pieces', async () => {
    const db = await open();
    await db.execute("CREATE TABLE t (id INT, name STRING DEFAULT 'none', token UUID)");
    const name = (i: number) => (i % 1000 === 7 ? 'none' : String(i).padEnd(200, 'x'));
    const cell = (i: number) => (i < 300 ? `lower('${name(i)}')` : `'${name(i)}'`);
    const rows = times(4000, (i) => `(?, ${name(i) === 'none' ? 'DEFAULT' : cell(i)}, gen_random_uuid())`);
    const sent = await sqlDuring(() =>
      db.execute(`INSERT INTO t VALUES ${rows}`, { params: times(4000, (i) => i) }),
    );
    expect(Math.max(...sent.map(({ length }) => length))).toBeLessThan(300_000);
    expect(await rowsOf(db, "SELECT id, name FROM t WHERE name <> 'none'")).toEqual(
      times(4000, (i) => [i, name(i)]).filter(([, text]) => text !== 'none'),
    );
    expect(await rowsOf(db, 'SELECT count(DISTINCT token), count(name) FROM t')).toEqual([[4000n, 4000n]]);
  });

  test.each([
    ['(1, 2)', 'INVALID_STATEMENT', '1, 2'],
    ['(1 2)', 'SYNTAX_ERROR', '2'],
    ['(,)', 'SYNTAX_ERROR', ',)'],
    ['(nothing_known)', 'COLUMN_NOT_FOUND', 'nothing'],
    ['($absent)', 'INVALID_STATEMENT', '$absent'],
  ])('reports %s in its place', async (row, code, at) => {
    const before = `VALUES ${times(120, () => '(0)')}, `;
    const error = await (await open()).execute(before + row).catch((failure) => failure);
    expect(error.code).toBe(code);
    expect(error.position.offset).toBe(before.length + row.indexOf(at));
  });

  test('may name the columns of an outer query', async () => {
    const sql = `SELECT (SELECT sum(x) FROM (VALUES ${times(100, (i) => `(n + ${i})`)}) v (x)) FROM (VALUES (1)) o (n)`;
    expect(await rowsOf(await open(), sql)).toEqual([[5050n]]);
  });
});

describe('a correlated subquery on a decimal that may be NaN', () => {
  const offers = (prices: string[]): Connector => {
    const table: Table = {
      columns: [
        { name: 'item', type: types.integer },
        { name: 'price', type: types.decimal(10, 2), mayExceedType: true },
      ],
      scan: async ({ columns }) => {
        const cells = columns.map((name) => (name === 'price' ? prices : prices.map((_, i) => i % 2)));
        const pages = [{ rowCount: prices.length, columns: cells }];
        return { splits: [{ read: () => ({ form: 'pages', pages }) }] };
      },
    };
    return { ...memory({}), getTable: async () => table };
  };
  const CHEAPEST = `SELECT o.price FROM (VALUES (0), (1)) i (id), offer o
    WHERE i.id = o.item AND o.price = (SELECT min(price) FROM offer WHERE item = i.id AND price <> 0) ORDER BY 1`;

  test('comes after the join, and has no check that DuckDB would take for volatile', async () => {
    const db = await open({ catalogs: { m: offers(['10.00', '3.50', '9.00', '4.00']) } });
    const sent = await sqlDuring(async () =>
      expect(await rowsOf(db, CHEAPEST)).toEqual([['3.50'], ['9.00']]),
    );
    const [, subquery] = /WHERE \(v\d+ = v\d+\)\) WHERE .*?(\(SELECT .*)ORDER BY/s.exec(sent.at(-1)!)!;
    expect(subquery!.slice(subquery!.indexOf('arg_min'), subquery!.indexOf('GROUP BY'))).not.toContain(
      'error(',
    );
  });

  test('still fails on a value that does not convert', async () => {
    const db = await open({ catalogs: { m: offers(['10.00', 'NaN']) } });
    const sql = 'SELECT (SELECT sum(price) FROM offer WHERE item = i.id) FROM (VALUES (0), (1)) i (id)';
    await expect(db.execute(sql)).rejects.toThrow(/'NaN' of column price/);
  });
});

test('rows of 40 kB are merged, in their order, under a memory limit that 2,048 of them exceed', async () => {
  const body = (id: number) => String(id).padStart(10, '.').repeat(4000);
  const ids = times(2100, (i) => (i * 11) % 2100);
  const digests: string[] = [];
  const table: Table = {
    columns: [
      { name: 'id', type: types.integer },
      { name: 'body', type: types.string },
    ],
    scan: async () => {
      const pages = [{ rowCount: 1000, columns: [times(1000, (i) => 2 * i)] }];
      return { splits: [{ read: () => ({ form: 'pages', pages }) }] };
    },
  };
  table.writer = {
    plan: async () => ({
      rowId: [table.columns[0]],
      begin: async () => ({
        scan: table.scan,
        async write(_, { rows }) {
          let rest = '';
          for await (const bytes of rows.csv()) {
            const lines = (rest + Buffer.from(bytes).toString()).split('\n');
            rest = lines.pop()!;
            digests.push(...lines.map((line) => `${line.slice(0, 15)} ${line.length - line.indexOf(',')}`));
          }
        },
        commit: async () => ({ status: 'applied', counts: { inserted: 0, updated: 0, deleted: 0 } }),
        rollback: async () => undefined,
      }),
    }),
  };
  const db = await open({
    catalogs: { m: { ...memory({}), getTable: async () => table } },
    settings: { 'memory-limit': '72 MB' },
  });
  await db.execute(
    `MERGE INTO t USING s ON t.id = s.id
     WHEN MATCHED THEN UPDATE SET body = s.body WHEN NOT MATCHED THEN INSERT VALUES (s.id, s.body)`,
    { tables: { s: ids.map((id) => ({ id, body: body(id) })) } },
  );
  const expected = [...times(1000, (i) => 2 * i), ...ids.filter((id) => id % 2 === 1 || id >= 2000)];
  expect(digests).toEqual(expected.map((id) => `${`${id},${body(id)}`.slice(0, 15)} 40001`));
});

test.each([
  ['last', '', ''],
  ['last, under a LIMIT', '', 'LIMIT 5'],
  ['not last', '3,c\n', ''],
])("a CSV line longer than DuckDB's buffer is read when it is %s", async (_, after, limit) => {
  const path = file('long.csv', `id,body\n1,a\n2,${'x'.repeat(33_000_000)}\n${after}`);
  const rows = await rowsOf(await open(), `SELECT length(body)::int FROM (FROM '${path}' ${limit})`);
  expect(rows.flat()).toEqual([1, 33_000_000, ...(after ? [1] : [])]);
});
