import { flinkRefusal, type Connector, type StatementContext, type Table } from '@millrace/core';
import { Database, purposeOf } from './connection/database.js';
import { Pool } from './connection/pool.js';
import { ddlOf } from './ddl/ddl.js';
import { lostWithRows, lostWithTable } from './ddl/dependents.js';
import type { LogSite } from './dialect/change-log.js';
import type { Dialect } from './dialect/dialect.js';
import type { Connection } from './dialect/driver.js';
import type { SqlTable } from './dialect/table.js';
import { flinkTable } from './flink.js';
import { historyOf } from './ledger/history.js';
import { ledgerOf, type SqlLedger } from './ledger/ledger.js';
import { borrowTransaction } from './lending/borrowed-transaction.js';
import { LentPool } from './lending/lent-pool.js';
import type { Loans } from './lending/loans.js';
import { NON_TRANSACTIONAL, type SqlOptions } from './options.js';
import { proceduresOf } from './procedures.js';
import { aggregateSql } from './read/aggregates.js';
import { checksumsOf } from './read/checksums.js';
import { splitScan } from './read/scan.js';
import { selectSql } from './read/select.js';
import { liveSource, scanOf } from './read/source.js';
import { takeSnapshot } from './snapshot/snapshot.js';
import { Filters } from './sql/filters.js';
import { structuresOf } from './structure/structures.js';
import { beginAcrossTables } from './write/catalog-transaction.js';
import { descriptionOf, joinable } from './write/join/tables.js';
import { MERGE_LOCK } from './write/locks.js';
import { Merge } from './write/merge.js';
import { plainColumn, tableWriter, writeSite } from './write/writer.js';

/** Makes a catalog of a dialect. It does no I/O until a statement needs it. */
export function sqlConnector<C extends Connection, T extends SqlTable>(
  typed: Dialect<C, T>,
  options: SqlOptions,
  loans?: Loans<C>,
): Connector {
  // The base only ever hands a dialect the connections and tables that the dialect itself made.
  const own = typed as unknown as Dialect;
  const lent = loans?.pool && new LentPool(loans.pool, loans.lending);
  const dialect = lent ? onLentPool(own, lent) : own;
  const { transactions } = dialect;
  const pool = lent ?? new Pool(dialect.driver, options.poolSize);
  const database = new Database(dialect, options, pool);
  const ledger = ledgerOf(database);
  const catalogOn = (nested: Database): Connector => catalogOf(nested, ledgerOf(nested));
  return {
    ...catalogOf(database, ledger),
    begin:
      transactions?.join &&
      ((request, context) =>
        beginAcrossTables(writeSite(database, ledger, request.subject, context), request, catalogOn)),
    borrow:
      transactions?.join &&
      loans &&
      ((connection, context) => borrowTransaction(database, loans.lending, connection, context, catalogOn)),
    snapshot: dialect.snapshots && ((tables, context) => takeSnapshot(database, tables, context, catalogOn)),
    changeLog: dialect.changeLog?.(logSiteOf(database, catalogOn)),
    jobs: transactions?.join && ledger.positions.ofSchemas(),
    settings: [transactions ? MERGE_LOCK : NON_TRANSACTIONAL],
    close: () => pool.close(),
  };
}

/** The dialect's own address is not the pool's, so nothing may use it. */
function onLentPool(dialect: Dialect, pool: LentPool): Dialect {
  return {
    ...dialect,
    driver: { ...dialect.driver, connect: () => pool.connect() },
    flink() {
      throw flinkRefusal("use the application's pool. Give the catalog a url");
    },
  };
}

/** What is the same inside a transaction and outside. */
function catalogOf(database: Database, ledger: SqlLedger): Connector {
  const { dialect } = database;
  const { metadata } = dialect;
  const ask = askerOf(database);
  return {
    spiVersion: 1,
    name: dialect.name,
    identifierCase: dialect.identifierCase,
    defaultSchema: async (context) =>
      database.knownDefaultSchema ??
      database.use(purposeOf('use the catalog', context), (session) => database.defaultSchema(session)),
    listSchemas: (context) => ask(context, (connection) => metadata.listSchemas(connection)),
    listTables: (schema, context) => ask(context, (connection) => metadata.listTables(connection, schema)),
    async getTable(name, context) {
      const table = await ask(context, (connection) => metadata.describe(connection, name));
      return table && tableOf(database, ledger, table);
    },
    getType:
      metadata.describeType &&
      ((name, context) => ask(context, (connection) => metadata.describeType!(connection, name))),
    ddl: dialect.ddl && ddlOf(database, ledger),
    structures: dialect.structures && structuresOf(database, ledger),
    procedures: proceduresOf(database, ledger),
    history: dialect.transactions && historyOf(ledger),
    receipts: dialect.transactions && {
      async find(key, _subject, context) {
        const stored = await ledger.runs.find(key, context);
        return stored && { fingerprint: stored.fingerprint, counts: stored.counts };
      },
    },
  };
}

function logSiteOf(
  database: Database,
  catalogOn: (database: Database) => Connector,
): LogSite<Connection, SqlTable> {
  return {
    ask: askerOf(database),
    snapshot: (snapshots, tables, context) => takeSnapshot(database, tables, context, catalogOn, snapshots),
  };
}

/** The dialects whose `warnings` have been given. */
const warned = new WeakSet<Dialect>();

function askerOf(database: Database) {
  const { dialect } = database;
  return <R>(context: StatementContext, question: (connection: Connection) => Promise<R>): Promise<R> => {
    if (!warned.has(dialect)) for (const warning of dialect.warnings ?? []) context.warn(warning);
    warned.add(dialect);
    return database.use(purposeOf('use the catalog', context), (session) => session.run(question));
  };
}

function tableOf(database: Database, ledger: SqlLedger, table: SqlTable): Table {
  const { metadata } = database.dialect;
  const ask = askerOf(database);
  const filters = new Filters(database.sql, table);
  const source = liveSource(database, table);
  return joinable(table, {
    columns: table.columns.map(plainColumn),
    primaryKey: table.primaryKey?.length ? table.primaryKey : undefined,
    comment: table.comment,
    storesNoRows: table.storesNoRows,
    identityColumns: table.identityColumns,
    counters: metadata.counter && {
      columns: table.counterColumns ?? [],
      read: (column, context) => ask(context, (connection) => metadata.counter!(connection, table, column)),
    },
    withoutChildren:
      metadata.withoutChildren && (() => tableOf(database, ledger, metadata.withoutChildren!(table))),
    gradeFilter: (filter) => filters.grade(filter),
    canAggregate(request) {
      // A wrapper with a scan of its own, as a snapshot's table is, may know nothing of aggregates.
      return descriptionOf(this) === table && aggregateSql(database, table, request) !== undefined;
    },
    explainScan: async (request) => [selectSql(database, table, request)],
    async scan(request, context) {
      const merge = Merge.current(context, database);
      if (merge && request.within) return merge.scanSource(table, request);
      return (await splitScan(database, table, request, context)) ?? scanOf(source, request, [], context);
    },
    checksums: checksumsOf(source),
    hidesRows:
      metadata.hidesRows &&
      ((context) => ask(context, (connection) => metadata.hidesRows!(connection, table))),
    lostWith: (what, context) =>
      ask(context, (connection) =>
        (what === 'rows' ? lostWithRows : lostWithTable)(metadata, connection, table),
      ),
    flink: (use) => flinkTable(database.dialect, table, use),
    writer: tableWriter(database, ledger, table),
  });
}
