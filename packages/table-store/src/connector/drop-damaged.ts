import {
  displayName,
  displayValue,
  hasCode,
  ignoring,
  MillraceError,
  types,
  type Procedure,
  type StatementContext,
  type TableName,
} from '@millrace/core';
import type { WarehouseReceipts } from '../warehouse/warehouse-receipts.js';
import { labelOf, type Warehouse } from '../warehouse/warehouse.js';
import { dropTable, entryOf } from './drop-and-rename.js';

const NAME = 'drop_damaged_table';
/** What a table's own metadata can cause. A fault of the store or the network is no reason to drop it. */
const DAMAGE = ['CORRUPT_DATA', 'NOT_SUPPORTED', 'INVALID_CONFIG', 'COLUMN_NOT_FOUND'] as const;

/** DROP TABLE opens its table first, to keep its run ids. This gives them up. */
export function dropDamagedTable(warehouse: Warehouse, receipts: WarehouseReceipts): Procedure {
  return {
    name: NAME,
    description: 'Drops a table whose metadata cannot be read, and forgets its run ids',
    parameters: [{ name: 'table', type: types.string }],
    async call({ table }, context) {
      if (typeof table !== 'string')
        throw new MillraceError('INVALID_VALUE', `The argument table of ${NAME} cannot be NULL`);
      const name = warehouse.parseName(table);
      const entry = await entryOf(warehouse, name, context);
      const label = labelOf(name, context);
      const readable = await warehouse
        .openEntry(entry, context)
        .then((open) => open?.stored.table())
        .catch(ignoring(...DAMAGE));
      if (readable)
        throw new MillraceError('INVALID_STATEMENT', `${label} can be opened, so drop it with DROP TABLE`);
      await dropTable(warehouse, receipts, name, context);
      context.warn(
        `${label} was dropped. A statement that it had applied under a run id may be applied again`,
      );
      return undefined;
    },
  };
}

/** Names the way out in the error of a table that cannot be opened. */
export function withAdviceIfDamaged(error: unknown, name: TableName, { catalog }: StatementContext): unknown {
  if (!(hasCode(error, 'CORRUPT_DATA') && catalog)) return error;
  const call = `CALL ${displayName(catalog)}.sys.${NAME}(${displayValue(displayName(name.schema, name.table))})`;
  return new MillraceError(
    error.code,
    `${error.message}. If the table cannot be restored, ${call} drops it`,
    {
      cause: error.cause,
    },
  );
}
