// Tables of several shapes, each with a file of changes. Every value is SQL on a row's number.

/** For each kind of key, its columns as `[name, type, value]`. */
export const KEYS = {
  integer: [['id', 'bigint', (i) => i]],
  uuid: [['id', 'uuid', (i) => `md5(${i}::text)::uuid`]],
  text: [['id', 'text', (i) => `left(md5(${i}::text), 16) || '@example.com'`]],
  composite: [
    ['tenant', 'integer', (i) => `${i} % 100`],
    ['id', 'bigint', (i) => `${i} / 100`],
  ],
};

const VALUES = [
  ['balance', 'numeric(12, 2)', (i) => `${i} % 100000 / 100.0`],
  ['seen', 'timestamptz', (i) => `timestamptz '2024-01-01Z' + ${i} * interval '1.003 s'`],
  ['name', 'text', (i) => `'customer ' || ${i}`],
  ['visits', 'integer', (i) => `${i} % 5000`],
  ['born', 'date', (i) => `date '1950-01-01' + (${i} % 20000)::int`],
  ['active', 'boolean', (i) => `${i} % 3 = 0`],
  ['score', 'double precision', (i) => `${i} % 9973 / 8.0`],
];

export class Shape {
  /** `width` counts the key's columns too. */
  constructor(key, width, rows) {
    this.rows = rows;
    this.key = KEYS[key];
    this.values = Array.from({ length: width - this.key.length }, (_, index) => {
      const [name, type, value] = VALUES[index % VALUES.length];
      return [index < VALUES.length ? name : `${name}${index}`, type, (i) => value(`(${i} + ${index})`)];
    });
    this.columns = [...this.key, ...this.values];
    this.definition = this.columns.map(([name, type]) => `${name} ${type}`).join(', ');
  }

  #select(keyNumber, valueNumber) {
    const named = (columns, i) => columns.map(([name, type, value]) => `(${value(i)})::${type} AS ${name}`);
    return `SELECT ${[...named(this.key, keyNumber), ...named(this.values, valueNumber)].join(', ')}`;
  }

  /** The statements that make the table. */
  fill(table) {
    return [
      `CREATE TABLE ${table} (${this.definition}) WITH (autovacuum_enabled = false)`,
      `INSERT INTO ${table} ${this.#select('i', 'i')} FROM generate_series(1::bigint, ${this.rows}) i`,
      `ALTER TABLE ${table} ADD PRIMARY KEY (${this.key.map(([name]) => name)})`,
      `VACUUM ANALYZE ${table}`,
    ];
  }

  /** A query for distinct keys in no order. Of every ten, one is closed, six are updated and three are new. */
  changes(percent) {
    const key = `(1 + i * 7919 % ${this.rows} + CASE WHEN i % 10 < 7 THEN 0 ELSE ${this.rows} END)`;
    const count = Math.ceil((this.rows * percent) / 100);
    return `${this.#select(key, '(i + 7)')}, i % 10 = 0 AS closed FROM generate_series(0::bigint, ${count - 1}) i`;
  }

  merge(table, source) {
    const names = this.columns.map(([name]) => name);
    const on = this.key.map(([name]) => `t.${name} = s.${name}`).join(' AND ');
    const set = this.values.map(([name]) => `${name} = ${name === 'balance' ? 't.balance + ' : ''}s.${name}`);
    return `MERGE INTO ${table} t USING ${source} s ON ${on}
      WHEN MATCHED AND s.closed THEN DELETE
      WHEN MATCHED THEN UPDATE SET ${set.join(', ')}
      WHEN NOT MATCHED THEN INSERT (${names}) VALUES (${names.map((name) => `s.${name}`)})`;
  }
}
