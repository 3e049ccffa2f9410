import { OptionReader, parsers, type ConnectorFactory } from '@millrace/core';
import { readSqlOptions, sqlConnector } from '@millrace/jdbc-base';
import { postgresDialect } from './dialect.js';
import { readServer } from './driver/server.js';

/** A PostgreSQL database as a catalog. What the options leave open, the `PG*` variables decide. */
export const postgres: ConnectorFactory = (options) => {
  const reader = new OptionReader(options, 'the postgres connector');
  const server = readServer(reader, process.env);
  const copy = reader.optional('copy', parsers.boolean) ?? true;
  const common = readSqlOptions(reader);
  reader.rejectUnknown();
  return sqlConnector(postgresDialect(server, copy), common);
};

export default postgres;
