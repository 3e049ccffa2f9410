import {
  MillraceError,
  type Connector,
  type ConnectorFactory,
  type Table,
  type TableDeclaration,
} from '@millrace/core';

/** A connector that has no catalogs, only tables that CREATE TABLE declares. */
export function declaredOnly(
  kind: string,
  tableOf: (declaration: TableDeclaration) => Promise<Table>,
): ConnectorFactory {
  const factory = (): Connector => {
    throw new MillraceError(
      'INVALID_CONFIG',
      `The ${kind} connector cannot be a catalog. Use CREATE TABLE … WITH ('connector' = '${kind}')`,
    );
  };
  const declareTable: ConnectorFactory['declareTable'] = async (declaration) => {
    if (declaration.columns.length === 0) {
      throw new MillraceError('INVALID_STATEMENT', `A ${kind} table needs a list of columns, or LIKE`);
    }
    const table = await tableOf(declaration);
    const connector: Connector = {
      spiVersion: 1,
      name: kind,
      listSchemas: async () => ['default'],
      listTables: async () => [declaration.name],
      getTable: async (name) => (name.table === declaration.name ? table : undefined),
    };
    return { connector, table: { schema: 'default', table: declaration.name } };
  };
  return Object.assign(factory, { declareTable });
}
