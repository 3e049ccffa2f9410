import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { createEngine, type Engine } from '@millrace/engine';
import { Completer } from '../src/shell/completion.js';

let engine: Engine;
beforeAll(async () => {
  engine = await createEngine({ catalogs: { mem: { connector: 'memory' } } });
  await engine.execute(`CREATE SCHEMA mem.shop; CREATE TABLE mem.shop.orders (amount INTEGER, "due date" DATE);
    CREATE TABLE people (name STRING)`);
});
afterAll(() => engine.close());

test.each([
  ['sel|', ['select']],
  ['MER|', ['MERGE']],
  ['!t|', ['!tables']],
  ['SELECT * FROM m|', ['mem']],
  ['SELECT * FROM pe|', ['people']],
  ['SELECT * FROM mem.s|', ['shop']],
  ['!describe mem.shop.|', ['orders']],
  ['SELECT am| FROM mem.shop.orders', ['amount']],
  ['SELECT o.| FROM people JOIN mem.shop.orders AS o', ['amount', '"due date"']],
  ['MERGE INTO people t\nUSING mem.shop.orders s ON t.|', ['name']],
  ['SELECT * FROM mem.shop.orders WHERE du|', ['"due date"']],
  ["SET 'csv.date-o|", ['csv.date-order']],
  [`FROM '${import.meta.dirname}/compl|`, ["completion.test.ts'"]],
  ["SELECT 'sel|", []],
  ['SELECT * FROM nowhere.|', []],
])('%j completes to %j', async (input, expected) => {
  const [before, after] = input.split('|');
  const [candidates] = await new Completer(engine, ['!tables', '!help']).complete(before!, after);
  expect(candidates).toEqual(expected);
});
