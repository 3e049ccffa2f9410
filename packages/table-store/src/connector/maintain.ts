import {
  hasCode,
  messageOf,
  MillraceError,
  throwIfCancelled,
  types,
  type Procedure,
  type StatementContext,
  type TableName,
  type Value,
} from '@millrace/core';
import {
  CLEANING_AGE,
  CLEANING_ENABLED,
  EXPIRY_AGE,
  EXPIRY_ENABLED,
  EXPIRY_MIN_COUNT,
  OPTIMIZING_ENABLED,
  valueOf,
} from '../table/properties.js';
import { labelOf, type OpenTable, type Warehouse } from '../warehouse/warehouse.js';

const COLUMNS = [
  ...['schema', 'table'].map((name) => ({ name, type: types.string })),
  ...['files_compacted', 'snapshots_expired', 'orphans_removed'].map((name) => ({
    name,
    type: types.bigint,
  })),
];

export function maintain(warehouse: Warehouse): Procedure {
  return {
    name: 'maintain',
    description: 'Compacts, expires and cleans every table that is due, as its properties say',
    parameters: [],
    async call(_, context) {
      const rows: Value[][] = [];
      const failures: { readonly name: TableName; readonly error: unknown }[] = [];
      for (const schema of await warehouse.metastore.listSchemas()) {
        for (const table of await warehouse.metastore.listTables(schema)) {
          const name = { schema, table };
          try {
            const open = await warehouse.open(name, context);
            if (open) rows.push([schema, table, ...(await maintainTable(warehouse, open, context))]);
          } catch (error) {
            throwIfCancelled(context.signal);
            if (hasCode(error, 'NOT_SUPPORTED'))
              context.warn(`${labelOf(name, context)} was not maintained: ${error.message}`);
            else failures.push({ name, error });
          }
        }
      }
      if (failures.length === 0) return { columns: COLUMNS, rows };
      const cause = failures[0]!.error;
      const reasons = failures.map(({ name, error }) => `${labelOf(name, context)}: ${messageOf(error)}`);
      throw new MillraceError(
        cause instanceof MillraceError ? cause.code : 'INTERNAL_ERROR',
        `Every table was maintained but for ${reasons.join('; ')}`,
        { cause },
      );
    },
  };
}

/** A step that is turned off gives NULL. */
async function maintainTable(
  warehouse: Warehouse,
  open: OpenTable,
  context: StatementContext,
): Promise<Value[]> {
  const { stored, site } = open;
  const properties = { ...site.defaults, ...stored.properties };
  const age = valueOf(properties, EXPIRY_AGE);
  await warehouse.logStore.publish(open, context);

  if (valueOf(properties, EXPIRY_ENABLED)) await stored.expirePartitions?.();
  const compacted = valueOf(properties, OPTIMIZING_ENABLED)
    ? await stored.compact({ full: false })
    : undefined;
  const expired = valueOf(properties, EXPIRY_ENABLED)
    ? await stored.expireSnapshots({
        retainMin: valueOf(properties, EXPIRY_MIN_COUNT),
        olderThan: age === undefined ? undefined : Date.now() - age,
      })
    : undefined;
  const orphans = valueOf(properties, CLEANING_ENABLED)
    ? await stored.removeOrphanFiles({
        olderThan: Date.now() - valueOf(properties, CLEANING_AGE),
        dryRun: false,
      })
    : undefined;
  return [compacted?.filesRemoved, expired, orphans?.length].map((count) =>
    count === undefined ? null : BigInt(count),
  );
}
