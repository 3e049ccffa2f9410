import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { EVERY_100_MS, EXACT, Feed, NUMBERS, UNTIL_IDLE, useJobs } from './support/jobs.js';

const jobs = useJobs();

test('the word count runs as the manual gives it, and a second process prints its changes', async () => {
  const interval = "SET 'execution.checkpointing.interval' = '10 s';";
  const table = `CREATE TABLE word_count (word STRING PRIMARY KEY NOT ENFORCED, cnt BIGINT) WITH (
      'connector' = 'table-store', 'catalog-name' = 'test-catalog', 'default-database' = 'test-db',
      'catalog-table' = 'test-tb', 'warehouse' = 'file:${join(jobs.directory, 'table_store')}');`;
  const counter = jobs.start(`${interval}
    CREATE TEMPORARY TABLE words (word STRING) WITH ('connector' = 'datagen', 'fields.word.length' = '1');
    ${table}
    INSERT INTO word_count SELECT word, COUNT(*) FROM words GROUP BY word;`);
  await counter.started();
  const printer = jobs.start(`${EVERY_100_MS} ${table}
    CREATE TEMPORARY TABLE screen (word STRING, cnt BIGINT) WITH ('connector' = 'print');
    INSERT INTO screen SELECT * FROM word_count;`);
  await printer.until('an update is printed', () => printer.stdout.includes('+U'));
  expect(counter.isRunning).toBe(true);
  await counter.kill();

  // Replayed in order, the printed changes give the table.
  await printer.until('every change is printed', async () => {
    const replayed = new Map<string, bigint>();
    for (const [, kind, word, count] of printer.stdout.matchAll(/^([+-][IUD])\[(.), (\d+)\]$/gm)) {
      expect(replayed.get(word!)).toBe(kind!.startsWith('-') ? BigInt(count!) : undefined);
      if (kind!.startsWith('-')) replayed.delete(word!);
      else replayed.set(word!, BigInt(count!));
    }
    const stored = await jobs.cells(`${table} SELECT * FROM word_count`);
    expect(replayed).toEqual(new Map(stored as [string, bigint][]));
  });
});

test.each(['pg', 'lake', 'events'] as const)(
  'a second copy of a job into %s applies nothing twice',
  async (catalog) => {
    const [source, target] = [await jobs.table('events', NUMBERS), await jobs.table(catalog, NUMBERS)];
    const [feed, sql] = [
      new Feed(jobs, source),
      `${EVERY_100_MS} INSERT INTO ${target} SELECT * FROM ${source}`,
    ];
    const copies = [jobs.start(sql), jobs.start(sql)];
    await feed.during(async () => void (await Promise.race(copies.map(({ exit }) => exit))));
    const [winner, loser] = copies[0]!.isRunning ? copies : copies.toReversed();
    expect(loser!.stderr).toContain('POSITION_CONFLICT');
    await winner!.until('the copy is exact', async () => expect(await feed.faultsOf(target)).toBe(EXACT));
  },
);

test('an edited statement does not replay a topic, until its position is reset', async () => {
  const [source, target] = [await jobs.table('events', NUMBERS), await jobs.table('events', NUMBERS)];
  const feed = new Feed(jobs, source);
  const run = (filter: string) =>
    jobs.start(`${EVERY_100_MS} ${UNTIL_IDLE} INSERT INTO ${target} SELECT * FROM ${source} ${filter}`);
  await feed.more();
  await run('').succeeds();
  const edited = run('WHERE n < 5');
  expect(await edited.exit).toBe(1);
  expect(await feed.faultsOf(target)).toBe(EXACT);

  const name = target.replace('events.', '');
  const [[job]] = (await jobs.cells(`CALL events.sys.positions('${name}')`)) as [[string]];
  expect(edited.stderr).toContain(job);
  await jobs.execute(`CALL events.sys.reset_position('${name}', '${job}')`);
  await run('WHERE n < 5').succeeds();
  expect(await feed.faultsOf(target)).toBe('0 lost, 5 too many');
});

test('a continuous MERGE follows the updates and deletes of an upsert topic', async () => {
  const columns = 'id INT PRIMARY KEY NOT ENFORCED, n INT';
  const [source, target] = [await jobs.table('events', columns), await jobs.table('pg', columns)];
  const job = jobs.start(`${EVERY_100_MS} MERGE INTO ${target} t USING ${source} s ON t.id = s.id
    WHEN MATCHED AND s._row_kind = '-D' THEN DELETE
    WHEN MATCHED THEN UPDATE SET n = t.n + s.n
    WHEN NOT MATCHED AND s._row_kind <> '-D' THEN INSERT VALUES (s.id, s.n)`);
  await jobs.execute(`INSERT INTO ${source} VALUES (1, 1), (2, 2), (3, 3), (1, 10);
    DELETE FROM ${source} WHERE id > 1; INSERT INTO ${source} VALUES (3, 30), (1, 100)`);
  await job.until('the target has every change', async () =>
    expect(await jobs.cells(`SELECT * FROM ${target} ORDER BY id`)).toEqual([
      [1, 111],
      [3, 30],
    ]),
  );
});
