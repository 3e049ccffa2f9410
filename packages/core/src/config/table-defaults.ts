import { OptionReader, type Options, type Properties } from './options.js';
import { parsers } from './parsers.js';

const PREFIX = 'table.';
const ADDITIONAL = 'table-properties.non-persisted.additional';
const EXCLUDED = 'table-properties.non-persisted.excluded';

/** An entry that ends in a dot is a prefix. */
const NON_PERSISTED: readonly string[] = [
  'self-optimizing.',
  'optimize.',
  'table-expire.',
  'clean-orphan-file.',
  'clean-dangling-delete-files.',
  'data-expire.',
  'table-trash.',
  'tag.auto-create.',
  'read.split.open-file-cost',
  'read.split.planning-lookback',
  'read.split.target-size',
  'write.upsert.enabled',
  'base.hive.auto-sync-schema-change',
  'base.hive.auto-sync-data-write',
  'base.hive.consistent-write.enabled',
];

/** A catalog's `table.<key>` options, by key. No key is in both. A table's own value wins over either. */
export interface TableDefaults {
  /** Written into a table when it is created, and never applied to one that exists. */
  readonly persisted: Properties;
  /** Merged whenever a table is loaded, and never stored. */
  readonly merged: Properties;
}

/** Whether `readTableDefaults` reads this catalog option. */
export function isTableDefaultsOption(key: string): boolean {
  return key.startsWith(PREFIX) || key === ADDITIONAL || key === EXCLUDED;
}

/**
 * `owner` is as for `OptionReader`. `shapesData` names the keys that say how rows are laid out or merged: they are
 * persisted whatever the lists say, since a later change of one would misread the tables that exist.
 */
export function readTableDefaults(
  options: Options,
  owner: string,
  shapesData: (key: string) => boolean = () => false,
): TableDefaults {
  const reader = new OptionReader(options, owner);
  const [additional, excluded] = [ADDITIONAL, EXCLUDED].map((key) =>
    (reader.optional(key, parsers.string) ?? '').split(';').map((entry) => entry.trim()),
  );
  const isMerged = mergeRule(additional!, excluded!);
  const defaults = Object.keys(options)
    .filter((key) => key.startsWith(PREFIX))
    .map((key) => [key.slice(PREFIX.length), reader.required(key, parsers.string)] as const);
  const pick = (merged: boolean): Properties =>
    Object.fromEntries(defaults.filter(([key]) => (isMerged(key) && !shapesData(key)) === merged));
  return { persisted: pick(false), merged: pick(true) };
}

function mergeRule(additional: readonly string[], excluded: readonly string[]): (key: string) => boolean {
  const added = additional.filter((entry) => !excluded.includes(entry));
  const removed = excluded.filter((entry) => !additional.includes(entry));
  const rules = [...NON_PERSISTED.filter((rule) => !removed.includes(rule)), ...added];
  return (key) =>
    !removed.includes(key) &&
    rules.some((rule) => (rule.endsWith('.') ? key.startsWith(rule) : key === rule));
}
