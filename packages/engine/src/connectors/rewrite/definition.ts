import { displayName, MillraceError, type ColumnDefinition, type TableDefinition } from '@millrace/core';

/** Keeps what describes the values, and drops what described the column's part in its old table. */
export function storedColumn(column: ColumnDefinition, primaryKey: readonly string[] = []): ColumnDefinition {
  const { name, type, comment, native, mayExceedType, defaultValue } = column;
  return {
    name,
    type,
    ...((column.notNull || primaryKey.includes(name)) && { notNull: true }),
    ...(defaultValue !== undefined && { defaultValue, hasDefault: true }),
    ...(comment !== undefined && { comment }),
    ...(native && { native }),
    ...(mayExceedType && { mayExceedType }),
  };
}

export function refusePartitioning({ partitioning: [field] }: TableDefinition, connector: string): void {
  if (!field) return;
  throw new MillraceError(
    'NOT_SUPPORTED',
    `The ${connector} connector cannot partition a table, here by ${displayName(field.column)}`,
  );
}
