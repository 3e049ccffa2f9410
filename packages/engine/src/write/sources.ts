// Step 1: read the sources, and evaluate them once.
import type { Scan, WriteTransaction } from '@millrace/core';
import { withRowNumbers } from '@millrace/duckdb';
import { planScans } from '../plan/plan-write.js';
import type { ChangePlan } from '../plan/plans.js';
import type { Write } from '../plan/write.js';
import { compilationOf, nameOf, type Compilation } from '../query/compile/compilation.js';
import { compileWith } from '../query/compile/queries.js';
import { compileNumberedRead, compileRelation } from '../query/compile/relations.js';
import type { Slot } from '../query/tree.js';
import { slotsOf } from '../query/walk.js';
import type { Attempt } from '../runtime/attempts.js';
import type { Cleanups } from '../runtime/cleanups.js';
import { stage, stageAll } from '../runtime/staging.js';
import { hasAbsentDefaults, keySetsOf, type Needs } from './prepare.js';
import { takeOutBadRows } from './rejects.js';

/** A write's source, evaluated once. */
export interface Source {
  /** The statement's WITH clause. */
  readonly with: string;
  /** An item for a FROM clause, which gives the same rows in the same order each time. */
  readonly from: string;
  /** The same with the rows' numbers, as `source_row`. */
  readonly numbered: string;
  readonly slots: readonly Slot[];
}

export interface Sources {
  readonly compilation: Compilation;
  readonly source: Source;
  /** A further condition on the target rows that count as not matched by the source. */
  readonly spared?: string;
  readonly needs: Needs;
}

/** This comes before the write's transaction, so a slow source holds no lock. Undefined if it leaves some to read. */
export async function readOtherCatalogs(attempt: Attempt, plan: ChangePlan): Promise<Sources | undefined> {
  const compilation = await stageOthers(attempt, plan);
  return plan.ownReads.length === 0 ? evaluate(attempt, plan, compilation) : undefined;
}

/** Reads the rest through the transaction, so that its locks cover them and its commit notices a rival. */
export async function readOwnCatalog(
  attempt: Attempt,
  plan: ChangePlan,
  within: WriteTransaction,
  cleanups: Cleanups,
): Promise<Sources> {
  const { scans, write } = plan;
  const compilation = compilationOf(attempt, scans);
  if (plan.scansTargetFirst) {
    const open = (): Promise<Scan> => within.scan(scans.requestFor(write.target));
    await stage(attempt, compilation, write.target, { open, cleanups });
  }
  // A source was narrowed by a bound from before the transaction. It is read again if the bound has changed since.
  await stageAll(attempt, compilation, {
    joined: plan.kind !== 'insert',
    rejects: true,
    within: { reads: plan.ownReads, transaction: within, cleanups },
  });
  return evaluate(attempt, plan, compilation);
}

export async function stageOthers(
  attempt: Attempt,
  { kind, scans, ownReads }: ChangePlan,
): Promise<Compilation> {
  const compilation = compilationOf(attempt, scans);
  const reads = [...scans.reads].filter((read) => !ownReads.includes(read));
  await stageAll(attempt, compilation, { reads, joined: kind !== 'insert', rejects: true });
  return compilation;
}

async function evaluate(attempt: Attempt, plan: ChangePlan, compilation: Compilation): Promise<Sources> {
  const { rows: rejects, spared } = await takeOutBadRows(attempt, plan, compilation);
  const source = await evaluateSource(attempt, plan.write, compilation);
  const keySets = await keySetsOf(attempt, plan.write, source);
  return { compilation, source, spared, needs: { rejects, keySets } };
}

/** Reads every source plainly, for a step that looks at the rows before there is a plan to write them. */
export async function peekAtSource(
  attempt: Attempt,
  write: Write,
  more?: readonly Slot[],
): Promise<Pick<Sources, 'compilation' | 'source'>> {
  const compilation = compilationOf(attempt, (await planScans(attempt, write, more)).scans);
  await stageAll(attempt, compilation, { joined: true, rejects: true });
  return { compilation, source: await evaluateSource(attempt, write, compilation) };
}

export async function evaluateSource(
  { runtime }: Attempt,
  write: Write,
  compilation: Compilation,
): Promise<Source> {
  const { plan, staged } = compilation;
  const leading = await compileWith(compilation, write.with);
  const { source } = write;
  if (!source) return { with: leading, from: '(SELECT 1)', numbered: '(SELECT 1 AS source_row)', slots: [] };
  const from = await compileRelation(compilation, source);
  const slots = slotsOf(source).filter((slot) => plan.needed.has(slot));
  const select = `SELECT ${slots.map(nameOf).join(', ') || '1'} FROM ${from}`;
  const table = source.kind === 'table' && !source.sample ? source.read : undefined;
  const { kind = 'query', numbered } = (table && staged.get(table)) ?? {};
  // Numbering rows by a window would gather long ones 2,048 at a time.
  const isStored =
    kind !== 'query' && (numbered !== undefined || write.kind === 'insert' || !runtime.hasLongRows);
  if (isStored || (write.kind === 'insert' && !hasAbsentDefaults(write))) {
    const withNumbers = table
      ? compileNumberedRead(compilation, table, 'source_row')
      : `(${withRowNumbers(select, 'source_row')})`;
    return { with: leading, from: `(${select})`, numbered: withNumbers, slots };
  }
  const stored = await runtime.tableName();
  const rowCount = await runtime.run(`CREATE TABLE ${stored} AS ${leading}${select}`);
  const rows = (list: string): string => `(${runtime.selectFrom(stored, rowCount, list)})`;
  return { with: leading, from: rows('*'), numbered: rows('*, rowid AS source_row'), slots };
}
