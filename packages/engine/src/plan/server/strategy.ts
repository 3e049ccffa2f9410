// Who joins the source to the target: the engine, or the target's database.
import { RETRY_POLICY, type Declined } from '@millrace/core';
import type { Environment } from '../../catalog/environment.js';
import { MERGE_STRATEGY, PUSHDOWN, REJECT_TO, SKIP_UNCHANGED } from '../../catalog/settings.js';
import { compilationOf, emptyRows } from '../../query/compile/compilation.js';
import { compileWith } from '../../query/compile/queries.js';
import { compileRelation } from '../../query/compile/relations.js';
import { joinKeysOf } from '../join-keys.js';
import type { ChangePlan, Strategy } from '../plans.js';
import { branchesOf } from '../write.js';
import { declinedFor, lowerMerge, type LoweredMerge } from './merge.js';

/** Up to here the engine asks for the target's rows by a list of keys, which costs less than two temporary tables. */
const MOST_ROWS_FOR_ENGINE = 1000;
/** Beyond this, DuckDB takes longer to plan the engine's join than the server's takes in all. */
const MOST_COLUMNS_FOR_ENGINE = 100;

/** Undefined where the connector offers no choice. */
export async function chooseStrategy(env: Environment, plan: ChangePlan): Promise<Strategy | undefined> {
  const { write, scans, ownReads, sink } = plan;
  const isWhole = ownReads.length === scans.reads.size && (ownReads.length > 0 || !write.source);
  if (!sink.planJoin || plan.dryRun || (write.kind === 'insert' && ownReads.length === 0)) return undefined;
  const reason = objection(env, plan, isWhole);
  if (reason) return { kind: 'engine', reason };
  if (!isWhole) {
    const isWide = write.clauses.some(({ assignments }) => assignments.length > MOST_COLUMNS_FOR_ENGINE);
    const mayChoose = env.settings.get(MERGE_STRATEGY) === 'auto' && !isWide;
    return { kind: 'load', above: mayChoose ? MOST_ROWS_FOR_ENGINE : 0 };
  }
  const offer = await offerWithoutRows(env, plan, false);
  return 'declined' in offer ? { kind: 'engine', reason: offer.declined } : { kind: 'server', ...offer };
}

function objection(
  { settings }: Environment,
  { write, ownReads }: ChangePlan,
  isWhole: boolean,
): string | undefined {
  const chosen = settings.get(MERGE_STRATEGY);
  if (chosen === 'engine') return `'${MERGE_STRATEGY.key}' asks for that`;
  if (branchesOf(write).length === 0) return 'no clause changes anything';
  if (write.clauses.some(({ rows = [] }) => rows.length > 0)) return 'a subquery sets several columns';
  if (write.returning) return 'the statement has RETURNING';
  if (!isWhole && (ownReads.length > 0 || !write.source)) return 'it reads both this catalog and others';
  if (isWhole && write.source && settings.get(REJECT_TO) !== undefined) return 'rows may have to be rejected';
  if (chosen === 'server') return undefined;
  if (!settings.get(PUSHDOWN)) return `'${PUSHDOWN.key}' is off`;
  if (settings.get(RETRY_POLICY) === 'task') return 'only its tasks can be retried one by one';
  if (isWhole) return undefined;
  if (settings.get(SKIP_UNCHANGED)) return 'unchanged rows then need not be sent';
  return joinKeysOf(write).length === 0 ? 'ON has no key' : undefined;
}

/** Plans on empty tables. The cells of a file may turn out to have other types. */
export async function offerWithoutRows(
  env: Environment,
  plan: ChangePlan,
  loaded: boolean,
): Promise<(LoweredMerge & { readonly explain: readonly string[] }) | Declined> {
  const { write, scans, sink } = plan;
  const compilation = compilationOf(env, scans);
  for (const read of scans.reads) compilation.staged.set(read, emptyRows(scans.slotsOf(read)));
  try {
    await compileWith(compilation, write.with);
    if (write.source) await compileRelation(compilation, write.source);
  } catch (error) {
    return declinedFor(error);
  }
  const lowered = await lowerMerge(compilation, write, loaded);
  if ('declined' in lowered) return lowered;
  const explain = sink.planJoin!(lowered.merge);
  return 'declined' in explain ? explain : { ...lowered, explain };
}
