import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { afterAll, afterEach, beforeAll, expect, test } from '@jest/globals';
import { types, unflattenType, type Connector, type Table } from '@millrace/core';
import { createEngine, memory, type Engine } from '@millrace/engine';
import { flink, pipelines } from '@millrace/flink';
import { tableStore } from '@millrace/table-store';

const columns = [
  { name: 'id', type: types.integer },
  { name: 'document$actorUrn', type: types.string },
  { name: 'document$at', type: types.timestamp(3) },
];

const untouched = (): never => {
  throw new Error('A pipeline reads and writes no rows');
};

/** A third party's connector, whose tables are nested and have a password. */
const nested: Connector = {
  spiVersion: 1,
  name: 'nested',
  defaultSchema: async () => 'default',
  listSchemas: async () => ['default'],
  listTables: async () => ['clicks'],
  getTable: async ({ table }): Promise<Table> => ({
    columns,
    primaryKey: ['id'],
    scan: untouched,
    writer: { plan: untouched },
    flink: ({ upsert }) => ({
      jars: ['org.example:nested:1'],
      options: { connector: 'nested', table, password: { secret: 'password', reveal: () => "hun'ter2" } },
      columns: unflattenType(columns).fields,
      primaryKey: upsert ? ['id'] : undefined,
      places: new Map(columns.map(({ name }) => [name, { paths: [name.split('$')] }])),
    }),
  }),
};

const warehouse = mkdtempSync(join(tmpdir(), 'millrace-flink-'));
let engine: Engine;
beforeAll(async () => {
  engine = await createEngine({
    catalogs: { events: nested, m: memory({}), lake: tableStore({ warehouse }) },
  });
  await engine.execute(
    'CREATE TABLE m.t (id INTEGER); CREATE TABLE lake.totals (id INTEGER, n BIGINT, PRIMARY KEY (id) NOT ENFORCED); USE events',
  );
});
afterAll(async () => {
  await engine.close();
  rmSync(warehouse, { recursive: true });
});

afterEach(() => engine.execute('RESET'));

const jobOf = async (sql: string, options = {}) => (await pipelines(engine, sql, options))[0]!;
const scriptOf = async (sql: string, options = {}) => (await jobOf(sql, options)).script;

test('a flat query reads a nested source into a flat sink', async () => {
  expect(await scriptOf('SELECT "document$actorUrn" FROM events.default.clicks'))
    .toBe(`-- A job for Apache Flink 1.20. It needs these jars in Flink's lib directory:
--   org.example:nested:1
SET 'execution.runtime-mode' = 'batch';
SET 'table.local-time-zone' = 'UTC';

CREATE TABLE IF NOT EXISTS \`clicks\` (
  \`id\` INT,
  \`document\` ROW<\`actorUrn\` STRING, \`at\` TIMESTAMP(3)>
) WITH (
  'connector' = 'nested',
  'table' = 'clicks',
  'password' = '\${EVENTS_PASSWORD}'
);

CREATE TABLE IF NOT EXISTS \`SINK\` (
  \`document_actorUrn\` STRING
) WITH (
  'connector' = 'print'
);

INSERT INTO \`SINK\`
SELECT
  \`clicks\`.\`document\`.\`actorUrn\` AS \`document_actorUrn\`
FROM \`clicks\` AS \`clicks\`;
`);
});

test('an INSERT rebuilds nested rows, and tells a sink from a source of the same name', async () => {
  const script = await scriptOf(
    'INSERT INTO clicks (id, "document$actorUrn") SELECT id, "document$actorUrn" FROM clicks',
  );
  expect(script).toContain('INSERT INTO `clicks_sink`');
  expect(script).toContain(
    'ROW(`clicks_source`.`document`.`actorUrn`, CAST(NULL AS TIMESTAMP(3))) AS `document`',
  );
});

test('a secret is only in the revealed statements', async () => {
  const job = await jobOf('SELECT id FROM clicks');
  expect(inspect(job, { depth: null }) + JSON.stringify(job)).not.toContain('ter2');
  expect(job.reveal().statements.join()).toContain("'password' = 'hun''ter2'");
});

test('names and values stay data', async () => {
  const script = await scriptOf('SELECT $text AS "a`; b" FROM "it\'s`"', { params: { text: "';\nDROP" } });
  expect(script).toContain("U&''';\\000aDROP' AS STRING) AS `a``; b`");
  expect(script).toContain("FROM `it's```");
  expect(script).toContain("'table' = 'it''s`'");
});

test('a plain upsert becomes an INSERT into a keyed sink, and nothing is written', async () => {
  const files = () => readdirSync(warehouse, { recursive: true });
  const before = files();
  const sql = `MERGE INTO lake.totals t USING (SELECT id, count(*) AS n FROM clicks GROUP BY id) s ON s.id = t.id
    WHEN MATCHED THEN UPDATE SET n = s.n WHEN NOT MATCHED THEN INSERT VALUES (s.id, s.n)`;
  const script = await scriptOf(sql);
  expect(script).toContain(`'warehouse' = 'file://${warehouse}'`);
  expect(script).toContain('INSERT INTO `lake`.`default`.`totals`');
  expect(await scriptOf(sql)).toBe(script);
  expect(files()).toEqual(before);
});

test('a continuous job takes its settings, and a time bucket becomes a window', async () => {
  const settings = {
    'execution.checkpointing.interval': '10 s',
    'parallelism.default': 4,
    'flink.watermark-delay': '5 s',
  };
  const script = await scriptOf(
    `SELECT time_bucket(INTERVAL '5 minutes', "document$at") AS start, count(*) AS n FROM clicks GROUP BY 1`,
    { settings },
  );
  expect(script).toContain(
    "SET 'parallelism.default' = '4';\nSET 'execution.checkpointing.interval' = '10000 ms';",
  );
  expect(script).toContain('TIMESTAMPADD(SECOND, -5, ');
  expect(script).toContain('TABLE(TUMBLE(TABLE `clicks`');
});

test('!pipeline gives a script among statements that run', async () => {
  const lines = [];
  for await (const row of engine.query('INSERT INTO m.t VALUES (1); !pipeline SELECT id FROM clicks', {
    translator: flink,
  }))
    lines.push(row.pipeline);
  expect(`${lines.join('\n')}\n`).toBe(await scriptOf('SELECT id FROM clicks'));
});

test.each([
  [String.raw`LIKE 'a\_%'`, String.raw`a\\..*`, 1],
  [String.raw`LIKE 'a\_%' ESCAPE ''`, String.raw`a\\..*`, 0],
  [String.raw`LIKE 'a\_\\\%%' ESCAPE '\'`, String.raw`a_\\%.*`, 0],
  [`NOT ILIKE 'A.._.*' ESCAPE '.'`, String.raw`a\..\*`, 0],
])('%s becomes a regular expression', async (condition, regex, warnings) => {
  const heard: string[] = [];
  const script = await scriptOf(`SELECT id FROM clicks WHERE "document$actorUrn" ${condition}`, {
    onWarning: (message) => heard.push(message),
  });
  expect(script).toContain(`'(?s)\\A${regex}\\z'`);
  expect(heard).toHaveLength(warnings);
});

const merge = (on: string, clauses: string) => `MERGE INTO lake.totals t USING clicks s ON ${on} ${clauses}`;
const INSERT = 'WHEN NOT MATCHED THEN INSERT VALUES (s.id, 1)';

test.each([
  ['SELECT * FROM m.t', 'describes no Flink table'],
  ['DROP TABLE lake.totals', 'DROP TABLE cannot be part'],
  [
    "SET 'execution.checkpointing.interval' = '1 s'; SET 'execution.stop-when-idle' = 'true'; SELECT n FROM lake.totals",
    'stop at the end of totals',
  ],
  [
    `SET 'execution.checkpointing.interval' = '1 s'; ${merge('t.id = s.id', `WHEN MATCHED THEN UPDATE SET n = 1 ${INSERT}`)}`,
    'a MERGE that reads no stream',
  ],
  ['SELECT id IN (SELECT "document$actorUrn" FROM clicks) FROM clicks', 'INTEGER among STRING'],
  [`SELECT CAST(id AS DECIMAL(38, 2))${' + id'.repeat(20)} FROM clicks`, 'nested this deeply'],
  [
    `SELECT window_end FROM TABLE(TUMBLE(TABLE clicks, DESCRIPTOR("document$at"), INTERVAL '1' MONTH))`,
    'a window whose width',
  ],
  [
    `CREATE TABLE texts (s STRING) WITH ('connector' = 'file', 'path' = '${warehouse}/t.csv', 'csv.header' = 'false'); SELECT s FROM texts`,
    "Give it a 'csv.null-literal'",
  ],
  ['DELETE FROM lake.totals', 'run DELETE'],
  ['INSERT OVERWRITE lake.totals SELECT 1, 2', 'INSERT OVERWRITE'],
  ['INSERT INTO lake.totals SELECT id, 1.5 FROM clicks', 'CAST the value'],
  ['SELECT reverse("document$actorUrn") FROM clicks', 'the function reverse'],
  [`SELECT to_char(id, '999') FROM clicks`, 'the function to_char'],
  [`SELECT to_date("document$actorUrn", 'YYYY') FROM clicks`, 'the function to_date'],
  [`SELECT to_timestamp("document$actorUrn", 'YYYY') FROM clicks`, 'the function to_timestamp'],
  [`SELECT "document$at" + make_interval(1) FROM clicks`, 'An interval must be a constant'],
  [`SELECT initcap("document$actorUrn") FROM clicks`, 'the function initcap'],
  [`SELECT btrim("document$actorUrn") FROM clicks`, 'the function btrim'],
  [`SELECT decode("document$actorUrn", 'hex') FROM clicks`, 'the function decode'],
  [`SELECT length(CAST('a' AS BYTES)) FROM clicks`, 'BYTES'],
  [`SELECT substring("document$actorUrn" FROM '[0-9]+') FROM clicks`, 'a constant of at least 1'],
  [`SELECT "document$actorUrn" SIMILAR TO 'a%' ESCAPE '#' FROM clicks`, 'the function SIMILAR TO'],
  [`SELECT "document$at" AT TIME ZONE INTERVAL '1 hour' FROM clicks`, 'the function timezone'],
  [`SELECT "document$actorUrn" LIKE 'a' ESCAPE 'x' FROM clicks`, 'one mark of punctuation'],
  [`SELECT "document$actorUrn" LIKE 'a#' ESCAPE '#' FROM clicks`, 'ends with its ESCAPE'],
  ['SELECT TRY_CAST("document$actorUrn" AS INTEGER) FROM clicks', 'TRY_CAST'],
  ['SELECT CAST("document$at" AS VARCHAR) FROM clicks', 'convert TIMESTAMP(3)'],
  ['SELECT substring("document$actorUrn", id) FROM clicks', 'a constant of at least 1'],
  ['SELECT sum(id) OVER (ORDER BY id) FROM clicks', 'sum OVER'],
  ['SELECT id, id FROM clicks', 'two columns called id'],
  ['SELECT DISTINCT ON (id) id FROM clicks', 'DISTINCT ON'],
  [merge('t.id = s.id', `WHEN MATCHED THEN DELETE ${INSERT}`), 'other clauses'],
  [merge('t.id = s.id', `WHEN MATCHED THEN UPDATE SET n = t.n + 1 ${INSERT}`), 'updates n otherwise'],
  [merge('t.id = s.id', `WHEN MATCHED AND t.n > 0 THEN UPDATE SET n = 1 ${INSERT}`), 'a condition'],
  [merge('t.id = s.id + 1', `WHEN MATCHED THEN UPDATE SET n = 1 ${INSERT}`), 'anything but the key'],
])('refuses %s', async (sql, words) => {
  await expect(scriptOf(sql)).rejects.toMatchObject({
    code: 'NOT_SUPPORTED',
    message: expect.stringContaining(words),
  });
});

test('a statement set is one job, whose tables have names of their own', async () => {
  const members = ['INSERT INTO a SELECT * FROM clicks', 'INSERT INTO b SELECT * FROM clicks'];
  const setOf = (between: string) => `EXECUTE STATEMENT SET BEGIN ${members.join(between)}; END`;
  const jobs = await pipelines(engine, setOf(';'));
  expect(jobs).toHaveLength(1);
  const statements = jobs[0]!.reveal().statements;
  expect(statements.at(-1)).toMatch(
    /^EXECUTE STATEMENT SET\nBEGIN\nINSERT INTO `a`[^;]+;\n\nINSERT INTO `b`[^;]+;\nEND$/,
  );
  expect(
    new Set(statements.flatMap((text) => /^CREATE TABLE IF NOT EXISTS (\S+)/.exec(text)?.[1] ?? [])).size,
  ).toBe(4);
  await expect(pipelines(engine, setOf("; SET 'parallelism.default' = '2';"))).rejects.toThrow(
    /different settings/,
  );
});

test("a job resumes at the local job's snapshot, unless it has none, has state, or reads a keyed table", async () => {
  const settings = { 'execution.checkpointing.interval': '1 s' };
  const locally = (sql: string) =>
    engine.execute(sql, { settings: { ...settings, 'execution.stop-when-idle': true } });
  const resumed = async (sql: string) =>
    (await pipelines(engine, sql, { settings: { ...settings, 'flink.resume': true } }))[0]!.script;
  await engine.execute(`CREATE TABLE lake.feed (id INTEGER); CREATE TABLE lake.copy (id INTEGER);
    INSERT INTO lake.feed VALUES (1); INSERT INTO lake.feed VALUES (2)`);
  const copy = 'INSERT INTO lake.copy SELECT id FROM lake.feed';
  await expect(resumed(copy)).rejects.toThrow('holds no position');
  await locally(copy);
  await engine.execute('INSERT INTO lake.feed VALUES (3)');
  expect(await resumed(copy)).toContain("OPTIONS('scan.mode' = 'from-snapshot', 'scan.snapshot-id' = '3')");
  for (const change of [
    'DELETE FROM lake.feed WHERE id = 1',
    'UPDATE lake.feed SET id = 4 WHERE id = 2',
    'INSERT OVERWRITE lake.feed VALUES (5)',
  ]) {
    await engine.execute(`${change}; INSERT INTO lake.feed VALUES (6)`);
    await expect(resumed(copy)).rejects.toThrow('changes or deletes rows');
    await locally(copy);
    expect(await resumed(copy)).toContain('from-snapshot');
  }

  const count = 'INSERT INTO lake.totals SELECT id, count(*) FROM lake.feed GROUP BY id';
  await locally(count);
  await expect(resumed(count)).rejects.toThrow('take over the state');
  await engine.execute('CREATE TABLE lake.mirror (id INTEGER, PRIMARY KEY (id) NOT ENFORCED)');
  const mirror = 'INSERT INTO lake.mirror SELECT id FROM lake.totals';
  await locally(mirror);
  await expect(resumed(mirror)).rejects.toThrow('keyed table');

  await engine.execute('DROP TABLE lake.feed; CREATE TABLE lake.feed (id INTEGER)');
  await expect(resumed(copy)).rejects.toMatchObject({ code: 'POSITION_LOST' });
});

test('a condition keeps all of its terms beside a correlated subquery', async () => {
  const script = await scriptOf(
    'SELECT id FROM clicks c WHERE id > 7 AND NOT EXISTS (SELECT 1 FROM clicks d WHERE d.id = c.id + 1)',
  );
  expect(script).toMatch(/WHERE .*`id` > 7.* AND .*NOT \(EXISTS/);
});
