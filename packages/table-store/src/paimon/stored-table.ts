import {
  AGAIN,
  describePredicate,
  NO_CHANGES,
  types,
  withBackoff,
  type Alteration,
  type Outcome,
  type Receipt,
  type StatementContext,
  type Table,
  type TableVersion,
  type WritePlan,
} from '@millrace/core';
import { RACE_PACING } from '../commit/commit-loop.js';
import { TableTransaction } from '../commit/table-transaction.js';
import { gradeFilter } from '../data/filters.js';
import { alreadyApplied } from '../table/receipt-files.js';
import type { StoredTable } from '../table/table-format.js';
import { alterSchema } from './ddl/alter.js';
import { validateLayout } from './ddl/validate.js';
import { CommitNotes } from './metadata/commit-notes.js';
import type { Metadata, TableState } from './metadata/metadata.js';
import type { Snapshot } from './metadata/snapshots.js';
import { scanWithFallback } from './read/fallback-branch.js';
import { TableReader } from './read/table-reader.js';
import { SchemaLayout, storedOptions } from './schema/layout.js';
import { isFixedOption, OPTIONS, type TableOptions } from './schema/options.js';
import { checkReadable, checkWritable, unwritable } from './schema/support.js';
import { tableStream } from './stream/table-stream.js';
import { systemTable } from './system-tables.js';
import type { TableView } from './table-view.js';
import { planWrite } from './transaction.js';
import { compactFully } from './upkeep/compaction.js';
import { expireSnapshots } from './upkeep/expiry.js';
import { removeOrphanFiles } from './upkeep/orphans.js';
import { expirePartitions, expiresPartitions } from './upkeep/partition-expiry.js';
import { rollbackTo } from './upkeep/rollback.js';
import { createTag, deleteTag } from './upkeep/tagging.js';
import { checkpointsOf } from './write/checkpoints.js';
import { withWrite } from './write/commit.js';
import { ROW_KIND_COLUMN } from './write/keyed-records.js';

export function storedTable(metadata: Metadata, state: TableState, context: StatementContext): StoredTable {
  const { guard, consumers } = metadata;
  let latestView: TableView | undefined;
  // Made on first use, since finding a receipt needs none of it.
  const latest = (): TableView =>
    (latestView ??= { metadata, context, layout: metadata.schemas.adopt(state.schema) });
  const at = async (version: TableVersion | undefined): Promise<[TableView, Snapshot | undefined]> => {
    if (!version) return [latest(), state.snapshot];
    const snapshot = await metadata.resolve(version);
    const layout = await guard.conflictIfLost(metadata.schemas.layout(snapshot.schemaId));
    await guard.confirm();
    return [{ metadata, context, layout }, snapshot];
  };
  return {
    properties: storedOptions(state.schema),
    isFixed: (key) =>
      isFixedOption(key) ||
      key.startsWith('fields.') ||
      [OPTIONS.bucket.key, OPTIONS.changelogProducer.key, OPTIONS.forcesLookup.key].includes(key),
    table: async (version) => tableAt(...(await at(version)), version),
    systemTable: async (name, version) => systemTable(name, ...(await at(version))),
    planChangelog: async () => planChangelog(latest()),
    alter: (alteration, receipt) => alter(metadata, alteration, context, receipt),
    findReceipt: (key) => guard.conflictIfLost(metadata.findReceipt(key)),
    listReceipts: () => metadata.receipts(),
    async compact({ full }) {
      checkWritable(latest().layout);
      return withWrite(latest(), (write) => compactFully(latest(), write, { full }));
    },
    async expirePartitions() {
      if (!expiresPartitions(latest())) return [];
      checkWritable(latest().layout);
      return withWrite(latest(), (write) => expirePartitions(latest(), write));
    },
    expireSnapshots: (request) => guard.conflictIfLost(expireSnapshots(latest(), request)),
    removeOrphanFiles: (request) => removeOrphanFiles(latest(), request),
    createTag: (tag, snapshot) => createTag(metadata, tag, snapshot),
    deleteTag: (tag) => deleteTag(metadata, tag),
    rollbackTo: (version) => rollbackTo(latest(), version),
    async dropConsumer(id) {
      if (CommitNotes.isPin(id) || !(await consumers.ids()).includes(id)) return false;
      await consumers.delete(id);
      return true;
    },
  };
}

function tableAt(view: TableView, snapshot: Snapshot | undefined, version: TableVersion | undefined): Table {
  const { layout } = view;
  const table: Table = {
    columns: layout.columns,
    ...(layout.keyed && { primaryKey: layout.schema.primaryKeys }),
    partitioning: layout.schema.partitionKeys.map((column) => ({ column })),
    properties: storedOptions(layout.schema),
    comment: layout.schema.comment || undefined,
    gradeFilter: (filter) => gradeFilter(filter, layout.fields),
    async scan(request, context) {
      checkReadable(layout);
      const { site, guard } = view.metadata;
      const tracked = version ? undefined : TableTransaction.scanIfTarget(request, site, layout.schemaKey);
      return (
        tracked ?? guard.conflictIfLost(scanWithFallback({ ...view, context }, snapshot, version, request))
      );
    },
    async explainScan({ filters }) {
      checkReadable(layout);
      const { statistics } = await new TableReader(view, snapshot, { awaitsCompaction: true }).plan(filters);
      const counts = `${statistics['files read']} of ${statistics['files read']! + statistics['files pruned']!} files`;
      const pruning = filters.length > 0 ? `, pruned by ${filters.map(describePredicate).join(' AND ')}` : '';
      return [
        snapshot ? `Paimon snapshot ${snapshot.id}: ${counts}${pruning}` : 'Paimon table with no snapshot',
      ];
    },
  };
  if (version) return table;
  return {
    ...table,
    writer: {
      plan: async (request, context) => planWrite({ ...view, context }, request),
      repeatedKeys: view.layout.options.get(OPTIONS.mergeEngine) === 'deduplicate' ? 'replace' : 'combine',
      replacesAsUpdate: replacesAsUpdate(view.layout.options),
      checkpoints: checkpointsOf(view),
    },
    stream: tableStream(view),
  };
}

function planChangelog(view: TableView): WritePlan {
  const { layout } = view;
  if (!layout.keyed) throw unwritable(layout, 'no primary key, from rows that have a kind,');
  const columns = [...layout.columns, { name: ROW_KIND_COLUMN, type: types.string }];
  return planWrite(view, { statement: 'insert', branches: [{ action: 'insert', columns }] });
}

function alter(
  metadata: Metadata,
  alteration: Exclude<Alteration, { kind: 'rename-table' }>,
  context: StatementContext,
  receipt?: Receipt,
): Promise<Outcome> {
  return withBackoff<Outcome>({ ...RACE_PACING, signal: context.signal }, async () => {
    const { schema, snapshot } = await metadata.require();
    const stored = receipt && (await metadata.findReceipt(receipt));
    if (stored) return alreadyApplied(stored);
    const layout = new SchemaLayout(schema, metadata.site);
    const next = alterSchema(
      { layout, written: snapshot !== undefined, settings: context.settings },
      alteration,
    );
    validateLayout(new SchemaLayout(next, metadata.site));
    await metadata.guard.confirm();
    const note = receipt && { version: 1 as const, receipt: { ...receipt, counts: NO_CHANGES } };
    const isPublished = await metadata.schemas.publish({ ...next, millrace: note });
    return isPublished ? { status: 'applied', counts: NO_CHANGES } : AGAIN;
  });
}

/** A changelog of the input has an update's old row, and the two fields can keep a new row from winning. */
function replacesAsUpdate(options: TableOptions): boolean {
  return (
    options.get(OPTIONS.mergeEngine) === 'deduplicate' &&
    options.get(OPTIONS.changelogProducer) !== 'input' &&
    options.get(OPTIONS.sequenceField).length === 0 &&
    options.get(OPTIONS.rowKindField) === undefined
  );
}
