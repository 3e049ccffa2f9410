import { MillraceError } from '@millrace/core';
import type { RowsResult } from '../../api.js';
import type { Environment } from '../../catalog/environment.js';
import * as settings from '../../catalog/settings.js';
import { binderOf } from '../../plan/binder.js';
import type { ExportPlan } from '../../plan/plans.js';
import { planStatement } from '../../plan/statement.js';
import { locateTarget } from '../../plan/target.js';
import { expressionsOf } from '../../plan/write.js';
import { compilationOf, emptyRows } from '../../query/compile/compilation.js';
import { compileAll } from '../../query/compile/expressions.js';
import { compileQuery, compileWith } from '../../query/compile/queries.js';
import { compileRead, compileRelation } from '../../query/compile/relations.js';
import { isNull, type Typed } from '../../query/compile/typed.js';
import type { Expression } from '../../query/tree.js';
import type { Execution } from '../../runtime/execution.js';
import { linesOf } from '../../runtime/results.js';
import type { Statement, StatementSet } from '../../sql/statements.js';
import { warnOfCounters } from '../../write/counters.js';
import { isDeclaration } from '../ddl/declare-table.js';
import { openMembers } from '../statement-set.js';
import type { ExportedStatement, JobSettings, Translator } from './model.js';
import { resumptionOf } from './resumption.js';

/** They guard or change a write, and no other system would heed them. */
const LOCAL_ONLY = [settings.REJECT_TO, settings.DEAD_LETTER_TABLE];

/** Gives undefined for a statement that only prepares the session, and so is to be run. */
export async function translate(env: Execution, given: Statement): Promise<RowsResult | undefined> {
  const { translator } = env.options;
  if (!translator)
    throw new MillraceError('NOT_SUPPORTED', "!pipeline needs the option 'translator', from @millrace/flink");
  if (preparesSession(given)) return undefined;
  const statement = given.kind === 'pipeline' ? given.statement : given;
  const text =
    statement.kind === 'statement-set'
      ? await translateSet(env, statement, translator)
      : await translator.translate(await exported(env, statement));
  return linesOf('pipeline', text.trimEnd().split('\n'));
}

async function translateSet(
  execution: Execution,
  set: StatementSet,
  translator: Translator,
): Promise<string> {
  if (!translator.translateSet)
    throw new MillraceError('NOT_SUPPORTED', 'The translator takes no statement set');
  const { steps } = execution.call;
  const members = await openMembers(execution, set, execution.signal);
  // An export takes no step of the run id.
  execution.call.steps = steps;
  const statements: ExportedStatement[] = [];
  for (const member of members) statements.push(await exported(member.execution, member.statement));
  return translator.translateSet(statements);
}

async function exported(env: Environment, statement: Statement): Promise<ExportedStatement> {
  const local = LOCAL_ONLY.find((setting) => env.settings.get(setting) !== undefined);
  if (local) throw new MillraceError('NOT_SUPPORTED', `A pipeline cannot heed the setting '${local.key}'`);
  const pipeline = { kind: 'pipeline', statement } as const;
  const target = 'target' in pipeline.statement ? await locateTarget(env, pipeline.statement) : undefined;
  if (target) env.access.checkWrite(`to export a job that changes ${target.label}`);
  const plan = await planStatement(binderOf(env, pipeline), pipeline, target);
  if ('target' in plan.body) await warnOfCounters(env, plan.body);
  const resumption = env.settings.get(settings.FLINK_RESUME)
    ? await resumptionOf(env, pipeline.statement)
    : undefined;
  return { ...(await typed(env, plan)), resumption };
}

function preparesSession(statement: Statement): boolean {
  return statement.kind === 'create-table'
    ? isDeclaration(statement) && !statement.query
    : ['set', 'reset', 'use', 'create-catalog'].includes(statement.kind);
}

/** Compiles the statement over tables with no rows, for the types that this gives. */
async function typed(env: Environment, { body, scans: plan }: ExportPlan): Promise<ExportedStatement> {
  const compilation = { ...compilationOf(env, plan), typed: new Map<Expression, Typed>() };
  for (const read of 'target' in body ? [...plan.reads, body.target] : plan.reads)
    compilation.staged.set(read, emptyRows(plan.slotsOf(read)));
  if ('target' in body) {
    await compileWith(compilation, body.with);
    if (body.source) await compileRelation(compilation, body.source);
    compileRead(compilation, body.target);
    await compileAll(compilation, expressionsOf(body));
  } else await compileQuery(compilation, body);
  return {
    body,
    reads: [...plan.reads],
    needed: plan.needed,
    typeOf(part) {
      const value = 'kind' in part ? compilation.typed.get(part) : compilation.slots.get(part);
      // To a translator, an expression with no type is NULL.
      if (!value && 'kind' in part)
        throw new MillraceError('INTERNAL_ERROR', `The export has no type for an expression (${part.kind})`);
      return value && !isNull(value) ? value.type : undefined;
    },
    isComputed: (expression) => compilation.typed.get(expression)?.computed ?? false,
    job: jobSettings(env),
  };
}

function jobSettings({ settings: given }: Environment): JobSettings {
  return {
    name: given.get(settings.PIPELINE_NAME),
    parallelism: given.get(settings.PARALLELISM),
    checkpointInterval: given.get(settings.CHECKPOINT_INTERVAL),
    checkpointDirectory: given.get(settings.CHECKPOINT_DIRECTORY),
    stopWhenIdle: given.get(settings.STOP_WHEN_IDLE),
    watermarkDelay: given.get(settings.WATERMARK_DELAY),
  };
}
