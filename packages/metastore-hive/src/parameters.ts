import type { Properties } from '@millrace/core';

const LONGEST_KEY = 256;
const LONGEST_VALUE = 32_672;

/** With these, a table's own property would change what kind of table Hive takes it for. */
const HIVE_KEYS = /^(EXTERNAL|transactional|transactional_properties|paimon_location)$/i;

/**
 * A Hive table's parameters, with the copies of a lake table's properties brought up to date. What is undefined, or
 * too long for the metastore's database, is left out: the table's files have it.
 */
export function updatedParameters(
  before: Properties | undefined,
  changes: Readonly<Record<string, string | undefined>>,
): Properties {
  const allowed = Object.entries(changes).filter(([key]) => !HIVE_KEYS.test(key));
  return Object.fromEntries(
    Object.entries({ ...before, ...Object.fromEntries(allowed) }).filter(
      (entry): entry is [string, string] =>
        entry[1] !== undefined &&
        (entry[1] === before?.[entry[0]] ||
          (entry[0].length <= LONGEST_KEY && entry[1].length <= LONGEST_VALUE)),
    ),
  );
}

export function removals(keys: readonly string[]): Record<string, undefined> {
  return Object.fromEntries(keys.map((key) => [key, undefined]));
}

/** Hadoop takes a bare path to be on its default file system. */
export function hadoopPath(location: string): string {
  return location.startsWith('/') ? `file:${location}` : location;
}
