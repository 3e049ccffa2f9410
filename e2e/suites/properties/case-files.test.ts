import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { PGlite } from '@electric-sql/pglite';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { ROOT } from '@millrace/e2e';
import { parseCases } from '../../../packages/testkit/src/cases/parse-cases.js';
import { showValue } from '../../../packages/testkit/src/harness/show.js';
import { shapeSql } from '../../../packages/testkit/src/harness/tables.js';

// The kit's expected rows are PostgreSQL's: here it runs the case files itself, with no Millrace in between.

const FOLDER = join(ROOT, 'packages/testkit/cases');
/** Statements that PostgreSQL lacks or spells differently. */
const NOT_POSTGRES = /\{with\}|SET \*|OVERWRITE|range\(|^BEGIN/m;
const SQL_STATES = {
  MERGE_TARGET_ROW_MULTIPLE_MATCHES: /^21000/,
  INVALID_VALUE: /^22/,
  CONSTRAINT_VIOLATION: /^23/,
  TABLE_NOT_FOUND: /^42P01/,
  COLUMN_NOT_FOUND: /^42703/,
};
const [VARCHAR, TEXT] = [1043, 25];

const cases = readdirSync(FOLDER)
  .flatMap((file) => parseCases(readFileSync(join(FOLDER, file), 'utf8'), file))
  .filter(
    ({ needs, steps }) => !needs.includes('upserts') && !steps.some(({ sql = '' }) => NOT_POSTGRES.test(sql)),
  );

let database;
beforeAll(async () => {
  database = await PGlite.create();
});
afterAll(() => database.close());

async function lines(sql: string) {
  const { rows, fields } = await database.query(sql, [], { rowMode: 'array' });
  const types = fields.map(({ dataTypeID }) => ({
    kind: [TEXT, VARCHAR].includes(dataTypeID) ? 'string' : 'numeric',
  }));
  return rows.map((row) => row.map((value, index) => showValue(value, types[index])).join(', '));
}

async function counts(sql: string) {
  const isMerge = /^MERGE/i.test(sql);
  const { rows } = await database.query(
    `${sql} RETURNING ${isMerge ? 'merge_action()' : `'${sql.split(' ')[0]}'`} AS action`,
  );
  const count = (action: string) => rows.filter((row) => row.action === action).length;
  return { inserted: count('INSERT'), updated: count('UPDATE'), deleted: count('DELETE') };
}

test.each(cases)('$name', async ({ tables, steps }) => {
  await database.exec(
    'DROP SCHEMA public CASCADE; CREATE SCHEMA public; CREATE DOMAIN string AS text COLLATE "C"',
  );
  for (const { name, shape, rows } of tables.values()) {
    const definition = shapeSql({ ...shape, partitionedBy: [] })
      .replace(' NOT ENFORCED', '')
      .replaceAll('DOUBLE', 'float8');
    await database.exec(`CREATE TABLE the_${name} ${definition}`);
    for (const row of rows)
      await database.query(`INSERT INTO the_${name} VALUES (${row.map((_, i) => `$${i + 1}`)})`, row);
  }
  for (const step of steps) {
    const sql = (step.sql ?? `SELECT * FROM {${step.table}}`).replace(/\{(\w+)\}/g, 'the_$1');
    if (step.kind === 'error') {
      await expect(database.query(sql)).rejects.toMatchObject({
        code: expect.stringMatching(SQL_STATES[step.code]),
      });
    } else if (step.kind === 'ok') {
      await database.exec(sql);
    } else if (step.kind !== 'counts') {
      expect([sql, (await lines(sql)).sort()]).toEqual([sql, step.rows.toSorted()]);
    } else {
      expect([sql, await counts(sql)]).toEqual([
        sql,
        { inserted: 0, updated: 0, deleted: 0, ...step.counts },
      ]);
    }
  }
});
