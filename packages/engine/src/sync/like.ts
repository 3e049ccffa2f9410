import { displayName, type Receipt, type TableDefinition } from '@millrace/core';
import type { WriteResult } from '../api.js';
import type { BoundTable } from '../catalog/bound-table.js';
import type { Located } from '../catalog/lookup.js';
import type { Attempt } from '../runtime/attempts.js';
import { orRollBack } from '../runtime/cleanups.js';
import { writeResultOf } from '../runtime/receipts.js';
import { runSteps } from './build.js';

/**
 * `LIKE … INCLUDING ALL`: a blueprint of one table with no rows. As in PostgreSQL, it has no foreign keys. Undefined where
 * only the definition can be made.
 */
export async function createLike(
  attempt: Attempt,
  like: BoundTable,
  target: Located,
  definition: TableDefinition,
  receipt: Receipt | undefined,
): Promise<WriteResult | undefined> {
  const { connector, context, name, label } = target;
  const schema = await like.connector?.structures?.read(like.name.schema, like.context);
  const structure = schema?.tables.find((table) => table.name === like.name.table);
  if (!schema || !structure || attempt.options.dryRun) return undefined;
  const { columns, indexes, checks } = structure;
  const isPlain = definition.partitioning.length + Object.keys(definition.properties).length === 0;
  if (!connector.structures?.plan || target.isInTransaction || definition.replace || !isPlain) {
    const why = connector.structures?.plan
      ? 'except under a plain CREATE TABLE outside a transaction'
      : `in the ${connector.name} connector`;
    if (columns.length + indexes.length + checks.length > 0)
      attempt.warn(
        `${label} gets no defaults, indexes or checks from ${like.label}, since those cannot be made ${why}`,
      );
    return undefined;
  }

  const isCopied = (column: string): boolean => definition.columns.some((each) => each.name === column);
  // Its counters are new, and start from their beginning.
  const fresh = columns
    .filter((column) => isCopied(column.name))
    .map((column) => ({ ...column, identity: column.identity && { ...column.identity, next: undefined } }));
  const table = {
    name: name.table,
    definition: { ...definition, comment: definition.comment ?? like.table.comment },
    structure: {
      ...structure,
      name: name.table,
      columns: fresh,
      indexes: indexes.filter((index) => index.columns.every(isCopied)),
      foreignKeys: [],
    },
    isVerbatim: like.table.columns.every((column) => isCopied(column.name)),
  };
  const source = { system: schema.system, native: schema.native, schema: like.name.schema };
  const blueprint = {
    schema: name.schema,
    source,
    tables: [table],
    dropsColumns: false,
    narrowsTypes: false,
  };
  const {
    before,
    creations,
    after,
    leftOut,
    warnings = [],
  } = await connector.structures.plan(blueprint, context);
  // A rival has made it meanwhile, which the plain way reports.
  if (!creations[0]) return undefined;
  if (leftOut.length > 0)
    attempt.warn([`Not carried over to ${displayName(name.table)}:`, ...leftOut].join('\n- '));
  for (const warning of warnings) attempt.warn(warning);

  await runSteps(before, context);
  const { number, contended } = attempt;
  const transaction = await (await creations[0].plan(context)).begin({ number, contended, receipt });
  const outcome = await orRollBack(transaction, () => transaction.commit({ accepted: [], receipt }));
  await runSteps(after, context);
  return writeResultOf(outcome, receipt);
}
