import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { createConnection } from 'mysql2/promise';

const DATABASE = `bench_mysql_${process.pid}`;

/** Distinct keys in no order. Of every ten, one is closed, six are updated and three are new. */
function changesCsv(count, tableRows) {
  const line = (_, i) => {
    const id = 1 + ((i * 7919) % tableRows) + (i % 10 < 7 ? 0 : 1e9);
    return `${id},renamed ${i},${((i % 10_000) / 100).toFixed(2)},${i % 10 === 0}\n`;
  };
  return `id,name,amount,closed\n${Array.from({ length: count }, line).join('')}`;
}

async function fill(client, rows) {
  await client.query(`DROP TABLE IF EXISTS customers;
    CREATE TABLE customers (id bigint PRIMARY KEY, name varchar(40) NOT NULL, balance decimal(12, 2) NOT NULL);
    INSERT INTO customers VALUES (1, 'customer 1', 1)`);
  for (let have = 1; have < rows; have *= 2) {
    await client.query(`INSERT INTO customers SELECT id + ${have}, CONCAT('customer ', id + ${have}), (id + ${have}) % 1000
      FROM customers WHERE id <= ${rows - have}`);
  }
  await client.query('ANALYZE TABLE customers');
}

export default {
  services: ['mariadb'],

  async run({ env, dir, size, compare, millrace }) {
    const [rows, count] = [size(1_000_000), size(500_000)];
    const url = Object.assign(new URL(env.MILLRACE_TEST_MYSQL_URL), { pathname: `/${DATABASE}` }).href;
    const [file, config] = [join(dir, 'changes.csv'), join(dir, 'millrace.yaml')];
    await writeFile(file, changesCsv(count, rows));
    await writeFile(config, JSON.stringify({ catalogs: { my: { connector: 'mysql', url } } }));
    const merge = `MERGE INTO my.${DATABASE}.customers t USING '${file}' s ON t.id = s.id
      WHEN MATCHED AND s.closed THEN DELETE
      WHEN MATCHED THEN UPDATE SET name = s.name, balance = t.balance + s.amount
      WHEN NOT MATCHED THEN INSERT (id, name, balance) VALUES (s.id, s.name, s.amount)`;

    const client = await createConnection({ uri: env.MILLRACE_TEST_MYSQL_URL, multipleStatements: true });
    const checksum = "SELECT count(*), sum(crc32(concat_ws('|', id, name, balance))) FROM customers";
    const side = (name, command) => ({
      name,
      command,
      before: () => fill(client, rows),
      rows: async () => (await client.query(checksum))[0],
    });
    try {
      await client.query(`CREATE DATABASE ${DATABASE} CHARACTER SET utf8mb4; USE ${DATABASE}`);
      await compare({
        title: `${count.toLocaleString('en-US')} mixed changes from a CSV into ${rows.toLocaleString('en-US')} rows`,
        subject: side('Millrace', millrace('sql', merge, '--config', config, '--format', 'csv')),
        peer: side('LOAD DATA, then three joins', [
          process.execPath,
          join(import.meta.dirname, '../peers/mysql-merge.js'),
          url,
          file,
        ]),
        atMost: 1.5,
      });
    } finally {
      await client.query(`DROP DATABASE IF EXISTS ${DATABASE}`);
      await client.end();
    }
  },
};
