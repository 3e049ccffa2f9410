// Finds the source rows that the target refuses, to set them aside or to name them in the error.
import { MillraceError, types, type RowRule } from '@millrace/core';
import { REJECT_LIMIT, REJECT_TO } from '../catalog/settings.js';
import { traceOrigins, type TracedRead, type TracedSource } from '../plan/origins.js';
import type { ChangePlan } from '../plan/plans.js';
import { nameOf } from '../query/compile/compilation.js';
import { reachOf } from '../query/pushdown/pushdown.js';
import type { Slot, TableRead } from '../query/tree.js';
import type { Attempt } from '../runtime/attempts.js';
import { Cleanups } from '../runtime/cleanups.js';
import { explainFailure } from '../runtime/failures.js';
import {
  applicableRules,
  findBreaches,
  isSelfReference,
  oldSlotsFor,
  type Refusal,
  type TracedChanges,
} from './breaches.js';
import { findChanges, type ChangeSet, type TargetAccess } from './difference.js';
import { keySetsOf, prepare } from './prepare.js';
import { mostRejects, takeOutBadRows, withoutNul } from './rejects.js';
import { evaluateSource, stageOthers, type Sources } from './sources.js';
import { isDataFault, tryOutChanges } from './trial.js';

/** An origin is a row's number, plus this for each traced table before its own. */
const ORIGINS_PER_TABLE = 2 ** 40;

/** In a fold, one bad record can make each later one of its key a breach. */
const MORE_BREACHES_IN_FOLD = 10_000;

/** The sources of one round, without the rows that are known to be bad. */
interface Round {
  readonly plan: ChangePlan;
  readonly sources: Sources;
  readonly marked: ReadonlyMap<TableRead, string>;
  readonly origin: Slot | undefined;
}

/**
 * Whether `screen` can make anything of a write's failure. A MERGE that has met a repeated key runs again by itself, since
 * a rival may have inserted it.
 */
export function mayBeBadRow(
  { settings }: Attempt,
  hasPlaces: boolean,
  error: unknown,
): error is MillraceError {
  return isDataFault(error) && !error.duplicateKey && (hasPlaces || settings.get(REJECT_TO) !== undefined);
}

/**
 * Gives the plan with further `refused` rows, or the very same plan if there are none. It rejects with the first row that
 * cannot be set aside. If no rule explains the `failure` of a write, the changes are tried out on the target.
 */
export async function screen(
  attempt: Attempt,
  given: ChangePlan,
  failure?: MillraceError,
): Promise<ChangePlan> {
  const isRejecting = attempt.settings.get(REJECT_TO) !== undefined;
  const { write } = given;
  const traced = traceOrigins(attempt, write);
  const givesValues = write.clauses.some(({ assignments }) => assignments.length > 0);
  if (!givesValues || (!traced && !given.dryRun)) return given;
  const explained = async (error: unknown): Promise<never> => {
    throw failure && !isRejecting && !attempt.signal.aborted ? failure : await explainFailure(attempt, error);
  };
  const rules = applicableRules(attempt, write, (await given.sink.rules?.().catch(explained)) ?? []);
  if (rules.length === 0 && !failure) return given;
  // Without one row, another may lose its parent, or take its place as the latest of a key.
  const mayRepeat =
    write.fold !== undefined ||
    rules.some(({ parent }) => isSelfReference(write, parent)) ||
    (write.source !== undefined && reachOf(write.source).size === 0);

  for (let plan = given; ;) {
    const round = await readRound(attempt, plan, traced).catch(explained);
    let refusals = await byRules(attempt, round, rules).catch(explained);
    if (refusals.length === 0 && failure && plan === given)
      refusals = await byTrial(attempt, round).catch(explained);
    if (refusals.length === 0) return plan;
    const fatal = refusals.find(
      ({ origin, error }) => !isRejecting || origin === undefined || error.duplicateKey,
    );
    if (fatal) throw (await located(fatal, traced)) ?? failure ?? fatal.error;
    plan = { ...plan, refused: await withRefused(attempt, round, traced!.reads, refusals) };
    if (!mayRepeat) return plan;
  }
}

/** It reads the target's own catalog plainly, like any other. */
async function readRound(
  attempt: Attempt,
  given: ChangePlan,
  traced: TracedSource | undefined,
): Promise<Round> {
  const { reads = [], slots = [], part = given.write.source } = traced ?? {};
  const scans = given.scans.copy();
  const untraced = { ...given, scans, ownReads: [] };
  const compilation = { ...(await stageOthers(attempt, untraced)), allowsNulls: true };
  const { marked, spared } = await takeOutBadRows(
    attempt,
    untraced,
    compilation,
    reads.map(({ read }) => read),
  );
  for (const [index, { read, numbered, origin }] of reads.entries()) {
    const own = compilation.staged.get(read)!.slots;
    const sql = `SELECT ${own.map(nameOf).join(', ')}, number + ${index * ORIGINS_PER_TABLE} FROM ${marked.get(read)} WHERE fault IS NULL`;
    compilation.staged.set(numbered, { sql, kind: 'table', slots: [...own, origin] });
    compilation.slots.set(origin, { sql: nameOf(origin), type: types.bigint });
  }
  for (const slot of slots) scans.needed.add(slot);
  const write = { ...given.write, source: part };
  const source = await evaluateSource(attempt, write, compilation);
  const needs = { rejects: [], keySets: await keySetsOf(attempt, write, source) };
  const { plan } = await prepare(attempt, { ...untraced, write }, needs);
  return { plan, sources: { compilation, source, spared, needs }, marked, origin: slots.at(-1) };
}

async function byRules(attempt: Attempt, round: Round, rules: readonly RowRule[]): Promise<Refusal[]> {
  if (rules.length === 0) return [];
  const { write, rowId } = round.plan;
  const { table, context } = write.target.bound;
  const old = oldSlotsFor(write, rules);
  const scans = round.plan.scans.copy();
  // Only a write's own transaction knows a row id that is no column.
  for (const slot of rowId) if (!table.columns.includes(slot.stored!.column)) scans.needed.delete(slot);
  for (const slot of old) scans.needed.add(slot);
  const plan = { ...round.plan, scans, rowId: [], kept: old };
  const target: TargetAccess = {
    scan: (request) => table.scan(request, context),
    cleanups: attempt.cleanups,
  };
  const changes = await changesOf(attempt, { ...round, plan }, target, 'each');
  const most = (await mostRefusals(attempt, round)) + (write.fold ? MORE_BREACHES_IN_FOLD : 0);
  return findBreaches(attempt, changes, rules, most);
}

async function byTrial(attempt: Attempt, round: Round): Promise<Refusal[]> {
  const { number, contended } = attempt;
  const cleanups = new Cleanups();
  const transaction = await round.plan.sink.begin({ number, contended });
  try {
    if (!transaction.tryOut) return [];
    const target = { scan: transaction.scan.bind(transaction), cleanups };
    const changes = await changesOf(attempt, round, target, 'last');
    return await tryOutChanges(attempt, changes, transaction, await mostRefusals(attempt, round));
  } finally {
    await transaction.rollback().catch(() => undefined);
    await cleanups.run();
  }
}

async function changesOf(
  attempt: Attempt,
  { plan, sources, origin }: Round,
  target: TargetAccess,
  records: 'each' | 'last',
): Promise<TracedChanges & ChangeSet> {
  const { fold } = plan.write;
  const write =
    fold && origin ? { ...plan.write, fold: { ...fold, traced: { origin, records } } } : plan.write;
  const kept = origin && !fold ? [...plan.kept, origin] : plan.kept;
  const { staged, slots } = sources.compilation;
  const compilation = {
    ...sources.compilation,
    plan: plan.scans,
    staged: new Map(staged),
    slots: new Map(slots),
  };
  const changes = await findChanges(attempt, { ...plan, write, kept }, { ...sources, compilation }, target);
  return { ...changes, write, origin: origin ? nameOf(origin) : 'CAST(NULL AS BIGINT)' };
}

/** One more than may be set aside. */
async function mostRefusals({ runtime, settings }: Attempt, { marked }: Round): Promise<number> {
  if (settings.get(REJECT_TO) === undefined) return 1;
  const counts = [...marked.values()].map((table) => ` + (SELECT count(*) FROM ${table})`);
  const [row] = await runtime.query(`SELECT 0${counts.join('')} AS total`);
  return mostRejects(settings.get(REJECT_LIMIT), Number(row!.total)) + 1;
}

async function located(
  { origin, error }: Refusal,
  traced: TracedSource | undefined,
): Promise<MillraceError | undefined> {
  if (origin === undefined) return undefined;
  const { table, context } = traced!.reads[Math.floor(origin / ORIGINS_PER_TABLE)]!.read.bound;
  const [place] = (await table.places?.([origin % ORIGINS_PER_TABLE], context)) ?? [];
  return place
    ? new MillraceError(error.code, `${place}: ${withoutNul(error.message)}`, { cause: error.cause })
    : undefined;
}

async function withRefused(
  { runtime }: Attempt,
  { plan, marked }: Round,
  reads: readonly TracedRead[],
  refusals: readonly Refusal[],
): Promise<Map<TableRead, string>> {
  const refused = new Map(plan.refused);
  for (const [index, { read }] of reads.entries()) {
    const own = refusals.filter(({ origin }) => Math.floor(origin! / ORIGINS_PER_TABLE) === index);
    if (own.length === 0) continue;
    const { sql } = await runtime.load(
      [
        { name: 'number', type: types.bigint },
        { name: 'reason', type: types.string },
      ],
      {
        form: 'pages',
        pages: [
          {
            rowCount: own.length,
            columns: [
              own.map(({ origin }) => BigInt(origin! % ORIGINS_PER_TABLE)),
              own.map(({ error }) => error.message),
            ],
          },
        ],
      },
    );
    const earlier = refused.has(read) ? ` UNION ALL FROM ${refused.get(read)}` : '';
    const table = await runtime.tableName();
    await runtime.run(
      `CREATE TABLE ${table} AS SELECT m.* EXCLUDE (number, reason, fault), r.reason
       FROM ${marked.get(read)} m JOIN (${sql}) r(number, reason) USING (number)${earlier}`,
    );
    refused.set(read, table);
  }
  return refused;
}
