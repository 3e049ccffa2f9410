import type { Dialect } from '@millrace/jdbc-base';
import { metadata, type MysqlTable } from './catalog/metadata.js';
import { passthrough } from './catalog/passthrough.js';
import { ddl } from './ddl.js';
import { connect } from './driver/connect.js';
import type { MysqlConnection } from './driver/connection.js';
import { translateError } from './driver/errors.js';
import { liveness } from './driver/liveness.js';
import type { Server } from './driver/server.js';
import { flinkConnection } from './flink.js';
import { joining } from './joining.js';
import { hashing } from './hashing.js';
import { changeLog } from './log/change-log.js';
import { merging } from './merging.js';
import { screening } from './screening.js';
import { snapshots } from './snapshots.js';
import { quoteName } from './sql.js';
import { staging } from './staging.js';
import { builderOf } from './structure/builder.js';
import { readSchema } from './structure/read.js';
import { suspend } from './structure/suspend.js';
import { transactions } from './transactions.js';
import { columnFor, columnsFor } from './types/column-for.js';
import { TIMESTAMP_RANGE } from './types/times.js';

const WITHOUT_ZERO_DATES = {
  ...joining,
  declines: () => "the server would not heed the option 'zero-dates'",
};

export function mysqlDialect(server: Server): Dialect<MysqlConnection, MysqlTable> {
  const { reading } = server;
  const { zeroDates } = reading;
  return {
    name: 'mysql',
    warnings: server.warnings,
    driver: {
      connect: () => connect(server),
      translateError,
      prepare: (connection, timeouts) => connection.prepare(timeouts),
      liveness,
    },
    metadata: metadata(server.database, reading),
    columnFor: (column, inKey) => columnFor(column, inKey, { zeroDates }),
    columnsFor: (columns, key) => columnsFor(columns, [key], { zeroDates }),
    instants: TIMESTAMP_RANGE,
    flink: (table) => flinkConnection(server, table),
    syntax: { quote: quoteName },
    scanning: {
      begin: async (connection) => void (await connection.send('START TRANSACTION')),
      estimateRows: async (_connection, table) => table.rows ?? Infinity,
    },
    snapshots,
    changeLog: (site) => changeLog(server, site),
    hashing: hashing(zeroDates),
    transactions,
    merging: zeroDates === 'error' ? merging : { ...merging, joining: WITHOUT_ZERO_DATES },
    staging,
    ddl,
    structures: {
      read: (connection, schema) => readSchema(connection, schema, reading),
      builder: (connection, request) => builderOf(connection, request, reading),
      suspend,
    },
    screening,
    passthrough: passthrough(reading),
  };
}
