// A job goes on when its source's columns change: it throws the batch away, and reads it again under a new plan.
import {
  displayName,
  isRetryable,
  MillraceError,
  sameType,
  typeName,
  type Checkpoint,
  type Column,
  type Table,
} from '@millrace/core';
import type { BoundTable } from '../catalog/bound-table.js';
import { SCHEMA_EVOLUTION } from '../catalog/settings.js';
import { binderOf } from '../plan/binder.js';
import type { JobHistory } from '../plan/pairing.js';
import { checkpointsOf } from '../plan/plan-stream.js';
import type { StreamPlan } from '../plan/plans.js';
import { planStatement } from '../plan/statement.js';
import { refusal, withRowKind } from '../plan/streams.js';
import { locateTarget } from '../plan/target.js';
import type { Execution } from '../runtime/execution.js';
import { inBatch, rehearse } from './rehearsal.js';
import { storedColumns, type JobColumns } from './state.js';

export class SourceSchema {
  private isRehearsed = false;
  private pairs: JobHistory['pairs'];
  /** The columns that only the records have shown. */
  private gained: readonly Column[] = [];
  /** Of the source as it was last looked up, without those. */
  private signature: string;
  private pending?: StreamPlan;
  private hasResumed = false;

  constructor(
    private readonly execution: Execution,
    public plan: StreamPlan,
    private readonly fingerprint: string,
  ) {
    this.signature = signatureOf(plan.stream.table);
  }

  /** What the next commit stores. */
  get columns(): JobColumns {
    return { statement: this.fingerprint, pairs: this.pairs, gained: this.gained };
  }

  /** Refuses what cannot be done before the job's position is claimed, unless only its checkpoint can tell. */
  async check(job: string, target: BoundTable): Promise<void> {
    if (this.isRehearsed) return;
    const isStarred = this.plan.write.pairing !== undefined;
    if (isStarred && (await checkpointsOf(target).list(target.context)).some((each) => each.job === job))
      return;
    await this.adopt(isStarred ? await this.planned('new', this.plan.stream) : this.plan);
  }

  async resume(checkpoint: Checkpoint | undefined): Promise<void> {
    if (this.hasResumed) return;
    const stored = storedColumns(checkpoint?.state, this.fingerprint);
    if (this.plan.write.pairing && (stored || !this.isRehearsed)) {
      [this.pairs, this.gained] = [stored?.pairs, stored?.gained ?? []];
      await this.adopt(await this.planned('resumed'));
    }
    this.hasResumed = true;
  }

  /**
   * Whether what has just been read must be read again, after `advance`. It changes nothing in the target. `found` are
   * the columns that those records have shown, and `mustChange` says that the present plan could not read them.
   */
  async hasChanged(batch: Execution, found: readonly Column[], mustChange: boolean): Promise<boolean> {
    const { stream, write, evolves } = this.plan;
    const unknown = found.filter(({ name }) => !this.gained.some((each) => each.name === name));
    if (evolves) this.gained = [...this.gained, ...unknown];
    else if (write.pairing) for (const { name } of unknown) this.warnOfUnlisted(name);

    const table = await this.lookUp(batch, stream).catch((error: unknown) => {
      // A registry that is down need not hold up a job that would only have warned.
      if (evolves || mustChange || !isRetryable(error)) throw error;
      return undefined;
    });
    const isSame = !table || signatureOf(table, this.gained) === this.signature;
    const lacks = this.gained.some(({ name }) => !stream.table.columns.some((each) => each.name === name));
    if (isSame && !lacks && !(await this.targetHasChanged(batch))) return false;
    try {
      this.pending = await this.planned('resumed');
      return true;
    } catch (error) {
      if (mustChange || lacks || !(error instanceof MillraceError) || error.retryable) throw error;
      if (table) this.signature = signatureOf(table, this.gained);
      batch.warn(
        `${stream.label} has changed, and the job goes on with the columns that it had. ${error.message}`,
      );
      return false;
    }
  }

  /** Whether the checkpoint has what a job that is killed while it alters its target needs to go on. */
  isKeptIn(checkpoint: Checkpoint | undefined): boolean {
    return checkpoint !== undefined && storedColumns(checkpoint.state, this.fingerprint) !== undefined;
  }

  async advance(): Promise<void> {
    const [before, next] = [this.plan, this.pending!];
    for (const { name, type } of next.evolves ? [] : next.columns) {
      const old = before.columns.find((column) => column.name === name);
      if (!old || sameType(old.type, type)) continue;
      const advice = next.write.pairing ? `, or SET '${SCHEMA_EVOLUTION.key}' = 'true'` : '';
      this.execution.warn(
        `The column ${displayName(name)} of ${next.stream.label} is now ${typeName(type)}. The job stops at a value that ${next.write.target.bound.label} cannot hold. Widen its column${advice}.`,
      );
    }
    await this.adopt(next);
  }

  /** The rehearsal alters the target, under schema evolution. */
  private async adopt(plan: StreamPlan): Promise<void> {
    await inBatch(this.execution, (attempt) => rehearse(attempt, plan));
    this.pairs = plan.write.pairing?.pairs;
    const hasAdded = this.pairs && plan.write.starred?.some(({ column }) => !column);
    this.plan = hasAdded ? await this.planned('resumed', plan.stream) : plan;
    this.pairs = this.plan.write.pairing?.pairs;
    this.signature = signatureOf(plan.stream.table, this.gained);
    this.isRehearsed = true;
  }

  private async planned(stage: JobHistory['stage'], known?: BoundTable): Promise<StreamPlan> {
    const { execution } = this;
    const { statement, stream: old } = this.plan;
    const binder = { ...binderOf(execution, statement, known && [known]), job: { stage, pairs: this.pairs } };
    const plan = await planStatement(binder, statement, await locateTarget(execution, statement));
    if (plan.kind !== 'job') throw refusal(`go on, since ${old.label} is no longer a stream`);
    const { stream } = plan;
    if (known || this.gained.length === 0 || !stream.table.stream!.withColumns) return plan;
    const table = await stream.table.stream!.withColumns(this.gained, stream.context);
    return this.planned(stage, withRowKind({ ...stream, table }));
  }

  /** Someone may have added a column for a value that is left out. */
  private async targetHasChanged(batch: Execution): Promise<boolean> {
    const { pairing, target } = this.plan.write;
    const table = pairing?.leftOut.length ? await this.lookUp(batch, target.bound) : undefined;
    return table !== undefined && signatureOf(table) !== signatureOf(target.bound.table);
  }

  private async lookUp(
    batch: Execution,
    { connector, name, context }: BoundTable,
  ): Promise<Table | undefined> {
    return connector?.getTable(name, batch.contextFor(connector, context.catalog));
  }

  private warnOfUnlisted(name: string): void {
    this.execution.warn(
      `Records of ${this.plan.stream.label} have ${displayName(name)}, which is none of its columns, so the job leaves it out. List it, or SET '${SCHEMA_EVOLUTION.key}' = 'true' to add it.`,
    );
  }
}

function signatureOf({ columns, stream }: Table, except: readonly Column[] = []): string {
  const visible = columns.filter(({ name, hidden }) => !hidden && !except.some((each) => each.name === name));
  return JSON.stringify([
    stream?.schemaVersion,
    visible.map(({ name, type }) => [name, typeName(type), stream?.columnIds?.get(name)]),
  ]);
}
