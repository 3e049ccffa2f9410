import { isDeepStrictEqual } from 'node:util';
import { didYouMean, displayName, MillraceError, typeName, type PartitionField } from '@millrace/core';
import { currentSchema, defaultSpec, type SpecField, type TableMetadata } from '../format/metadata.js';
import { declaredField, describeField, liveFields } from '../format/partitioning.js';
import { dataTypeOf, fieldNamed, type NestedField } from '../format/schema.js';
import { MAX_INT, SOURCE_KINDS, type Transform } from '../format/transforms.js';

/** What a partition field computes. Its name and id follow from the table's history. */
export type Wanted = Pick<SpecField, 'source-id' | 'transform'>;

const TIME_UNIT = /^(year|month|day|hour)$/;

function invalid(message: string): MillraceError {
  return new MillraceError('INVALID_STATEMENT', message);
}

function isSame(left: Wanted, right: Wanted): boolean {
  return left['source-id'] === right['source-id'] && left.transform === right.transform;
}

export function resolveField(declared: PartitionField, metadata: TableMetadata): Wanted {
  const source = fieldNamed(declared.column, currentSchema(metadata));
  // Spark spells the time transforms in the plural.
  const spelled = (declared.transform ?? 'identity').toLowerCase().replace(/^(year|month|day|hour)s$/, '$1');
  const refuse = (reason: string): MillraceError =>
    invalid(`Cannot partition by ${describeField(declared)}: ${reason}`);
  if (!Object.hasOwn(SOURCE_KINDS, spelled)) {
    const names = Object.keys(SOURCE_KINDS);
    throw refuse(`the transforms are ${names.join(', ')}.${didYouMean(spelled, names)}`);
  }
  const name = spelled as Transform['name'];
  const type = dataTypeOf(source.type);
  if (!SOURCE_KINDS[name].includes(type.kind)) {
    const kinds = SOURCE_KINDS[name].map((kind) => kind.toUpperCase()).join(', ');
    throw refuse(`the column ${displayName(source.name)} is ${typeName(type)}, and ${name} takes ${kinds}`);
  }
  const { argument } = declared;
  if (name !== 'bucket' && name !== 'truncate') {
    if (argument !== undefined) throw refuse(`${name} takes only a column`);
    return { 'source-id': source.id, transform: name };
  }
  if (argument === undefined || !Number.isInteger(argument) || argument < 1 || argument > MAX_INT) {
    throw refuse(
      `${name} takes a number from 1 to ${MAX_INT}, as in ${name}(16, ${displayName(source.name)})`,
    );
  }
  return { 'source-id': source.id, transform: `${name}[${argument}]` };
}

/** ADD, DROP or REPLACE PARTITION FIELD. */
export function alterSpec(
  metadata: TableMetadata,
  { drop, add }: { readonly drop?: PartitionField; readonly add?: PartitionField },
): TableMetadata {
  const fields: Wanted[] = partitionFields(metadata);
  const shown = fields.map((field) => describeField(declaredField(field as SpecField, metadata))).join(', ');
  const now = `It is ${fields.length > 0 ? `partitioned by ${shown}` : 'not partitioned'}`;
  const index = drop ? indexOfField(drop, metadata) : fields.length;
  if (drop && index < 0) throw invalid(`The table has no partition field ${describeField(drop)}. ${now}`);
  const added = add ? [resolveField(add, metadata)] : [];
  if (add && fields.some((field) => isSame(field, added[0]!))) {
    throw invalid(
      `The table has the partition field ${describeField(add)} already, so its spec would stay as it is`,
    );
  }
  return withSpec(metadata, fields.toSpliced(index, drop ? 1 : 0, ...added));
}

/** The default spec's fields, without the placeholders that dropping a field leaves in format version 1. */
export function partitionFields(metadata: TableMetadata): SpecField[] {
  const live = metadata['partition-specs'].flatMap(liveFields);
  const isPlaceholder = (field: SpecField): boolean =>
    field.transform === 'void' && live.some((earlier) => earlier['field-id'] === field['field-id']);
  return defaultSpec(metadata).fields.filter((field) => !isPlaceholder(field));
}

/** A field is found by what it computes, or else by its name, such as `ts_day`. */
function indexOfField(declared: PartitionField, metadata: TableMetadata): number {
  const fields = partitionFields(metadata);
  const named =
    declared.transform === undefined ? fields.findIndex(({ name }) => name === declared.column) : -1;
  if (named >= 0) return named;
  const wanted = resolveField(declared, metadata);
  return fields.findIndex((field) => isSame(field, wanted));
}

/** Makes the spec of these fields the default. One that equals an earlier spec takes that one's id. */
export function withSpec(metadata: TableMetadata, wanted: readonly Wanted[]): TableMetadata {
  checkRedundancy(wanted, metadata);
  const specs = metadata['partition-specs'];
  const isVersion1 = metadata['format-version'] === 1;
  const current = specs.length > 0 ? defaultSpec(metadata).fields : [];
  // Readers of version 1 know a partition field by its position, so there a field is never removed or revived.
  const reusable = isVersion1 ? current : [...current, ...specs.flatMap(({ fields }) => fields)];
  const kept = wanted.map((field) => reusable.find((earlier) => isSame(earlier, field)));
  const placeholders = isVersion1 ? current.filter((field) => !kept.includes(field)) : [];

  let lastId = metadata['last-partition-id'];
  const takenNames = new Set<string>();
  const chosen = wanted.map((field, index): SpecField => {
    const name = freeName(kept[index]?.name, field, takenNames, metadata);
    const { transform, 'source-id': sourceId } = field;
    return { name, transform, 'source-id': sourceId, 'field-id': kept[index]?.['field-id'] ?? ++lastId };
  });
  const voided = placeholders.map((field) => {
    const name = takenNames.has(field.name) ? `${field.name}_${field['field-id']}` : field.name;
    return { ...field, name, transform: 'void' };
  });
  const fields = isVersion1 ? [...voided, ...chosen].sort((a, b) => a['field-id'] - b['field-id']) : chosen;

  const equal = specs.find((spec) => isDeepStrictEqual(spec.fields.map(essence), fields.map(essence)));
  const id = equal?.['spec-id'] ?? Math.max(-1, ...specs.map((spec) => spec['spec-id'])) + 1;
  return {
    ...metadata,
    'partition-specs': equal ? specs : [...specs, { 'spec-id': id, fields }],
    'default-spec-id': id,
    'last-partition-id': lastId,
  };
}

function essence(field: SpecField): unknown[] {
  return [field['field-id'], field['source-id'], field.transform, field.name];
}

function checkRedundancy(wanted: readonly Wanted[], metadata: TableMetadata): void {
  const show = (field: Wanted): string =>
    describeField(declaredField({ ...field, name: '', 'field-id': 0 }, metadata));
  wanted.forEach((field, index) => {
    for (const earlier of wanted.slice(0, index)) {
      if (isSame(earlier, field)) throw invalid(`The partition field ${show(field)} is named twice`);
      const areTimes = [earlier, field].every(({ transform }) => TIME_UNIT.test(transform));
      if (areTimes && earlier['source-id'] === field['source-id']) {
        throw invalid(
          `A spec cannot have both ${show(earlier)} and ${show(field)}, since one follows from the other. Use REPLACE PARTITION FIELD`,
        );
      }
    }
  });
}

/** Java's name for the field. Only an identity field may share its name with a column, and only with its own. */
function freeName(
  earlier: string | undefined,
  field: Wanted,
  taken: Set<string>,
  metadata: TableMetadata,
): string {
  const columns = currentSchema(metadata).fields;
  const source = columns.find(({ id }) => id === field['source-id']);
  const suffix = field.transform
    .replace('truncate', 'trunc')
    .replace('void', 'null')
    .replace(/\[(\d+)]/, '_$1');
  const isOwn = (column: NestedField): boolean => field.transform === 'identity' && column === source;
  const clashes = (name: string): boolean =>
    taken.has(name) || columns.some((column) => column.name === name && !isOwn(column));
  const stem = earlier ?? (field.transform === 'identity' ? source!.name : `${source!.name}_${suffix}`);
  let name = stem;
  for (let number = 1; clashes(name); number++) name = `${stem}_${number}`;
  taken.add(name);
  return name;
}
