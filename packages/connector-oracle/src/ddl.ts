import { MillraceError } from '@millrace/core';
import type { DdlSyntax } from '@millrace/jdbc-base';

function refuseSchema(schema: string): never {
  throw new MillraceError(
    'NOT_SUPPORTED',
    `In Oracle a schema is a user, so an administrator must create or drop ${schema}`,
  );
}

export const ddl: Partial<DdlSyntax> = {
  createSchema: refuseSchema,
  dropSchema: refuseSchema,
  addColumn: (table, declaration) => `ALTER TABLE ${table} ADD (${declaration})`,
  // Restating a column's nullability is an error.
  modifyColumn: (table, { column, from, to }) =>
    [
      ...(from.type === to.type ? [] : [to.type]),
      ...(from.notNull === to.notNull ? [] : [to.notNull ? 'NOT NULL' : 'NULL']),
    ].map((change) => `ALTER TABLE ${table} MODIFY (${column} ${change})`),
  comment: (table, column, text) =>
    `COMMENT ON ${column ? `COLUMN ${table}.${column}` : `TABLE ${table}`} IS ${text}`,
};
