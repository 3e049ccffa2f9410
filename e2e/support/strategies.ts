// Random writes over awkward types, each run once by the engine's join and once by the server's.
import { expect } from '@jest/globals';
import type { Engine } from '@millrace/engine';
import fc from 'fast-check';
import { rounds, SEED } from './seed.js';

export interface Kind {
  readonly name: string;
  readonly type: string;
  readonly family: 'number' | 'string' | string;
  /** In the server's SQL, and in Millrace's too. */
  readonly values: readonly string[];
}

export interface Site {
  /** It has the catalogs `own`, of the tables, and `other`, which is the same database once more. */
  readonly db: Engine;
  readonly kinds: readonly Kind[];
  readonly sql: (text: string) => Promise<string[]>;
  /** A query for all of `t`, with no value rounded. */
  readonly contents: string;
  /** Further rows of the source, which have only an id. */
  readonly padding?: number;
}

function arbitraries(kinds: readonly Kind[]) {
  const kin = ({ family }: Kind) => kinds.filter((each) => each.family === family);
  const column = (sides: string[], among: readonly Kind[]) =>
    fc
      .tuple(fc.constantFrom(...sides), fc.constantFrom(...among))
      .map(([side, { name }]) => `${side}.${name}`);
  const leaf = (sides: string[], kind: Kind) =>
    fc.oneof(
      column(sides, [kind]),
      column(sides, [kind]),
      column(sides, kin(kind)),
      fc.constantFrom(...kind.values, 'NULL'),
    );
  const operators = { number: ['+', '-', '*'], string: ['||'] };
  const value = (sides: string[], kind: Kind): fc.Arbitrary<string> => {
    const pair = fc.tuple(leaf(sides, kind), leaf(sides, kind));
    const own = operators[kind.family] ?? [];
    return fc.oneof(
      leaf(sides, kind),
      fc.tuple(fc.constantFrom('coalesce', 'greatest'), pair).map(([name, args]) => `${name}(${args})`),
      fc
        .tuple(fc.constantFrom(...sides), pair)
        .map(([x, [a, b]]) => `CASE WHEN ${x}.id % 2 = 0 THEN ${a} ELSE ${b} END`),
      ...own.map((operator) => pair.map((args) => `(${args.join(`) ${operator} (`)})`)),
      ...(kind.family === 'number'
        ? [fc.tuple(leaf(sides, kind), fc.constantFrom('/ 3', '% 4')).map(([a, b]) => `(${a}) ${b}`)]
        : []),
    );
  };
  const kind = fc.constantFrom(...kinds);
  const condition = (sides: string[]) =>
    kind.chain((each) =>
      fc.oneof(
        {
          weight: 6,
          arbitrary: fc
            .tuple(
              value(sides, each),
              fc.constantFrom('=', '=', '<>', '<', '>=', 'IS DISTINCT FROM'),
              leaf(sides, each),
            )
            .map(([a, operator, b]) => `(${a}) ${operator} (${b})`),
        },
        value(sides, each).map((a) => `(${a}) IS NULL`),
      ),
    );
  const assignments = (sides: string[]) =>
    fc
      .uniqueArray(kind, { minLength: 1, maxLength: 2 })
      .chain((chosen) =>
        fc.tuple(...chosen.map((each) => value(sides, each).map((sql) => [each.name, sql]))),
      );
  const set = (sides: string[]) =>
    assignments(sides).map((all) => `SET ${all.map((each) => each.join(' = '))}`);
  const insert = assignments(['s']).map(
    (all) => `(id, ${all.map(([name]) => name)}) VALUES (s.id, ${all.map(([, sql]) => sql)})`,
  );
  const maybe = (text: fc.Arbitrary<string>) => fc.oneof(fc.constant(''), text);
  const source = fc.constantFrom('own.s', 'other.s', 'other.s', '(SELECT * FROM own.s WHERE id <> 4)');
  const when = (match: string, sides: string[], action: fc.Arbitrary<string>) =>
    fc
      .tuple(maybe(condition(sides).map((each) => ` AND ${each}`)), action)
      .map(([test, then]) => ` WHEN ${match}${test} THEN ${then}`);
  const change = (sides: string[]) =>
    fc.oneof({ weight: 4, arbitrary: set(sides).map((each) => `UPDATE ${each}`) }, fc.constant('DELETE'));
  const merge = fc
    .tuple(
      source,
      when('MATCHED', ['t', 's'], change(['t', 's'])),
      maybe(
        when(
          'NOT MATCHED',
          ['s'],
          insert.map((each) => `INSERT ${each}`),
        ),
      ),
      maybe(maybe(when('NOT MATCHED BY SOURCE', ['t'], change(['t'])))),
    )
    .map(([from, ...clauses]) => `MERGE INTO own.t t USING ${from} s ON t.id = s.id${clauses.join('')}`);
  const statement = fc.oneof(
    { weight: 4, arbitrary: merge },
    {
      weight: 2,
      arbitrary: fc
        .tuple(set(['t']), maybe(condition(['t'])))
        .map(([a, b]) => `UPDATE own.t t ${a} WHERE ${b || true}`),
    },
    condition(['t']).map((test) => `DELETE FROM own.t t WHERE ${test}`),
    fc
      .tuple(fc.constantFrom('', 'NOT'), condition(['t', 's']))
      .map(
        ([not, test]) =>
          `DELETE FROM own.t t WHERE ${not} EXISTS (SELECT 1 FROM own.s s WHERE s.id = t.id AND ${test})`,
      ),
    assignments(['s']).map(
      (all) =>
        `INSERT INTO own.t (id, ${all.map(([name]) => name)}) SELECT s.id + 20, ${all.map(([, sql]) => sql)} FROM own.s s`,
    ),
  );
  const rows = (ids: number[]) =>
    fc.tuple(
      ...ids.map((id) =>
        fc
          .tuple(...kinds.map(({ values }) => fc.constantFrom(...values, 'NULL')))
          .map((row) => `(${id}, ${row})`),
      ),
    );
  return fc.record({
    statement,
    skips: fc.integer({ min: 0, max: 4 }).map((n) => n === 0),
    target: fc.noShrink(rows([1, 2, 3, 4, 5])),
    source: fc.noShrink(rows([2, 3, 4, 5, 6, 7])),
  });
}

/** Both strategies must give the same counts, rows and error codes, and the server must really have done a good share. */
export async function compareStrategies({ db, kinds, sql, contents, padding = 0 }: Site): Promise<void> {
  const columns = kinds.map(({ name, type }) => `${name} ${type}`).join(', ');
  for (const table of ['t', 's']) await sql(`CREATE TABLE ${table} (id int PRIMARY KEY, ${columns})`);
  if (padding > 0)
    await sql(`INSERT INTO s (id) VALUES ${Array.from({ length: padding }, (_, i) => `(${100 + i})`)}`);
  const numRuns = rounds(40);
  let byServer = 0;
  await fc.assert(
    fc.asyncProperty(arbitraries(kinds), async ({ statement, skips, target, source }) => {
      await sql(`DELETE FROM s WHERE id < 100; INSERT INTO s VALUES ${source}`);
      const run = async (strategy: string) => {
        await sql(`DELETE FROM t; INSERT INTO t VALUES ${target}`);
        const settings = { 'merge.strategy': strategy, 'merge.skip-unchanged': skips };
        const outcome = await db.execute(statement, { settings }).then(
          ({ inserted, updated, deleted, warnings = [] }) => {
            if (strategy === 'server' && !warnings.some((each) => each.includes('not its server')))
              byServer++;
            return { inserted, updated, deleted };
          },
          ({ code }) => code,
        );
        return { outcome, rows: await sql(contents) };
      };
      expect(await run('server')).toEqual(await run('engine'));
    }),
    { seed: SEED, numRuns },
  );
  expect(byServer).toBeGreaterThan(numRuns / 8);
}
