import { createWriteStream } from 'node:fs';
import { pipeline } from 'node:stream/promises';

export const COLUMNS = 'id bigint, name text NOT NULL, balance numeric(12, 2) NOT NULL';

export const merge = (table, source) => `MERGE INTO ${table} t USING ${source} s ON t.id = s.id
  WHEN MATCHED AND s.closed THEN DELETE
  WHEN MATCHED THEN UPDATE SET name = s.name, balance = t.balance + s.amount
  WHEN NOT MATCHED THEN INSERT (id, name, balance) VALUES (s.id, s.name, s.amount)`;

/** Distinct keys in no order. Of every ten, one is closed, six are updated and three are new. */
export function* changesOf(count, tableRows) {
  for (let i = 0; i < count; i++) {
    const id = 1 + ((i * 7919) % tableRows) + (i % 10 < 7 ? 0 : 1e9);
    yield { id, name: `renamed ${i}`, amount: ((i % 10_000) / 100).toFixed(2), closed: i % 10 === 0 };
  }
}

/** The same changes with each new balance worked out, for a peer that cannot add to the old one. */
export function* outcomesOf(count, tableRows) {
  for (const { id, name, amount, closed } of changesOf(count, tableRows))
    yield { id, name, balance: (Number(amount) + (id > 1e9 ? 0 : id % 1000)).toFixed(2), closed };
}

/** Every row of the table, in no order. One in a hundred has another name. */
export function* snapshotOf(tableRows) {
  for (let i = 0; i < tableRows; i++) {
    const id = 1 + ((i * 7919) % tableRows);
    yield { id, name: `${i % 100 === 0 ? 'renamed' : 'customer'} ${id}`, balance: `${id % 1000}.00` };
  }
}

export function writeCsv(file, rows) {
  function* chunks() {
    let text;
    for (const row of rows) {
      text = `${text ?? `${Object.keys(row)}\n`}${Object.values(row)}\n`;
      if (text.length < 2 ** 16) continue;
      yield text;
      text = '';
    }
    yield text;
  }
  return pipeline(chunks, createWriteStream(file));
}
