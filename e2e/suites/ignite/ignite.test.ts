import { describe, expect, test } from '@jest/globals';
import { ignite } from '@millrace/connector-ignite';
import { OptionReader } from '@millrace/core';
import { readEndpoint } from '@millrace/jdbc-base';
import { igniteDialect } from '../../../packages/connector-ignite/src/dialect.js';
import {
  COMMON_KEYS,
  failure,
  testKeysAndFilters,
  testWithoutTransactions,
  useDatabase,
} from '../../support/without-transactions.js';

const url = process.env.MILLRACE_TEST_IGNITE_URL!;
const syntax = { connector: 'ignite', schemes: ['ignite', 'ignites'], defaultPort: 10800 } as const;
const db = useDatabase({
  factory: ignite,
  url,
  secureScheme: 'ignites',
  connect: () => igniteDialect(readEndpoint(new OptionReader({ url }, 'the test'), syntax)).driver.connect(),
  writeRequest: 'INSERT INTO',
});

describe('without transactions', () => {
  testWithoutTransactions(db);

  test('a duplicate key part way reports just what was applied', async () => {
    const t = await db.table('id INT PRIMARY KEY, n INT');
    await db.execute(`INSERT INTO ${t} VALUES (1, 0), (2, 0), (3, 0), (125, 0)`);
    const error = await db
      .execute(
        `MERGE INTO ${t} t USING (SELECT i FROM range(1, 50) r(i)) s ON t.id = s.i
         WHEN MATCHED AND i = 1 THEN DELETE WHEN MATCHED THEN UPDATE SET n = 1 WHEN NOT MATCHED THEN INSERT VALUES (i + 100, 2)`,
      )
      .catch((thrown) => thrown);
    const [inserted] = await db.native(`SELECT COUNT(*) FROM ${t} WHERE n = 2`);
    expect(error).toMatchObject(
      failure(
        'CONSTRAINT_VIOLATION',
        new RegExp(`125.*1 deletes, 2 updates and ${inserted} inserts were applied$`),
      ),
    );
    expect(await db.native(`SELECT id, n FROM ${t} WHERE n < 2 ORDER BY id`)).toEqual([
      '2|1',
      '3|1',
      '125|0',
    ]);
  });

  test('a row that moves to a key that is taken is not lost', async () => {
    const t = await db.table('id INT PRIMARY KEY, n INT');
    await db.execute(`INSERT INTO ${t} VALUES (1, 10), (2, 20)`);
    await expect(db.execute(`UPDATE ${t} SET id = 2 WHERE id = 1`)).rejects.toMatchObject(
      failure('CONSTRAINT_VIOLATION', /Nothing was applied/),
    );
    expect(await db.native(`SELECT id, n FROM ${t} ORDER BY id`)).toEqual(['1|10', '2|20']);
  });
});

describe('keys and filters', () => {
  testKeysAndFilters(
    db,
    {
      ...COMMON_KEYS,
      TIME: ["TIME '00:00:00'", "TIME '00:00:00.001'", "TIME '23:59:59.999'"],
      UUID: ["'00000000-0000-0000-f000-000000000001'::UUID", "'f0000000-0000-4000-8000-000000000001'::UUID"],
      VARBINARY: ["from_hex('00')", "from_hex('7f')", "from_hex('80ff')"],
    },
    {
      DOUBLE: ["'-Infinity'::DOUBLE", '0.1::DOUBLE', "'NaN'::DOUBLE"],
      DATE: ["DATE '0001-01-01'", "DATE '1969-12-31'", "DATE '9999-12-31'"],
      REAL: ['0.1::REAL'],
      BOOLEAN: ['false', 'true'],
    },
  );

  test('a decimal key is found in the scale that its writer gave it', async () => {
    const t = await db.table('k DECIMAL(10, 2) PRIMARY KEY, n INT');
    await db.native(`INSERT INTO ${t} VALUES (1.5, 1), (2, 2)`);
    expect(await db.execute(`UPDATE ${t} SET k = k + 0, n = 5 WHERE k = 1.50`)).toMatchObject({ updated: 1 });
    expect(await db.execute(`DELETE FROM ${t} WHERE k = 2`)).toMatchObject({ deleted: 1 });
    expect(await db.native(`SELECT n FROM ${t}`)).toEqual(['5']);
  });

  test('a DATE can be the key', async () => {
    const t = db.name();
    await db.execute(
      `CREATE TABLE ${t} (k DATE, n INT, PRIMARY KEY (k)); INSERT INTO ${t} VALUES ('2024-02-28', 1)`,
    );
    await db.execute(`UPDATE ${t} SET k = k + 1; UPDATE ${t} SET n = 2`);
    expect(await db.rows(`SELECT * FROM ${t}`)).toEqual(['2024-02-29|2']);
  });

  test('a key of two columns may hold NULL', async () => {
    const t = await db.table('a INT, n INT, b VARCHAR, PRIMARY KEY (b, a)');
    await db.native(`INSERT INTO ${t} VALUES (1, 1, NULL), (1, 2, 'x')`);
    expect(await db.execute(`UPDATE ${t} SET a = n + 1`)).toMatchObject({ updated: 2 });
    expect(await db.rows(`SELECT * FROM ${t} ORDER BY n`)).toEqual(['2|1|NULL', '3|2|x']);
  });
});

describe('values', () => {
  test("a copy keeps every digit, by the server's own account", async () => {
    const elements = 'id BIGINT PRIMARY KEY, d DECIMAL, ts TIMESTAMP, t TIME, u UUID, b VARBINARY';
    const [from, to] = [await db.table(elements), await db.table(elements)];
    const texts = [
      '-9223372036854775808',
      `-128${'0'.repeat(50)}.${'7'.repeat(40)}`,
      '2024-04-07 02:30:00.123456789',
      '23:59:58.999',
      '123e4567-e89b-12d3-a456-426614174000',
      '00ff',
    ];
    await db.native(`INSERT INTO ${from} VALUES ('${texts.slice(0, 5).join("', '")}', X'00ff')`);
    await db.execute(`INSERT INTO ${to} SELECT * FROM ${from}`);
    const asText = ['id', 'd', 'ts', 't', 'u', 'b'].map((column) => `CAST(${column} AS VARCHAR)`);
    expect(await db.native(`SELECT ${asText} FROM ${to}`)).toEqual([texts.join('|')]);
    expect(await db.rows(`SELECT id, d, t, u, b FROM ${to}`)).toEqual([texts.toSpliced(2, 1).join('|')]);
  });

  test.each([
    ['ts', '2024-10-06 02:30:00', /clocks skip it.*Sydney/],
    ['ts', 'infinity', /years 1 to 9999/],
    ['dt', '1582-10-10', /calendar skips/],
    ['t', '10:00:00.000001', /10:00:00.000001/],
    ['d', 'NaN', /NaN/],
  ])('%s refuses %s', async (column, text, reason) => {
    const t = await db.table('id INT PRIMARY KEY, ts TIMESTAMP, dt DATE, t TIME, d DECIMAL');
    await expect(db.execute(`INSERT INTO ${t} (id, ${column}) VALUES (1, '${text}')`)).rejects.toMatchObject(
      failure('INVALID_VALUE', reason),
    );
  });

  test('a scan of several pages can be left early', async () => {
    const t = await db.table('id INT PRIMARY KEY, n INT');
    await db.native(`INSERT INTO ${t} SELECT x, x FROM SYSTEM_RANGE(1, 10000)`);
    expect(await db.rows(`SELECT count(*), sum(n) FROM ${t}`)).toEqual(['10000|50005000']);
    const connection = await igniteDialect(
      readEndpoint(new OptionReader({ url }, 'the test'), syntax),
    ).driver.connect();
    try {
      // A connection may have 128 open cursors.
      for (let scan = 0; scan < 130; scan++) {
        for await (const page of connection.stream(`SELECT n FROM ${t} LIMIT 4100`))
          if (page.length > 0) break;
      }
    } finally {
      await connection.close();
    }
  });
});

describe('tables', () => {
  test("a program's cache has its key as _KEY, and hides what SQL cannot hold", async () => {
    const visit = '"visits".visit';
    await db.execute(
      `DELETE FROM ${visit}; INSERT INTO ${visit} VALUES (1, '2024-01-01 10:00:00.000001', '2024-01-01 10:00:00.5');
       UPDATE ${visit} SET _key = 2`,
    );
    expect(await db.rows(`SELECT * FROM ${visit}`)).toEqual([
      '2|2024-01-01T10:00:00.000001|2024-01-01T10:00:00.5',
    ]);
  });

  test('columns are added and dropped', async () => {
    const t = await db.table('id INT PRIMARY KEY, a INT');
    await db.execute(
      `INSERT INTO ${t} VALUES (1, 2); ALTER TABLE ${t} ADD COLUMN "b ?'" STRING; ALTER TABLE ${t} DROP COLUMN a`,
    );
    await db.execute(`UPDATE ${t} SET "b ?'" = 'x'`);
    expect(await db.rows(`SELECT * FROM ${t}`)).toEqual(['1|x']);
  });

  test.each([
    ['CREATE TABLE {t} (id INT, n INT)', /PRIMARY KEY/],
    ['CREATE TABLE {t} (id INT, PRIMARY KEY (id))', /non PRIMARY KEY/],
    ['CREATE TABLE {t} (id INT, "a.b" INT, PRIMARY KEY (id))', /path/],
    ['CREATE TABLE {t} (id INT, "a""b" INT, PRIMARY KEY (id))', /quote/],
    ['CREATE TABLE {t} (id INT, ts TIMESTAMPTZ, PRIMARY KEY (id))', /no type/],
    ['CREATE SCHEMA db.{t}', /sqlSchemas/],
  ])('%s is refused', async (sql, reason) => {
    await expect(db.execute(sql.replace('{t}', db.name()))).rejects.toMatchObject(
      failure('NOT_SUPPORTED', reason),
    );
  });
});

test('a wrong password is refused, and not shown', async () => {
  const engine = await db.open({ password: 'not-the-secret' });
  const error = await engine.execute('SHOW SCHEMAS FROM db').catch((thrown) => thrown);
  await engine.close();
  expect(error.code).toBe('PERMISSION_DENIED');
  expect(error.message).not.toContain('not-the-secret');
});
