import { displayName, type TableName } from '@millrace/core';
import type { Metadata, SqlColumn, SqlTable, TextRow } from '@millrace/jdbc-base';
import type { MysqlConnection } from '../driver/connection.js';
import { canBeName, quoteName, quoteText } from '../sql.js';
import { SYSTEM } from '../types/column-for.js';
import { declared } from '../types/declared.js';
import type { Reading } from '../types/reading.js';
import { json } from '../types/strings.js';
import { dictionaryOf } from './dictionary.js';

/** A staged row has each value twice, and InnoDB has no room for many more than twice as many columns. */
const MOST_WITNESSES = 90;
/** Stand in for the key of a table that has none, in a message. */
const NAMING_COLUMNS = 3;

export interface MysqlTable extends SqlTable {
  /** By the server's statistics. */
  readonly rows?: number;
  /** The columns of the primary key, or else of the NOT NULL UNIQUE index that the server uses in its place. */
  readonly rowKey?: readonly string[];
}

export function metadata(
  database: string | undefined,
  reading: Reading,
): Metadata<MysqlConnection, MysqlTable> {
  return {
    // Only its connections know the database of the application's pool.
    defaultSchema: async (connection) => database ?? connection.database,
    async listSchemas(connection) {
      const { rows } = await connection.send(
        'SELECT schema_name FROM information_schema.schemata ORDER BY 1',
      );
      return rows.map(([name]) => name!);
    },
    async listTables(connection, schema) {
      if (!canBeName(schema)) return [];
      const { rows } = await connection.send(
        `SELECT table_schema, table_name FROM information_schema.tables WHERE table_schema = ${quoteText(schema)} ORDER BY 2`,
      );
      return rows.flatMap(([found, table]) => (found === schema ? [table!] : []));
    },
    describe: (connection, name) => describe(connection, name, reading),
    isCurrent: async (connection, { name, signature }) =>
      JSON.stringify(await describeColumns(connection, name)) === signature,
    async refersToItself(connection, { name }) {
      const parents = await dictionaryOf(connection, name)(
        'key_column_usage',
        'referenced_table_schema, referenced_table_name',
      );
      return parents.some(([schema, table]) => schema === name.schema && table === name.table);
    },
    async referrers(connection, name) {
      const rows = await dictionaryOf(connection, name)(
        'referential_constraints',
        'constraint_schema, table_name, delete_rule',
        "AND delete_rule IN ('CASCADE', 'SET NULL') ORDER BY 3, 4",
        'unique_constraint_schema',
        'referenced_table_name',
      );
      return rows.map(([schema, table, rule]) => ({
        child: { schema: schema!, table: table! },
        onDelete: rule!,
      }));
    },
  };
}

function describeColumns(connection: MysqlConnection, name: TableName): Promise<TextRow[]> {
  return dictionaryOf(connection, name)(
    'columns',
    'column_name, CONVERT(column_type USING utf8mb4), collation_name, is_nullable, CONVERT(column_default USING utf8mb4), extra, ' +
      "CONVERT(column_comment USING utf8mb4), column_key = 'PRI'",
    'ORDER BY ordinal_position',
  );
}

export async function describe(
  connection: MysqlConnection,
  name: TableName,
  reading: Reading,
): Promise<MysqlTable | undefined> {
  if (!canBeName(name.schema) || !canBeName(name.table)) return undefined;
  const ask = dictionaryOf(connection, name);
  const [found] = await ask(
    'tables t',
    'engine, (SELECT transactions FROM information_schema.engines e WHERE e.engine = t.engine), table_rows, table_comment, VERSION()',
  );
  if (!found) return undefined;
  const [engine, transactions, rows, comment, version] = found;
  const columns = await describeColumns(connection, name);
  // It was dropped or renamed just now.
  if (columns.length === 0) return undefined;
  const key = await ask('statistics', 'column_name', "AND index_name = 'PRIMARY' ORDER BY seq_in_index");
  const triggers = await ask('triggers', '1', '', 'event_object_schema', 'event_object_table');
  const mariadb = version!.includes('MariaDB');
  // There, JSON is a LONGTEXT with this check.
  const checks =
    mariadb && columns.some(([, type]) => type === 'longtext')
      ? (await ask('check_constraints', 'check_clause', '', 'constraint_schema')).flat()
      : [];

  const primaryKey = key.map(([column]) => column!);
  const rowKey = key.length > 0 ? primaryKey : columns.filter(isInRowKey).map(([column]) => column!);
  const row = rowNaming(columns, rowKey);
  const columnOf = (facts: TextRow): SqlColumn => {
    const [column, type, collation, nullable, fallback, extra, remark] = facts;
    const spelled = collation ? `${type} COLLATE ${collation}` : type!;
    const whereabouts = {
      column: `column ${displayName(column!)} of ${displayName(name.schema, name.table)}`,
      row,
    };
    const isJson = checks.includes(`json_valid(${quoteName(column!)})`);
    // A NULL could not stand for its row.
    const zeroDates = reading.zeroDates === 'null' && isInRowKey(facts) ? 'error' : reading.zeroDates;
    const givesNulls = zeroDates === 'null' && /^(date|timestamp)/.test(type!);
    const [notNull, counts] = [nullable === 'NO' && !givesNulls, isAutoIncrement(facts)];
    const typed = isJson ? json(spelled) : declared(spelled, { ...reading, zeroDates, whereabouts });
    return {
      name: column!,
      ...typed,
      ...(columns.length > MOST_WITNESSES && { sql: { ...typed.sql, hasNoWitness: true } }),
      native: isJson ? undefined : { system: SYSTEM, type: spelled },
      notNull: notNull || undefined,
      checksOwnNulls: (notNull && (counts || triggers.length > 0)) || undefined,
      hasDefault:
        counts ||
        /on update/i.test(extra!) ||
        (fallback !== null && !(mariadb && fallback === 'NULL')) ||
        undefined,
      generated: /(VIRTUAL|STORED) GENERATED/.test(extra!) || undefined,
      hidden: /INVISIBLE/.test(extra!) || undefined,
      comment: remark || undefined,
    };
  };
  return {
    name,
    columns: columns.map(columnOf),
    primaryKey,
    rowKey,
    identityColumns: columns.filter(isAutoIncrement).map(([column]) => column!),
    signature: JSON.stringify(columns),
    comment: (engine && comment) || undefined,
    rows: rows ? Number(rows) : undefined,
    unwritable:
      transactions === 'NO'
        ? `its storage engine, ${engine}, cannot roll back. Convert it to InnoDB`
        : undefined,
  };
}

/** Arguments of CONCAT that give `id = 7` for a row. */
function rowNaming(columns: readonly TextRow[], key: readonly string[]): string {
  const naming =
    key.length > 0 ? columns.filter(([name]) => key.includes(name!)) : columns.slice(0, NAMING_COLUMNS);
  const parts = naming.map(([name, type], index) => {
    const value = /^\w*(binary|blob|bit)/.test(type!) ? `HEX(${quoteName(name!)})` : quoteName(name!);
    const label = quoteText(`${index > 0 ? ' and ' : ''}${displayName(name!)} = `);
    return `${label}, IFNULL(LEFT(CONVERT(${value} USING utf8mb4), 100) COLLATE utf8mb4_bin, 'NULL')`;
  });
  return parts.join(', ');
}

function isInRowKey(facts: TextRow): boolean {
  return facts[7] === '1';
}

function isAutoIncrement([, , , , , extra]: TextRow): boolean {
  return /auto_increment/.test(extra!);
}
