import { OptionReader, parsers, type ConnectorFactory } from '@millrace/core';
import { readSqlOptions, sqlConnector } from '@millrace/jdbc-base';
import { mysqlDialect } from './dialect.js';
import { readServer } from './driver/server.js';

/** A MySQL or MariaDB server as a catalog, whose schemas are its databases. */
export const mysql: ConnectorFactory = (options) => {
  const reader = new OptionReader(options, 'the mysql connector');
  const server = readServer(reader);
  const booleans =
    (reader.optional('tinyint1', parsers.choice('boolean', 'integer')) ?? 'boolean') === 'boolean';
  const common = readSqlOptions(reader);
  reader.rejectUnknown();
  return sqlConnector(mysqlDialect(server, booleans), common);
};

export default mysql;
