import { describePredicate, displayName, MillraceError } from '@millrace/core';
import type { RowsResult, StatementResult } from '../api.js';
import { binderOf } from '../plan/binder.js';
import type { ChangePlan, DirectPlan, ExportPlan, StatementPlan, StreamPlan } from '../plan/plans.js';
import { offerWithoutRows } from '../plan/server/strategy.js';
import { planStatement } from '../plan/statement.js';
import { refusal } from '../plan/streams.js';
import { locateTarget } from '../plan/target.js';
import { describeClause } from '../plan/write.js';
import type { ScanPlan } from '../query/scan-plan.js';
import type { TableRead } from '../query/tree.js';
import { runAttempts, type Attempt } from '../runtime/attempts.js';
import type { Execution } from '../runtime/execution.js';
import { readerOf } from '../runtime/result-reader.js';
import { linesOf, writeOf } from '../runtime/results.js';
import type { Explain, Statement } from '../sql/statements.js';
import { isDeclaration } from './ddl/declare-table.js';

const indented = (lines: readonly string[]): string[] =>
  lines.flatMap((line) => line.split('\n')).map((line) => `  ${line}`);
const listed = (items: readonly { readonly name: string }[]): string =>
  items.map(({ name }) => displayName(name)).join(', ');

/** ANALYZE runs the statement, a write too, and adds what each scan gave. */
export async function runExplain(
  execution: Execution,
  { analyze, statement }: Explain,
  execute: (statement: Statement) => Promise<StatementResult>,
): Promise<RowsResult> {
  const lines = await runAttempts(execution, async (attempt) =>
    describePlan(attempt, await planOf(attempt, statement)),
  );
  if (!analyze) return linesOf('plan', lines);
  const reader = readerOf(execution.call);
  if (reader) reader.use = 'counts';
  const started = performance.now();
  const result = await execute(statement);
  let rows = 0;
  if (result.kind === 'rows') for await (const page of result.pages) rows += page.rowCount;
  const write = writeOf(result);
  const outcome = write
    ? `${write.inserted} inserted, ${write.updated} updated, ${write.deleted} deleted`
    : `${rows} rows`;
  const scans = [...execution.scans.reports].flatMap(([read, { rowCount, splits, statistics = {} }]) => [
    `Read ${read.bound.label}`,
    ...indented([
      ...(rowCount === undefined ? [] : [`rows: ${rowCount}`]),
      `splits: ${splits}`,
      ...Object.entries(statistics).map(([name, count]) => `${name}: ${count}`),
    ]),
  ]);
  return {
    ...linesOf('plan', [
      ...lines,
      `Ran in ${Math.round(performance.now() - started)} ms: ${outcome}`,
      ...indented(execution.scans.joinedBy ? [`joined by ${execution.scans.joinedBy}`] : []),
      ...indented(scans),
    ]),
    write,
  };
}

async function planOf(attempt: Attempt, statement: Statement): Promise<Exclude<StatementPlan, ExportPlan>> {
  const binder = binderOf(attempt, statement);
  const creates = statement.kind === 'create-table' && statement.query && !statement.withNoData;
  if ('target' in statement || (creates && !isDeclaration(statement))) {
    const target = await locateTarget(attempt, statement);
    attempt.call.transaction?.checkWritable(target);
    return planStatement(binder, statement, target);
  }
  const query = statement.kind === 'query' || statement.kind === 'create-table' ? statement.query : undefined;
  if (query) return planStatement(binder, { kind: 'query', query });
  throw new MillraceError(
    'NOT_SUPPORTED',
    'EXPLAIN takes a query, INSERT, UPDATE, DELETE, MERGE or CREATE TABLE AS',
  );
}

async function describePlan(attempt: Attempt, plan: Exclude<StatementPlan, ExportPlan>): Promise<string[]> {
  if (plan.kind === 'query')
    return [`Compute ${listed(plan.query.slots)}`, ...indented(await describeScans(plan.scans))];
  if (plan.kind === 'create-as')
    return [`CREATE ${plan.target.label}`, ...indented(await describePlan(attempt, plan.source))];
  const { kind, overwrite, target } = plan.write;
  const lines = 'stream' in plan ? await describeStream(attempt, plan) : await describeWrite(attempt, plan);
  return [`${kind.toUpperCase()}${overwrite ? ' OVERWRITE' : ''} ${target.bound.label}`, ...indented(lines)];
}

async function describeStream(attempt: Attempt, plan: StreamPlan): Promise<string[]> {
  if (plan.kind === 'job' && attempt.call.transaction) throw refusal('run inside a transaction');
  const { inBatch, rehearse } = await import('../jobs/rehearsal.js');
  const how =
    plan.kind === 'job'
      ? 'as a continuous job, whose batches commit with its position'
      : 'up to its present end, in one commit';
  const describeBatch = async (batch: Attempt): Promise<string[]> =>
    describeWrite(batch, await rehearse(batch, plan));
  return [
    `Follow ${plan.stream.label} ${how}`,
    ...indented([`columns: ${listed(plan.columns)}`]),
    // A rehearsal would otherwise evolve the target's schema.
    ...(await inBatch(attempt, describeBatch, { dryRun: true })),
  ];
}

async function describeStrategy(attempt: Attempt, plan: ChangePlan): Promise<string[]> {
  const { strategy } = plan;
  if (!strategy) return [];
  if (strategy.kind === 'engine') return [`strategy: engine, because ${strategy.reason}`];
  if (strategy.kind === 'server')
    return ['strategy: server, because every table is in its database', ...indented(strategy.explain)];
  const offer = await offerWithoutRows(attempt, plan, true);
  if ('declined' in offer) return [`strategy: engine, because ${offer.declined}`];
  const limit = strategy.above > 0 ? `, if it has more than ${strategy.above} rows` : '';
  return [`strategy: server, because it can join the converted source${limit}`, ...indented(offer.explain)];
}

async function describeWrite(attempt: Attempt, plan: DirectPlan | ChangePlan): Promise<string[]> {
  if (plan.kind === 'direct')
    return ['pushed down whole, as one remote statement', ...(plan.remote.explain ?? [])];
  const { write, scans, sink, narrowingKeys } = plan;
  const { rowId, explain = [] } = sink;
  const keys = narrowingKeys.map(({ slot }) => slot);
  const narrowed = keys.length > 0 ? [`narrowed by the source's keys: ${listed(keys)}`] : [];
  const clauses = write.clauses.map((clause) =>
    `${write.kind === 'merge' ? describeClause(clause) : clause.action} ${listed(clause.assignments.map(({ column }) => column))}`.trim(),
  );
  return [
    ...(plan.evolves ? ["first adds or widens the columns that the source's rows need"] : []),
    ...clauses,
    ...(await describeStrategy(attempt, plan)),
    ...(rowId.length > 0 ? [`row id: ${listed(rowId)}`] : []),
    ...(await describeScans(scans)),
    ...(plan.kind === 'insert'
      ? []
      : [...(await describeScans(scans, [write.target])), ...indented(narrowed)]),
    ...(explain.length > 0 ? ['Apply', ...indented(explain)] : []),
  ];
}

async function describeScans(plan: ScanPlan, reads: Iterable<TableRead> = plan.reads): Promise<string[]> {
  const lines: string[] = [];
  for (const read of reads) {
    const { table, context, label } = read.bound;
    const request = plan.requestFor(read);
    const filters = (plan.filters.get(read) ?? []).map(
      ({ predicate, exact }) =>
        `pushed filter (${exact ? 'exact' : 'checked again'}): ${describePredicate(predicate)}`,
    );
    // Outside its write, a table need not know the columns of its row id.
    const columns = request.columns.filter((name) => table.columns.some((column) => column.name === name));
    const own = await Promise.resolve(table.explainScan?.(request, context)).catch(() =>
      columns.length > 0 ? table.explainScan?.({ ...request, columns }, context) : [],
    );
    const bounds = (plan.bounds.get(read) ?? []).map(
      ({ slot, operator, reads: from }) =>
        `pushed bound (checked again): ${displayName(slot.name)} ${operator} a value from ${from.map(({ bound }) => bound.label).join(', ')}`,
    );
    const aggregates = request.aggregates?.map(
      ({ name, column }) => `${name}(${column === undefined ? '*' : displayName(column)})`,
    );
    const keys = plan.aggregations.get(read)?.keys ?? [];
    lines.push(
      `Scan ${label}`,
      ...indented([
        ...(aggregates ? [] : [`columns: ${listed(plan.slotsOf(read))}`]),
        ...filters,
        ...bounds,
        ...(keys.length > 0 ? [`pushed groups: ${listed(keys)}`] : []),
        ...(aggregates?.length ? [`pushed aggregates: ${aggregates.join(', ')}`] : []),
        ...(request.limit ? [`pushed limit: ${request.limit}`] : []),
        ...(own ?? []),
      ]),
    );
  }
  return lines;
}
