import { afterEach, describe, expect, jest, test } from '@jest/globals';
import { useSandbox } from './harness.js';

const box = useSandbox();

const datagen = (name: string, columns: string, options: Record<string, string | number>) => {
  const list = Object.entries({ connector: 'datagen', ...options }).map(
    ([key, value]) => `'${key}' = '${value}'`,
  );
  return `CREATE TEMPORARY TABLE ${name} (${columns}) WITH (${list.join(', ')});`;
};

describe('datagen', () => {
  test('keeps to its ranges and lengths, and ends with its shortest sequence', async () => {
    await box.run(
      datagen('g', 'id INTEGER, n TINYINT, d DECIMAL(4, 2), s STRING, day DATE', {
        'fields.id.kind': 'sequence',
        'fields.id.start': 5,
        'fields.id.end': 504,
        'fields.n.min': -1,
        'fields.n.max': 1,
        'fields.d.min': '0.01',
        'fields.d.max': '0.03',
        'fields.s.length': 1,
        'fields.day.null-rate': 1,
      }),
    );
    const sql =
      'SELECT min(id), max(id), min(n), max(n), min(d), max(d), count(DISTINCT s), count(day) FROM g';
    expect(await box.rows(sql)).toEqual([[5, 504, -1, 1, '0.01', '0.03', 16n, 0n]]);
  });

  test('gives the same rows for the same seed, of every type', async () => {
    const columns = `a BIGINT, b DECIMAL(38, 10), c DOUBLE, d BOOLEAN, e VARCHAR(3), f BYTES, g UUID, h TIME(0),
      i TIMESTAMP(3), j TIMESTAMPTZ, k MAP<STRING, INTEGER>, l ROW<m ARRAY<SMALLINT>>`;
    const seeded = (name: string, seed: number) =>
      box.rows(`${datagen(name, columns, { seed, 'number-of-rows': 20 })} FROM ${name}`);
    const rows = await seeded('a', 1);
    expect(rows).toHaveLength(20);
    expect(await seeded('b', 1)).toEqual(rows);
    expect(await seeded('c', 2)).not.toEqual(rows);
  });

  test('with no end needs a LIMIT', async () => {
    await box.run(datagen('g', 'n INTEGER', {}));
    expect(await box.rows('FROM g LIMIT 3')).toHaveLength(3);
    expect(await box.failure('FROM g')).toMatch(/never ends/);
  });

  test.each([
    [{ 'fields.n.mn': 1 }, /Did you mean fields.n.min/],
    [{ 'fields.n.max': 128 }, /must be a value of the type TINYINT/],
    [{ 'fields.n.min': 2, 'fields.n.max': 1 }, /exceeds/],
  ])('refuses %j', async (options, message) => {
    expect(await box.failure(datagen('g', 'n TINYINT', options))).toMatch(message);
  });
});

describe('print', () => {
  afterEach(() => void jest.restoreAllMocks());

  test('prints committed rows, one line each, and nothing of a failed statement', async () => {
    let printed = '';
    jest
      .spyOn(process.stdout, 'write')
      .mockImplementation((text, done: any) => ((printed += text), done(), true));
    await box.run(
      "CREATE TEMPORARY TABLE p (id INTEGER, s STRING) WITH ('connector' = 'print', 'print-identifier' = 'p')",
    );
    await box.run("INSERT INTO p VALUES (1, 'a\n\x1b[2J'), (2, NULL)");
    expect(await box.failure("INSERT INTO p VALUES (3, 'x'), (1 / 0, 'y')")).toMatch(/^INVALID_VALUE/);
    expect(await box.failure('FROM p')).toMatch(/^NOT_SUPPORTED/);
    expect(printed).toBe('p> +I[1, a\\n\\u001b[2J]\np> +I[2, null]\n');
  });
});
