import { MillraceError, OptionReader, parsers } from '@millrace/core';
import type { MetastoreFactory } from '@millrace/table-store';
import { CatalogDatabase } from './database.js';
import { SqlMetastore } from './sql-metastore.js';

/** Iceberg's SQL catalog, in PostgreSQL. */
export const sqlMetastore: MetastoreFactory = ({ options, locations }) => {
  const reader = new OptionReader(options, 'the SQL catalog');
  const uri = reader
    .required('uri', parsers.string)
    .replace(/^jdbc:/, '')
    .replace(/^(postgresql)\+\w+:/, '$1:');
  const catalog = reader.optional('metastore.catalog-name', parsers.string) ?? 'default';
  const timeout = reader.optional('metastore.timeout', parsers.duration) ?? 30_000;
  reader.rejectUnknown();
  if (!/^postgres(ql)?:\/\//.test(uri))
    throw new MillraceError('INVALID_CONFIG', "The SQL catalog's 'uri' must start with postgresql://");
  return new SqlMetastore(new CatalogDatabase(uri, timeout), catalog, locations);
};

export default sqlMetastore;
