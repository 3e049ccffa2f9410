import { OptionReader, type ConnectorFactory } from '@millrace/core';
import { readEndpoint, readSqlOptions, sqlConnector } from '@millrace/jdbc-base';
import { igniteDialect } from './dialect.js';

/** An Apache Ignite 2 cluster as a catalog, through the thin-client port of one node. */
export const ignite: ConnectorFactory = (options) => {
  const reader = new OptionReader(options, 'the ignite connector');
  const endpoint = readEndpoint(reader, {
    connector: 'ignite',
    schemes: ['ignite', 'ignites'],
    defaultPort: 10800,
  });
  const common = readSqlOptions(reader);
  reader.rejectUnknown();
  return sqlConnector(igniteDialect(endpoint), common);
};

export default ignite;
