import {
  displayName,
  MillraceError,
  typeName,
  type Alteration,
  type Properties,
  type Settings,
} from '@millrace/core';
import { withoutKeys } from '../../data/collections.js';
import { storableType } from '../../data/storable-type.js';
import { isWidening } from '../../data/widening.js';
import { placed } from '../../table/names.js';
import { retype, withNotNull, type FieldJson } from '../codec/field-type.js';
import { lastWriteWins } from '../merge-tree/merge-engines.js';
import type { SchemaFile } from '../metadata/schemas.js';
import { storedOptions, type Field, type SchemaLayout } from '../schema/layout.js';
import { isFixedOption, OPTIONS } from '../schema/options.js';
import { defineField, holdsColumnNames, normalise } from './define.js';
import { parseFieldOption } from './validate.js';

type Change<Kind extends Alteration['kind']> = Extract<Alteration, { kind: Kind }>;

export interface AlterState {
  readonly layout: SchemaLayout;
  /** Whether any snapshot has been committed. */
  readonly written: boolean;
  readonly settings: Settings;
}

/** The next schema. Fields keep their ids, and no id is ever used again, so no data file is rewritten. */
export function alterSchema(
  state: AlterState,
  alteration: Exclude<Alteration, { kind: 'rename-table' }>,
): SchemaFile {
  const { schema } = state.layout;
  const next = {
    ...schema,
    version: 3,
    id: schema.id + 1,
    options: storedOptions(schema),
    timeMillis: Date.now(),
    millrace: undefined,
  };
  switch (alteration.kind) {
    case 'add-column':
      return { ...next, ...addColumn(state, alteration) };
    case 'drop-column':
      return { ...next, ...dropColumn(state.layout, alteration) };
    case 'rename-column':
      return { ...next, ...renameColumn(state.layout, alteration) };
    case 'modify-column':
      return { ...next, fields: modifyColumn(state, alteration) };
    case 'set-properties':
      return {
        ...next,
        options: changeOptions(state, { ...next.options, ...normalise(alteration.properties) }),
      };
    case 'reset-properties':
      return {
        ...next,
        options: changeOptions(
          state,
          withoutKeys(next.options, (key) => alteration.keys.includes(key)),
        ),
      };
    default:
      throw refusal(
        state.layout,
        "a Paimon table's partitioning is fixed for life. An Iceberg table's can change",
      );
  }
}

function addColumn(
  { layout, written, settings }: AlterState,
  { column, place }: Change<'add-column'>,
): Partial<SchemaFile> {
  checkFree(layout, column.name);
  if (written && (column.notNull || column.defaultValue !== undefined)) {
    throw refusal(
      layout,
      `the rows that it has would read NULL in ${displayName(column.name)}, so leave out NOT NULL and DEFAULT`,
    );
  }
  let { highestFieldId } = layout.schema;
  const field = defineField(column, settings, () => ++highestFieldId);
  return {
    fields: placed([...layout.schema.fields, field], field, place, (name) => layout.field(name)),
    highestFieldId,
  };
}

function dropColumn(layout: SchemaLayout, { column }: Change<'drop-column'>): Partial<SchemaFile> {
  const field = layout.field(column);
  const options = storedOptions(layout.schema);
  const orders = Object.entries(options).some(([key, value]) =>
    key.endsWith('.sequence-group')
      ? parseFieldOption(key)?.columns.includes(column)
      : holdsColumnNames(key) && value.split(',').includes(column),
  );
  if (isKey(layout, field) || orders) {
    throw refusal(
      layout,
      `${displayName(column)} is part of its primary key, partitioning, bucket key or sequence`,
    );
  }
  // A later column of this name must not inherit its function or its group.
  const rest = Object.entries(withoutKeys(options, (key) => key.startsWith(`fields.${column}.`))).flatMap(
    ([key, value]) => {
      const names = holdsColumnNames(key)
        ? value
            .split(',')
            .filter((name) => name !== column)
            .join(',')
        : value;
      if (names === '' && value !== '')
        throw refusal(layout, `${displayName(column)} is the last column of '${key}'`);
      return [[key, names] as const];
    },
  );
  return {
    fields: layout.schema.fields.filter(({ id }) => id !== field.id),
    options: Object.fromEntries(rest),
  };
}

function renameColumn(layout: SchemaLayout, { column, to }: Change<'rename-column'>): Partial<SchemaFile> {
  const field = layout.field(column);
  if (layout.partition.includes(field))
    throw refusal(layout, `its directories are named after the partition column ${displayName(column)}`);
  checkFree(layout, to, field);
  const rename = (name: string): string => (name === column ? to : name);
  const options = Object.entries(storedOptions(layout.schema)).map(([key, value]): [string, string] => {
    const parsed = parseFieldOption(key);
    return [
      parsed ? `fields.${parsed.columns.map(rename).join(',')}.${parsed.name}` : key,
      holdsColumnNames(key) ? value.split(',').map(rename).join(',') : value,
    ];
  });
  return {
    fields: layout.schema.fields.map((each) => ({ ...each, name: rename(each.name) })),
    primaryKeys: layout.schema.primaryKeys.map(rename),
    options: Object.fromEntries(options),
  };
}

function modifyColumn(
  { layout, written, settings }: AlterState,
  change: Change<'modify-column'>,
): FieldJson[] {
  const field = layout.field(change.column);
  const name = displayName(field.name);
  let { type } = field.json;
  const wanted = change.type && storableType({ name: field.name, type: change.type }, settings);
  if (wanted && typeName(wanted) !== typeName(field.type)) {
    if (isKey(layout, field))
      throw refusal(layout, `the type of ${name} decides where its rows are, since it is part of a key`);
    if (!isWidening(field.type, wanted)) {
      throw refusal(
        layout,
        `${name} can only be widened, and not every ${typeName(field.type)} is exactly a ${typeName(wanted)}`,
      );
    }
    type = retype(type, wanted);
  }
  if (change.notNull !== undefined && change.notNull !== field.notNull) {
    if (layout.primaryKey.includes(field))
      throw refusal(layout, `${name} is part of the primary key, so it is NOT NULL`);
    if (change.notNull && written)
      throw refusal(layout, `${name} cannot become NOT NULL once the table has been written to`);
    type = withNotNull(type, change.notNull);
  }
  const modified = { ...field.json, type };
  const fields = layout.schema.fields.map((each) => (each.id === field.id ? modified : each));
  return placed(fields, modified, change.place, (other) => layout.field(other));
}

function changeOptions({ layout, written }: AlterState, next: Properties): Properties {
  const current = storedOptions(layout.schema);
  // With lookup a record above level 0 holds a whole sum, and without it a part.
  const changesLookup =
    layout.keyed && !lastWriteWins(layout) && layout.looksUp !== layout.withOptions(next).looksUp;
  for (const key of Object.keys({ ...current, ...next }).filter((key) => current[key] !== next[key])) {
    if (['primary-key', 'partition'].includes(key))
      throw refusal(layout, `'${key}' is fixed when a table is created`);
    const changesMode = key === OPTIONS.bucket.key && layout.buckets > 0 !== Number(next[key]) > 0;
    const changesLevels =
      changesLookup && [OPTIONS.changelogProducer.key, OPTIONS.forcesLookup.key].includes(key);
    if (written && (isFixedOption(key) || changesMode || changesLevels))
      throw refusal(layout, `'${key}' says how its stored rows are laid out or merged`);
  }
  return next;
}

function checkFree(layout: SchemaLayout, name: string, except?: Field): void {
  if (!layout.fields.some((field) => field !== except && field.name.toLowerCase() === name.toLowerCase()))
    return;
  throw new MillraceError('ALREADY_EXISTS', `${layout.label} already has a column ${displayName(name)}`);
}

function isKey(layout: SchemaLayout, field: Field): boolean {
  return [...layout.primaryKey, ...layout.partition, ...layout.bucketKey].includes(field);
}

function refusal(layout: SchemaLayout, reason: string): MillraceError {
  return new MillraceError('NOT_SUPPORTED', `Cannot alter ${layout.label}: ${reason}`);
}
