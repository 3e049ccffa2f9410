import { randomBytes } from 'node:crypto';
import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { run } from '@millrace/e2e';
import { fillTopic } from '../data/kafka-topic.js';

export default {
  services: ['kafka', 'schema-registry'],

  async run({ env, dir, size, compare, report, millrace }) {
    const [brokers, registry] = [env.MILLRACE_TEST_KAFKA_BROKERS, env.MILLRACE_TEST_SCHEMA_REGISTRY_URL];
    const [count, topic, warehouse] = [
      size(2_000_000),
      `bench_${randomBytes(4).toString('hex')}`,
      join(dir, 'warehouse'),
    ];
    const catalogs = {
      events: { connector: 'kafka', brokers, 'schema-registry.url': registry },
      lake: { connector: 'table-store', warehouse },
    };
    await writeFile(join(dir, 'millrace.yaml'), JSON.stringify({ catalogs }));

    const load = (filter) => ({
      name: 'Millrace, into the lake',
      before: () => rm(warehouse, { recursive: true, force: true }),
      command: millrace(
        'sql',
        // DuckDB uses what memory it is allowed, so only a limit shows whether the rest stays level.
        '--set',
        'memory-limit=256 MB',
        `CREATE SCHEMA lake.s; CREATE TABLE lake.s.clicks AS SELECT * FROM events.default.${topic} ${filter}`,
      ),
      options: { cwd: dir },
      async rows() {
        const query = 'SELECT count(*), sum(KEY$id + document$author$age) FROM lake.s.clicks';
        const [program, ...args] = millrace('sql', '--format', 'csv', query);
        return (await run(program, args, { cwd: dir })).trim().split('\n')[1];
      },
    });

    const deleteTopic = await fillTopic({ brokers, registry, topic, count });
    try {
      const whole = await compare({
        title: `${count.toLocaleString('en-US')} nested Avro records from Kafka`,
        headline: true,
        atMost: 1.3,
        subject: load(''),
        peer: {
          name: 'kafkajs and avsc, only decoding',
          command: [
            process.execPath,
            join(import.meta.dirname, '../peers/kafka-bare-loop.js'),
            brokers,
            registry,
            topic,
            String(count),
          ],
          rows: (output) => output.trim(),
        },
      });
      const quarter = await compare({
        title: 'A quarter of them',
        subject: load('WHERE _partition = 0'),
        warmups: 0,
      });
      const value = whole.megabytes.subject / quarter.megabytes.subject;
      report({ title: 'Peak memory at four times the records', value, unit: 'times', atMost: 1.5 });
    } finally {
      await deleteTopic();
    }
  },
};
