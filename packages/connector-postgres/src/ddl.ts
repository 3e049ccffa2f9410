import type { DdlSyntax } from '@millrace/jdbc-base';
import { quoteName, quoteTable } from './sql.js';

export const ddl: Partial<DdlSyntax> = {
  renameTable: (from, to) => [
    ...(from.schema === to.schema
      ? []
      : [`ALTER TABLE ${quoteTable(from)} SET SCHEMA ${quoteName(to.schema)}`]),
    ...(from.table === to.table
      ? []
      : [`ALTER TABLE ${quoteTable({ ...from, schema: to.schema })} RENAME TO ${quoteName(to.table)}`]),
  ],
  comment: (table, column, text) =>
    // COMMENT takes a bare constant.
    `COMMENT ON ${column ? `COLUMN ${table}.${column}` : `TABLE ${table}`} IS ${text.replace(/::text$/, '')}`,
  grantLedger: (schema, tables, role) => [
    `GRANT USAGE ON SCHEMA ${schema} TO ${role}`,
    ...Object.entries(tables).map(([table, privileges]) => `GRANT ${privileges} ON ${table} TO ${role}`),
  ],
};
