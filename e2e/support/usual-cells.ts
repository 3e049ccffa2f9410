// A file's cells that are in their type's usual spelling, or just miss it, through the server's join and the engine's.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect } from '@jest/globals';
import type { Engine } from '@millrace/engine';
import fc from 'fast-check';
import { IS_SHORT } from '../launcher/selection.js';
import { rounds, SEED } from './seed.js';

/** One of the first texts, and now and then one of the second. */
const mostly = (usual: string[], odd: string[]) =>
  fc.oneof({ weight: 6, arbitrary: fc.constantFrom(...usual) }, fc.constantFrom(...odd));
const joined = (...parts: fc.Arbitrary<string>[]) => fc.tuple(...parts).map((texts) => texts.join(''));

const number = joined(
  mostly(['', '-'], ['+', ' ']),
  mostly(['0', '7', '99', '1234'], ['007', '', '128', '32768', '2147483648', '9'.repeat(19), 'NaN']),
  mostly(['', '.5', '.25', '.10'], ['.', '.125', '.500', 'e2', `.${'3'.repeat(20)}`]),
);
const day = joined(
  mostly(['2024', '2000', '1999'], ['1900', '0001', '9999', '0000', '12024']),
  mostly(['-01-31', '-02-28', '-02-29', '-11-30'], ['-02-30', '-04-31', '-13-01', '-1-2', '-00-00']),
);
const moment = joined(
  day,
  mostly([' ', 'T'], ['t']),
  mostly(['00:00:00', '23:59:59'], ['24:00:00', '23:59:60', '7:05', '10:60:00']),
  mostly(['', '.5', '.120'], ['.0004', '.1234567', '.']),
);

export const CELLS = {
  number,
  whole: number.map((text) => text.replace(/\.\d\d?$/, '')),
  day,
  moment,
  instant: joined(moment, mostly(['Z', '+00', '+00:00'], ['', '+02', '-00:30', ' UTC'])),
  flag: mostly(['true', 'false', 't', 'f'], ['TRUE', '1', 'tr', 'on', 'fa']),
  uuid: mostly(['0a000000-0000-4000-8000-00000000000f'], ['0A000000-0000-4000-8000-00000000000F', '0a']),
};

/** The catalog `own` has the tables that `sql` makes. */
export async function compareCells(
  db: Engine,
  sql: (text: string) => Promise<string[]>,
  types: readonly (readonly [string, fc.Arbitrary<string>])[],
): Promise<void> {
  const dir = mkdtempSync(join(tmpdir(), 'millrace-cells-'));
  const file = join(dir, 'cells.csv');
  await sql(`CREATE TABLE cells (id int PRIMARY KEY, ${types.map(([type], i) => `c${i} ${type}`)})`);
  const column = fc
    .nat(types.length - 1)
    .chain((index) =>
      fc.tuple(fc.constant(`c${index}`), fc.array(types[index]![1], { minLength: 1, maxLength: 2 })),
    );
  const numRuns = rounds(IS_SHORT ? 30 : 150);
  let stored = 0;
  const property = fc.asyncProperty(column, async ([name, cells]) => {
    writeFileSync(file, ['id,value', '0,', ...cells.map((cell, i) => `${i + 1},"${cell}"`), ''].join('\n'));
    const merge = `MERGE INTO own.cells t USING '${file}' s ON t.id = s.id
      WHEN NOT MATCHED THEN INSERT (id, ${name}) VALUES (s.id, s.value)`;
    const run = async (strategy: string) => {
      await sql('DELETE FROM cells');
      return db.execute(merge, { settings: { 'merge.strategy': strategy } }).then(
        () => sql(`SELECT id, ${name} FROM cells ORDER BY id`),
        ({ message }) => message,
      );
    };
    const expected = await run('engine');
    expect(await run('server')).toEqual(expected);
    if (Array.isArray(expected)) stored++;
  });
  await fc.assert(property, { seed: SEED, numRuns }).finally(() => rmSync(dir, { recursive: true }));
  expect(stored).toBeGreaterThan(numRuns / 4);
}
