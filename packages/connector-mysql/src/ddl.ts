import { MillraceError } from '@millrace/core';
import type { ColumnChange, DdlSyntax } from '@millrace/jdbc-base';
import { quoteTable, quoteText } from './sql.js';

export const ddl: Partial<DdlSyntax> = {
  createSchema: (schema) => `CREATE DATABASE ${schema} CHARACTER SET utf8mb4`,
  dropSchema: (schema) => `DROP DATABASE ${schema}`,
  createTable: (table, elements) => `CREATE TABLE ${table} (${elements.join(', ')}) ENGINE = InnoDB`,
  renameTable: (from, to) => `RENAME TABLE ${quoteTable(from)} TO ${quoteTable(to)}`,
  modifyColumn,
  // A column's comment is part of its declaration. A table's takes no parentheses, as a TEXT's constant has.
  comment: (table, column, text) =>
    column ? [] : `ALTER TABLE ${table} COMMENT = ${text.replace(/^\((.*)\)$/s, '$1')}`,
};

/** MODIFY drops whatever it does not state again. */
function modifyColumn(table: string, { column, current, to }: ColumnChange): string {
  if (current.hasDefault || current.generated || current.hidden) {
    throw new MillraceError(
      'NOT_SUPPORTED',
      `Altering ${column} would lose its default or another attribute. Use the server's own ALTER TABLE`,
    );
  }
  const comment = current.comment ? ` COMMENT ${quoteText(current.comment)}` : '';
  return `ALTER TABLE ${table} MODIFY ${column} ${to.type} ${to.notNull ? 'NOT NULL' : 'NULL'}${comment}`;
}
