// Run ids and jobs know a statement by its text, so the kept warehouses need these just as they are.
export const TABLE_FORMATS = ['paimon', 'iceberg'];

export const setUpOf = (format) => `
  CREATE TABLE accounts_${format} (id BIGINT, region STRING, balance DECIMAL(20, 2), seen TIMESTAMP(6),
    tags ARRAY<STRING>, PRIMARY KEY (region, id) NOT ENFORCED)
    PARTITIONED BY (region) WITH ('table-format' = '${format}');
  INSERT INTO accounts_${format} VALUES (1, 'eu', 1.25, NULL, ['a', NULL]), (2, 'eu', 2, NULL, NULL);
  CREATE TABLE totals_${format} (shop STRING PRIMARY KEY NOT ENFORCED, sales BIGINT, total DECIMAL(18, 2),
    largest DECIMAL(8, 2), mean DECIMAL(8, 2)) WITH ('table-format' = '${format}')`;

export const loadOf = (format) => `
  MERGE INTO accounts_${format} t USING (VALUES (1, 10), (2, 0), (9007199254740993, 7)) s(id, amount) ON t.id = s.id
  WHEN MATCHED AND s.amount = 0 THEN DELETE
  WHEN MATCHED THEN UPDATE SET balance = t.balance + s.amount
  WHEN NOT MATCHED THEN INSERT VALUES (s.id, 'türkiye', s.amount, TIMESTAMP '2024-02-29 01:02:03.456789', [])`;

export const jobOf = (format) => `
  SET 'execution.checkpointing.interval' = '1 ms'; SET 'execution.stop-when-idle' = 'true';
  INSERT INTO totals_${format} SELECT shop, count(*), sum(amount), max(amount), avg(amount) FROM sales GROUP BY shop`;
