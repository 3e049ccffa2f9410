// node mysql-merge.js URL FILE: the MERGE of bench/cases/mysql.js, as one would write it by hand.
import { createReadStream } from 'node:fs';
import { createConnection } from 'mysql2/promise';

const [uri, file] = process.argv.slice(2);
const client = await createConnection({ uri, infileStreamFactory: () => createReadStream(file) });
for (const sql of [
  "SET sql_mode = 'STRICT_ALL_TABLES'",
  'CREATE TEMPORARY TABLE changes (id bigint, name varchar(40), amount decimal(12, 2), closed boolean)',
  'BEGIN',
  `LOAD DATA LOCAL INFILE 'changes.csv' INTO TABLE changes FIELDS TERMINATED BY ',' IGNORE 1 LINES
   (id, name, amount, @closed) SET closed = @closed = 'true'`,
  'UPDATE changes s JOIN customers t USING (id) SET t.name = s.name, t.balance = t.balance + s.amount WHERE NOT s.closed',
  'INSERT INTO customers SELECT id, s.name, s.amount FROM changes s LEFT JOIN customers t USING (id) WHERE t.id IS NULL AND NOT s.closed',
  'DELETE t FROM changes s JOIN customers t USING (id) WHERE s.closed',
  'COMMIT',
]) {
  await client.query(sql);
}
await client.end();
