import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import { kafka } from '@millrace/connector-kafka';
import { postgres } from '@millrace/connector-postgres';
import { tableStore } from '@millrace/table-store';
import { signalNode, waitUntil } from '../../launcher/index.js';
import { unique, useFlink } from '../../support/flink.js';
import { scratchDatabase } from '../../support/scratch-database.js';

let database: Awaited<ReturnType<typeof scratchDatabase>>;
const { directory, follow, locally, rows } = useFlink(async (directory) => ({
  catalogs: {
    pg: postgres({ url: (database = await scratchDatabase()).url }),
    events: kafka({ brokers: process.env.MILLRACE_TEST_KAFKA_BROKERS }),
    lake: tableStore({ warehouse: join(directory, 'lake') }),
  },
}));
afterAll(() => database.drop());

const taskManager = (action: 'kill' | 'run') =>
  signalNode(process.env.MILLRACE_TEST_FLINK_CLUSTER_SUPERVISOR!, 'taskmanager', action);
const until = (what: string, probe: () => Promise<boolean>) => waitUntil(what, probe, { seconds: 300 });

/** A job in the cluster's REST API. */
function jobOf(id: string) {
  const ask = async (path: string, init?: RequestInit): Promise<any> =>
    (await fetch(`${process.env.MILLRACE_TEST_FLINK_CLUSTER_URL}/jobs/${id}${path}`, init)).json();
  async function recordsRead(vertex: string): Promise<number> {
    const path = `/vertices/${vertex}/subtasks/0/metrics`;
    const { id: metric } = (await ask(path)).find(({ id }) => /^Source__.*\.numRecordsOut$/.test(id));
    return Number((await ask(`${path}?get=${encodeURIComponent(metric)}`))[0].value);
  }
  return {
    /** Each statement reads the topic at its own pace. The counts start anew with each restart. */
    async hasRead(count: number) {
      const sources = (await ask('')).vertices.filter(({ name }) => name.startsWith('Source'));
      expect(sources).not.toEqual([]);
      for (const { id, name } of sources)
        await until(`${name} has read ${count} records`, async () => (await recordsRead(id)) === count);
    },
    restoredCheckpoint: async () => (await ask('/checkpoints')).latest.restored?.id,
    /** Gives its id. Flink refuses one while a task is still starting. */
    async checkpoint(): Promise<number> {
      let outcome: any;
      await until('a checkpoint is taken', async () => {
        const { 'request-id': request } = await ask('/checkpoints', { method: 'POST', body: '{}' });
        await until(
          'it ends',
          async () => (outcome = await ask(`/checkpoints/${request}`)).status.id === 'COMPLETED',
        );
        return outcome.operation.checkpointId > 0;
      });
      return outcome.operation.checkpointId;
    },
  };
}

test('a job whose task manager is killed goes on from its checkpoint, with the guarantee of each sink', async () => {
  const [source, topic, keyedTopic] = [1, 2, 3].map(() => `events.default.${unique('recovery')}`);
  const file = (path: string) =>
    `WITH ('connector' = 'filesystem', 'path' = '${join(directory, path)}', 'format' = 'parquet')`;
  mkdirSync(join(directory, 'files'));
  await locally(`
    CREATE TABLE ${source} (n INT) WITH ('format' = 'json', 'partitions' = '3');
    CREATE TABLE ${topic} (n INT) WITH ('format' = 'json');
    CREATE TABLE ${keyedTopic} (digit INT PRIMARY KEY NOT ENFORCED, total BIGINT) WITH ('format' = 'json');
    CREATE TABLE pg.public.plain (n INT);
    CREATE TABLE pg.public.keyed (n INT PRIMARY KEY);
    CREATE TABLE lake.paimon (n INT);
    CREATE TABLE lake.iceberg (n INT) WITH ('table-format' = 'iceberg');
    CREATE TABLE lake.totals (digit INT PRIMARY KEY NOT ENFORCED, total BIGINT);
    CREATE TEMPORARY TABLE files (n INT) ${file('files')};
    CREATE TEMPORARY TABLE parts (n INT) ${file('files/part-*')}`);
  const [repeating, exact] = [
    [topic, 'pg.public.plain'],
    ['lake.paimon', 'lake.iceberg'],
  ];
  const totals = `SELECT n % 10, sum(n) FROM ${source} GROUP BY 1`;
  const set = `EXECUTE STATEMENT SET BEGIN
    ${[...repeating, ...exact, 'files'].map((sink) => `INSERT INTO ${sink} SELECT n FROM ${source};`).join('\n')}
    MERGE INTO pg.public.keyed t USING ${source} s ON t.n = s.n WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *;
    INSERT INTO ${keyedTopic} ${totals};
    INSERT INTO lake.totals ${totals};
  END`;
  const add = (from: number, to: number) => locally(`INSERT INTO ${source} FROM range(${from}, ${to})`);

  await follow(
    set,
    async (comesTo, id) => {
      const job = jobOf(id);
      async function allHold(sinks: string[], query: string) {
        const expected = await rows(query);
        for (const sink of sinks) await comesTo(`FROM ${sink}`, expected);
      }
      await add(0, 100);
      await job.hasRead(100);
      const checkpoint = await job.checkpoint();
      await allHold([...exact, 'parts'], 'FROM range(100)');

      // These are written after the checkpoint, so the job will read them again.
      await add(100, 200);
      await job.hasRead(200);
      await allHold(repeating, 'FROM range(200)');
      await taskManager('kill');
      await add(200, 350);
      await allHold([...exact, 'parts'], 'FROM range(100)');
      await taskManager('run');

      await job.hasRead(250);
      await allHold(repeating, 'FROM range(350) UNION ALL FROM range(100, 200)');
      expect(await job.restoredCheckpoint()).toBe(checkpoint);
      await job.checkpoint();
      await allHold([...exact, 'parts', 'pg.public.keyed'], 'FROM range(350)');
      await allHold([keyedTopic, 'lake.totals'], totals);
    },
    // The test takes the checkpoints, so it knows what each one covers.
    { 'execution.checkpointing.interval': '10000 h' },
  );
  for (const name of [source, topic, keyedTopic]) await locally(`DROP TABLE ${name}`);
}, 1_200_000);
