import { OptionReader, parsers, type ConnectorFactory } from '@millrace/core';
import { readSqlOptions, sqlConnector } from '@millrace/jdbc-base';
import { oracleDialect } from './dialect.js';
import { readServer } from './driver/server.js';

/** An Oracle database as a catalog, whose schemas are its users. */
export const oracle: ConnectorFactory = (options) => {
  const reader = new OptionReader(options, 'the oracle connector');
  const server = readServer(reader);
  const locking = reader.optional('locking', parsers.choice('table', 'rows')) ?? 'table';
  const common = readSqlOptions(reader);
  reader.rejectUnknown();
  return sqlConnector(oracleDialect(server, locking), common);
};

export default oracle;
