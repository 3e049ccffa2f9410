import { readFileSync, writeFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { types } from '@millrace/core';
import { openTableStore } from '@millrace/table-store';
import fc from 'fast-check';
import { damagedBytes, damagedJson, expectOwnErrors } from '../../core/test/damage.js';
import { decodeRow, encodeRow } from '../src/paimon/codec/binary-row.js';
import { collect, filesUnder, KEYLESS, useLake } from './support.js';

const lake = useLake();

test.each([
  ['paimon', /schema-0$/],
  ['paimon', /snapshot-1$/],
  ['paimon', /manifest\/manifest-/],
  ['iceberg', /v2\.metadata\.json$/],
  ['iceberg', /\.avro$/],
])('damage to %s files named %s ends only in our own errors', async (format, names) => {
  const table = await lake.create(
    '(id INT, day DATE, r ROW<a ARRAY<DECIMAL(9, 2)>, m MAP<STRING, INT>>, PRIMARY KEY (id, day) NOT ENFORCED) PARTITIONED BY (day)',
    { 'table-format': format },
  );
  await lake.run(`INSERT INTO ${table} (id, day) VALUES (1, DATE '2024-01-31')`);
  const paths = filesUnder(lake.warehouse, new RegExp(`/${table}/.*${names.source}`));
  const damaged = paths.map((path) => {
    const whole = readFileSync(path);
    const contents: fc.Arbitrary<string | Buffer> =
      whole[0] === 0x7b ? damagedJson(JSON.parse(withShortNumbers(whole))) : damagedBytes(whole);
    return contents.map((content) => ({ path, content, whole }));
  });
  await expectOwnErrors(fc.oneof(...damaged), 60, async ({ path, content, whole }) => {
    writeFileSync(path, content);
    // A new store has cached nothing.
    const store = await openTableStore({ warehouse: lake.warehouse });
    try {
      await collect(store.table(table).scan());
    } finally {
      await store.close();
      writeFileSync(path, whole);
    }
  });
});

test.each([
  ['paimon', /schema-0$/],
  ['iceberg', /metadata\.json$/],
])('a %s schema that is nested too deep is refused', async (format, names) => {
  const table = await lake.create(KEYLESS, { 'table-format': format });
  for (const path of filesUnder(lake.warehouse, new RegExp(`/${table}/.*${names.source}`)))
    writeFileSync(path, `${'{"type":'.repeat(50_000)}"]"${'}'.repeat(50_000)}`);
  await expect(lake.open().run(`FROM ${table}`)).rejects.toMatchObject({ code: 'LIMIT_EXCEEDED' });
});

/** So that `JSON.parse` does not round snapshot ids. */
const withShortNumbers = (json: Buffer) => json.toString().replace(/(: ?-?\d{15})\d+/g, '$1');

test("a damaged row of Paimon's keys or statistics ends only in our own errors", async () => {
  const rowTypes = [types.integer, types.string, types.decimal(30, 2), types.timestamp(6), types.double];
  const row = encodeRow([1, 'more than 7 bytes', 10n ** 25n, 1000n, 0.5], rowTypes);
  await expectOwnErrors(damagedBytes(row), 1000, (bytes) => decodeRow(bytes, rowTypes));
});
