import { yieldIfBusy, type Column, type WritePlan } from '@millrace/core';
import type { Environment } from '../catalog/environment.js';
import { PUSHDOWN, SCHEMA_EVOLUTION, SKIP_UNCHANGED } from '../catalog/settings.js';
import { compilationOf } from '../query/compile/compilation.js';
import { Demand } from '../query/pushdown/demand.js';
import { Pushdown, reachOf } from '../query/pushdown/pushdown.js';
import { addSlot } from '../query/resolve/relations.js';
import { ScanPlan } from '../query/scan-plan.js';
import type { Slot, TableRead } from '../query/tree.js';
import { readsActingByAbsence } from './absence.js';
import { visibleSlots } from './assignments.js';
import { planDirect } from './direct.js';
import { joinKeysOf } from './join-keys.js';
import type { ChangePlan, DirectPlan } from './plans.js';
import { refuseSupplied, returnedSlots, returningOf } from './returned-slots.js';
import { isDryRun, writerOf } from './target.js';
import { checkingUnavailable } from './unavailable/write-checks.js';
import { actsOn, expressionsOf, requestOf, type Write } from './write.js';

/** Plans a write that follows no stream, or one batch of a write that does. */
export async function planWrite(env: Environment, given: Write): Promise<DirectPlan | ChangePlan> {
  await yieldIfBusy();
  const write = checkingUnavailable(env, given);
  const { target } = write;
  const { bound } = target;
  const dryRun = isDryRun(env, bound);
  const { scans, kept } = await planScans(env, write, dryRun ? previewedSlots(write) : []);
  const remote = dryRun ? undefined : await planDirect(env, write, scans);
  if (remote) return { kind: 'direct', write, remote };

  await yieldIfBusy();
  const sink = await planSink(write, scans);
  const rowId = dryRun ? [] : sink.rowId.map((column) => rowIdSlot(env, target, column));
  for (const slot of rowId) scans.needed.add(slot);
  const ownReads = [...scans.reads].filter(
    (read) => !dryRun && bound.connector !== undefined && read.bound.connector === bound.connector,
  );
  const narrows = env.settings.get(PUSHDOWN) && !actsOn(write, 'not-matched-by-source');
  return {
    kind: write.kind === 'insert' ? 'insert' : write.fold ? 'fold' : 'merge',
    write,
    scans,
    sink,
    rowId,
    kept,
    ownReads,
    scansTargetFirst: scansTargetFirst(write, ownReads),
    narrowingKeys: narrows ? joinKeysOf(write) : [],
    evolves: write.starred !== undefined && env.settings.get(SCHEMA_EVOLUTION),
    dryRun,
  };
}

export async function planSink(write: Write, scans: ScanPlan): Promise<WritePlan> {
  const { bound } = write.target;
  const returning = returningOf(write);
  const request = { ...requestOf(write, scans.needed), ...(returning && { returning }) };
  const sink = await writerOf(bound).plan(request, bound.context);
  if (!sink.returns) refuseSupplied(write);
  return sink;
}

/** The old values that a dry run shows. */
export function previewedSlots(write: Write): Slot[] {
  return write.kind === 'insert' ? [] : visibleSlots(write.target);
}

/** Decides what the target and each source are asked for. `more` are further columns to carry along. */
export async function planScans(
  env: Environment,
  write: Write,
  more: readonly Slot[] = [],
): Promise<Pick<ChangePlan, 'scans' | 'kept'>> {
  const scans = new ScanPlan();
  const { target, source, on, clauses } = write;
  const expressions = expressionsOf(write);
  if (env.settings.get(PUSHDOWN)) {
    const pushdown = new Pushdown(
      compilationOf(env, scans),
      (name) => env.nextId(name),
      target.bound.connector,
    );
    for (const table of write.with) await pushdown.query(table.query);
    if (source) await pushdown.relation(source);
    for (const expression of expressions) await pushdown.subqueries(expression);
    // ON may narrow a side whose unmatched rows no clause acts on.
    const targets = actsOn(write, 'not-matched-by-source') ? [] : reachOf({ kind: 'table', read: target });
    await pushdown.filter(
      on,
      new Map([...targets, ...(source && !actsOn(write, 'not-matched') ? reachOf(source) : [])]),
    );
  }
  const demand = new Demand(scans);
  demand.declare(write.with);
  if (source) demand.relation(source);
  for (const expression of [...expressions, ...(write.returning?.items ?? []).map((item) => item.expression)])
    demand.expression(expression);
  for (const { source: named } of write.starred ?? []) demand.expression(named.expression);
  const comparesOld = env.settings.get(SKIP_UNCHANGED);
  for (const clause of clauses.filter(({ action }) => action === 'update')) {
    for (const { slot, presence } of clause.assignments) if (comparesOld || presence) demand.slot(slot);
  }
  const kept = [...new Set([...more, ...returnedSlots(write)])];
  for (const slot of [...kept, ...Object.values(write.matchLimit ?? {})]) demand.slot(slot);
  return { scans, kept };
}

function rowIdSlot(env: Environment, target: TableRead, column: Column): Slot {
  return (
    target.slots.find(({ name }) => name === column.name) ?? addSlot(env, target, { ...column, hidden: true })
  );
}

/**
 * Each scan sees its own instant. Under `DELETE … NOT IN`, a row that a rival adds after the subquery's scan and before
 * the target's would be deleted for lack of a partner. And a row that the subquery reads from the target itself could change
 * in between, unnoticed. A write that inserts cannot turn the order round, since it would add a rival's row a second time.
 */
function scansTargetFirst(write: Write, ownReads: readonly TableRead[]): boolean {
  if (ownReads.length === 0 || actsOn(write, 'not-matched')) return false;
  const needsKeys = !actsOn(write, 'not-matched-by-source') && joinKeysOf(write).length > 0;
  const absent = readsActingByAbsence(write);
  const { schema, table } = write.target.bound.name;
  const isTarget = ({ bound: { name } }: TableRead): boolean =>
    name.schema === schema && name.table === table;
  return !needsKeys && ownReads.some((read) => absent.has(read) || isTarget(read));
}
