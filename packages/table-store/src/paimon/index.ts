import type { TableFormatCode } from '../table/table-format.js';
import { createTable, planCreate } from './ddl/create-table.js';
import { Metadata } from './metadata/metadata.js';
import { storedTable } from './stored-table.js';

export const paimon: TableFormatCode = {
  async open(site, context) {
    const metadata = new Metadata(site);
    const state = await metadata.current();
    return state && storedTable(metadata, state, context);
  },
  create: createTable,
  planCreate,
};
