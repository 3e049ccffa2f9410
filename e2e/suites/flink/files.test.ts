import { mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '@jest/globals';
import { unique, useFlink } from '../../support/flink.js';

const { directory, locally, onFlink, rows } = useFlink(() => ({}));

const declare = (name: string, columns: string, path: string, format: string) =>
  locally(`CREATE TABLE ${name} (${columns}) WITH ('connector' = 'filesystem', 'path' = '${join(directory, path)}', 'format' = '${format}'
    ${format === 'csv' ? ", 'csv.header' = 'false', 'csv.null-literal' = 'NULL'" : ''})`);

/** Declares `name` for Flink to write, and `name_parts` for what it wrote. */
async function declareDirectory(name: string, columns: string, format: string) {
  mkdirSync(join(directory, name));
  await declare(name, columns, name, format);
  await declare(`${name}_parts`, columns, `${name}/part-*`, format);
}

test.each(['csv', 'jsonl', 'parquet'])(
  'a %s file that Millrace wrote is copied into a directory',
  async (format) => {
    const columns =
      'id BIGINT, note STRING, price DECIMAL(20, 8), ratio DOUBLE, ok BOOLEAN, born DATE, seen TIMESTAMP(6)';
    await declare(`in_${format}`, columns, `in 1.${format}`, format);
    await declareDirectory(`out_${format}`, columns, format);
    await locally(`INSERT INTO in_${format} VALUES
    (9007199254740993, ' a,"é😀"\\ ', 123456789012.00000001, 0.1, true, '1815-12-10', '2024-01-31 10:07:30.123456'),
    (2, '', 0.00000001, 1e300, false, '2024-02-29', '1969-12-31 23:59:59.5'), (3, E'two\\nlines', 100, 0, NULL, NULL, NULL),
    (4, NULL, NULL, NULL, NULL, NULL, NULL)`);
    await onFlink(`INSERT INTO out_${format} SELECT * FROM in_${format}`);
    const expected = await rows(`SELECT * FROM in_${format}`);
    expect(expected).toHaveLength(4);
    expect(await rows(`SELECT * FROM out_${format}_parts`)).toEqual(expected);
  },
);

const NUMBERS = `'connector' = 'datagen', 'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '3'`;

test('datagen goes into a directory, whose NOT NULL holds', async () => {
  await locally(`CREATE TABLE numbers (n BIGINT) WITH (${NUMBERS})`);
  await declareDirectory('written', 'n BIGINT NOT NULL', 'jsonl');
  await onFlink('INSERT INTO written SELECT n FROM numbers');
  await expect(onFlink('INSERT INTO written SELECT nullif(n, 2) FROM numbers')).rejects.toMatchObject({
    code: 'CONSTRAINT_VIOLATION',
  });
  expect(await rows('SELECT n FROM written_parts')).toEqual(await rows('SELECT n FROM numbers'));
});

test("a print table shows its rows in Flink's output", async () => {
  const prefix = unique('shown');
  await locally(`CREATE TABLE counted (n BIGINT) WITH (${NUMBERS});
    CREATE TABLE shown (n BIGINT, word STRING) WITH ('connector' = 'print', 'print-identifier' = '${prefix}')`);
  await onFlink("INSERT INTO shown SELECT n * 2, 'a' || n FROM counted");
  const lines = readFileSync(process.env.MILLRACE_TEST_FLINK_OUTPUT, 'utf8').split('\n');
  expect(lines.filter((line) => line.startsWith(prefix))).toEqual(
    ['+I[2, a1]', '+I[4, a2]', '+I[6, a3]'].map((row) => `${prefix}> ${row}`),
  );
});
