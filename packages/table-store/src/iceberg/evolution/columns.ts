import { isDeepStrictEqual } from 'node:util';
import { displayName, MillraceError, typeName, type Alteration, type Settings } from '@millrace/core';
import type { RunningWrite } from '../../commit/running-write.js';
import { jsonText, parseJson } from '../../io/json.js';
import { placed } from '../../table/names.js';
import { liveFileCount, type ManifestFile } from '../format/manifest.js';
import {
  currentSchema,
  defaultSpec,
  type PartitionSpec,
  type SortField,
  type SpecField,
  type TableMetadata,
} from '../format/metadata.js';
import { withMappedName } from '../format/name-mapping.js';
import { declaredField, describeField } from '../format/partitioning.js';
import { dataTypeOf, fieldIdsOf, fieldNamed, type NestedField, type Schema } from '../format/schema.js';
import { NAME_MAPPING } from '../table/properties.js';
import type { TableState } from '../table/table-state.js';
import { withEmptySnapshot } from '../write/new-snapshot.js';
import { FieldIds, fieldOf, icebergTypeOf, widened } from './column-types.js';

type Of<Kind extends Alteration['kind']> = Extract<Alteration, { kind: Kind }>;

function refused(message: string): MillraceError {
  return new MillraceError('INVALID_STATEMENT', message);
}

/** Makes these fields the current schema. One that equals an earlier schema takes that one's id. */
export function withSchema(
  metadata: TableMetadata,
  fields: readonly NestedField[],
  ids = new FieldIds(metadata['last-column-id']),
  key = currentSchema(metadata)['identifier-field-ids'] ?? [],
): TableMetadata {
  const { schemas } = metadata;
  const essence = (...parts: unknown[]): unknown => parseJson(jsonText(parts));
  const equal = schemas.find((schema) =>
    isDeepStrictEqual(essence(schema.fields, schema['identifier-field-ids'] ?? []), essence(fields, key)),
  );
  const id = equal?.['schema-id'] ?? Math.max(-1, ...schemas.map((schema) => schema['schema-id'])) + 1;
  const schema: Schema = {
    type: 'struct',
    'schema-id': id,
    ...(key.length > 0 && { 'identifier-field-ids': key }),
    fields,
  };
  return {
    ...metadata,
    schemas: equal ? schemas : [...schemas, schema],
    'current-schema-id': id,
    'last-column-id': ids.last,
  };
}

export function addColumn(
  metadata: TableMetadata,
  { column, place }: Of<'add-column'>,
  settings: Settings,
): TableMetadata {
  checkNameIsFree(column.name, metadata);
  if (column.notNull && column.defaultValue === undefined && metadata.snapshots.length > 0) {
    throw refused(
      `The new column ${displayName(column.name)} cannot be NOT NULL, since it is NULL in the rows that the table has`,
    );
  }
  const ids = new FieldIds(metadata['last-column-id']);
  const defined = fieldOf(column, ids.next(), ids, { version: metadata['format-version'], settings });
  // The rows that the table has get the default too, and no file is rewritten for that.
  const field =
    'write-default' in defined ? { ...defined, 'initial-default': defined['write-default'] } : defined;
  const schema = currentSchema(metadata);
  const fields = placed([...schema.fields, field], field, place, (name) => fieldNamed(name, schema));
  return withSchema(metadata, fields, ids);
}

export function renameColumn(metadata: TableMetadata, { column, to }: Of<'rename-column'>): TableMetadata {
  const schema = currentSchema(metadata);
  const field = fieldNamed(column, schema);
  checkNameIsFree(to, metadata, field);
  const mapping = metadata.properties[NAME_MAPPING];
  const properties = {
    ...metadata.properties,
    ...(mapping && { [NAME_MAPPING]: withMappedName(mapping, field.id, to) }),
  };
  return withSchema({ ...metadata, properties }, replaced(schema, { ...field, name: to }));
}

export function modifyColumn(
  metadata: TableMetadata,
  change: Of<'modify-column'>,
  settings: Settings,
): TableMetadata {
  const schema = currentSchema(metadata);
  const old = fieldNamed(change.column, schema);
  const name = displayName(old.name);
  const ids = new FieldIds(metadata['last-column-id']);
  const type = change.type
    ? widened(
        old.type,
        icebergTypeOf(change.type, old.name, ids, { version: metadata['format-version'], settings }),
      )
    : old.type;
  if (!type) {
    throw new MillraceError(
      'NOT_SUPPORTED',
      `The column ${name} cannot change from ${typeName(dataTypeOf(old.type))} to ${typeName(change.type!)}. ` +
        "Iceberg can widen INTEGER to BIGINT, REAL to DOUBLE, and a DECIMAL's precision",
    );
  }
  const required = change.notNull ?? old.required;
  if (required && !old.required && metadata.snapshots.length > 0) {
    throw refused(`The column ${name} cannot become NOT NULL, since the table's files may hold NULL in it`);
  }
  if (!required && schema['identifier-field-ids']?.includes(old.id)) {
    throw refused(`The column ${name} is part of the primary key, so it stays NOT NULL`);
  }
  const field = { ...old, type, required };
  const fields = placed(replaced(schema, field), field, change.place, (other) => fieldNamed(other, schema));
  return withSchema(metadata, fields, ids);
}

/** Java and pyiceberg cannot open a table with a spec that has lost its source, so unused such specs go too. */
export async function dropColumn(
  state: TableState,
  { column }: Of<'drop-column'>,
  running: RunningWrite,
): Promise<TableMetadata> {
  const { metadata, schema } = state;
  const field = fieldNamed(column, schema);
  const lostIds = [field.id, ...fieldIdsOf(field.type)];
  const isLost = (user: SpecField | SortField): boolean =>
    (user['source-ids'] ?? [user['source-id']]).some((id) => lostIds.includes(id));
  const refuse = (reason: string): MillraceError =>
    refused(`The column ${displayName(column)} cannot be dropped: ${reason}`);

  if (schema.fields.length === 1) throw refuse('it is the only one');
  if (schema['identifier-field-ids']?.some((id) => lostIds.includes(id)))
    throw refuse('it is part of the primary key');
  if (metadata['sort-orders'].some(({ fields }) => fields.some(isLost))) throw refuse('a sort order uses it');
  const user = defaultSpec(metadata).fields.find(isLost);
  if (user) throw refuse(`the partition field ${describeField(declaredField(user, metadata))} uses it`);

  const users = metadata['partition-specs'].filter(({ fields }) => fields.some(isLost));
  for (const snapshot of users.length > 0 ? metadata.snapshots : []) {
    const used = specOfAny(
      users,
      (await state.manifests(snapshot)).filter((each) => liveFileCount(each) > 0),
    );
    if (used) {
      throw refuse(
        `partition spec ${used['spec-id']} uses it, and a snapshot has files of that spec. CALL sys.compact, and then sys.expire_snapshots`,
      );
    }
  }
  const specs = metadata['partition-specs'].filter((spec) => !users.includes(spec));
  const dropped = withSchema(
    { ...metadata, 'partition-specs': specs },
    schema.fields.filter((other) => other !== field),
  );
  // The snapshot that removed a spec's last files has a manifest that says so, and Java looks that manifest's spec up.
  if (users.length === 0 || !specOfAny(users, await state.manifests(state.snapshot))) return dropped;
  return withEmptySnapshot(state.with(dropped), running);
}

function specOfAny(
  specs: readonly PartitionSpec[],
  manifests: readonly ManifestFile[],
): PartitionSpec | undefined {
  return specs.find((spec) => manifests.some((manifest) => manifest.partition_spec_id === spec['spec-id']));
}

function checkNameIsFree(name: string, metadata: TableMetadata, own?: NestedField): void {
  const isTaken = (field: NestedField): boolean =>
    field !== own && field.name.toLowerCase() === name.toLowerCase();
  if (currentSchema(metadata).fields.some(isTaken)) {
    throw new MillraceError('ALREADY_EXISTS', `The table already has a column ${displayName(name)}`);
  }
  const clash = defaultSpec(metadata).fields.find((field) => field.name === name);
  if (clash && !(clash.transform === 'identity' && clash['source-id'] === own?.id)) {
    throw new MillraceError('ALREADY_EXISTS', `The table has a partition field named ${displayName(name)}`);
  }
}

function replaced({ fields }: Schema, field: NestedField): NestedField[] {
  return fields.map((other) => (other.id === field.id ? field : other));
}
