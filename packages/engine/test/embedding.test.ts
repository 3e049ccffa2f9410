import { mkdirSync, symlinkSync } from 'node:fs';
import { describe, expect, test } from '@jest/globals';
import { MillraceError, type Connector } from '@millrace/core';
import { file as fileCatalog, memory } from '@millrace/engine';
import { trace } from '@opentelemetry/api';
import {
  BasicTracerProvider,
  InMemorySpanExporter,
  SimpleSpanProcessor,
} from '@opentelemetry/sdk-trace-base';
import fc from 'fast-check';
import { tokenize } from '../src/sql/tokenizer.js';
import { engines, rowsOf, scratch } from './support.js';

const open = engines();
const file = scratch();

describe('allowedPaths', () => {
  mkdirSync(file('open'));
  mkdirSync(file('open/linked'));
  const [inside, outside] = [file('open/a.csv', 'n\n1\n'), file('open-not.csv', 'n\n2\n')];
  symlinkSync(outside, file('open/linked/b.csv'));
  const confined = open({ allowedPaths: [file('open')] });

  test('lets SQL use what is inside', async () => {
    await (
      await confined
    ).execute(`INSERT INTO '${file('open/new.csv')}' SELECT * FROM read_csv('${inside}')`);
    expect(await rowsOf(await confined, `SELECT sum(n) FROM '${file('open/*.csv')}'`)).toEqual([[2n]]);
  });

  test.each([
    `SELECT * FROM '${outside}'`,
    `SELECT (SELECT 1 FROM "${outside}")`,
    `SELECT * FROM '${file('open')}/../open-not.csv'`,
    `SELECT * FROM '${file('open/linked/b.csv')}'`,
    `SELECT * FROM '${file('open/linked/*.csv')}'`,
    `SELECT * FROM read_text('${file('open/linked/*')}')`,
    `SELECT * FROM read_csv(['${inside}', '${outside}'])`,
    `SELECT * FROM read_text('${file('open')}' || '-not.csv')`,
    "SELECT * FROM query('SELECT 1')",
    `DESCRIBE '${outside}'`,
    `CREATE TABLE '${file('made.csv')}' AS SELECT 1 AS n`,
    `SET 'errors.reject-to' = '${file('made.csv')}'; CREATE TEMPORARY TABLE r (n DATE); INSERT INTO r SELECT * FROM '${inside}'`,
    "CREATE CATALOG c WITH ('connector' = 'memory')",
    `CREATE TABLE d WITH ('connector' = 'file', 'path' = '${outside}')`,
  ])('refuses %#', async (sql) => {
    await expect((await confined).session().execute(sql)).rejects.toMatchObject({
      code: 'PERMISSION_DENIED',
    });
  });

  test.each([
    [`FROM read_text('${outside}')`, /outside the engine's allowedPaths/],
    [`FROM read_text('${file('open/linked/b.csv')}')`, /outside the engine's allowedPaths/],
    [`COPY (SELECT 1) TO '${file('made.csv')}'`, /outside the engine's allowedPaths/],
    ['SET enable_external_access = true', /locked/],
  ])('has DuckDB itself refuse what no check of ours has seen: %#', async (sql, message) => {
    const direct: Connector = {
      ...memory({}),
      listSchemas: async ({ runtime }) => (await runtime.run(sql), []),
    };
    const db = await open({ catalogs: { direct }, allowedPaths: [file('open')] });
    await expect(db.execute('SHOW SCHEMAS')).rejects.toThrow(message);
  });

  test('may name one file, a link or a name with brackets, and leaves catalogs their directories', async () => {
    for (const directory of ['real', 'odd[1]']) mkdirSync(file(directory));
    symlinkSync(file('real'), file('link'));
    const db = await open({
      catalogs: { files: fileCatalog({ path: file('catalog[2]') }) },
      allowedPaths: ['one.csv.gz', 'link', 'odd[1]'].map((name) => file(name)),
    });
    const paths = ['one.csv.gz', 'link/a.parquet', 'odd[1]/a.json'].map((name) => `'${file(name)}'`);
    for (const table of [...paths, 't']) {
      const script = `CREATE TABLE ${table} AS SELECT 1 AS n; UPDATE ${table} SET n = 2; SELECT n::INT FROM ${table}`;
      expect(await rowsOf(db, script)).toEqual([[2]]);
    }
    await expect(db.execute(`FROM '${file('catalog[2]/t.parquet')}'`)).rejects.toThrow('not within');
  });

  test('lets DuckDB spill', async () => {
    const sql = 'SELECT count(DISTINCT md5(range::STRING)) FROM range(1500000)';
    expect(await rowsOf(await confined, sql, { settings: { 'memory-limit': '64 MB' } })).toEqual([
      [1500000n],
    ]);
  });
});

test('readOnly refuses every change outside the session', async () => {
  const m = memory({});
  await (await open({ catalogs: { m } })).execute('CREATE TABLE t AS SELECT 1 AS n');
  const db = await open({ catalogs: { m }, readOnly: true });
  for (const sql of [
    'DELETE FROM t',
    'EXPLAIN ANALYZE DELETE FROM t',
    'DROP TABLE t',
    'CREATE SCHEMA s',
    `INSERT INTO '${file('x.csv')}' SELECT 1`,
    "CALL m.sys.reset_position('t', 'j')",
  ]) {
    await expect(db.execute(sql)).rejects.toMatchObject({ code: 'PERMISSION_DENIED' });
  }
  expect(await rowsOf(db, 'CREATE TEMPORARY TABLE own AS SELECT * FROM t; SELECT * FROM own')).toEqual([[1]]);
});

test('spans and log lines name the work, and hold no values', async () => {
  const exporter = new InMemorySpanExporter();
  trace.setGlobalTracerProvider(
    new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }),
  );
  const lines: string[] = [];
  const log = (line: string) => void lines.push(line);
  const db = await open({ logger: { debug: log, info: log, warn: log } });
  await db
    .execute("CREATE TABLE t AS SELECT 'secret' AS s; UPDATE t SET s = 'secret too'; SELECT 'secret'::INT")
    .catch(() => undefined);
  trace.disable();
  const spans = exporter
    .getFinishedSpans()
    .map(({ name, attributes, status }) => ({ name, ...attributes, status }));
  expect(spans).toContainEqual(expect.objectContaining({ name: 'millrace UPDATE', 'millrace.updated': 1 }));
  expect(spans).toContainEqual(
    expect.objectContaining({ name: 'millrace commit', 'db.collection.name': 'm.default.t' }),
  );
  expect(spans.at(-1)).toMatchObject({ 'error.type': 'INVALID_VALUE' });
  expect(lines).toHaveLength(2);
  expect(JSON.stringify([spans, lines])).not.toContain('secret');
});

test('sessions keep their own settings, defaults and tables', async () => {
  const db = await open({ catalogs: { a: memory({}), b: memory({}) } });
  const [first, second] = [db.session(), db.session()];
  await first.execute(
    "USE a; SET 'merge.max-deletes' = '0'; CREATE TABLE t AS SELECT 1 AS n; CREATE TEMPORARY TABLE own (n INT)",
  );
  await expect(second.execute('SELECT * FROM own')).rejects.toMatchObject({ code: 'TABLE_NOT_FOUND' });
  await expect(first.execute('DELETE FROM t')).rejects.toMatchObject({ code: 'LIMIT_EXCEEDED' });
  expect(await second.execute('DELETE FROM a.default.t')).toMatchObject({ deleted: 1 });
});

test('a signal and close() each cancel running and paused statements', async () => {
  const db = await open();
  const endless = 'SELECT sum(hash(range)) FROM range(1000000000000)';
  await expect(db.execute(endless, { signal: AbortSignal.timeout(50) })).rejects.toMatchObject({
    code: 'CANCELLED',
  });
  const paused = db.query('SELECT * FROM range(10000000)')[Symbol.asyncIterator]();
  await paused.next();
  const running = db.execute(endless).catch(({ code }) => code);
  await db.close();
  expect(await running).toBe('CANCELLED');
  const rest = async () => {
    while (!(await paused.next()).done);
  };
  await expect(rest()).rejects.toMatchObject({ code: 'CANCELLED' });
});

test('statements with tokens dropped, doubled or swapped end only in our own errors', async () => {
  const db = await open();
  const statements = [
    "MERGE INTO t USING (VALUES (1, 'a')) s(id, v) ON t.id = s.id WHEN MATCHED AND s.v <> t.v THEN UPDATE SET v = s.v WHEN NOT MATCHED THEN INSERT * RETURNING merge_action(), t.*",
    "CREATE TEMPORARY TABLE u (a ARRAY<ROW<x INT>> NOT NULL, b DECIMAL(5, 2) DEFAULT 1, PRIMARY KEY (b) NOT ENFORCED) COMMENT 'c' WITH ('k' = 'v')",
    "WITH w AS (SELECT id, count(*) FILTER (WHERE v LIKE 'a%') AS n FROM t GROUP BY 1) SELECT CAST(n AS STRING), lag(n) OVER (ORDER BY id) FROM w ORDER BY 1 LIMIT 2",
    "INSERT OVERWRITE t PARTITION (v = 'x') (id) SELECT id + 1 FROM t FOR TIMESTAMP AS OF now() - INTERVAL '1' DAY x",
    'UPDATE t x SET (id, v) = (2, DEFAULT) FROM unnest([1, 2]) u(n) WHERE x.id IN (SELECT n) AND CASE WHEN true THEN 1 END = 1',
    'ALTER TABLE t ADD COLUMN IF NOT EXISTS c TIMESTAMP(3) WITH TIME ZONE AFTER id',
    "EXPLAIN DELETE FROM t WHERE id BETWEEN 1 AND 2; CALL m.sys.positions(table => 't'); SHOW TABLES FROM m LIKE 't%'",
  ].map((sql) => tokenize(sql).map(({ start, end }) => sql.slice(start, end)));
  const edit = fc.tuple(fc.nat(), fc.nat({ max: 2 }), fc.constantFrom(...statements.flat()));
  const property = fc.asyncProperty(
    fc.constantFrom(...statements),
    fc.array(edit, { minLength: 1, maxLength: 3 }),
    async (tokens, edits) => {
      const mutated = [...tokens];
      for (const [at, kind, token] of edits)
        mutated.splice(at % mutated.length, kind === 0 ? 0 : 1, ...(kind === 1 ? [] : [token]));
      const session = db.session();
      const error = await session
        .execute(`CREATE TEMPORARY TABLE t (id INT, v STRING); ${mutated.join(' ')}`)
        .catch((thrown) => thrown);
      await session.close();
      if (
        error instanceof Error &&
        (!(error instanceof MillraceError) || /INTERNAL|EXTERNAL/.test(error.code))
      )
        throw new Error(`${mutated.join(' ')}\n${(error.cause as Error)?.stack ?? error.stack}`);
    },
  );
  await fc.assert(property, { seed: 11, numRuns: Number(process.env.MILLRACE_FUZZ_RUNS ?? 600) });
});
