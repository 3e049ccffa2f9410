import { describe, expect, test } from '@jest/globals';
import { failure, lines } from '../../support/lines.js';
import { rounds, sampled, SEED, seededRandom } from '../../support/seed.js';
import { following } from './following.js';

const PATIENCE = 180_000;
/** Too long and too random to stay in its row. */
const long = (seed: number | string) =>
  `(SELECT string_agg(md5(${seed} || '-' || n), '') FROM generate_series(1, 300) n)`;
const DOCS = 'CREATE TABLE docs (id int PRIMARY KEY, n int, body text, notes text)';

describe.each(sampled(['PostgreSQL', 'Iceberg', 'MySQL', 'Paimon'] as const))('into %s', (into) => {
  test(
    'long values that an update leaves out are kept, also where keys change and swap',
    async () => {
      const job = await following(
        into,
        `${DOCS}; INSERT INTO docs SELECT i, 0, ${long('i')}, ${long('-i')} FROM generate_series(1, 6) i`,
      );
      await job.catchUp();
      job.comparisons();
      await job.source.sql(`UPDATE docs SET n = 1 WHERE id < 3; UPDATE docs SET notes = NULL WHERE id = 2;
        INSERT INTO docs VALUES (7, 0, ${long(7)}, ${long(8)}); UPDATE docs SET id = 8 WHERE id = 7; UPDATE docs SET id = 9, n = 2 WHERE id = 8`);
      expect(await job.catchUp()).toEqual(['docs|1|2|0|false']);
      await job.expectEqual('docs');
      expect(job.comparisons()).toEqual([]);

      const random = seededRandom(SEED);
      const any = () => Math.floor(random() * 10);
      for (let round = 0; round < rounds(process.env.MILLRACE_SHORT === '1' ? 2 : 8); round++) {
        const statements = Array.from({ length: 20 }, () => {
          const where = `WHERE id = ${any()}`;
          const all = [
            `UPDATE docs SET n = n + 1 ${where}`,
            `UPDATE docs SET id = ${any()} ${where}`,
            `UPDATE docs SET body = ${long(any())} ${where}`,
            `DELETE FROM docs ${where}`,
            `INSERT INTO docs VALUES (${any()}, 0, ${long(any())}, ${long(any())})`,
          ];
          return `BEGIN ${all[any() % all.length]}; EXCEPTION WHEN unique_violation THEN END;`;
        });
        await job.source.sql(`DO $$ BEGIN ${statements.join('\n')} END $$`);
        await job.catchUp();
        await job.expectEqual('docs');
      }
    },
    PATIENCE,
  );

  test(
    'equal rows without a key, a deferrable key that shifts, and TRUNCATE',
    async () => {
      const job = await following(
        into,
        `CREATE TABLE bag (a int, b text); CREATE TABLE ranks (place int PRIMARY KEY DEFERRABLE, who text); CREATE TABLE gone (id int PRIMARY KEY);
         ALTER TABLE bag REPLICA IDENTITY FULL; ALTER TABLE ranks REPLICA IDENTITY FULL;
         INSERT INTO bag VALUES (1, 'x'), (1, 'x'), (1, 'x'), (NULL, NULL), (2, '');
         INSERT INTO ranks VALUES (1, 'a'), (2, 'a'), (3, 'b'); INSERT INTO gone VALUES (1), (2)`,
      );
      await job.catchUp();
      job.comparisons();
      await job.source
        .sql(`DELETE FROM bag WHERE ctid = (SELECT min(ctid) FROM bag); UPDATE bag SET b = 'y' WHERE a IS NULL; INSERT INTO bag VALUES (2, '');
        UPDATE ranks SET place = place + 1; INSERT INTO gone VALUES (3); TRUNCATE gone; INSERT INTO gone VALUES (2), (4)`);
      await job.catchUp();
      for (const table of ['bag', 'ranks', 'gone']) await job.expectEqual(table);
      // MySQL tells equal rows apart only once its statistics say that the table is small.
      const isExcused = (message: string) => into === 'MySQL' && message === 'Comparing bag';
      expect(job.comparisons().filter((message) => !isExcused(message))).toEqual([]);
      await job.source.sql('TRUNCATE gone, bag');
      await job.catchUp();
      expect([await job.copyOf('gone'), await job.copyOf('bag')]).toEqual([[], []]);
    },
    PATIENCE,
  );

  test(
    'the options filter, mask and rename each change',
    async () => {
      const job = await following(
        into,
        `CREATE TABLE people (id int PRIMARY KEY, "Region" text, email text, secret text);
         INSERT INTO people VALUES (1, 'eu', 'a', 's'), (2, 'us', 'b', 's'), (3, 'eu', 'c', 's'), (4, 'us', 'd', 's')`,
        `'naming' = 'snake_case', 'tables.people.where' = '"Region" = ''eu''', 'tables.people.exclude-columns' = 'secret', 'tables.people.columns.email' = 'upper(email)'`,
      );
      await job.catchUp();
      job.comparisons();
      await job.db.execute(`INSERT INTO ${job.into}.people VALUES (4, 'asia', 'theirs')`);
      await job.source
        .sql(`UPDATE people SET "Region" = CASE id WHEN 1 THEN 'us' ELSE 'eu' END WHERE id < 3; UPDATE people SET email = 'e' WHERE id > 2;
        DELETE FROM people WHERE id = 4`);
      expect(await job.catchUp()).toEqual(['people|1|1|1|false']);
      expect(await job.copyOf('people')).toEqual(['2|eu|B', '3|eu|E', '4|asia|theirs']);
      expect(job.comparisons()).toEqual([]);
    },
    PATIENCE,
  );

  test(
    'deletes are marked, and a row that returns loses its mark',
    async () => {
      const job = await following(
        into,
        'CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 1), (2, 2), (3, 3)',
        "'deletes' = 'mark'",
      );
      const marks = () =>
        lines(job.db, `SELECT id, v, _deleted_at IS NOT NULL AS gone FROM ${job.into}.t ORDER BY id`);
      await job.catchUp();
      await job.source.sql('DELETE FROM t WHERE id < 3; INSERT INTO t VALUES (4, 4)');
      await job.catchUp();
      expect(await marks()).toEqual(['1|1|true', '2|2|true', '3|3|false', '4|4|false']);
      await job.source.sql('INSERT INTO t VALUES (1, 5)');
      await job.catchUp();
      expect(await marks()).toEqual(['1|5|false', '2|2|true', '3|3|false', '4|4|false']);
      expect(job.comparisons()).toEqual(['Copying t']);
    },
    PATIENCE,
  );
});

test(
  'a key that changes its spelling, or whose row others refer to by a code, costs no child',
  async () => {
    const job = await following(
      'PostgreSQL',
      `CREATE TABLE sizes (size numeric PRIMARY KEY); CREATE TABLE shoes (id int PRIMARY KEY, size numeric REFERENCES sizes ON DELETE CASCADE);
       CREATE TABLE lands (id int PRIMARY KEY, code text UNIQUE); CREATE TABLE towns (id int PRIMARY KEY, code text REFERENCES lands (code) ON DELETE CASCADE);
       INSERT INTO sizes VALUES (1.0); INSERT INTO shoes VALUES (1, 1.0); INSERT INTO lands VALUES (1, 'a'); INSERT INTO towns VALUES (1, 'a')`,
    );
    await job.catchUp();
    await job.source.sql('UPDATE sizes SET size = 1.00; UPDATE lands SET id = 2');
    await job.catchUp();
    for (const table of ['sizes', 'shoes', 'lands', 'towns']) await job.expectEqual(table);
  },
  PATIENCE,
);

test(
  'a copy that has drifted is mended when a batch trips over it, and the limit on deletes stops the job',
  async () => {
    const job = await following(
      'PostgreSQL',
      `${DOCS}; CREATE TABLE pages (id int PRIMARY KEY, doc int REFERENCES docs); INSERT INTO docs SELECT i, 0, ${long('i')} FROM generate_series(1, 9) i`,
    );
    await job.catchUp();
    for (const change of ['UPDATE docs SET n = 1 WHERE id = 1', 'INSERT INTO pages VALUES (1, 1)']) {
      await job.target.sql!('DELETE FROM docs WHERE id = 1');
      await job.source.sql(change);
      await job.catchUp();
      for (const table of ['docs', 'pages']) await job.expectEqual(table);
    }
    expect(
      job.warnings.filter((each) => /must be compared.*a batch failed/.test(each)).length,
    ).toBeGreaterThan(1);

    await job.source.sql('DELETE FROM docs WHERE id > 4');
    await expect(job.catchUp({ 'merge.max-deletes': 4 })).rejects.toMatchObject(
      failure('LIMIT_EXCEEDED', /would delete 5 rows/),
    );
    expect(await job.copyOf('docs', 'count(*)')).toEqual(['9']);
    await job.catchUp();
    await job.expectEqual('docs');
  },
  PATIENCE,
);

test.each(['PostgreSQL', 'Paimon'] as const)(
  'a batch into %s tells new rows from changed ones',
  async (into) => {
    const job = await following(
      into,
      'CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 1), (2, 2), (3, 3)',
    );
    await job.catchUp();
    await job.source.sql(`INSERT INTO t VALUES (4, 4), (5, 5); UPDATE t SET n = 0 WHERE id IN (1, 4);
    DELETE FROM t WHERE id = 2; INSERT INTO t VALUES (2, 20)`);
    expect(await job.catchUp()).toEqual([expect.stringMatching(/^t\|2\|2\|0\|/)]);
    await job.expectEqual('t');
  },
);
