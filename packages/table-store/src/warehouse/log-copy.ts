import { hasCode, types, type StatementContext, type Table, type TableStream } from '@millrace/core';
import { writeChanges } from '../commit/table-transaction.js';

/** Names the publisher, as a job of the topic. */
const LOG_JOB = 'log-store';

const BATCH_ROWS = 100_000;

export interface LoggedTable {
  readonly table: Table;
  readonly stream: TableStream;
  readonly label: string;
}

/** Each batch is committed with its position, so rival publishers can neither repeat nor reorder one. */
export async function copyChanges(
  source: LoggedTable,
  topic: Table,
  context: StatementContext,
): Promise<void> {
  const { table, stream, label } = source;
  const { runtime } = context;
  const job = `${LOG_JOB} ${stream.identity}`;
  const visible = table.columns.filter(({ hidden }) => !hidden);
  const names = visible.map(({ name }) => name);
  const changeColumns = [...visible, { name: '_op', type: types.string }];
  const places = [...(table.primaryKey ?? []).map((key) => names.indexOf(key)), ...changeColumns.keys()];
  const topicColumns = topic.columns.filter(({ hidden }) => !hidden);
  const writer = topic.writer!;
  const branches = [{ action: 'insert', columns: topicColumns }] as const;
  let last = await writer.checkpoints!.claim(job, context);

  const copyFrom = async (position: string | undefined): Promise<void> => {
    const reader = await stream.open({ job, columns: names, position }, context);
    try {
      for (let caughtUp = false; !caughtUp;) {
        const batch = await reader.next(BATCH_ROWS);
        const changes = await runtime.load(changeColumns, batch.rows);
        const end = batch.end();
        try {
          if (end.position !== last?.position) {
            const sql = `SELECT ${places.map((place) => `#${place + 1}`).join(', ')} FROM (${changes.sql})`;
            const next = {
              job,
              sequence: (last?.sequence ?? 0) + 1,
              source: stream.identity,
              position: end.position,
            };
            const rows = runtime.rowSource(topicColumns, sql, changes.rowCount);
            const plan = await writer.plan({ statement: 'insert', branches }, context);
            await writeChanges(plan, rows.rowCount > 0 ? [{ branch: 0, rows }] : [], { checkpoint: next });
            last = next;
          }
        } finally {
          await changes.release?.();
        }
        await reader.committed?.(end.position);
        caughtUp = end.caughtUp;
      }
    } finally {
      await reader.close();
    }
  };

  await copyFrom(last?.position).catch((error: unknown) => {
    if (!hasCode(error, 'POSITION_LOST')) throw error;
    context.warn(
      `${label} was replaced, or has lost the snapshot that its log had reached. The log starts again with all its rows, and lacks the deletes in between`,
    );
    return copyFrom(undefined);
  });
}
