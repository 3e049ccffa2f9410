import type { ConnectorFactory } from '@millrace/core';
import { file, pathCatalog } from './file/connector.js';
import { memory } from './memory/connector.js';
import { declaredOnly } from './single-table.js';

export { recordsTable } from './records/records-table.js';
export { file, memory, pathCatalog };

export const datagen: ConnectorFactory = declaredOnly('datagen', async (declaration) =>
  (await import('./datagen/table.js')).datagenTable(declaration),
);

export const print: ConnectorFactory = declaredOnly('print', async (declaration) =>
  (await import('./print/table.js')).printTable(declaration),
);

/** `filesystem` is Flink's name for `file`. */
export const builtInConnectors: Readonly<Record<string, ConnectorFactory>> = {
  memory,
  file,
  filesystem: file,
  datagen,
  print,
};
