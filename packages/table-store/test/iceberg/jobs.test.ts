import { expect, test } from '@jest/globals';
import { ICEBERG, useLake } from './lake.js';

const lake = useLake();

test('a continuous job keeps a keyed table equal to its query, across runs and upkeep', async () => {
  await lake.run(`CREATE TABLE words (word STRING);
    CREATE TABLE counts (word STRING PRIMARY KEY NOT ENFORCED, n BIGINT) PARTITIONED BY (bucket(2, word)) WITH (${ICEBERG})`);
  const query = 'SELECT word, count(*) FROM words GROUP BY word';
  const settings = {
    'execution.checkpointing.interval': '10 ms',
    'execution.stop-when-idle': true,
    'pipeline.name': 'count',
  };
  for (const words of ["('a'), ('b'), ('a')", "('b'), ('c')"]) {
    await lake.run(`INSERT INTO words VALUES ${words}`);
    await lake.run(`INSERT INTO counts ${query}`, { settings });
    await lake.run(
      "CALL lake.sys.compact('db.counts'); CALL lake.sys.expire_snapshots('db.counts', retain_max => 1)",
    );
    expect(await lake.rows('SELECT * FROM counts ORDER BY word')).toEqual(
      await lake.rows(`${query} ORDER BY word`),
    );
  }
  expect(await lake.run(`INSERT INTO counts ${query}`, { settings })).toMatchObject({
    inserted: 0,
    updated: 0,
  });
});
