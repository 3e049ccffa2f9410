// A target without transactions across tables keeps a position in each table, beside the job's record.
import type { Checkpoint, Connector, Table, TableWriter, WriteTransaction } from '@millrace/core';
import type { BoundTable } from '../catalog/bound-table.js';
import { checkpointsOf } from '../plan/plan-stream.js';
import { orRollBack } from '../runtime/cleanups.js';
import { isWritable } from '../sync/changes.js';
import { lookUpAgain, type End } from '../sync/ends.js';

/** Stands for the position of a table whose rows came from a snapshot. */
export const COPIED = 'copied';

export class TablePositions {
  private readonly sequences = new Map<string, number>();

  constructor(
    private readonly job: string,
    private readonly source: string,
  ) {}

  sequenceOf(table: string): number | undefined {
    return this.sequences.get(table);
  }

  async claim(table: BoundTable): Promise<Checkpoint | undefined> {
    const checkpoint = await checkpointsOf(table).claim(this.job, table.context);
    this.sequences.set(table.name.table, checkpoint?.sequence ?? 0);
    return checkpoint;
  }

  /** Commits no rows. After that, no batch of an earlier run can land in the table. */
  async seize(target: End, name: string): Promise<void> {
    await this.claim(await lookUpAgain(target, name));
    const bound = await lookUpAgain(this.storing(target, COPIED), name);
    const columns = bound.table.columns.filter((column) => !column.hidden && isWritable(bound, column));
    const plan = await bound.table.writer!.plan(
      { statement: 'insert', branches: [{ action: 'insert', columns }] },
      bound.context,
    );
    const transaction = await plan.begin({ number: 1, contended: false });
    await orRollBack(transaction, () => transaction.commit({ accepted: [] }));
  }

  /** The target, in which each commit to a claimed table also stores this position. */
  storing(target: End, position: string): End {
    const { connector } = target;
    const getTable: Connector['getTable'] = async (name, context) => {
      const table = await connector.getTable(name, context);
      if (!table?.writer || !this.sequences.has(name.table)) return table;
      return overriding<Table>(table, { writer: this.writerOf(table.writer, name.table, position) });
    };
    return { ...target, connector: overriding(connector, { getTable }) };
  }

  private writerOf(writer: TableWriter, table: string, position: string): TableWriter {
    const storing = (transaction: WriteTransaction): WriteTransaction =>
      overriding(transaction, {
        commit: async (request) => {
          const sequence = this.sequences.get(table)! + 1;
          const checkpoint = { job: this.job, source: this.source, sequence, position };
          const outcome = await transaction.commit({ ...request, checkpoint });
          this.sequences.set(table, sequence);
          return outcome;
        },
      });
    return overriding(writer, {
      planDirect: undefined,
      async plan(request, context) {
        const plan = await writer.plan(request, context);
        return overriding(plan, { begin: async (attempt) => storing(await plan.begin(attempt)) });
      },
    });
  }
}

/** A connector's object with some members replaced. It may be an instance of a class, so its own keep their `this`. */
export function overriding<Value extends object>(value: Value, members: NoInfer<Partial<Value>>): Value {
  return new Proxy(members, {
    get(_, key) {
      if (key in members) return Reflect.get(members, key) as unknown;
      const member = Reflect.get(value, key) as unknown;
      return typeof member === 'function' ? (member.bind(value) as unknown) : member;
    },
    has: (_, key) => key in members || key in value,
  }) as Value;
}
