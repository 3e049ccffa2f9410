// Brings the rows of every table in step.
import {
  hasCode,
  mapConcurrently,
  MillraceError,
  sumOfCounts,
  type Receipt,
  type SchemaStructure,
  type TableCreation,
  type WriteCounts,
} from '@millrace/core';
import type { WriteResult } from '../api.js';
import { REJECT_TO } from '../catalog/settings.js';
import type { Attempt } from '../runtime/attempts.js';
import { orRollBack } from '../runtime/cleanups.js';
import { NOTHING_DONE } from '../runtime/results.js';
import { applyTogether } from './apply-together.js';
import { copyFirst } from './build.js';
import { findTableChanges, hasChanges, type TableChanges } from './changes.js';
import { labelIn, lookUp, lookUpAgain, type End } from './ends.js';
import { checkCascades } from './guards.js';
import { countSourceRows, type Mapping } from './mapping.js';
import { about } from './nested.js';
import type { SyncOptions } from './options.js';
import type { SyncPlan } from './plan-sync.js';
import { overtaken, type LastCommit } from './run-id.js';
import { TableWrites } from './table-writes.js';
import type { Troubles } from './troubles.js';

export interface RowSync {
  readonly attempt: Attempt;
  readonly target: End;
  readonly plan: SyncPlan;
  readonly options: SyncOptions;
  readonly troubles: Troubles;
  /** The target's, from before the run. */
  readonly structure: SchemaStructure | undefined;
  /** How many tables can be read at once. */
  readonly width: number;
  /** Hears of each table once its changes are committed. */
  readonly done: (table: string, result: WriteResult, created: boolean) => void;
  /** Under a run id. */
  readonly seal?: Seal;
}

/** Has the last commit of the rows store a receipt. */
export interface Seal {
  readonly receipt: Receipt;
  /** Called just before that commit, once all others are done. It gives the run's counts, or nothing if the commit is to store no receipt. */
  announce(through: End, last: LastCommit): Promise<WriteCounts | undefined>;
}

export async function syncRows(run: RowSync): Promise<void> {
  const { attempt, target, plan, done } = run;
  const report: RowSync['done'] = (name, result, created) => {
    done(name, result, created);
    const rows = result.inserted + result.updated + result.deleted;
    about(attempt, name).progress({ phase: 'commit', table: labelIn(target, name), rows });
  };
  const created = new Set(plan.build.creations.map(({ table }) => table));
  const existing = plan.mappings.filter(({ name }) => !created.has(name));
  await createTables({ ...run, done: report, seal: existing.length > 0 ? undefined : run.seal });
  const sync = attempt.options.dryRun ? preview : target.connector.begin ? together : tableByTable;
  if (existing.length > 0) await sync({ ...run, done: report }, existing);
}

async function createTables({ attempt, target, plan, width, troubles, done, seal }: RowSync): Promise<void> {
  const mappings = new Map(plan.mappings.map((mapping) => [mapping.name, mapping]));
  const sizeOf = (table: string): number => mappings.get(table)!.structure?.estimatedRows ?? 0;
  // The largest come first, so that none of them is left to run alone at the end.
  const creations = plan.build.creations.toSorted((left, right) => sizeOf(right.table) - sizeOf(left.table));
  const create = async (creation: TableCreation, receipt?: Receipt): Promise<void> => {
    const mapping = mappings.get(creation.table)!;
    const own = about(attempt, mapping.name);
    const result = attempt.options.dryRun
      ? { ...NOTHING_DONE, inserted: Number(await countSourceRows(own, mapping)) }
      : await troubles
          .watch(mapping, () => copyFirst(own, target, mapping, creation, receipt))
          .catch((error: unknown) => unlessRivalCreated(error, target, mapping));
    done(mapping.name, result, !mapping.replacesBlank || result.inserted > 0);
  };
  const last = seal && creations.pop();
  await mapConcurrently(creations, width, (creation) => create(creation));
  if (!last) return;
  const tables = [{ name: last.table, result: NOTHING_DONE, created: true }];
  const own = { lastTable: last.table, awaitsCounts: true };
  await create(last, (await seal.announce(target, { tables, own })) && seal.receipt);
}

async function unlessRivalCreated(error: unknown, target: End, { name }: Mapping): Promise<never> {
  if (!hasCode(error, 'ALREADY_EXISTS') || !(await lookUp(target, name))) throw error;
  throw new MillraceError('WRITE_CONFLICT', error.message, { cause: error, retryable: true });
}

async function changesOf(
  { attempt, options, structure }: RowSync,
  target: End,
  mapping: Mapping,
): Promise<TableChanges> {
  return findTableChanges(
    about(attempt, mapping.name),
    mapping,
    await lookUpAgain(target, mapping.name),
    options,
    structure,
  );
}

/** Every table's guards have passed before the first is written. */
async function changesOfAll(
  run: RowSync,
  target: End,
  mappings: readonly Mapping[],
): Promise<TableChanges[]> {
  // With two under way, one end can work while the other does.
  const all = await mapConcurrently(mappings, Math.max(2, run.width), (mapping) =>
    changesOf(run, target, mapping),
  );
  await checkCascades(run.attempt, target, run.structure, all);
  return all;
}

async function together(run: RowSync, mappings: readonly Mapping[]): Promise<void> {
  const { attempt, target, troubles, structure, seal } = run;
  const receipt = seal?.receipt;
  const { schema, connector, context } = target;
  const reserves = mappings.map(({ name }) => ({ schema, table: name }));
  const transaction = await connector.begin!({ subject: { schema }, reserves, receipt }, context);
  await orRollBack(transaction, async () => {
    const inside = { ...target, connector: transaction.catalog, isInTransaction: true };
    const all = await changesOfAll(run, inside, mappings);
    const findAgain = ({ mapping }: TableChanges): Promise<TableChanges> => changesOf(run, inside, mapping);
    const written = await applyTogether(
      { attempt, transaction, target: inside, structure, troubles, findAgain },
      all,
    );
    const results = all.map((table) => resultOf(attempt, table, written.get(table.name)));
    const tables = all.map(({ name }, index) => ({ name, result: results[index]!, created: false }));
    const counts = (await seal?.announce(inside, { tables })) ?? sumOfCounts(results);
    if ((await transaction.commit({ counts, receipt })).status !== 'applied') throw overtaken();
    for (const [index, { name }] of all.entries()) run.done(name, results[index]!, false);
  });
}

async function tableByTable(run: RowSync, mappings: readonly Mapping[]): Promise<void> {
  const { attempt, target, troubles, seal } = run;
  const apply = async (table: TableChanges, receipt?: Receipt): Promise<void> => {
    const write = (): Promise<WriteResult | undefined> =>
      new TableWrites(about(attempt, table.name), target, table).all({ receipt });
    run.done(
      table.name,
      resultOf(attempt, table, hasChanges(table) ? await troubles.watch(table.mapping, write) : undefined),
      false,
    );
  };
  const all = await changesOfAll(run, target, mappings);
  const last = seal && all.findLast(hasChanges);
  await mapConcurrently(
    all.filter((table) => table !== last),
    run.width,
    (table) => apply(table),
  );
  if (!last) return;
  const tables = [{ name: last.name, result: resultOf(attempt, last), created: false }];
  const own = { lastTable: last.name, awaitsCounts: last.pair.key.length > 0 };
  await apply(last, (await seal.announce(target, { tables, own })) && seal.receipt);
}

/** The upsert is tried without writing, which finds the values that do not fit. */
async function preview(run: RowSync, mappings: readonly Mapping[]): Promise<void> {
  const { attempt, target } = run;
  for (const table of await changesOfAll(run, target, mappings)) {
    const { pair, mapping } = table;
    const lacksColumns = !mapping.columns.every(({ name }) =>
      pair.target.table.columns.some((column) => column.name === name),
    );
    if (lacksColumns)
      attempt.warn(
        `The dry run's counts for ${pair.target.label} leave out the rows that only fill its new columns`,
      );
    const isAltered = lacksColumns || run.plan.build.before.some(({ sql }) => sql.length > 0);
    const written = isAltered
      ? undefined
      : await run.troubles.watch(mapping, () =>
          new TableWrites(about(attempt, table.name), target, table).upsert(),
        );
    run.done(table.name, resultOf(attempt, table, written), false);
  }
}

/** The counts are the difference's, since a write may delete a row to insert it again, or find that a cascade came first. */
export function resultOf(
  { settings }: Attempt,
  { difference, marked, isPartial, pair }: TableChanges,
  written?: WriteResult,
): WriteResult {
  const rejected = written?.rejected ?? 0;
  const trustsWrite = written && pair.key.length > 0 && (isPartial || rejected > 0);
  return {
    inserted: trustsWrite ? written.inserted : Math.max(0, difference.missing - rejected),
    updated: trustsWrite ? written.updated : difference.different,
    deleted: marked?.count ?? difference.extra,
    alreadyApplied: false,
    ...(settings.get(REJECT_TO) !== undefined && { rejected }),
  };
}
