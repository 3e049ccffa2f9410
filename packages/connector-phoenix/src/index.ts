import { OptionReader, type ConnectorFactory } from '@millrace/core';
import { readEndpoint, readSqlOptions, sqlConnector } from '@millrace/jdbc-base';
import { phoenixDialect } from './dialect.js';

/** Apache Phoenix as a catalog, through its Query Server. */
export const phoenix: ConnectorFactory = (options) => {
  const reader = new OptionReader(options, 'the phoenix connector');
  const endpoint = readEndpoint(reader, {
    connector: 'phoenix',
    schemes: ['http', 'https'],
    defaultPort: 8765,
  });
  const common = readSqlOptions(reader);
  reader.rejectUnknown();
  return sqlConnector(phoenixDialect(endpoint), common);
};

export default phoenix;
