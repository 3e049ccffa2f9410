import { isDeepStrictEqual } from 'node:util';
import { hasCode } from '@millrace/core';
import type { MetadataService, Requirement } from '../../table/table-format.js';
import { metadataFromJson } from '../format/metadata-json.js';
import { MAIN_BRANCH, refNamed, snapshotById, type TableMetadata } from '../format/metadata.js';
import type { MetadataStore, StoredMetadata } from './metadata-store.js';

/** In an update, the id of the schema, spec or order that the same commit added last. */
const LAST_ADDED = -1;

/** For a REST catalog, which takes a commit as requirements and updates, and writes the metadata file itself. */
export class ServiceStore implements MetadataStore {
  constructor(private readonly service: MetadataService) {}

  async load(): Promise<StoredMetadata | undefined> {
    const served = await this.service.load();
    if (!served) return undefined;
    const path = served['metadata-location'];
    return { path, metadata: metadataFromJson(served.metadata, path) };
  }

  async commit(
    base: StoredMetadata | undefined,
    next: TableMetadata,
    confirm: () => Promise<void>,
  ): Promise<boolean> {
    const before = base?.metadata;
    await confirm();
    try {
      return (await this.service.commit(requirements(before, next), updates(before, next))) !== undefined;
    } catch (error) {
      if (!hasCode(error, 'COMMIT_OUTCOME_UNKNOWN')) throw error;
      // A new snapshot's id, or a new table's, is ours alone, so if the table has it, the commit was made.
      const now = await this.load().catch(() => undefined);
      const [snapshot] = added(before?.snapshots, next.snapshots, 'snapshot-id');
      const isNewTable = !before && now?.metadata['table-uuid'] === next['table-uuid'];
      if (now && (isNewTable || (snapshot && snapshotById(now.metadata, snapshot['snapshot-id']))))
        return true;
      throw error;
    }
  }
}

/** Asserts all that the protocol can of the base, since each change was worked out from the whole of it. */
function requirements(base: TableMetadata | undefined, next: TableMetadata): Requirement[] {
  if (!base) return [{ type: 'assert-create' }];
  const refs = new Set([MAIN_BRANCH, ...Object.keys(base.refs), ...Object.keys(next.refs)]);
  return [
    ...(base['table-uuid'] ? [{ type: 'assert-table-uuid', uuid: base['table-uuid'] }] : []),
    ...[...refs].map((ref) => ({
      type: 'assert-ref-snapshot-id',
      ref,
      'snapshot-id': refNamed(base, ref)?.['snapshot-id'] ?? null,
    })),
    { type: 'assert-current-schema-id', 'current-schema-id': base['current-schema-id'] },
    { type: 'assert-last-assigned-field-id', 'last-assigned-field-id': base['last-column-id'] },
    { type: 'assert-default-spec-id', 'default-spec-id': base['default-spec-id'] },
    { type: 'assert-last-assigned-partition-id', 'last-assigned-partition-id': base['last-partition-id'] },
  ];
}

function updates(base: TableMetadata | undefined, next: TableMetadata): object[] {
  const list: object[] = [];
  const push = (action: string, fields: object): void => void list.push({ action, ...fields });
  const changed = (key: keyof TableMetadata): boolean => base?.[key] !== next[key];
  const choose = (
    action: string,
    field: string,
    key: keyof TableMetadata,
    lastAdded: number | undefined,
  ): void => {
    if (changed(key)) push(action, { [field]: next[key] === lastAdded ? LAST_ADDED : next[key] });
  };

  if (!base) push('assign-uuid', { uuid: next['table-uuid'] });
  if (changed('format-version')) push('upgrade-format-version', { 'format-version': next['format-version'] });
  if (changed('location')) push('set-location', { location: next.location });

  const schemas = added(base?.schemas, next.schemas, 'schema-id');
  for (const schema of schemas)
    push('add-schema', { schema: { ...schema, type: 'struct' }, 'last-column-id': next['last-column-id'] });
  choose('set-current-schema', 'schema-id', 'current-schema-id', schemas.at(-1)?.['schema-id']);
  const specs = added(base?.['partition-specs'], next['partition-specs'], 'spec-id');
  for (const spec of specs) push('add-spec', { spec });
  choose('set-default-spec', 'spec-id', 'default-spec-id', specs.at(-1)?.['spec-id']);
  const orders = added(base?.['sort-orders'], next['sort-orders'], 'order-id');
  for (const order of orders) push('add-sort-order', { 'sort-order': order });
  choose('set-default-sort-order', 'sort-order-id', 'default-sort-order-id', orders.at(-1)?.['order-id']);

  for (const name of Object.keys(base?.refs ?? {}))
    if (!refNamed(next, name)) push('remove-snapshot-ref', { 'ref-name': name });
  for (const snapshot of added(base?.snapshots, next.snapshots, 'snapshot-id'))
    push('add-snapshot', { snapshot });
  for (const [name, ref] of Object.entries(next.refs)) {
    if (!isDeepStrictEqual(base && refNamed(base, name), ref))
      push('set-snapshot-ref', { 'ref-name': name, ...ref });
  }
  for (const expired of added(next.snapshots, base?.snapshots ?? [], 'snapshot-id'))
    push('remove-snapshots', { 'snapshot-ids': [expired['snapshot-id']] });

  const unused = added(next['partition-specs'], base?.['partition-specs'] ?? [], 'spec-id');
  if (unused.length > 0)
    push('remove-partition-specs', { 'spec-ids': unused.map((spec) => spec['spec-id']) });

  const set = Object.entries(next.properties).filter(([key, value]) => base?.properties[key] !== value);
  if (set.length > 0) push('set-properties', { updates: Object.fromEntries(set) });
  const removals = Object.keys(base?.properties ?? {}).filter((key) => !Object.hasOwn(next.properties, key));
  if (removals.length > 0) push('remove-properties', { removals });
  return list;
}

function added<Item>(before: readonly Item[] | undefined, after: readonly Item[], id: keyof Item): Item[] {
  const known = new Set(before?.map((item) => item[id]));
  return after.filter((item) => !known.has(item[id]));
}
