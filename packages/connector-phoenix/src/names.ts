import { displayName, MillraceError, type TableName } from '@millrace/core';

/** What we call the schema of the tables that have none. Phoenix reserves the name. */
export const NO_SCHEMA = 'DEFAULT';

export function quote(name: string): string {
  if (!name.includes('"')) return `"${name}"`;
  throw new MillraceError('NOT_SUPPORTED', `Phoenix cannot have a quote in the name ${displayName(name)}`);
}

export function qualified({ schema, table }: TableName): string {
  return schema === NO_SCHEMA ? quote(table) : `${quote(schema)}.${quote(table)}`;
}
