import { isInteger } from '@millrace/core';
import type { Joining } from '@millrace/jdbc-base';
import type { PostgresTable } from './catalog/metadata.js';
import { quoteText } from './sql.js';

const JOINS_SINCE = 150_000;
/** In the first releases of version 15, MERGE could crash or take the wrong action beside a rival. */
const MERGES_SINCE = 150_004;
const COUNTER_CACHE = 1_000_000;

export const joining: Joining<PostgresTable> = {
  declines: ({ facts }) => (facts!.version < JOINS_SINCE ? 'the server is older than version 15' : undefined),
  operation(operator, left, right, type) {
    // Two SMALLINTs would overflow sooner than in the engine.
    const cast = (value: string): string => (isInteger(type) ? `CAST(${value} AS ${type.kind})` : value);
    return `(${cast(left)} ${operator} ${cast(right)})`;
  },
  passesCase: () => true,
  ownMerge: {
    // A trigger would see the actions in another order than Millrace promises, and a counter would number the rows in it.
    allows: ({ facts }, defaulted) =>
      facts!.version >= MERGES_SINCE &&
      (facts!.kind === 'partitioned table' || !facts!.hasChildren) &&
      !(facts!.userTriggers || facts!.hasRules || facts!.rowSecurity) &&
      !defaulted.some((name) => facts!.orderedDefaults.includes(name)),
    createCounters: (names) =>
      names
        .map(
          (name) =>
            `CREATE TEMPORARY SEQUENCE ${name} MINVALUE 0 CACHE ${COUNTER_CACHE}; SELECT setval(${quoteText(name)}, 0)`,
        )
        .join('; '),
    // nextval is quicker, but would take the place of the user's own in lastval().
    next(counter, goesOn) {
      const name = quoteText(counter);
      return goesOn ? `setval(${name}, currval(${name}) + 1)` : `nextval(${name})`;
    },
    dropCounters: (names) => `DROP SEQUENCE ${names.join(', ')}`,
  },
  strings: {
    accepts: ({ sql }) => sql.order !== undefined,
    comparable: (value) => `${value} COLLATE "C"`,
    fitted: (value, { type }) =>
      'length' in type && type.length !== undefined
        ? `CASE WHEN length(${value}) > ${type.length} THEN ${value} || '.' ELSE ${value} END`
        : value,
  },
};
