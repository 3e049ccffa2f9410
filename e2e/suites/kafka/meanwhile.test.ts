// A rival drops a topic and makes another of that name, at the worst moment for a statement.
import { afterEach, expect, jest, test } from '@jest/globals';
import { Transaction } from '../../../packages/connector-kafka/src/client/transaction.js';
import { RowReader } from '../../../packages/connector-kafka/src/read/row-reader.js';
import { useKafka } from './support/harness.js';

const k = useKafka();
afterEach(() => void jest.restoreAllMocks());

/** A table that is replaced just before the next call of this method. */
async function replacedBefore(owner: any, method: string) {
  const table = k.name();
  const create = (rows: string) =>
    k.execute(`CREATE TABLE ${table} (id INTEGER, n INTEGER, PRIMARY KEY (id) NOT ENFORCED);
      INSERT INTO ${table} VALUES ${rows}`);
  await create('(1, 10), (2, 20)');
  const original = owner[method];
  jest.spyOn(owner, method).mockImplementationOnce(async function (this: unknown, ...args: unknown[]) {
    await k.execute(`DROP TABLE ${table}`);
    await create('(1, 11), (3, 31), (4, 41), (5, 51)');
    return original.apply(this, args);
  });
  return table;
}

const NEW_ROWS = [
  { id: 1, n: 11 },
  { id: 3, n: 31 },
  { id: 4, n: 41 },
  { id: 5, n: 51 },
];

test("an UPDATE does not send the old topic's row to the new one", async () => {
  const table = await replacedBefore(Transaction, 'begin');
  expect(await k.execute(`UPDATE ${table} SET n = 7 WHERE id = 2`)).toMatchObject({ updated: 0 });
  expect(await k.rows(`SELECT id, n FROM ${table} ORDER BY id`)).toEqual(NEW_ROWS);
});

test("a query does not stop reading the new topic at the old one's end", async () => {
  const table = await replacedBefore(RowReader.prototype, 'rows');
  expect(await k.rows(`SELECT id, n FROM ${table} ORDER BY id`)).toEqual(NEW_ROWS);
});
