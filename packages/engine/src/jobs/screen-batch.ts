// A batch's bad records are taken out before it is netted, so the rest are applied as if those had never come.
import { ignoring, MillraceError } from '@millrace/core';
import { mergeChanges, type Flow } from '../plan/fold.js';
import { planWrite } from '../plan/plan-write.js';
import type { ChangePlan, StreamPlan } from '../plan/plans.js';
import { shapeOf } from '../plan/shape.js';
import { keyOf, showsKinds } from '../plan/shared-key.js';
import type { Clause, Write } from '../plan/write.js';
import { allOf, columnOf, not } from '../query/build.js';
import type { Expression, TableRead } from '../query/tree.js';
import type { Attempt } from '../runtime/attempts.js';
import { takeOutBadRows, type RejectedRow } from '../write/rejects.js';
import { screen } from '../write/screen.js';
import { stageOthers } from '../write/sources.js';
import { resolveForBatch } from './batch-write.js';
import { batchOf, type Batch } from './batch.js';
import { flowOf } from './flow.js';
import { keepingIdentity } from './insert.js';
import { store } from './local-table.js';
import type { JobState } from './state.js';

export interface GoodRecords {
  readonly batch: Batch;
  readonly times: readonly number[];
  /** The records that were taken out. */
  readonly rejects: readonly RejectedRow[];
}

/** A write that stands in for the job's may need more than the job does, such as a key that `=` can compare. */
const unlessUnfit = ignoring('NOT_SUPPORTED', 'INVALID_STATEMENT');

export class BatchScreen {
  private constructor(
    private readonly attempt: Attempt,
    private readonly records: Omit<GoodRecords, 'rejects'>,
    private readonly read: TableRead,
    /** Ordinary writes that treat each record as the job does, the most faithful first. */
    private plans: ChangePlan[],
    /** The target gets totals, so its rules say nothing of a record. */
    private readonly aggregates: boolean,
  ) {}

  /** Undefined where a record cannot be left out alone, because a later one may take it back. */
  static async open(
    attempt: Attempt,
    plan: StreamPlan,
    records: Omit<GoodRecords, 'rejects'>,
    state: JobState,
  ): Promise<BatchScreen | undefined> {
    const { write, checked, read } = await resolveForBatch(attempt, plan, () => records.batch);
    const { changes } = plan.stream.table.stream!;
    const shape = shapeOf(checked, read);
    const appends = changes === 'append';
    const flow = (): Promise<Flow> =>
      flowOf({ attempt, shape, state, retracts: !appends, tables: checked.with });
    const insert = keepingIdentity(checked);
    const isUpsert =
      changes !== 'retract' &&
      !showsKinds(write) &&
      !write.target.bound.table.writer!.repeatedKeys &&
      keyOf(insert);
    const writes: (() => Promise<Write>)[] =
      write.kind === 'merge'
        ? [async () => mergeChanges(checked, await flow())]
        : [
            ...(isUpsert && !shape.aggregates ? [async () => upsertOf(insert, await flow())] : []),
            ...(appends ? [() => Promise.resolve(insert)] : []),
          ];
    const plans: ChangePlan[] = [];
    for (const make of writes) {
      const planned = await make()
        .then((each) => planWrite(attempt, each))
        .catch(unlessUnfit);
      if (planned && 'sink' in planned) plans.push(planned);
    }
    return plans.length > 0 ? new BatchScreen(attempt, records, read, plans, shape.aggregates) : undefined;
  }

  /** Finds the bad records so far, or after a `failure`, further ones. */
  async run(failure?: MillraceError): Promise<GoodRecords> {
    const { attempt, read, records } = this;
    const [given, ...others] = this.plans as [ChangePlan, ...ChangePlan[]];
    const screening = this.aggregates ? Promise.resolve(given) : screen(attempt, given, failure);
    const screened = others.length > 0 ? await screening.catch(unlessUnfit) : await screening;
    this.plans = screened ? [screened, ...others] : others;
    if (!screened) return this.run(failure);

    const plan = { ...screened, ownReads: [] };
    const { rows, marked } = await takeOutBadRows(attempt, plan, await stageOthers(attempt, plan), [read]);
    // The batch's own write sets aside the rows of the tables that it is joined to.
    const rejects = rows.filter(({ source }) => source === read.bound.label);
    if (rejects.length === 0) return { ...records, rejects };
    const bad = `SELECT number FROM ${marked.get(read)} WHERE fault IS NOT NULL`;
    const numbers = new Set((await attempt.runtime.query(bad)).map(({ number }) => Number(number)));
    const { columns, sql } = records.batch;
    const sequence = `c${columns.length + 1}`;
    const good = await store(
      attempt,
      `SELECT * EXCLUDE (${sequence}) FROM (${sql}) WHERE ${sequence} NOT IN (${bad}) ORDER BY ${sequence}`,
    );
    const times = records.times.filter((_, index) => !numbers.has(index + 1));
    return { batch: batchOf(columns, [`FROM ${good}`]), times, rejects };
  }
}

/** A job's INSERT into a table with a key, as the MERGE that it amounts to. */
function upsertOf(write: Write, flow: Flow): Write {
  const insert = write.clauses[0]!;
  const key = keyOf(write)!;
  const equal = (...args: [Expression, Expression]): Expression => ({ kind: 'compare', operator: '=', args });
  const isDelete = flow.retracts ? equal(columnOf(flow.kind), { kind: 'string', text: '-D' }) : undefined;
  const matched = { number: 1, match: 'matched', defaults: [] } as const;
  const updated = insert.assignments.filter((each) => !key.includes(each) && !each.column.generated);
  const clauses: Clause[] = [
    ...(isDelete ? [{ ...matched, action: 'delete' as const, condition: isDelete, assignments: [] }] : []),
    { ...matched, action: 'update', assignments: updated },
    { ...insert, condition: isDelete && not(isDelete) },
  ];
  const on = allOf(key.map(({ slot, value }) => equal(columnOf(slot), value)));
  return mergeChanges({ ...write, kind: 'merge', on, clauses }, flow);
}
