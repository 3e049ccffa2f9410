import { MillraceError, type StatementContext, type WritePlan, type WriteRequest } from '@millrace/core';
import type { MetadataService, StagedTable, TableSite } from '../table/table-format.js';
import { metadataFromJson } from './format/metadata-json.js';
import { currentSchema, defaultSortOrder, defaultSpec, type TableMetadata } from './format/metadata.js';
import { FORMAT_VERSION } from './table/properties.js';
import { TableHandle } from './table/table-handle.js';
import { TableState } from './table/table-state.js';
import { planWrite } from './write/write-plan.js';

/**
 * Begins the creation of a table in a REST catalog. The server says where its files go, and may number its fields anew.
 * It is asked only now, so that EXPLAIN and a dry run leave nothing there.
 */
export function stagedBegin(
  site: TableSite,
  stage: NonNullable<MetadataService['stage']>,
  wanted: TableMetadata,
  request: WriteRequest,
  context: StatementContext,
): WritePlan['begin'] {
  return async (attempt) => {
    const staged = await stage(creationRequest(wanted));
    const { location, pointer, fileSystem = site.fileSystem } = staged;
    const table = new TableHandle({ ...site, location, pointer, fileSystem });
    const begin = async (): ReturnType<WritePlan['begin']> => {
      const state = staged.drop ? await table.head() : new TableState(table.site, adopted(staged, wanted));
      return planWrite(state, { table, request }, context).begin(attempt);
    };
    return staged.drop ? droppingOnFailure(begin, table, staged.drop) : begin();
  };
}

function creationRequest(metadata: TableMetadata): object {
  return {
    schema: { ...currentSchema(metadata), type: 'struct' },
    'partition-spec': defaultSpec(metadata),
    'write-order': defaultSortOrder(metadata),
    properties: { ...metadata.properties, [FORMAT_VERSION.key]: String(metadata['format-version']) },
  };
}

function adopted({ metadata, location }: StagedTable, wanted: TableMetadata): TableMetadata {
  const served = metadataFromJson(metadata, location);
  return {
    ...wanted,
    ...served,
    'format-version': wanted['format-version'],
    properties: { ...served.properties, ...wanted.properties },
  };
}

/** A catalog that cannot stage has made the table already. If its first write fails, it goes again. */
async function droppingOnFailure(
  begin: () => ReturnType<WritePlan['begin']>,
  table: TableHandle,
  drop: () => Promise<void>,
): ReturnType<WritePlan['begin']> {
  // Someone else may have written to it since.
  const dropIfEmpty = async (): Promise<void> => ((await table.head()).snapshot ? undefined : drop());
  const transaction = await begin().catch(async (error: unknown) => {
    await dropIfEmpty().catch(() => undefined);
    throw error;
  });
  const [commit, rollback] = [transaction.commit.bind(transaction), transaction.rollback.bind(transaction)];
  let mayStand = false;
  transaction.commit = async (request) => {
    mayStand = true;
    return commit(request).catch((error: unknown) => {
      mayStand = !(error instanceof MillraceError) || error.code === 'COMMIT_OUTCOME_UNKNOWN';
      throw error;
    });
  };
  transaction.rollback = async () => {
    await rollback();
    if (!mayStand) await dropIfEmpty();
  };
  return transaction;
}
