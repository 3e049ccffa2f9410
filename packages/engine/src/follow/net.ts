// What a table's events add up to, in the source's own types.
import type { Environment } from '../catalog/environment.js';
import { store } from '../jobs/local-table.js';
import { hasRows } from '../jobs/net-change.js';
import { equalityOf } from '../sync/compare/equality.js';
import { valueNames } from './batch.js';
import { Unfollowable, type Followed } from './followed.js';

const REMOVES = "starts_with(kind, '-')";

/** Each query has the followed columns, as `c0`, `c1` and so on. */
export interface Net {
  /** The rows that the table has gained or changed. For each of `lacking` there is a flag `has<index>`. */
  readonly alive: string;
  /** Rows that it may have lost. Absent if there are none. */
  readonly dead?: string;
  /** The indexes of the columns that some row leaves as it was before the events. */
  readonly lacking: readonly number[];
  readonly hasInserts: boolean;
  readonly hasUpdates: boolean;
  /** How many more rows the table has than before. */
  readonly growth: number;
}

export interface Netting {
  /** The columns that tell rows apart. Without them, the rows are a multiset. */
  readonly key?: readonly string[];
  /** `dead` has every old row, and not only those whose key is gone. */
  readonly keepsOldRows?: boolean;
}

/** SQL for each value that tells rows apart. */
export function identityOf({ columns }: Followed, key: readonly string[] | undefined): string[] {
  return columns.flatMap((column, index) =>
    (key?.includes(column.name) ?? true) ? [equalityOf(column, true).keyOf(`c${index}`)] : [],
  );
}

export async function netOf(
  env: Environment,
  followed: Followed,
  events: string,
  netting: Netting,
): Promise<Net> {
  const [found] = await env.runtime.query(`
    SELECT bool_or(kind = '+I') AS inserts, bool_or(kind = '+U') AS updates, bool_or(${REMOVES}) AS removes,
      count(*) FILTER (kind = '+I') - count(*) FILTER (kind = '-D') AS growth,
      string_agg(DISTINCT omitted, ',') FILTER (NOT ${REMOVES}) AS omitted
    FROM (${events})`);
  const omitted = [...new Set((found!.omitted as string | null)?.split(',').map(Number))];
  const flags = {
    hasInserts: found!.inserts === true,
    hasUpdates: found!.updates === true,
    growth: Number(found!.growth),
    lacking: [],
  };
  const identity = identityOf(followed, netting.key);
  if (!netting.key) {
    if (omitted.length > 0) throw new Unfollowable([followed.name], 'the log has left out a value');
    if (!found!.removes) return { ...flags, alive: events };
    const left = await store(env, surplusQuery(events, identity));
    return { ...flags, alive: `FROM ${left} WHERE NOT ${REMOVES}`, dead: `FROM ${left} WHERE ${REMOVES}` };
  }

  const last = `FROM (${events}) WHERE place IN (SELECT max(place) FROM (${events}) GROUP BY ${identity.join(', ')})`;
  const alive = `FROM (${last}) WHERE NOT ${REMOVES}`;
  const dead = found!.removes ? `FROM (${netting.keepsOldRows ? events : last}) WHERE ${REMOVES}` : undefined;
  if (omitted.length === 0) return { ...flags, alive, dead };

  const filled = await store(env, await filledQuery(env, followed, { events, alive, identity, omitted }));
  const lacks = omitted.map((index) => `bool_or(NOT has${index})`);
  const [row] = await env.runtime.query(`
    SELECT [${lacks.join(', ')}] AS lacks, bool_or(has_moved AND NOT (${omitted.map((index) => `has${index}`).join(' AND ')})) AS is_lost
    FROM ${filled}`);
  if (row!.is_lost)
    throw new Unfollowable(
      [followed.name],
      'an update changed a key and the log has left out a long value of that row',
    );
  return {
    ...flags,
    alive: `FROM ${filled}`,
    dead,
    lacking: omitted.filter((_, index) => (row!.lacks as boolean[])[index]),
  };
}

/** Whether an update has changed a row's key. */
export function hasMoves(
  env: Environment,
  followed: Followed,
  events: string,
  key: readonly string[],
): Promise<boolean> {
  const identity = identityOf(followed, key).map((sql, index) => `key${index} := ${sql}`);
  const keyed = `(SELECT kind, place, struct_pack(${identity.join(', ')}) AS key FROM (${events}))`;
  return hasRows(
    env,
    `${keyed} o JOIN ${keyed} n ON n.place = o.place + 1 WHERE o.kind = '-U' AND o.key IS DISTINCT FROM n.key`,
  );
}

/** The events that no opposite one cancels. */
function surplusQuery(events: string, identity: readonly string[]): string {
  const keys = identity.map((_, index) => `key${index}`).join(', ');
  const keyed = `SELECT *, ${identity.map((sql, index) => `${sql} AS key${index}`).join(', ')}, if(${REMOVES}, -1, 1) AS weight FROM (${events})`;
  return `SELECT * EXCLUDE (${keys}, weight) FROM (${keyed})
    QUALIFY weight * sum(weight) OVER (PARTITION BY ${keys}) >= row_number() OVER (PARTITION BY ${keys}, weight ORDER BY place)`;
}

interface Omissions {
  readonly events: string;
  readonly alive: string;
  readonly identity: readonly string[];
  readonly omitted: readonly number[];
}

/**
 * Gives each row the values that it leaves out from the same row's earlier events. A stay is a row's events under one
 * key, and an update of the key leads from one stay to the next.
 */
async function filledQuery(env: Environment, followed: Followed, omissions: Omissions): Promise<string> {
  const { events, alive, identity, omitted } = omissions;
  const keys = identity.map((_, index) => `key${index}`).join(', ');
  const byKey = `WINDOW by_key AS (PARTITION BY ${keys} ORDER BY place)`;
  const keyed = `SELECT place, kind, omitted, ${identity.map((sql, index) => `${sql} AS key${index}`).join(', ')} FROM (${events})`;
  const stays = await store(
    env,
    `SELECT place, kind, omitted, max(place) FILTER (begins) OVER by_key AS stay
     FROM (SELECT *, kind = '+I' OR coalesce(starts_with(lag(kind) OVER by_key, '-'), true) AS begins FROM (${keyed}) ${byKey}) ${byKey}`,
  );
  const gives = (index: number): string =>
    `NOT ${REMOVES} AND NOT list_contains(string_split(coalesce(omitted, ''), ','), '${index}')`;
  const values = valueNames(followed).map(
    (name, index) => `${omitted.includes(index) ? `e${index}` : 'a'}.${name}`,
  );
  return `WITH RECURSIVE
      moves AS (SELECT n.stay, o.stay AS before FROM ${stays} n JOIN ${stays} o ON o.place = n.place - 1 WHERE o.kind = '-U' AND n.kind = '+U'),
      lives(stay, life) AS (
        SELECT DISTINCT stay, stay FROM ${stays} ANTI JOIN moves USING (stay)
        UNION ALL SELECT moves.stay, life FROM moves JOIN lives ON lives.stay = moves.before),
      givers AS (
        SELECT max(place) AS last, max(stay) <> life AS has_moved,
          ${omitted.map((index) => `max(place) FILTER (${gives(index)}) AS giver${index}`).join(', ')}
        FROM ${stays} JOIN lives USING (stay) GROUP BY life)
    SELECT ${values.join(', ')}, a.place, has_moved, ${omitted.map((index) => `giver${index} IS NOT NULL AS has${index}`).join(', ')}
    FROM (${alive}) a JOIN givers ON last = a.place
    ${omitted.map((index) => `LEFT JOIN (${events}) e${index} ON e${index}.place = giver${index}`).join(' ')}`;
}
