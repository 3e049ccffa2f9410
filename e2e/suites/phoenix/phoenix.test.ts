import { describe, expect, test } from '@jest/globals';
import { phoenix } from '@millrace/connector-phoenix';
import { OptionReader } from '@millrace/core';
import { readEndpoint } from '@millrace/jdbc-base';
import { PhoenixConnection } from '../../../packages/connector-phoenix/src/driver/connection.js';
import {
  COMMON_KEYS,
  failure,
  testKeysAndFilters,
  testWithoutTransactions,
  useDatabase,
} from '../../support/without-transactions.js';

const url = process.env.MILLRACE_TEST_PHOENIX_URL!;
const syntax = { connector: 'phoenix', schemes: ['http', 'https'], defaultPort: 8765 } as const;
const db = useDatabase({
  factory: phoenix,
  url,
  secureScheme: 'https',
  connect: () => PhoenixConnection.open(readEndpoint(new OptionReader({ url }, 'the test'), syntax)),
  writeRequest: 'CommitRequest',
});

const MOMENTS = ['1960-01-01 00:00:00', '2024-03-10 02:30:00', '2024-03-10 02:30:00.001'].map(
  (text) => `TIMESTAMP '${text}'`,
);

describe('without transactions', () => {
  testWithoutTransactions(db);

  test('a batch that the server rejects is not applied, then or later, and those before it are counted', async () => {
    const t = await db.table('id INTEGER NOT NULL PRIMARY KEY, n INTEGER');
    const view = `${t}_V`;
    await db.native(`CREATE VIEW ${view} AS SELECT * FROM ${t} WHERE n = 1`);
    try {
      const error = await db
        .execute(`INSERT INTO ${view} SELECT i, CASE WHEN i = 25 THEN 2 ELSE 1 END FROM range(40) r(i)`)
        .catch((thrown) => thrown);
      expect(error.message).toMatch(/0 deletes, 0 updates and 20 inserts were applied$/);
      await db.execute(`INSERT INTO ${view} VALUES (99, 1)`);
      expect(await db.native(`SELECT COUNT(*) FROM ${t}`)).toEqual(['21']);
    } finally {
      await db.native(`DROP VIEW ${view}`);
    }
  });
});

describe('keys and filters', () => {
  testKeysAndFilters(
    db,
    { ...COMMON_KEYS, DATE: MOMENTS, 'CHAR(3)': ["'a'", "'ab'", "'abc'"], UNSIGNED_INT: ['0', '2147483647'] },
    { TIME: MOMENTS, BOOLEAN: ['false', 'true'], TINYINT: ['-128', '127'], DOUBLE: ['0.1::DOUBLE', '1e300'] },
  );

  test('another spelling of the same key does not move the row', async () => {
    const t = await db.table(
      'ts TIMESTAMP NOT NULL, d DECIMAL NOT NULL, n INTEGER CONSTRAINT pk PRIMARY KEY (ts, d)',
    );
    await db.native(`UPSERT INTO ${t} VALUES ('2024-01-01 10:00:00.5', 1.5, 1)`);
    await db.execute(`UPDATE ${t} SET ts = '2024-01-01T10:00:00.500', d = '1.50', n = 2`);
    expect(await db.native(`SELECT n FROM ${t}`)).toEqual(['2']);
  });

  test('a key of a time and bytes finds its row', async () => {
    const t = await db.table('ts TIMESTAMP NOT NULL, b VARBINARY NOT NULL CONSTRAINT pk PRIMARY KEY (ts, b)');
    const moments = [
      '0001-01-01 00:00:00.000001',
      '1969-12-31 23:59:59.999999999',
      '1969-12-31 23:59:59.999999998',
    ];
    for (const moment of moments)
      await db.native(`UPSERT INTO ${t} VALUES ('${moment}', DECODE('ff00', 'HEX'))`);
    expect(await db.execute(`DELETE FROM ${t}`)).toMatchObject({ deleted: 3 });
    expect(await db.native(`SELECT b FROM ${t}`)).toEqual([]);

    const misread = failure('INVALID_VALUE', /ends in the byte FF/);
    await expect(
      db.execute(`INSERT INTO ${t} VALUES ('2024-01-01', from_hex('00ff'))`),
    ).rejects.toMatchObject(misread);
    await db.native(`UPSERT INTO ${t} VALUES ('2024-01-01', DECODE('00ff', 'HEX'))`);
    await expect(db.rows(`SELECT b FROM ${t}`)).rejects.toMatchObject(misread);
  });

  test('a salted table in a schema, with a descending key and two column families', async () => {
    const t = `SALES.${db.name()}`;
    await db.native(`CREATE TABLE ${t} (a VARCHAR, b BIGINT NOT NULL, x.n INTEGER, y.m INTEGER
                     CONSTRAINT pk PRIMARY KEY (a, b DESC)) SALT_BUCKETS = 2`);
    try {
      await db.execute(`INSERT INTO ${t} VALUES ('k', 1, 1, 1), ('k', 2, 2, 2), (NULL, 3, 3, 3)`);
      await db.execute(`UPDATE ${t} SET b = b + 10, n = NULL WHERE a = 'k' AND b < 2`);
      expect(await db.rows(`SELECT * FROM ${t} ORDER BY m`)).toEqual([
        'k|11|NULL|1',
        'k|2|2|2',
        'NULL|3|3|3',
      ]);
    } finally {
      await db.native(`DROP TABLE ${t}`);
    }
  });
});

describe('values', () => {
  const elements = `id BIGINT NOT NULL PRIMARY KEY, d DECIMAL, ts TIMESTAMP, dt DATE, s VARCHAR, c CHAR(2), b BINARY(2),
                    u UNSIGNED_LONG, f DOUBLE, a INTEGER ARRAY`;
  let shared: Promise<string> | undefined;
  const table = () => (shared ??= db.table(elements));

  test("a copy keeps every digit, by the server's own account", async () => {
    const t = await table();
    const moments = [
      '2024-03-10 02:30:00.123456789',
      '1969-12-31 23:59:59.999999999',
      '0001-01-01 00:00:00.000001',
    ];
    const digits = '-1234567890123456789.0123456789012345678';
    for (const [id, moment] of moments.entries()) {
      await db.native(
        `UPSERT INTO ${t} (id, d, ts, dt) VALUES (${id}, ${digits}, '${moment}', '${moment.slice(0, 23)}')`,
      );
    }
    await db.execute(`INSERT INTO ${t} (id, d, ts, dt) SELECT id + 9223372036854775805, d, ts, dt FROM ${t}`);
    const numbers = `SELECT d, CAST(ts AS DECIMAL), CAST(dt AS BIGINT) FROM ${t}`;
    const originals = await db.native(`${numbers} WHERE id < 3`);
    expect(originals[0]).toBe(`${digits}|1710037800123.456789|1710037800123`);
    expect(await db.native(`${numbers} WHERE id >= 9223372036854775805`)).toEqual(originals);
  });

  test('the largest and smallest decimals arrive, and arrays are read', async () => {
    const t = await table();
    await db.native(`DELETE FROM ${t}`);
    const decimals = [`-${'9'.repeat(38)}${'0'.repeat(82)}`, `0.${'0'.repeat(120)}1`];
    await db.execute(`INSERT INTO ${t} (id, d) VALUES (1, '${decimals[0]}'), (2, '${decimals[1]}')`);
    await db.native(`UPSERT INTO ${t} (id, a) VALUES (1, ARRAY[1, -2])`);
    expect(await db.rows(`SELECT d, a FROM ${t} ORDER BY id`)).toEqual([
      `${decimals[0]}|1,-2`,
      `${decimals[1]}|NULL`,
    ]);
  });

  test.each([
    ['d', `'${'1'.repeat(39)}'`, /38 digits/],
    ['d', `'1${'0'.repeat(200)}'`, /out of range/],
    ['s', "''", /NULLIF/],
    ['c', "'a '", /space/],
    ['b', "from_hex('01')", /exactly 2 bytes/],
    ['u', '-1', /unsigned/],
    ['f', "'NaN'::DOUBLE", /finite/],
    ['ts', "'1582-10-10 00:00:00'", /calendar/],
    ['a', '[1]', /not written/],
  ])('%s refuses what Phoenix would change (%#)', async (column, value, reason) => {
    await expect(
      db.execute(`INSERT INTO ${await table()} (id, ${column}) VALUES (7, ${value})`),
    ).rejects.toMatchObject(failure('INVALID_VALUE', reason));
  });
});

describe('tables', () => {
  test('columns are added and dropped', async () => {
    const t = db.name();
    await db.execute(
      `CREATE TABLE ${t} (id INT DEFAULT 1, a DATE, PRIMARY KEY (id)); INSERT INTO ${t} (a) VALUES ('2024-02-29')`,
    );
    expect(await db.rows(`SELECT * FROM ${t}`)).toEqual(['1|2024-02-29T00:00:00']);
    await db.execute(
      `ALTER TABLE ${t} ADD COLUMN "b ?'" STRING; ALTER TABLE ${t} DROP COLUMN a; UPDATE ${t} SET "b ?'" = 'x'`,
    );
    expect(await db.rows(`SELECT * FROM ${t}`)).toEqual(['1|x']);
  });

  test('immutable rows can only be inserted', async () => {
    const t = await db.table('id INTEGER NOT NULL PRIMARY KEY, n INTEGER', 'IMMUTABLE_ROWS = true');
    await db.execute(`INSERT INTO ${t} VALUES (1, 1)`);
    await expect(db.execute(`UPDATE ${t} SET n = 2`)).rejects.toMatchObject(
      failure('NOT_SUPPORTED', /IMMUTABLE_ROWS/),
    );
  });

  test.each([
    ['CREATE TABLE {t} (id INT, n INT)', /no primary key/],
    ['CREATE TABLE {t} (id INT, "a""b" INT, PRIMARY KEY (id))', /quote/],
    ['CREATE TABLE {t} (id INT, t TIME, PRIMARY KEY (id))', /no type/],
    ['CREATE SCHEMA db.{t}', /isNamespaceMappingEnabled/],
  ])('%s is refused', async (sql, reason) => {
    await expect(db.execute(sql.replace('{t}', db.name()))).rejects.toMatchObject(
      failure('NOT_SUPPORTED', reason),
    );
  });
});
