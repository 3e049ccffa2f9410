import { flinkRefusal, type TableName } from '@millrace/core';
import { plainTableName, type FlinkConnection } from '@millrace/jdbc-base';
import type { Server } from './driver/server.js';

const PLAIN_NAME = /^[A-Z][A-Z\d_$]*$/;

export function flinkConnection(server: Server, table: TableName): FlinkConnection {
  const { connectString = '', user, password, externalAuth, walletLocation } = server.attributes();
  if (externalAuth || walletLocation)
    throw flinkRefusal('log in to Oracle with a wallet or as an external user');
  return {
    driver: 'com.oracle.database.jdbc:ojdbc11:23.5.0.24.07',
    url: `jdbc:oracle:thin:@${connectString}`,
    table: plainTableName(table, PLAIN_NAME),
    user,
    password,
    plainName: PLAIN_NAME,
  };
}
