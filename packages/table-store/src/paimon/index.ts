import type { TableFormatCode } from '../catalog/table-format.js';
import { Metadata } from './metadata/metadata.js';
import { PaimonTable } from './stored-table.js';
import { createTable, planCreate } from './write/create-table.js';

export const paimon: TableFormatCode = {
  async open(site, context) {
    const metadata = new Metadata(site);
    const state = await metadata.current();
    return state && new PaimonTable(metadata, state, context);
  },
  create: createTable,
  planCreate,
};
