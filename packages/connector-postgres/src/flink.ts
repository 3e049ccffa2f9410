import { flinkRefusal, type TableName } from '@millrace/core';
import { jdbcAddress, plainTableName, type FlinkConnection } from '@millrace/jdbc-base';
import type { Server } from './driver/server.js';

const PLAIN_NAME = /^[a-z_][a-z\d_$]*$/;

export function flinkConnection(server: Server, table: TableName): FlinkConnection {
  const { host, port, database, user, sslmode, sslrootcert, options } = server;
  if (host.startsWith('/')) throw flinkRefusal('reach PostgreSQL through a Unix socket');
  if (server.sslcert) throw flinkRefusal('log in to PostgreSQL with a client certificate');
  const parameters = new URLSearchParams({ sslmode });
  if (sslrootcert === 'system') parameters.set('sslfactory', 'org.postgresql.ssl.DefaultJavaSSLFactory');
  else if (sslrootcert) parameters.set('sslrootcert', sslrootcert);
  if (options) parameters.set('options', options);
  return {
    driver: 'org.postgresql:postgresql:42.7.4',
    url: `jdbc:postgresql://${jdbcAddress(host, port)}/${encodeURIComponent(database ?? user ?? '')}?${parameters.toString()}`,
    table: plainTableName(table, PLAIN_NAME),
    user,
    password: server.password(),
    plainName: PLAIN_NAME,
  };
}
