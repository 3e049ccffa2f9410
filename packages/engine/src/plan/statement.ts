import { MillraceError } from '@millrace/core';
import type { BoundTable } from '../catalog/bound-table.js';
import type { Environment } from '../catalog/environment.js';
import { requireTable, type Located } from '../catalog/lookup.js';
import { PUSHDOWN } from '../catalog/settings.js';
import { compilationOf } from '../query/compile/compilation.js';
import { Demand, demandOf } from '../query/pushdown/demand.js';
import { Pushdown } from '../query/pushdown/pushdown.js';
import { resolveQueryText } from '../query/resolve/index.js';
import { ScanPlan } from '../query/scan-plan.js';
import type { Query } from '../query/tree.js';
import type { CreateTable, Insert, Pipeline, QueryStatement, WriteStatement } from '../sql/statements.js';
import { asSeenBy, type Binder } from './binder.js';
import { planStream } from './plan-stream.js';
import { planWrite } from './plan-write.js';
import type { CreateAsPlan, ExportPlan, QueryPlan, StatementPlan, TableShape } from './plans.js';
import { resolveInsert } from './resolve-insert.js';
import { resolveMerge } from './resolve-merge.js';
import { chooseStrategy } from './server/strategy.js';
import { usesOf, warnOfSingleRun } from './streams.js';
import { checkCreatable, ddlOf, writerOf } from './target.js';
import type { Write } from './write.js';

/** A statement that reads or writes rows. A CREATE TABLE is one if it has a query. */
export type RowStatement = QueryStatement | WriteStatement | CreateTable | Pipeline;

export type PlanOf<Given extends RowStatement> = Given extends QueryStatement
  ? QueryPlan
  : Given extends Pipeline
    ? ExportPlan
    : Given extends CreateTable
      ? CreateAsPlan
      : Exclude<StatementPlan, QueryPlan | ExportPlan>;

/**
 * Works out what a statement will do, and refuses what cannot be done. It reads no rows and changes nothing.
 * `target` is what `locateTarget` found for it.
 */
export function planStatement<Given extends RowStatement>(
  binder: Binder,
  statement: Given,
  target?: Located,
): Promise<PlanOf<Given>>;
export async function planStatement(
  binder: Binder,
  statement: RowStatement,
  target?: Located,
): Promise<StatementPlan> {
  if (statement.kind === 'query') return planQuery(binder, await resolveQueryText(binder, statement.query));
  if (statement.kind === 'pipeline') return planExport(binder, statement, target);
  if (statement.kind === 'create-table') return planCreateAs(binder, statement, target!);
  if (statement.kind === 'insert' && statement.query && target!.isPath && !target!.table?.columns.length) {
    warnOfSingleRun(binder, "a file cannot store a stream's position");
    return planCreateAs(binder, statement, target!);
  }
  const write = await resolveWrite(binder, statement, await requireTable(binder, target!, statement.target));
  const plan = planStream(binder, statement, write) ?? (await planWrite(binder, write));
  return 'sink' in plan ? { ...plan, strategy: await chooseStrategy(binder, plan) } : plan;
}

/** Decides what each of the query's tables is asked for. */
export async function planQuery(env: Environment, query: Query): Promise<QueryPlan> {
  const scans = new ScanPlan();
  if (env.settings.get(PUSHDOWN))
    await new Pushdown(compilationOf(env, scans), (name) => env.nextId(name)).query(query);
  new Demand(scans).query(query, true);
  return { kind: 'query', query, scans };
}

export function resolveWrite(binder: Binder, statement: WriteStatement, target: BoundTable): Promise<Write> {
  writerOf(target);
  return statement.kind === 'insert'
    ? resolveInsert(binder, statement, target)
    : resolveMerge(binder, statement, target);
}

async function planCreateAs(
  binder: Binder,
  statement: CreateTable | Insert,
  target: Located,
): Promise<CreateAsPlan> {
  if (statement.kind === 'create-table') await checkCreatable(statement, target);
  if (!ddlOf(target).planCreate)
    throw new MillraceError(
      'NOT_SUPPORTED',
      `The ${target.connector.name} connector cannot create and fill ${target.label} in one step. Use CREATE TABLE, then INSERT.`,
    );
  const source = await planQuery(binder, await resolveQueryText(binder, statement.query!));
  return { kind: 'create-as', target, shape: tableShapeOf(statement), source };
}

function tableShapeOf(statement: CreateTable | Insert): TableShape {
  if (statement.kind === 'create-table') return statement;
  if (statement.with ?? statement.returning)
    throw new MillraceError(
      'NOT_SUPPORTED',
      'An INSERT that creates a file takes no leading WITH and no RETURNING',
    );
  const columns = typeof statement.columns === 'object' ? statement.columns.map((name) => ({ name })) : [];
  return { columns, partitioning: [], properties: [] };
}

async function planExport(binder: Binder, pipeline: Pipeline, target?: Located): Promise<ExportPlan> {
  const { statement } = pipeline;
  if ('target' in statement) {
    const bound = asSeenBy(pipeline, await requireTable(binder, target!, statement.target));
    const body = await resolveWrite(binder, statement, bound);
    return { kind: 'export', body, scans: usesOf(body) };
  }
  if (statement.kind !== 'query') {
    const name = statement.kind.toUpperCase().replaceAll('-', ' ');
    throw new MillraceError(
      'NOT_SUPPORTED',
      `${name} cannot be part of a pipeline. Run it on its own first.`,
    );
  }
  const body = await resolveQueryText(binder, statement.query);
  return { kind: 'export', body, scans: demandOf([], (demand) => demand.query(body, true)) };
}
