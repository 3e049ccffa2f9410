// Looks at both ends, and says which tables can go on from the job's record.
import {
  displayName,
  hasCode,
  mapConcurrently,
  MillraceError,
  type Logging,
  type SchemaStructure,
} from '@millrace/core';
import type { Attempt } from '../runtime/attempts.js';
import { isWord, tokenize } from '../sql/tokenizer.js';
import { isWritable } from '../sync/changes.js';
import { MOST_AT_ONCE, type Ends } from '../sync/ends.js';
import { mapTables, type Mapping } from '../sync/mapping.js';
import { optionQueries } from '../sync/option-sql.js';
import { selectTables, type Selection } from '../sync/selection.js';
import { checkFollowable, followedOf, type Followed } from './followed.js';
import { heedProblems, namesIn } from './job-ends.js';
import type { Job } from './job.js';
import { recordOf } from './record.js';

export interface Survey {
  /** Without the tables that were left out. */
  readonly selection: Selection;
  readonly tables: readonly Followed[];
}

export async function survey(job: Job, attempt: Attempt, ends: Ends): Promise<Survey> {
  const { options, log, keeper } = job;
  const whole = await selectTables(ends, { ...options, awaitsTables: keeper.record.position !== undefined });
  for (const pattern of whole.idlePatterns ?? [])
    attempt.warn(`The option 'include' has '${pattern}', which matches no table of ${ends.source.label}`);
  const mappings = await mapTables(attempt, ends, whole.tables, options);
  for (const mapping of mappings) await refuseLookups(attempt, mapping);
  const described = await describeAll(job, attempt, ends, mappings);
  heedProblems(
    attempt,
    ends.source,
    await log.check(namesIn(ends.source, [...described.keys()]), ends.source.context),
  );
  const tables = Array.from(described, ([mapping, logging]) => {
    const { existing } = mapping;
    const isComputed = (name: string): boolean =>
      existing?.table.columns.some((column) => column.name === name && !isWritable(existing, column)) ??
      false;
    return followedOf(mapping, logging, options, (name) => !isComputed(name));
  });
  const names = new Set(tables.map(({ name }) => name));
  return { selection: { ...whole, tables: whole.tables.filter(({ name }) => names.has(name)) }, tables };
}

/** The log has no event for a row whose copy would change because some other row has. */
async function refuseLookups(attempt: Attempt, mapping: Mapping): Promise<void> {
  for (const { option, sql, plan } of await optionQueries(attempt, mapping))
    if (plan.scans.reads.size > 1 || tokenize(sql).some((token) => isWord(token, 'OVER')))
      throw new MillraceError(
        'NOT_SUPPORTED',
        `The option '${option}' reads other rows, and a SYNC that follows computes only on the row that has changed. ` +
          "Use the row's own columns, or run SYNC on a schedule.",
      );
}

/** A table that cannot be followed refuses a new job. One that appears later must not stop the others. */
async function describeAll(
  { log, keeper }: Job,
  attempt: Attempt,
  { source }: Ends,
  all: readonly Mapping[],
): Promise<Map<Mapping, Logging>> {
  const describe = async (mappings: readonly Mapping[]): Promise<(readonly [Mapping, Logging])[]> => {
    const loggings = await log.describe(namesIn(source, mappings), source.context);
    return mappings.map((mapping, index) => {
      checkFollowable(mapping, loggings[index]!, source);
      return [mapping, loggings[index]!];
    });
  };
  const { tables } = keeper.record;
  try {
    return new Map(await describe(all));
  } catch (error) {
    if (!hasCode(error, 'NOT_SUPPORTED') || tables.size === 0) throw error;
  }
  const each = await mapConcurrently(all, MOST_AT_ONCE, (mapping) =>
    describe([mapping]).catch((error: unknown) => {
      if (!hasCode(error, 'NOT_SUPPORTED') || tables.has(mapping.name)) throw error;
      attempt.warn(`The job leaves a table out. ${error.message}`);
      return [];
    }),
  );
  return new Map(each.flat());
}

/**
 * Two jobs from one source would each apply the same changes, and the one that is forgotten would have the source keep
 * its log for ever. From two sources, each would delete the other's rows unseen, unless its options leave those alone.
 */
export async function refuseRivals(
  { keeper, options, log }: Job,
  { source, target }: Ends,
  tables: readonly Followed[],
): Promise<void> {
  const { jobs } = target.connector;
  for (const { job, source: identity } of await jobs!.list(target.schema, target.context)) {
    const stored = job !== keeper.job && (await jobs!.read(target.schema, job, target.context));
    const record = stored && recordOf(stored);
    if (!record) continue;
    const isTwin = identity === keeper.source && record.sourceSchema === source.schema;
    const shared = tables.find(
      ({ name, mapping }) =>
        (record.tables.has(name) || record.copying.includes(name)) &&
        (isTwin || (!log.replay && options.deletes !== 'keep' && mapping.options.where === undefined)),
    );
    if (!shared) continue;
    const label = displayName(target.context.catalog, target.schema, shared.name);
    throw new MillraceError(
      'ALREADY_EXISTS',
      isTwin
        ? `The job ${job} already follows ${shared.mapping.source.label} into ${label}. ` +
            `To go on with it, SET 'pipeline.name' = '${job}'. To replace it, drop it first.`
        : `The job ${job} follows another source into ${label}, and this one would delete its rows. Drop that job first. ` +
            `To gather several sources in one table, give each its own rows by the option 'tables.${shared.mapping.sourceName}.where'.`,
    );
  }
}

/** These tables, and all among `within` that the target's foreign keys tie to them. */
export function withRelatives(
  names: Iterable<string>,
  within: ReadonlySet<string>,
  structure: SchemaStructure | undefined,
  schema: string,
): Set<string> {
  const ties = new Map(Array.from(within, (name) => [name, [] as string[]]));
  for (const { name, foreignKeys } of structure?.tables ?? [])
    for (const { parent } of foreignKeys) {
      if (parent.schema !== schema || !within.has(name) || !within.has(parent.table)) continue;
      ties.get(name)!.push(parent.table);
      ties.get(parent.table)!.push(name);
    }
  const found = new Set(names);
  for (const name of found) for (const other of ties.get(name) ?? []) found.add(other);
  return found;
}
